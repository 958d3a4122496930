"""Programs of kinds that other Ascend compilers are known to get wrong."""

import runpy
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

import pypto
from pypto import DT_BF16, DT_FP32
from pypto.error import PyptoNote
from support.kernels import CHIPS, random

Any = pypto.Tensor()
Rows = pypto.Tensor([pypto.DYNAMIC, pypto.STATIC])
BF16_STEP = 2**-8


def softmax(x):
    weights = np.exp(x.astype(np.float64))
    return weights / weights.sum(-1, keepdims=True)


def test_rows_that_are_no_multiple_of_32_bytes_are_copied_exactly():
    @pypto.jit
    def copy(x: Any, out: Any):
        for core in pypto.loop(4):
            for row in pypto.loop(core * 2, core * 2 + 2):
                out[row] = x[row]

    copy(x := random(8, 126), out := np.zeros_like(x))
    assert_array_equal(out, x)


def test_blocks_of_a_computed_tile_are_copied_from_any_offset():
    @pypto.jit
    def split(x: Any, out: Any):
        tile = x * 2.0
        for block in pypto.loop(4):
            row, column = block // 2 * 16, block % 2 * 16
            out[block] = tile[row : row + 16, column : column + 16]

    split(x := random(32, 32, dtype=bfloat16), out := np.zeros((4, 16, 16), bfloat16))
    assert_array_equal(out, (x + x).reshape(2, 16, 2, 16).swapaxes(1, 2).reshape(4, 16, 16))


def test_matmul_whose_last_k_tile_is_ragged(chip):
    @pypto.jit
    def product(a: Any, b: Any, out: Any):
        pypto.set_cube_tile_shapes([64, 64], [128, 128], [128, 128])
        out[:] = pypto.matmul(a, b, DT_FP32)

    a, b = random(64, 200, dtype=np.float16), random(200, 128, dtype=np.float16)
    product(a, b, out := np.zeros((64, 128), np.float32))
    assert_allclose(out, a.astype(np.float64) @ b, atol=1e-4)


def test_the_matmul_example_in_float32_prints_its_tiles(capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "matmul.py"))
    out = example["main"](np.float32, show=True)
    shown = capsys.readouterr().out.splitlines()
    assert shown[:2] == [f"rows from {row} {out[row : row + 1, :4]}" for row in (0, 128)]


def test_each_chip_gets_its_own_build(monkeypatch):
    @pypto.jit
    def product(a: Any, out: Any):
        out[:] = a @ a

    builds = []
    for name in CHIPS:
        monkeypatch.setenv("PYPTO_PLATFORM", name)
        builds.append(product.get_compiled(random(32, 32), random(32, 32)))
    assert tuple(build.platform for build in builds) == CHIPS
    assert builds[0].source != builds[1].source


@pytest.mark.parametrize("repeat", [range, pypto.loop])
def test_an_online_softmax_fits_whether_or_not_it_is_unrolled(repeat):
    @pypto.jit
    def kernel(x: Any, out: Any):
        peak, total = pypto.full([2, 1], -np.inf, DT_FP32), pypto.zeros(2, 1)
        for at in repeat(0, x.shape[1], 8192):
            tile = pypto.cast(x[:, at : at + 8192], DT_FP32)
            new_peak = pypto.maximum(peak, tile.amax(1, True))
            total = total * pypto.exp(peak - new_peak) + pypto.exp(tile - new_peak).sum(1, True)
            peak = new_peak
        for at in repeat(0, x.shape[1], 8192):
            tile = pypto.cast(x[:, at : at + 8192], DT_FP32)
            out[:, at:] = pypto.cast(pypto.exp(tile - peak) / total, DT_BF16)

    kernel(x := random(2, 151_936, dtype=bfloat16), out := np.zeros_like(x))
    assert_allclose(out.astype(np.float64), softmax(x), rtol=BF16_STEP * 1.01)


def test_lanes_past_the_end_touch_no_memory_and_a_negative_offset_is_flagged():
    @pypto.jit
    def kernel(x: Any, at: Any, out: Any):
        out[0:] = pypto.view(x, [128], [at[0]]) + 1.0

    x, out = random(100), np.zeros(128, np.float32)
    kernel(x, np.int32([0]), out[:100])
    assert_array_equal(out, [*(x + 1), *[0] * 28])
    with pytest.raises(pypto.KernelFault, match=Path(__file__).name) as caught:
        kernel(x, np.int32([-8]), out)
    assert caught.value.kind == "out_of_bounds"


def test_softmax_under_a_mask_and_a_bounds_test():
    @pypto.jit
    def kernel(x: Any, mask: Any, out: Any):
        kept = pypto.logical_and(mask, pypto.arange(32) < 27)
        out[:] = pypto.softmax(pypto.where(kept, x, -np.inf), -1)

    x, mask = random(8, 32), random(8, 32, seed=1) > -0.5
    kernel(x, mask, out := np.zeros_like(x))
    assert_allclose(out, softmax(np.where(mask & (np.arange(32) < 27), x, -np.inf)), rtol=1e-5)


def test_offsets_past_two_to_the_31_do_not_wrap(tmp_path):
    @pypto.jit
    def kernel(x: Any, out: Any):
        for row in pypto.loop(0, x.shape[0], 599_998):
            out[row // 599_998] = x[row] + 1.0

    x = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(600_000, 4096))
    x[599_998] = 7
    kernel(x, out := np.zeros((2, 4096), np.float32))
    assert_array_equal(out, np.float32([[1], [8]]).repeat(4096, 1))


