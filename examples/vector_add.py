"""Adds two vectors of any length. One compiled kernel serves them all."""

import numpy as np

import pypto

BLOCK = 4096
Vector = pypto.Tensor([pypto.DYNAMIC], pypto.DT_FP32)


@pypto.jit
def add(x: Vector, y: Vector, out: Vector):
    for start in pypto.loop(0, x.shape[0], BLOCK):
        # The last block overhangs the vectors. Only its valid part is stored.
        out[start:] = x[start : start + BLOCK] + y[start : start + BLOCK]


def main():
    for length in (13_243, 7):
        x, y = np.random.default_rng(0).standard_normal((2, length), np.float32)
        out = np.empty_like(x)
        add(x, y, out)
        np.testing.assert_array_equal(out, x + y)
    print(add.get_kernel_source())


if __name__ == "__main__":
    main()
