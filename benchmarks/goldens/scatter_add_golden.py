import numpy as np


def scatter_add_golden(table, index, rows):
    out = table.copy()
    np.add.at(out, index, rows)
    return out
