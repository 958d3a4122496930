import numpy as np


def layer_norm_golden(x, gamma, beta):
    wide = x.astype(np.float32)
    centred = wide - wide.mean(axis=-1, keepdims=True)
    variance = (centred * centred).mean(axis=-1, keepdims=True)
    return (centred / np.sqrt(variance + 1e-5) * gamma + beta).astype(x.dtype)
