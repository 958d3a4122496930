import numpy as np


def attention_golden(
    q: np.ndarray, k: np.ndarray, v: np.ndarray, scale: float = 0.125
) -> np.ndarray:
    scores = q.astype(np.float32) @ k.astype(np.float32).swapaxes(-1, -2) * scale
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    probs = weights / weights.sum(axis=-1, keepdims=True)
    out = (probs @ v.astype(np.float32)).astype(q.dtype)
    return out
