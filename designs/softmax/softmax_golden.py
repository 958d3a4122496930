import numpy as np


def softmax_golden(x: np.ndarray) -> np.ndarray:
    logits = x.astype(np.float32)
    peak = logits.max(axis=-1, keepdims=True)
    weights = np.exp(logits - peak)
    y = weights / weights.sum(axis=-1, keepdims=True)
    return y.astype(x.dtype)
