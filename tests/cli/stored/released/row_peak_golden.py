import numpy as np


def row_peak_golden(x: np.ndarray, gain: np.ndarray, shift: float = 0.5) -> np.ndarray:
    moved = x * 2 - shift
    peak = moved.max(axis=1) * gain
    return peak
