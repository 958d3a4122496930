import numpy as np


def masked_embedding_golden(ids, table, keep):
    return np.where(keep[..., None], table[ids], np.zeros((), table.dtype))
