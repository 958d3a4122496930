import numpy as np


def add_rms_norm_golden(
    x: np.ndarray, residual: np.ndarray, gamma: np.ndarray, eps: float = 1e-6
) -> tuple[np.ndarray, np.ndarray]:
    total = x.astype(np.float32) + residual.astype(np.float32)
    stream = total.astype(x.dtype)
    rms = np.sqrt(np.mean(total * total, axis=-1, keepdims=True) + eps)
    y = (total / rms * gamma.astype(np.float32)).astype(x.dtype)
    return y, stream
