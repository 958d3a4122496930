"""Adds two vectors of any length, double-buffered. The last tile needs no code of its own."""

import numpy as np

import asctile


@asctile.jit
def vector_add(x_ptr, y_ptr, out_ptr, size: int, tile: asctile.ConstExpr[int]):
    x = asctile.global_tensor(x_ptr, [size])
    y = asctile.global_tensor(y_ptr, [size])
    out = asctile.global_tensor(out_ptr, [size])
    first, stride = asctile.block_idx() * tile, asctile.block_num() * tile
    for at in asctile.range(first, size, stride, unroll_factor=2):
        total = asctile.copy_in(x, [at], [tile]) + asctile.copy_in(y, [at], [tile])
        asctile.copy_out(total, out, [at])


def main():
    x, y = np.random.default_rng(0).standard_normal((2, 100_003), np.float32)
    out = np.empty_like(x)
    vector_add[8](x, y, out, x.size, 4096)
    np.testing.assert_array_equal(out, x + y)
    print("vector_add agrees with NumPy")


if __name__ == "__main__":
    main()
