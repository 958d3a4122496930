import numpy as np


def scaled_add_golden_cpu(x, v, alpha):
    step = alpha * np.sqrt(v)
    return x + step
