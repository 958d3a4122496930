"""Mistakes are refused at the user's line, as the built-in kind that a program would catch."""

import re

import numpy as np
import pytest

import asc
import asc2
import asctile as at
from pypto.error import FeError
from support.kernels import random

MISTAKES = [
    ("at.copy_in(g, [0], [4, 8])", RuntimeError, "needs 2 offsets"),
    ("at.copy_in(g, [0, 0], [n, 8])", TypeError, "n is not known until the kernel runs"),
    ("at.copy_in(g, [0, 0], [0, 8])", ValueError, "positive extents"),
    ("at.copy_in(g, [0.5, 0], [4, 8])", TypeError, "offsets must be an integer"),
    ("at.copy_in(x, [0], [8])", TypeError, "src must be a global tensor"),
    ("at.copy_in(g, [0, 0], [4, 8], real_shape=[5, 8])", RuntimeError, "exceeds"),
    ("at.copy_in(g, [0, 0], [4, 8], 'L1', real_shape=[2, 8])", RuntimeError, "not available"),
    ("at.copy_in(g, [0, 0], [4, 8], 'L2')", ValueError, "location must be one of"),
    ("at.copy_in(g, [0, 0], [4, 8], 'L0C')", RuntimeError, "zeros_acc"),
    ("at.copy_out(t.to(at.float16), g, [0, 0])", TypeError, "cannot write float16"),
    ("at.copy_out(t.to('L1'), g, [0, 0])", RuntimeError, "UB or L0C"),
    ("at.copy(t, [2, 0], [4, 8])", RuntimeError, "does not lie in"),
    ("t.to('L0A').to('UB')", RuntimeError, "no path from L0A to UB"),
    ("t.to('L1') + 1", RuntimeError, "cannot reach a tile in L1"),
    ("t + t.T", RuntimeError, "do not broadcast"),
    ("t + 'one'", TypeError, "a local tensor or a scalar"),
    ("at.exp(t.to(at.int32))", TypeError, "exp does not take int32"),
    ("t.to(at.float64)", TypeError, "does not compute in float64"),
    ("t.to(np.float16)", TypeError, "dtype must be"),
    ("t.sum(0, 0)", ValueError, "distinct axes"),
    ("t.reshape(5, 5)", RuntimeError, "sizes differ"),
    ("t @ t", RuntimeError, "cannot multiply"),
    ("t.to('L0B') @ t.T", RuntimeError, "left operand"),
    ("at.matmul_acc(t, t, t)", RuntimeError, "accumulator comes first"),
    ("at.gather(g, [0, 0], 1, t)", ValueError, "other than the last"),
    ("asc2.load(g, [4, 8])", ValueError, "exactly one of tile_id and offsets"),
    ("at.range(4, unroll_factor=0)", ValueError, "unroll_factor"),
    ("at.range(4, parallel=True, gm_barrier=True)", ValueError, "forbids"),
    ("at.static_range(n)", TypeError, "not known until"),
    ("with at.mask(): pass", ValueError, "exactly one of count and bits"),
    ("if t > 0: pass", TypeError, "cannot steer control flow"),
    ("[1, 2][n]", TypeError, "not known until"),
    ("t[0]", TypeError, "asctile.copy"),
    ("n // 0", ValueError, "division by zero"),
    ("assert t.rank == 3, f'rank {t.rank}'", AssertionError, "rank 2"),
    ("while True: at.copy_out(t, g, [0, 0])", RuntimeError, "never end"),
    ("at.inline_vf('', [8], at.float32)", RuntimeError, "register-level"),
    ("at.inline('$1', [x])", ValueError, "args has 1 entries"),
    ("asc.TPipe()", RuntimeError, "low-level asc language is not supported"),
    ("at.copy_inn(g)", RuntimeError, "copy_inn"),
]
KERNEL = """def kernel(x, n):
    g = at.global_tensor(x, [4, 8]); t = at.copy_in(g, [0, 0], [4, 8])
    {}
"""


@pytest.mark.parametrize(("line", "kind", "words"), MISTAKES, ids=[x[0] for x in MISTAKES])
def test_a_mistake_in_a_kernel(tmp_path, line, kind, words):
    (path := tmp_path / "mistake.py").write_text(KERNEL.format(line))
    names = {"at": at, "asc": asc, "asc2": asc2, "np": np}
    exec(compile(path.read_text(), str(path), "exec"), names)
    with pytest.raises(kind, match=re.escape(words)) as caught:
        at.jit(names["kernel"]).get_kernel_source(random(4, 8), 3)
    assert caught.value.location.short == "mistake.py:3"


@at.jit
def fill(out: at.GlobalAddress, size: int, tile: at.ConstExpr[int] = 8):
    at.copy_out(at.full([tile], 1.0), at.global_tensor(out, [size]), [0])


@pytest.mark.parametrize(
    ("launch", "words"),
    [
        (lambda: fill(random(8), 8), r"fill\[cores\]"),
        (lambda: fill[-1], "0 .all. to 65535 cores"),
        (lambda: fill[1, None, 2], r"\[cores, stream\]"),
        (lambda: fill[1](random(8)), "missing a required argument: 'size'"),
        (lambda: fill[1](random(8), 8, tiles=4), "did you mean 'tile'"),
        (lambda: fill[1](random(8), 8.0), "size is declared int"),
        (lambda: fill[1](random(8), 8, 0.5), r"ConstExpr\[int\]"),
        (lambda: fill[1](3, 8), "out is a pointer"),
        (lambda: fill[1](random(8), [8]), "annotate it with asctile.ConstExpr"),
        (lambda: fill[1](np.zeros(8), 8), "holds float64"),
        (lambda: fill[1](random(16)[::2], 8), "not contiguous"),
        (lambda: at.jit(opt_level=9), "opt_level must be 0 or 1 or 2 or 3"),
    ],
)
def test_a_mistake_in_a_launch(launch, words):
    with pytest.raises(FeError, match=words) as caught:
        launch()
    assert caught.value.location.file == __file__


def test_paths_that_disagree_name_the_variable():
    @at.jit
    def kernel(out, n):
        tile = at.zeros([8]) if n > 0 else at.zeros([4])
        at.copy_out(tile, at.global_tensor(out, [8]), [0])

    with pytest.raises(RuntimeError, match=r"shape \[8\] on one path and .* shape \[4\]"):
        kernel[1](np.zeros(8, np.int32), 1)


def test_outside_a_kernel():
    assert (at.ceildiv(7, 2), asc.ceildiv(np.int64(8), 4)) == (4, 2)
    with pytest.raises(RuntimeError, match=r"inside a function under @asctile\.jit"):
        at.block_idx()
    with pytest.raises(ValueError, match="unknown platform 'Ascend950PR'"):
        at.set_platform("Model", "Ascend950PR")
