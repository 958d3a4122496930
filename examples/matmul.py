"""A linear layer with bias and ReLU, for any number of rows, in whichever float type is passed."""

import numpy as np

import pypto

ROWS = 128
Rows = pypto.Tensor([pypto.DYNAMIC, pypto.STATIC])


@pypto.jit
def linear(x: Rows, weight: pypto.Tensor(), bias: pypto.Tensor(), out: Rows, show: bool = False):
    pypto.set_cube_tile_shapes([128, 128], [64, 128], [128, 128])
    finish = {"bias_tensor": bias, "relu_type": pypto.ReLuType.RELU}
    for row in pypto.loop(0, x.shape[0], ROWS):
        block = pypto.matmul(
            x[row : row + ROWS], weight, out.dtype, b_trans=True, extend_params=finish
        )
        if show:
            pypto.pass_verify_print("rows from", row, block[:1, :4])
        out[row:] = block


def main(dtype=np.float16, show=False):
    generator = np.random.default_rng(0)
    x, weight, bias = (
        generator.standard_normal(shape).astype(dtype) for shape in [(150, 200), (72, 200), (1, 72)]
    )
    out = np.empty((150, 72), dtype)
    linear(x, weight, bias, out, show)

    exact = np.maximum(x.astype(np.float64) @ weight.T + bias, 0)
    np.testing.assert_allclose(out, exact, rtol=np.finfo(dtype).eps, atol=1e-4)
    print("linear agrees with NumPy")
    return out


if __name__ == "__main__":
    main()
