import numpy as np
from activation import gelu


def _project(a, b, bias):
    acc = a.astype(np.float32) @ b.astype(np.float32)
    return acc + bias


def bias_gelu_golden(a, b, bias):
    return gelu(_project(a, b, bias)).astype(a.dtype)
