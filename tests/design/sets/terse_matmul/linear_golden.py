import numpy as np


def linear_golden(x, w):
    return x.astype(np.float32) @ w.astype(np.float32)