def test_casts_and_row_sums_keep_the_valid_row_count():
    @pypto.jit
    def kernel(x: Any, out: Any):
        for core in pypto.loop(4):
            tile = pypto.view(x, [8, 5120], [core * 4, 0], valid_shape=[4, 5120])
            out[core * 4 :] = pypto.rms_norm(tile)

    kernel(x := random(16, 5120, dtype=bfloat16), out := np.zeros_like(x))
    exact = x.astype(np.float64)
    exact /= np.sqrt((exact**2).mean(1, keepdims=True) + 1e-6)
    assert_allclose(out.astype(np.float64), exact, rtol=BF16_STEP * 1.01)


def test_tiles_with_no_valid_rows(chip):
    @pypto.jit
    def kernel(x: Rows, out: Rows):
        for core in pypto.loop(8):
            out[core:] = pypto.softmax(x[core : core + 1], -1)
        out[0:] = pypto.view(x, [1, 40], [0, 0], valid_shape=[0, 40]) * 2.0

    kernel(x := random(3, 40), out := np.zeros_like(x))
    assert_allclose(out, softmax(x), rtol=1e-5)


def test_temporaries_in_a_loop_give_their_buffers_back():
    @pypto.jit
    def kernel(p: Any, v: Any, factors: Any, out: Any):
        o = pypto.zeros(16, 512)
        for step in pypto.loop(p.shape[0]):
            o = o * factors[step, :, :1] + (p[step] @ v[step]) * factors[step, :, 1:]
        out[:] = o

    p, v, factors = random(3, 16, 64), random(3, 64, 512), random(3, 16, 2)
    kernel(p, v, factors, out := np.zeros((16, 512), np.float32))
    expected = 0
    for step in range(3):
        expected = expected * factors[step, :, :1] + p[step] @ v[step] * factors[step, :, 1:]
    assert_allclose(out, expected, atol=1e-4)


def notes_of(kernel, *args):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kernel(*args)
    return [str(note.message) for note in caught if note.category is PyptoNote]


def test_a_tile_that_would_reach_into_the_reserved_end_of_ub_is_shrunk_with_a_note():
    @pypto.jit
    def kernel(x: Any, out: Any):
        pypto.set_vec_tile_shapes(189 * 1024 // 4)
        out[:] = x + 1.0

    x = random(189 * 1024 // 4 * 48)
    notes = notes_of(kernel, x, out := np.zeros_like(x))
    assert any("48384" in note for note in notes), notes
    assert_array_equal(out, x + 1)


def test_a_tile_that_is_far_too_large_is_shrunk_with_a_note():
    @pypto.jit
    def kernel(x: Any, y: Any, out: Any):
        pypto.set_vec_tile_shapes(1024, 2048)
        out[:] = pypto.transpose(x / y, 1, 2)

    x, y = random(12, 256, 256, dtype=np.float16), random(12, 256, 1, dtype=np.float16)
    notes = notes_of(kernel, x, y, out := np.zeros_like(x))
    assert any("1024, 2048" in note for note in notes), notes
    assert_array_equal(out, (x / y).swapaxes(1, 2))


def test_a_chain_of_branches_on_a_carried_scalar_compiles_quickly():
    def stir(state, i):
        for k in range(30):
            if (state + i) % (k + 2) == 1:
                state = (state * 3 + k) % 1009
        return state

    @pypto.jit
    def kernel(out: Any):
        state = 1
        for i in pypto.loop(out.shape[0]):
            out[i] = state = stir(state, i)

    out, start = np.zeros(9, np.int32), time.process_time()
    kernel.get_kernel_source(out)
    assert time.process_time() - start < 5
    kernel(out)
    assert out.tolist() == [stir(state, i) for i, state in enumerate([1, *out[:-1].tolist()])]


def test_narrow_types_sum_normalise_and_convert_accurately():
    @pypto.jit
    def kernel(x: Any, logits: Any, q: Any, sums: Any, weights: Any, floats: Any):
        sums[:] = x.sum(-1)
        weights[:] = logits.softmax(-1)
        floats[:] = pypto.cast(q, DT_FP32)

    x, logits = random(256, 384, dtype=np.float16), random(8, 256, dtype=bfloat16)
    q, sums = np.arange(-128, 128, dtype=np.int8), np.zeros(256, np.float16)
    kernel(x, logits, q, sums, weights := np.zeros_like(logits), floats := random(256))
    assert_allclose(sums, x.sum(-1, np.float64), rtol=2**-11, atol=1e-5)
    assert_allclose(weights.astype(np.float64), softmax(logits), rtol=BF16_STEP * 1.01)
    assert_array_equal(floats, q)


def test_swiglu_on_rows_of_four_bytes(chip):
    @pypto.jit
    def kernel(x: Rows, out: Rows):
        for row in pypto.loop(0, x.shape[0], 256):
            block = pypto.cast(x[row : row + 256], DT_FP32)
            out[row:] = pypto.cast(block[:, :1] * block[:, :1].sigmoid() * block[:, 1:], DT_BF16)

    kernel(x := random(1003, 2, dtype=bfloat16), out := np.zeros((1003, 1), bfloat16))
    gate, up = np.split(x.astype(np.float64), 2, 1)
    assert_allclose(out.astype(np.float64), gate / (1 + np.exp(-gate)) * up, rtol=BF16_STEP * 1.01)
