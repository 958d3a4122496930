import numpy as np


def swiglu_golden(x):
    gate, up = np.split(x.astype(np.float32), 2, axis=-1)
    return (gate / (1 + np.exp(-gate)) * up).astype(x.dtype)
