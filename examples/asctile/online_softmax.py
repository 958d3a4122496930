"""Softmax over rows too long for UB: a running maximum and sum, then a second pass."""

import numpy as np

import asctile

INF = float("inf")


@asctile.jit
def online_softmax(x_ptr, out_ptr, rows: int, columns: int, tile: asctile.ConstExpr[int]):
    x = asctile.global_tensor(x_ptr, [rows, columns])
    out = asctile.global_tensor(out_ptr, [rows, columns])
    for row in range(asctile.block_idx(), rows, asctile.block_num()):
        top, total = -INF, 0.0
        for at in range(0, columns, tile, unroll_factor=2):
            part = asctile.copy_in(x, [row, at], [1, tile], pad_value=-INF)
            new_top = max(top, part.max())
            total = total * asctile.exp(top - new_top) + asctile.exp(part - new_top).sum()
            top = new_top
        for at in range(0, columns, tile, unroll_factor=2):
            part = asctile.copy_in(x, [row, at], [1, tile])
            asctile.copy_out(asctile.exp(part - top) / total, out, [row, at])


def main():
    x = np.random.default_rng(0).standard_normal((5, 70_001), np.float32) * 4
    out = np.empty_like(x)
    online_softmax[4](x, out, *x.shape, tile=4096)
    weights = np.exp(x.astype(np.float64) - x.max(1, keepdims=True))
    np.testing.assert_allclose(out, weights / weights.sum(1, keepdims=True), rtol=1e-5)
    print("online_softmax agrees with NumPy")


if __name__ == "__main__":
    main()
