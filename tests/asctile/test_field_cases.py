"""Programs of the kinds that users of other Ascend compilers have reported as miscompiled."""

import runpy
import time
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import asc
import asctile as at
from pypto.error import PyptoWarning
from support.kernels import random
from support.tiles import check, whole, write

BF16 = ml_dtypes.bfloat16
EXAMPLES = Path(__file__).parents[2] / "examples" / "asctile"


def softmax(x):
    weights = np.exp(x.astype(float) - x.astype(float).max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def assert_rounded(found, exact, atol=1e-6):
    """Within one step of the type of `found`."""
    step = float(ml_dtypes.finfo(found.dtype).eps)
    np.testing.assert_allclose(found.astype(float), exact, rtol=step, atol=atol)


@at.jit
def by_rows(x_ptr, out_ptr, rows, columns, out_columns, tile: at.ConstExpr, f: at.ConstExpr):
    x = at.global_tensor(x_ptr, [rows, columns])
    out = at.global_tensor(out_ptr, [rows, out_columns])
    for row in range(at.block_idx() * tile[0], rows, at.block_num() * tile[0]):
        at.copy_out(f(at.copy_in(x, [row, 0], tile)), out, [row, 0])


def rowwise(function, x, tile, out_columns=None, dtype=None, cores=4):
    out = np.full((len(x), out_columns or x.shape[1]), 99, dtype or x.dtype)
    by_rows[cores](x, out, *x.shape, out.shape[1], tile, function)
    return out


@at.jit
def add(x_ptr, y_ptr, out_ptr, size, tile: at.ConstExpr, unroll: at.ConstExpr = 1):
    x, y, out = (at.global_tensor(pointer, [size]) for pointer in (x_ptr, y_ptr, out_ptr))
    for start in range(at.block_idx() * tile, size, at.block_num() * tile, unroll_factor=unroll):
        real = [min(tile, size - start)]
        left = at.copy_in(x, [start], [tile], real_shape=real)
        total = left + at.copy_in(y, [start], [tile], real_shape=real)
        at.copy_out(total, out, [start], real_shape=real)


def assert_adds(size, tile, unroll=1):
    x, y, out = random(size), random(size, seed=1), np.empty(size, np.float32)
    add[8](x, y, out, size, tile, unroll)
    np.testing.assert_array_equal(out, x + y)


@pytest.mark.parametrize("width", [126, 128])
def test_rows_that_are_no_whole_number_of_blocks(width):
    np.testing.assert_array_equal(rowwise(lambda t: t, random(8, 126), [1, width]), random(8, 126))


@pytest.mark.parametrize("size", [13_243, 100])
def test_a_tail_touches_nothing_past_the_end(size):
    assert_adds(size, 128, unroll=2)


def test_local_slices_at_any_offset():
    @at.jit
    def quarters(x, out):
        tile = whole(x, [32, 32], "UB") * 2
        for i in range(4):
            write(at.copy(tile, [i // 2 * 16, i % 2 * 16], [16, 16]), out, i)

    x, out = random(32, 32, dtype=BF16), np.empty((2, 2, 16, 16), BF16)
    quarters[1](x, out)
    assert out.tobytes() == (x + x).reshape(2, 16, 2, 16).swapaxes(1, 2).tobytes()


def test_a_last_k_tile_that_is_no_multiple_of_16(chip):
    a, b = random(64, 200, dtype=np.float16), random(200, 128, dtype=np.float16)
    c = np.empty((64, 128), np.float32)
    runpy.run_path(str(EXAMPLES / "matmul.py"))["matmul"][2](a, b, c, 64, 200, 128)
    np.testing.assert_allclose(c, a.astype(float) @ b.astype(float), atol=1e-4)


def test_the_matmul_example_in_float32_prints_a_tile(capsys):
    c = runpy.run_path(str(EXAMPLES / "matmul.py"))["main"](np.float32, debug=True)
    assert f"corner at 64 0 {c[64:65, :4]}" in capsys.readouterr().out


def test_misspelt_contradictory_and_ineffective_options():
    with pytest.raises(RuntimeError, match="did you mean 'insert_sync'"):
        at.jit(insert_snyc=True)
    with pytest.raises(ValueError, match="contradicts"):
        at.jit(matmul_cube_only=True, kernel_type=at.KernelType.AIV_ONLY)
    arguments = random(8), random(8), random(8), 8, 8
    with pytest.raises(RuntimeError, match="vector work contradicts kernel_type=AIC_ONLY"):
        add.get_kernel_source(*arguments, kernel_type=at.KernelType.AIC_ONLY)
    idle = {"insert_sync": False, "vf_fusion": True, "matmul_cube_only": True, "opt_level": 1}
    for name, value in idle.items():
        with pytest.warns(PyptoWarning, match=f"{name}={value} has no effect"):
            add.get_kernel_source(*arguments, **{name: value})


def test_each_chip_is_built_with_its_own_architecture(cann):
    for device, platform, flag in [(0, "Ascend910B2", "2201"), (3, "Ascend950PR_9599", "3510")]:
        at.set_platform(at.Backend.NPU, platform, device)
        x, out = random(70), np.empty(70, np.float32)
        # A kernel of its own, so that no earlier run has left it in the cache.
        add[2](x, x, out, 70, 32, bisheng_options=[f"-I{cann.home}"])
        np.testing.assert_array_equal(out, x + x)
        assert f"--npu-arch=dav-{flag}" in cann.commands[-1]


@pytest.mark.parametrize("loop", [at.static_range, at.range])
def test_an_unrolled_online_softmax_fits_as_the_loop_does(loop):
    @at.jit
    def online(x_ptr, out_ptr, columns: at.ConstExpr):
        x, out = (at.global_tensor(pointer, [2, columns]) for pointer in (x_ptr, out_ptr))
        top, total = float("-inf"), 0.0
        for start in loop(0, columns, 8192):
            part = at.copy_in(x, [at.block_idx(), start], [1, 8192], pad_value=float("-inf"))
            part = part.to(at.float32)
            new_top = max(top, part.max())
            total, top = total * at.exp(top - new_top) + at.exp(part - new_top).sum(), new_top
        for start in loop(0, columns, 8192):
            part = at.copy_in(x, [at.block_idx(), start], [1, 8192]).to(at.float32)
            at.copy_out((at.exp(part - top) / total).to(out.dtype), out, [at.block_idx(), start])

    x = random(2, 151_936, dtype=BF16)
    online[2](x, out := np.empty_like(x), x.shape[1])
    assert_rounded(out, softmax(x), atol=0)


@pytest.mark.parametrize("offsets", [(-1, 0), (1, -3)])
def test_a_negative_offset_is_flagged(offsets):
    @at.jit
    def shifted(x_ptr, out, row, column):
        x = at.global_tensor(x_ptr, [4, 100])
        for i in range(2):
            if i > 0:
                write(at.copy_in(x, [row + 1 - i, column + i - 1], [1, 128]), out)

    shifted[1](random(4, 100), out := np.empty(128, np.float32), 0, 0)
    np.testing.assert_array_equal(out[:100], random(4, 100)[0])
    with pytest.raises(ValueError, match=r"at.copy_in.*\na negative offset into x_ptr"):
        shifted[1](random(4, 100), out, *offsets)


def test_a_boolean_mask_anded_with_a_bounds_test():
    def masked(x, keep, column):
        return at.softmax(at.where(keep & (column < 29), x, float("-inf")))

    x, keep, column = random(8, 32), random(8, 32, seed=1) > 0, np.arange(32, dtype=np.int32)
    check(masked, x, keep, column, expected=softmax(np.where(keep & (column < 29), x, -np.inf)))


def test_offsets_past_32_bits():
    @at.jit
    def last_row(x_ptr, out):
        x = at.global_tensor(x_ptr, [600_000, 4096])
        write(at.copy_in(x, [599_999 - at.block_idx(), 0], [1, 4096]), out)

    source = last_row.get_kernel_source(random(8), random(8))
    assert str(599_999 * 4096) in source and "int64_t block" in source


def test_casts_and_row_sums_keep_the_valid_rows():
    @at.jit
    def rms_norm(x_ptr, out_ptr, valid):
        x, out = (at.global_tensor(pointer, [16, 5120]) for pointer in (x_ptr, out_ptr))
        where, real = [at.block_idx() * valid, 0], [valid, 5120]
        wide = at.copy_in(x, where, [4, 5120], real_shape=real).to(at.float32)
        scale = at.rsqrt((wide * wide).sum(1, keep_dims=True) / 5120 + 1e-6)
        at.copy_out((wide * scale).to(at.bfloat16), out, where, real_shape=real)

    x = random(16, 5120, dtype=BF16)
    rms_norm[8](x, out := np.empty_like(x), 2)
    exact = x.astype(float)
    assert_rounded(out, exact / np.sqrt((exact**2).mean(1, keepdims=True) + 1e-6))


def test_tiles_with_no_valid_rows():
    @at.jit
    def double(x_ptr, out_ptr):
        x, out = (at.global_tensor(pointer, [3, 32]) for pointer in (x_ptr, out_ptr))
        nothing = at.copy_in(at.global_tensor(x_ptr, [96]), [0], [32], real_shape=[0], pad_value=2)
        at.copy_out(at.copy_in(x, [at.block_idx(), 0], [1, 32]) * nothing, out, [at.block_idx(), 0])
        at.copy_out(nothing, at.global_tensor(out_ptr, [96]), [0], real_shape=[0])

    double[8](x := random(3, 32), out := np.empty((3, 32), np.float32))
    np.testing.assert_array_equal(out, x * 2)


def test_dead_temporaries_give_their_room_back():
    @at.jit
    def attend(p_ptr, v_ptr, out, alpha, beta):
        o = at.zeros([16, 512], at.float32)
        for i in range(3):
            p, v = whole(p_ptr + i * 256, [16, 16]), whole(v_ptr + i * 16 * 512, [16, 512])
            o = o * alpha + (p @ v) * beta
        write(o, out)

    p, v, out = random(3, 16, 16), random(3, 16, 512), np.empty((16, 512), np.float32)
    attend[1](p, v, out, 0.5, 3.0)
    np.testing.assert_allclose(out, np.einsum("i,ijk,ikl", [0.75, 1.5, 3], p, v), atol=1e-4)


def test_the_top_of_ub_is_warned_about_and_beyond_it_is_refused():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_adds(50_000, 61 * 256)
    with pytest.warns(PyptoWarning, match=r"193536 bytes \(189 KiB\)"):
        assert_adds(50_000, 63 * 256)
    with pytest.raises(RuntimeError, match=r"^UB overflow: 196608 bytes .* 258048 bytes"):
        assert_adds(50_000, 63 * 256, unroll=2)
    at.set_platform("Model", "Ascend950PR_9599")
    with pytest.raises(RuntimeError, match=r"^UB overflow: 253952 bytes .* 262144 bytes"):
        assert_adds(50_000, 32_768)


def test_thirty_chained_ifs_compile_quickly():
    def climb(n):
        value = 0
        for i in range(n):
            for k in at.static_range(30):
                if value % 31 == k:
                    value += i + k + 1
        return value

    helper = at.jit(climb)

    @at.jit
    def kernel(out, n):
        write(helper(n), out)

    start, out = time.process_time(), np.empty(1, np.int32)
    kernel[1](out, 9)
    assert time.process_time() - start < 5
    value = 0
    for i, k in np.ndindex(9, 30):
        value += (i + k + 1) * (value % 31 == k)
    assert out[0] == value


def test_a_tile_too_large_for_a_division_is_flagged_with_its_line():
    @at.jit
    def divide(x_ptr, y_ptr, out_ptr, tile: at.ConstExpr):
        x, out = (at.global_tensor(pointer, [3072, 256]) for pointer in (x_ptr, out_ptr))
        for row in range(at.block_idx() * tile[0], 3072, at.block_num() * tile[0]):
            y = at.copy_in(at.global_tensor(y_ptr, [3072, 1]), [row, 0], [tile[0], 1])
            at.copy_out(at.copy_in(x, [row, 0], tile) / y, out, [row, 0])

    x, y = random(12, 256, 256, dtype=np.float16), np.abs(random(12, 256, 1, dtype=np.float16)) + 1
    with pytest.raises(RuntimeError, match=r"^UB overflow.*\n  4194304 bytes: .*at.copy_in\(x"):
        divide[4](x, y, np.empty_like(x), (1024, 2048))
    divide[4](x, y, out := np.empty_like(x), (128, 256))
    assert_rounded(out, x.astype(float) / y)


def test_a_float16_row_sum_is_rounded_once():
    x = random(256, 384, dtype=np.float16)
    out = rowwise(lambda t: t.sum(1, keep_dims=True), x, [32, 384], out_columns=1)
    np.testing.assert_allclose(out, x.astype(float).sum(1, keepdims=True), rtol=2**-11, atol=1e-5)


def test_bfloat16_softmax_and_int8_straight_to_float32():
    x, small = random(8, 256, dtype=BF16), np.arange(-128, 128, dtype=np.int8).reshape(8, 32)
    assert_rounded(rowwise(at.softmax, x, [2, 256]), softmax(x))
    assert (rowwise(lambda t: t.to(at.float32), small, [2, 32], dtype=np.float32) == small).all()


def test_narrow_rows():
    def swiglu(tile):
        gate, value = (at.copy(tile, [0, i], [64, 1]).to(at.float32) for i in (0, 1))
        return (gate / (1 + at.exp(-gate)) * value).to(tile.dtype)

    x = random(1003, 2, dtype=BF16)
    gate, value = np.hsplit(x.astype(float), 2)
    assert_rounded(rowwise(swiglu, x, [64, 2], out_columns=1), gate / (1 + np.exp(-gate)) * value)


def test_options_do_not_depend_on_what_ran_before():
    @asc.jit
    def first(out):
        asc.inline("$0[0] = 7;", [out])

    first[1](out := np.zeros(1, np.int32))

    @at.jit(reuse_alloc=1)
    def second(out):
        write(whole(out, [1]) + 1, out)

    second[1](out)
    assert out[0] == 8
