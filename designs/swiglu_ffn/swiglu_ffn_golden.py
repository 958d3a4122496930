import numpy as np


def swiglu_ffn_golden(
    x: np.ndarray, w_gate: np.ndarray, w_up: np.ndarray, w_down: np.ndarray
) -> np.ndarray:
    gate = x.astype(np.float32) @ w_gate.astype(np.float32)
    up = x.astype(np.float32) @ w_up.astype(np.float32)
    hidden = (gate / (1 + np.exp(-gate)) * up).astype(x.dtype)
    y = (hidden.astype(np.float32) @ w_down.astype(np.float32)).astype(x.dtype)
    return y
