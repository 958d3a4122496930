import numpy as np


def matmul_golden(x, y):
    return (x.astype(np.float32) @ y.astype(np.float32)).astype(x.dtype)
