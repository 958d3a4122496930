import numpy as np


def row_stats(values, weights):
    mean = (values * weights).mean(axis=1)
    top = np.log(values.max(axis=1, keepdims=True))
    return mean, top
