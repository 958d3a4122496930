import numpy as np


def gen_golden(x, slope=0.01):
    print("running the golden")
    return np.where(x > 0, x, x * slope)
