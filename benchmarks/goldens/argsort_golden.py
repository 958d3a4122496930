import numpy as np


def argsort_golden(x):
    return np.argsort(x, axis=-1, kind="stable")
