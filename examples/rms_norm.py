"""RMSNorm on bfloat16 with two dynamic axes, flattened into rows by an in-place reshape."""

import numpy as np
from ml_dtypes import bfloat16

import pypto

ROWS = 8
Activations = pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC, pypto.STATIC], pypto.DT_BF16)


def normalise(block, weight, epsilon):
    values = pypto.cast(block, pypto.DT_FP32)
    mean_square = pypto.sum(values * values, -1, keepdim=True) / block.shape[-1]
    scaled = values * pypto.rsqrt(mean_square + epsilon) * pypto.cast(weight, pypto.DT_FP32)
    return pypto.cast(scaled, block.dtype)


@pypto.jit
def rms_norm(
    x: Activations, weight: pypto.Tensor([pypto.STATIC]), out: Activations, epsilon: float = 1e-6
):
    batch, length, width = x.shape
    x_rows = pypto.reshape(x, [batch * length, width], inplace=True)
    out_rows = pypto.reshape(out, [batch * length, width], inplace=True)
    for row in pypto.loop(0, batch * length, ROWS):
        out_rows[row:] = normalise(x_rows[row : row + ROWS], weight, epsilon)


def main():
    generator = np.random.default_rng(0)
    x = generator.standard_normal((3, 11, 1000)).astype(bfloat16)
    weight = generator.standard_normal(1000).astype(bfloat16)
    out = np.empty_like(x)
    rms_norm(x, weight, out)

    exact = x.astype(np.float64)
    exact *= weight.astype(np.float64) / np.sqrt((exact**2).mean(-1, keepdims=True) + 1e-6)
    np.testing.assert_allclose(out.astype(np.float64), exact, rtol=2**-8)
    print("rms_norm agrees with NumPy")


if __name__ == "__main__":
    main()
