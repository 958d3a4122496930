import numpy as np


def attention_golden(q, k, v):
    scores = q.astype(np.float32) @ k.astype(np.float32).swapaxes(-1, -2) * 128**-0.5
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    probs = weights / weights.sum(axis=-1, keepdims=True)
    return (probs @ v.astype(np.float32)).astype(q.dtype)
