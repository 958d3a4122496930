import math


def scaled_norm_golden(x, bias=None, power: int = 2, gain: float = 1.5, negate: bool = False):
    y = x * (gain / power / math.sqrt(x.shape[-1]))
    if bias is not None:
        y = y + bias
    if negate:
        y = -y
    sums = y.sum(-1)
    return y, sums
