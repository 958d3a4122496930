"""Values of the vector calls, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from runtime.kit import A2, A5, fault, launch, normal, on_chip, zeros

BF16 = ml_dtypes.bfloat16
EXACT = {
    "Add(d, a, b, N)": lambda d, a, b: a + b,
    "Sub(d, a, b, N)": lambda d, a, b: a - b,
    "Mul(d, a, b, N)": lambda d, a, b: a * b,
    "Div(d, a, b, N)": lambda d, a, b: a / b,
    "Max(d, a, b, N)": lambda d, a, b: np.maximum(a, b),
    "Min(d, a, b, N)": lambda d, a, b: np.minimum(a, b),
    "Abs(d, a, N)": lambda d, a, b: abs(a),
    "Relu(d, a, N)": lambda d, a, b: np.maximum(a, 0),
    "Sqrt(d, a, N)": lambda d, a, b: np.sqrt(a),
    "Adds(d, a, T(3), N)": lambda d, a, b: a + 3,
    "Muls(d, a, T(3), N)": lambda d, a, b: a * 3,
    "Maxs(d, a, T(1), N)": lambda d, a, b: np.maximum(a, 1),
    "Mins(d, a, T(1), N)": lambda d, a, b: np.minimum(a, 1),
    "LeakyRelu(d, a, T(3), N)": lambda d, a, b: np.where(a < 0, a * 3, a),
    "Axpy(d, a, T(3), N)": lambda d, a, b: d + a * 3,
    "MulAddDst(d, a, b, N)": lambda d, a, b: d + a * b,
    "FusedMulAdd(d, a, b, N)": lambda d, a, b: a * d + b,
    "Duplicate(d, T(3), N)": lambda d, a, b: np.full_like(d, 3),
}


def check_calls(calls, d, a, b, count):
    results = np.tile(d, (len(calls), 1))
    body = f"using T = decltype(a)::PrimType; const int N = {count};" + "".join(
        f"{{ auto d = results[{row * d.size}]; {call}; }}" for row, call in enumerate(calls)
    )
    on_chip(body, results=results, a=a, b=b)
    for (call, meaning), result in zip(calls.items(), results, strict=True):
        with np.errstate(all="ignore"):
            assert_array_equal(result[:count], meaning(d, a, b)[:count], call)
        assert_array_equal(result[count:], d[count:], call)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_float_arithmetic_is_exact_and_stops_at_the_count(dtype):
    d, a, b = normal((3, 1152), dtype)
    a[:4], b[2:6] = [np.nan, np.inf, 0, -np.inf], [0, np.inf, np.nan, 1e-7]
    check_calls(EXACT, d, a, b, 1101)


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_integers_wrap(dtype):
    info = np.iinfo(dtype)
    d, a, b = np.random.default_rng(0).integers(info.min, info.max, (3, 256), dtype)
    names = ("Add(", "Sub(", "Mul(", "Max", "Min", "Adds", "Muls")
    calls = {call: meaning for call, meaning in EXACT.items() if call.startswith(names)}
    calls["ShiftLeft(d, a, T(5), N)"] = lambda d, a, b: a << 5
    calls["ShiftRight(d, a, T(5), N)"] = lambda d, a, b: a >> 5
    if dtype == np.int16:
        calls["And(d, a, b, N)"] = lambda d, a, b: a & b
        calls["Or(d, a, b, N)"] = lambda d, a, b: a | b
        calls["Not(d, a, N)"] = lambda d, a, b: ~a
    check_calls(calls, d, a, b, 250)


@pytest.mark.parametrize(
    ("name", "exact", "inputs"),
    [
        ("Exp", np.exp, [np.linspace(-104, 88.7, 20000), np.linspace(-1, 1, 10000)]),
        ("Ln", np.log, [np.logspace(-44, 38, 20000), np.linspace(0.5, 2, 10000)]),
    ],
)
def test_exp_and_ln_are_within_about_an_ulp(name, exact, inputs):
    special = [0, -1, np.nan, np.inf, -np.inf, 1, 200, -200]
    x = np.concatenate([special, *inputs]).astype(np.float32)
    y = x.copy()
    on_chip(f"{name}(y, y, {y.size});", y=y)
    with np.errstate(all="ignore"):
        wanted = exact(x.astype(np.float64))
        rounded = wanted.astype(np.float32)
    finite = np.isfinite(rounded)
    assert_array_equal(y[~finite], rounded[~finite])
    assert (abs(y[finite] - wanted[finite]) / np.spacing(abs(rounded[finite]))).max() < 1.1


def test_rsqrt_is_rough_on_the_910b_only():
    errors = {}
    for platform in (A2, A5):
        x = np.linspace(1, 4, 512, dtype=np.float32)
        y = x.copy()
        on_chip("Rsqrt(y, y, 512);", platform, y=y)
        errors[platform] = abs(y * np.sqrt(x) - 1).max()
    assert errors[A5] < 1e-6 and 1e-3 < errors[A2] < 3e-3


def test_the_950_flushes_subnormals_in_exp():
    y = np.full(8, -100, np.float32)
    on_chip("Exp(y, y, 8);", A5, y=y)
    assert not y.any()


def lanes(repeats, mask, block_stride, repeat_stride):
    lane = np.array([i for i in range(64) if mask >> i & 1])
    return (np.arange(repeats)[:, None] * repeat_stride + lane // 8 * block_stride) * 8 + lane % 8


@pytest.mark.parametrize("mask", [2**64 - 1, 2**21 - 1, 0xF0F0_0000_1234_5670])
def test_repeat_form_follows_masks_and_strides(mask):
    d, a, b = normal((3, 512))
    wanted = d.copy()
    wanted[lanes(3, mask, 2, 17)] = a[lanes(3, mask, 1, 9)] - b[lanes(3, mask, 0, 1)]
    body = f"uint64_t mask[2] = {{{mask}ull, 0}};"
    on_chip(body + "Sub(d, a, b, mask, 3, BinaryRepeatParams(2, 1, 0, 17, 9, 1));", d=d, a=a, b=b)
    assert_array_equal(d, wanted)


def test_the_repeat_count_wraps_at_eight_bits():
    d = zeros(64 * 258)
    on_chip("int repeats = 258; Duplicate(d, 1.0f, 64, repeats, 1, 8);", d=d)
    assert d.sum() == 2 * 64


def test_a_destination_on_the_second_source_accumulates():
    d, a = zeros(64), np.arange(320, dtype=np.float32)
    on_chip("Add(d, a, d, 64, 5, BinaryRepeatParams(1, 1, 1, 0, 8, 0));", d=d, a=a)
    assert_array_equal(d, a.reshape(5, 64).sum(0))


def test_the_mask_register_can_hold_a_count():
    d = zeros(256)
    body = "SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(100);"
    on_chip(body + "Adds<float, false>(d, d, 1.0f, MASK_PLACEHOLDER, 1, {1, 1, 8, 8});", d=d)
    assert_array_equal(d, np.arange(256) < 100)


def cast(x, dtype, mode, platform=A2):
    y = zeros(x.size, dtype)
    on_chip(f"Cast(y, x, RoundMode::CAST_{mode}, {x.size});", platform, y=y, x=x)
    return y


def test_every_half_survives_a_round_trip():
    for halves in np.arange(65536, dtype=np.uint16).view(np.float16).reshape(4, -1):
        wide = cast(halves, np.float32, "NONE")
        assert_array_equal(wide, halves.astype(np.float32))
        assert_array_equal(cast(wide, np.float16, "NONE"), halves)


@pytest.mark.parametrize(("dtype", "dropped"), [(np.float16, 13), (BF16, 16)])
def test_narrowing_rounds_to_nearest_even(dtype, dropped):
    raw = np.random.default_rng(0).integers(0, 2**32, 20000, np.uint32)
    raw[::2] = raw[::2] >> dropped << dropped | 1 << dropped - 1
    x = raw.view(np.float32)
    with np.errstate(all="ignore"):
        assert_array_equal(cast(x, dtype, "RINT").astype("f4"), x.astype(dtype).astype("f4"))


@pytest.mark.parametrize(
    ("mode", "wanted"),
    [
        ("RINT", [2, 4, -2, 0, 1]),
        ("FLOOR", [2, 3, -3, 0, 0]),
        ("CEIL", [3, 4, -2, 1, 1]),
        ("ROUND", [3, 4, -3, 0, 1]),
        ("TRUNC", [2, 3, -2, 0, 0]),
    ],
)
def test_rounding_modes(mode, wanted):
    x = np.array([2.5, 3.5, -2.5, 0.25, 0.75], np.float32)
    assert cast(x, np.int32, mode).tolist() == cast(x, np.float32, mode).tolist() == wanted
    # Halves from 1024 up are whole numbers, and floats from 2^25 up are multiples of 4.
    sign = np.sign(x)
    assert (cast(x + 1024 * sign, np.float16, mode) - 1024 * sign).tolist() == wanted
    large = (4 * x).astype(np.int32) + 2**25 * sign.astype(np.int32)
    assert (cast(large, np.float32, mode) / 4 - 2**23 * sign).tolist() == wanted


def test_casts_to_integers_saturate():
    x = np.array([1e10, -1e10, np.nan, 2**31], np.float32)
    assert cast(x, np.int32, "RINT").tolist() == [2**31 - 1, -(2**31), 0, 2**31 - 1]
    assert cast(np.array([300, -300], np.float16), np.uint8, "RINT").tolist() == [255, 0]
    assert cast(np.array([70000, -70000], np.int32), np.int16, "NONE").tolist() == [32767, -32768]


@pytest.mark.parametrize(
    ("source", "target", "mode", "has", "lacks"),
    [(np.float16, BF16, "RINT", A5, A2), (np.int32, np.float32, "NONE", A2, A5)],
)
def test_each_chip_has_its_own_casts(source, target, mode, has, lacks):
    x = np.array([1, 2], source)
    assert cast(x, target, mode, has).tolist() == [1, 2]
    assert fault(cast, x, target, mode, lacks).kind == "bad_argument"


def test_a_wrong_cast_mode_lists_the_right_ones():
    assert "CAST_RINT" in str(fault(cast, zeros(8), BF16, "NONE"))


def test_bfloat16_has_arithmetic_on_the_950_only():
    x = np.full(16, 1.5, BF16)
    assert "bfloat16_t" in str(fault(on_chip, "Add(x, x, x, 16);", x=x))
    on_chip("Add(x, x, x, 16);", A5, x=x)
    assert (x == 3).all()


@pytest.mark.parametrize(
    ("mode", "meaning"),
    [
        ("LT", np.less),
        ("GE", np.greater_equal),
        ("EQ", np.equal),
        ("NE", lambda a, b: abs(a - b) > 0),
    ],
)
def test_compare_skips_a_partial_repeat_and_nan_is_never_unequal(mode, meaning):
    a, b = normal((2, 192)).round()
    a[3], bits = np.nan, np.full(32, 0xAA, np.uint8)
    on_chip(f"Compare(bits, a, b, CMPMODE::{mode}, 150);", bits=bits, a=a, b=b)
    assert_array_equal(bits[:16], np.packbits(meaning(a, b)[:128], bitorder="little"))
    assert (bits[16:] == 0xAA).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_select_modes(dtype):
    bits = np.random.default_rng(0).integers(0, 256, 32, np.uint8)
    picks, (a, b), d = (
        np.unpackbits(bits, bitorder="little"),
        normal((2, 256), dtype),
        zeros((3, 256), dtype),
    )
    body = """Select(d, bits, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 256);
        Select(d[256], bits, a, decltype(a)::PrimType(7), SELMODE::VSEL_TENSOR_SCALAR_MODE, 256);
        Select(d[512], bits, a, b, SELMODE::VSEL_CMPMASK_SPR, 256);"""
    on_chip(body, d=d, bits=bits, a=a, b=b)
    first = np.resize(picks[: 256 // d.itemsize], 256)
    assert_array_equal(d, [np.where(picks, a, b), np.where(picks, a, 7), np.where(first, a, b)])


def tree_sum(x):
    while x.shape[-1] > 1:
        x = x[..., ::2] + x[..., 1::2]
    return x[..., 0]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_sums_are_pairwise_trees_in_the_operand_type(dtype):
    width = 256 // np.dtype(dtype).itemsize
    x, whole, blocks, pairs = normal((3, width), dtype), *zeros((3, 192), dtype)
    body = f"""WholeReduceSum(whole[1], x, 50, 3, 2, 1, 8);
        BlockReduceSum(blocks, x, 3, {width}, 1, 1, 8);
        PairReduceSum(pairs, x, 3, {width}, 1, 1, 8);"""
    on_chip(body, x=x, whole=whole, blocks=blocks, pairs=pairs)
    assert_array_equal(whole[1:7:2], tree_sum(x * (np.arange(width) < 50)))
    assert_array_equal(blocks[:24], tree_sum(x.reshape(24, -1)))
    assert_array_equal(pairs[: x.size // 2], tree_sum(x.reshape(-1, 2)))


def test_whole_reduce_max_writes_pairs_by_default():
    x, pairs, values = normal((2, 64)).round(), zeros(8), zeros(8)
    body = """WholeReduceMax(pairs, x, 64, 2, 1, 1, 8);
        WholeReduceMin(values, x, 64, 2, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);"""
    on_chip(body, x=x, pairs=pairs, values=values)
    assert_array_equal(pairs[:4:2], x.max(1))
    assert_array_equal(pairs.view(np.uint32)[1:4:2], x.argmax(1))
    assert_array_equal(values[:2], x.min(1))


@pytest.mark.parametrize(("platform", "masked"), [(A2, 5), (A5, -np.inf)])
def test_a_masked_block_of_block_reduce(platform, masked):
    x, d = np.arange(64, dtype=np.float32), np.full(8, 5, np.float32)
    on_chip("BlockReduceMax(d, x, 1, 12, 1, 1, 8);", platform, x=x, d=d)
    assert d.tolist() == [7, 11] + [masked] * 6


def test_reduce_sum_and_max_need_a_pipe_on_the_910b():
    x, d = normal(1000).round(), zeros(16)
    body = """auto t = ub.Alloc<float>(64);
        ReduceSum(d, x, t, 1000); ALL; ReduceMax(d[8], x, t, 1000, true);"""
    assert "TPipe" in str(fault(on_chip, body, x=x, d=d))
    on_chip("TPipe pipe;" + body, x=x, d=d)
    assert (d[0], d[8], d.view(np.uint32)[9]) == (x.sum(), x.max(), x.argmax())


def test_brcb_gather_and_gather_mask():
    x, (spread, picked, odd) = normal(128), zeros((3, 128))
    order = np.random.default_rng(0).integers(0, 126, 100, np.uint32)
    body = """Brcb(spread, x, 2, BrcbRepeatParams(1, 8));
        Gather(picked, x, offsets, 8, 100);
        uint64_t kept; GatherMask(odd, x, 2, false, 0, GatherMaskParams(1, 2, 8, 0), kept);
        odd.SetValue(127, int(kept));"""
    on_chip(body, x=x, spread=spread, picked=picked, odd=odd, offsets=4 * order)
    assert_array_equal(spread, x[:16].repeat(8))
    assert_array_equal(picked[:100], x[order + 2])
    assert_array_equal(odd[:64], x[1::2])
    assert odd[127] == 64


def test_transposes():
    halves, floats, turned = normal((16, 16), np.float16), normal((16, 16)), zeros((16, 16))
    wanted = halves.T.copy()
    body = """Transpose(halves, halves);
        LocalTensor<float> from[16], to[16];
        for (int i = 0; i < 16; ++i) from[i] = floats[16 * i], to[i] = turned[8 * i];
        TransDataTo5HD(to, from, TransDataTo5HDParams(false, false, 2, 16, 1));"""
    on_chip(body, halves=halves, floats=floats, turned=turned)
    assert_array_equal(halves, wanted)
    assert_array_equal(turned, floats.T)


def test_sorting_is_descending_and_stable():
    x, merged = normal(128).round(), zeros((128, 2))
    body = """auto runs = ub.Alloc<float>(256);
        Sort32(runs, x, indices, 4); ALL;
        uint16_t lengths[4] = {32, 32, 32, 32};
        MrgSort(merged, MrgSortSrcList<float>(runs, runs[64], runs[128], runs[192]),
                MrgSort4Info(lengths, false, 15, 1));"""
    on_chip(body, x=x, indices=np.arange(128, dtype=np.uint32), merged=merged)
    order = np.argsort(-x, kind="stable")
    assert_array_equal(merged[:, 0], x[order])
    assert_array_equal(merged.view(np.uint32)[:, 1], order)


def test_data_copy_rounds_down_to_whole_blocks():
    x, y = normal(32), zeros(32)
    body = """LocalTensor<float> t(TPosition::VECCALC, 0, 32);
        DataCopy(t, x, 32); ALL; DataCopy(y, t, 23);"""
    launch(body, x=x, y=y)
    assert_array_equal(y, x * (np.arange(32) < 16))


def test_padded_copies_count_gaps_in_bytes_and_in_blocks():
    x, y, z = normal((3, 7)), zeros((3, 8)), zeros((3, 6))
    body = """LocalTensor<float> t(TPosition::VECCALC, 0, 48);
        DataCopyPad(t, x, DataCopyExtParams(3, 20, 8, 1, 0),
                    DataCopyPadExtParams<float>(true, 1, 1, 9));
        ALL; DataCopy(y, t, DataCopyParams(3, 1, 1, 0));
        DataCopyPad(z, t, DataCopyExtParams(3, 12, 1, 12, 0));"""
    launch(body, x=x, y=y, z=z)
    assert_array_equal(y, np.pad(x[:, :5], ((0, 0), (1, 2)), constant_values=9))
    assert_array_equal(z, np.pad(y[:, :3], ((0, 0), (0, 3))))
