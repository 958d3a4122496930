import numpy as np


def not_golden(x):
    return np.logical_not(x)
