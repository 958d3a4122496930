import numpy as np


def rms_norm_golden(x, weight, epsilon=1e-6):
    wide = x.astype(np.float32)
    wide = wide / np.sqrt((wide**2).mean(-1, keepdims=True) + epsilon)
    return (wide * weight.astype(np.float32)).astype(x.dtype)
