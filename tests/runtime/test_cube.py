"""The cube path, with the layouts of each chip."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from runtime.kit import A2, A5, KERNELS, c_type, fault, launch, normal, zeros

from pypto.runtime import load_source


def product(a, b, platform=A2, loads_of=None, store_m=None, after=""):
    """A [m, k] times the transpose of B [n, k]."""
    (m, k), n, element = a.shape, len(b), c_type(a)
    c = zeros((store_m or m, n), np.int32 if a.dtype == np.int8 else np.float32)
    mf, nf, kf = -(-m // 16), -(-n // 16), -(-k * a.itemsize // 32)
    loads = {
        A2: f"""for (int i = 0; i < {mf}; ++i)
                LoadData(a0[i * {kf} * F], a1[i * F],
                         LoadData2DParams(0, {kf}, {mf}, 0, 0, false, 0));""",
        A5: f"LoadData(a0, a1, LoadData2DParamsV2(0, 0, {mf}, {kf}, {mf}, {mf}, false, 0));",
    }
    body = f"""const int F = {512 // a.itemsize};
        LocalTensor<{element}> a1(TPosition::A1, 0, 64 * F), b1(TPosition::B1, 32768, 64 * F);
        LocalTensor<{element}> a0(TPosition::A2, 0, 64 * F), b0(TPosition::B2, 0, 64 * F);
        LocalTensor<{c_type(c)}> sum(TPosition::CO1, 0, 4096);
        DataCopy(a1, a, Nd2NzParams(1, {m}, {k}, 0, {k}, {16 * mf}, 1, 0));
        DataCopy(b1, b, Nd2NzParams(1, {n}, {k}, 0, {k}, {16 * nf}, 1, 0));
        FLAG(MTE2_MTE1);
        {loads[loads_of or platform]}
        LoadData(b0, b1, LoadData2DParams(0, {nf * kf}, 1, 0, 0, false, 0));
        FLAG(MTE1_M);
        Mmad(sum, a0, b0, MmadParams({max(m, store_m or 0)}, {n}, {k}, 0, false, true));
        {after}
        FLAG(M_FIX);
        Fixpipe(c, sum, FixpipeParamsV220({n}, {len(c)}, {16 * mf}, {n}, false));"""
    launch(body, "__cube__", platform=platform, a=a, b=b, c=c)
    return c


def whole_numbers(shape, dtype, seed):
    return (5 * normal(shape, seed=seed)).round().astype(dtype)


@pytest.mark.parametrize("platform", [A2, A5])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.int8])
def test_ragged_products_ignore_the_rest_of_a_fractal(platform, dtype):
    a, b = whole_numbers((30, 70), dtype, 0), whole_numbers((41, 70), dtype, 1)
    assert_array_equal(product(a, b, platform), a.astype("f4") @ b.astype("f4").T)


def test_the_910b_loads_give_a_wrong_product_on_the_950():
    a, b = whole_numbers((32, 48), np.float16, 0), whole_numbers((16, 48), np.float16, 1)
    assert not np.array_equal(product(a, b, A5, loads_of=A2), product(a, b, A5))
    assert fault(product, a, b, A2, loads_of=A5).kind == "bad_argument"


def test_one_row_is_read_as_a_plain_vector():
    a, b = whole_numbers((1, 32), np.float16, 0), whole_numbers((16, 32), np.float16, 1)
    assert_array_equal(product(a[:, :16].copy(), b[:, :16].copy()), a[:, :16] @ b[:, :16].T)
    # The second 16 elements are taken from row 1 of the first fractal, which was never loaded.
    assert fault(product, a, b).kind == "uninitialized"


def test_rows_that_were_not_loaded_spoil_only_their_own_results():
    a, b = whole_numbers((5, 32), np.float16, 0), whole_numbers((16, 32), np.float16, 1)
    assert fault(product, a, b, store_m=6).kind == "uninitialized"
    again = "PipeBarrier<PIPE_M>(); Mmad(sum, a0, b0, MmadParams(16, 16, 32, 0, false, true));"
    assert_array_equal(product(a, b, after=again), a @ b.T)


@pytest.mark.parametrize(("n", "needs_barrier"), [(48, True), (64, False)])
def test_only_small_products_need_a_barrier_between_them(n, needs_barrier):
    a, b = whole_numbers((48, 16), np.float16, 0), whole_numbers((n, 16), np.float16, 1)
    again = f"Mmad(sum, a0, b0, MmadParams(48, {n}, 16, 0, false, false));"
    if needs_barrier:
        assert fault(product, a, b, after=again).kind == "race"
        again = "PipeBarrier<PIPE_M>();" + again
    assert_array_equal(product(a, b, after=again), 2 * (a @ b.T))


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("platform", [A2, A5])
def test_transposing_loads_of_8_and_32_bit_types(platform, dtype):
    side, element = (16, "float") if dtype == np.float32 else (32, "int8_t")
    a, b = whole_numbers((16, side), dtype, 0), whole_numbers((side, side), dtype, 1)
    c = zeros((16, side), np.float32 if side == 16 else np.int32)
    steps, strides = f"{side // 16}, {32 // side}", f"{side // 16}, {side // 16}"
    load = {
        A2: "LoadDataWithTranspose(b0, b1, LoadData2dTransposeParams(0, 1, 1, 0, 0));",
        A5: f"LoadData(b0, b1, LoadData2DParamsV2(0, 0, {steps}, {strides}, true, 0));",
    }
    body = f"""LocalTensor<{element}> a1(TPosition::A1, 0, 1024), b1(TPosition::B1, 4096, 1024);
        LocalTensor<{element}> a0(TPosition::A2, 0, 1024), b0(TPosition::B2, 0, 1024);
        LocalTensor<{c_type(c)}> sum(TPosition::CO1, 0, 1024);
        DataCopy(a1, a, Nd2NzParams(1, 16, {side}, 0, {side}, 16, 1, 0));
        DataCopy(b1, b, Nd2NzParams(1, {side}, {side}, 0, {side}, {side}, 1, 0)); ALL;
        LoadData(a0, a1, LoadData2DParams(0, {32 // side}, 1, 0, 0, false, 0));
        {load[platform]} ALL;
        Mmad(sum, a0, b0, MmadParams(16, {side}, {side}, 0, false, true)); ALL;
        Fixpipe(c, sum, FixpipeParamsV220({side}, 16, 16, {side}, true));"""
    launch(body, "__cube__", platform=platform, a=a, b=b, c=c)
    assert_array_equal(c, np.maximum(a.astype("f4") @ b.astype("f4"), 0))


def test_narrowing_in_fixpipe_is_never_inferred():
    body = """LocalTensor<float> sum(TPosition::CO1, 0, 256);
        Fixpipe(c, sum, FixpipeParamsV220(16, 16, 16, 16, false));"""
    assert "F322F16" in str(fault(launch, body, "__cube__", c=zeros(256, np.float16)))


@pytest.mark.parametrize("platform", [A2, A5])
def test_a_tiled_matmul(platform):
    a, b, c = normal((256, 512), "f2"), normal((512, 768), "f2", 1), zeros((256, 768), "f2")
    load_source(KERNELS / "matmul.cpp", platform=platform)[4](a, b, c, 256, 768, 512)
    assert_allclose(c, a.astype("f4") @ b.astype("f4"), rtol=1e-3, atol=1e-3)
