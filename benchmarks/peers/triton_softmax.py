"""Softmax in Triton's interpreter, a row to a program."""

import os

os.environ["TRITON_INTERPRET"] = "1"

import numpy as np
import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x, y, columns: tl.constexpr):
    offsets = tl.program_id(0) * columns + tl.arange(0, columns)
    values = tl.load(x + offsets)
    weights = tl.exp(values - tl.max(values, 0))
    tl.store(y + offsets, weights / tl.sum(weights, 0))


def softmax(x: np.ndarray) -> np.ndarray:
    y = np.empty_like(x)
    kernel[(len(x),)](torch.from_numpy(x), torch.from_numpy(y), x.shape[1])
    return y
