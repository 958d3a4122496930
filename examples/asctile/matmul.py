"""A matmul of any shape through L1, L0A, L0B and L0C, with one tile of the result a block."""

import numpy as np

import asctile

TILE, PANEL, STEP = 64, 128, 64


@asctile.jit
def matmul(a_ptr, b_ptr, c_ptr, m: int, k: int, n: int):
    a = asctile.global_tensor(a_ptr, [m, k])
    b = asctile.global_tensor(b_ptr, [k, n])
    across = asctile.ceildiv(n, TILE)
    row, column = asctile.block_idx() // across * TILE, asctile.block_idx() % across * TILE
    acc = asctile.zeros_acc([TILE, TILE], asctile.float32)
    for start in range(0, k, PANEL, unroll_factor=2):
        a_panel = asctile.copy_in(a, [row, start], [TILE, PANEL], "L1")
        b_panel = asctile.copy_in(b, [start, column], [PANEL, TILE], "L1")
        for at in range(0, PANEL, STEP, unroll_factor=2):
            left = asctile.copy(a_panel, [0, at], [TILE, STEP], "L0A")
            right = asctile.copy(b_panel, [at, 0], [STEP, TILE], "L0B")
            asctile.matmul_acc(acc, left, right)
    asctile.device_print("corner at", row, column, asctile.copy(acc, [0, 0], [1, 4], "UB"))
    asctile.copy_out(acc, asctile.global_tensor(c_ptr, [m, n]), [row, column])


def main(dtype=np.float16, debug=False):
    generator = np.random.default_rng(0)
    m, k, n = 100, 200, 128
    a, b = (generator.standard_normal(shape).astype(dtype) for shape in [(m, k), (k, n)])
    c = np.empty((m, n), np.float32)
    blocks = asctile.ceildiv(m, TILE) * asctile.ceildiv(n, TILE)
    matmul[blocks](a, b, c, m, k, n, debug=debug)
    np.testing.assert_allclose(c, a.astype(np.float64) @ b.astype(np.float64), atol=1e-4)
    print("matmul agrees with NumPy")
    return c


if __name__ == "__main__":
    main()
