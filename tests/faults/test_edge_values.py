"""Values and extents at which a rewrite could part from the golden, on the model."""

import numpy as np
import pytest
from ops.harness import run
from printing.kit import Operator

from pypto.graph import ops

NAN, INF = np.nan, np.inf
LOWEST = -(2**31)
PICKED_PRODUCTS = "np.take_along_axis(x @ w, i, 0)"
UNPOOL = "F.max_unpool1d(x[None].float() + 1, x[None], 2)"


def built(folder, inputs, body, library="numpy", **options):
    return Operator(folder, inputs, body, library).build(on_model=True, **options)


def floats(*rows):
    return np.array(rows, np.float32)


def integers(*items):
    return np.array(items, np.int32)


def assert_each_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=0)


def test_running_product_survives_a_run_of_factors_that_overflows(tmp_path):
    x = floats([0] + [100] * 63, [1e-30, 1, 1e20, 1e20] + [1] * 60, [1e30, 1e-25, 1e-25] + [2] * 61)
    operator = built(tmp_path, "x: f32[3, 64]", "return np.cumprod(x, 1), x.prod(1)")
    running, whole = operator.run({"x": x})
    assert running[0, -1] == 0 and running[1, -1] == pytest.approx(1e10)
    assert_each_close(running, np.cumprod(x, 1))
    assert_each_close(whole, np.cumprod(x, 1)[:, -1])


def test_products_along_a_dynamic_axis_stay_in_range_from_block_to_block(tmp_path):
    x = np.ones((4, 700), np.float32)
    x[0, [0, 300, 301]] = 1e-30, 1e20, -1e20
    x[1] = [0] + [100] * 699
    x[2] = [1024, 1 / 1024] * 350
    x[3] = [1.9375, 0.515625] * 350
    body = "return x.cumprod(1), x.prod(1)"
    operator = built(tmp_path, "x: f32[4, N]", body, "torch", blocks={"N": 256})
    running, whole = operator.run({"x": x})
    expected = np.cumprod(x.astype(np.float64), 1)
    assert_each_close(running, expected)
    assert_each_close(whole, expected[:, -1])
    assert operator.run({"x": x[:, :0]})[1].tolist() == [1] * 4


def test_hand_written_products_keep_zeros_infinities_and_subnormals():
    x = np.ones((5, 200), np.float32)
    x[:, :4] = [[1e-44, 1e38, 1e6, -1], [1e20, 1e20, 1e-30, 1], [2, 0, INF, 1]] + [
        [3, -INF, 2, 1]
    ] * 2
    x[4] = [2**30, 2**-30] * 100
    with np.errstate(all="ignore"):
        expected = np.cumprod(x.astype(np.float64), 1).astype(np.float32)
    running, whole = run("Ascend910B2", lambda x: [ops.cumprod(x, 1), ops.prod(x, 1)], x)
    assert_each_close(running, expected)
    assert_each_close(whole[:, 0], expected[:, -1])


@pytest.mark.parametrize(
    "body", ["F.scaled_dot_product_attention(q, k, v)", "(q @ k.mT).softmax(-1) @ v"]
)
def test_attention_over_no_keys_gives_zeros(tmp_path, body):
    operator = built(
        tmp_path, "q: f32[1, 4, 16], k: f32[1, N, 16], v: f32[1, N, 16]", body, "torch"
    )
    (found,) = operator.run(operator.arguments({"N": 0}))
    assert found.shape == (1, 4, 16) and not found.any()
    operator.agrees({"N": 5})


def test_attention_over_scores_of_minus_infinity_gives_zeros(tmp_path):
    body = "F.scaled_dot_product_attention(q, k, v)"
    operator = built(tmp_path, "q: f32[1, 2, 1], k: f32[1, 3, 1], v: f32[1, 3, 1]", body, "torch")
    operator.agrees(q=floats([[-INF], [1]]), k=floats([[1], [2], [3]]))


def test_the_largest_of_no_elements_is_an_error(tmp_path):
    operator = built(tmp_path, "x: f32[2, N]", "x.max(1)")
    with pytest.raises(ValueError, match="N"):
        operator.run(operator.arguments({"N": 0}))


def test_numpy_divides_integers_by_zero_to_zero(tmp_path):
    operator = built(tmp_path, "x: i32[5], y: i32[5]", "return x // y, x % y, np.fmod(x, y)")
    found = operator.run({"x": integers(7, -7, 0, LOWEST, -7), "y": integers(0, 0, 0, -1, 2)})
    assert [x.tolist() for x in found] == [[0, 0, 0, LOWEST, -4], [0, 0, 0, 0, 1], [0, 0, 0, 0, -1]]


def test_a_negative_power_reaches_the_subnormals(tmp_path):
    x = floats(1e8, -1e8, 3, 0)[None]
    with np.errstate(divide="ignore"):
        expected = x.astype(np.float64) ** -5
    (found,) = built(tmp_path, "x: f32[1, 4]", "x**-5").run({"x": x})
    assert_each_close(found, expected)


def test_a_deviation_is_found_where_its_square_is_out_of_range(tmp_path):
    x = floats([1e20, -1e20], [1e-30, -1e-30], [1, -1])
    (found,) = built(tmp_path, "x: f32[3, 2]", "x.std(1)", "torch").run({"x": x})
    assert_each_close(found, x[:, 0] * 2**0.5)


def test_torch_raises_on_an_integer_division_by_zero(tmp_path):
    body = "return x // y[0], x % y[1], torch.div(x, y[2], rounding_mode='trunc')"
    operator = built(tmp_path, "x: i32[N], y: i32[3]", body, "torch")
    for divisors in ([0, 2, 2], [2, 0, 2], [2, 2, 0]):
        with pytest.raises(ValueError, match="division by zero"):
            operator.run({"x": integers(7, -7), "y": integers(*divisors)})
    found = operator.run({"x": integers(7, -7), "y": integers(2, 2, 2)})
    assert [x.tolist() for x in found] == [[3, -4], [1, 1], [3, -3]]
    assert operator.run({"x": integers(), "y": integers(0, 0, 0)})[0].size == 0


@pytest.mark.parametrize(
    ("library", "inputs", "body", "good", "bad"),
    [
        ("numpy", "x: i32[2]", "2**x", integers(0, 5), integers(1, -1)),
        ("numpy", "x: f32[2]", "x[x > 0].max()", floats(-1, 3), floats(-1, -3)),
        ("numpy", "x: f32[2]", "np.average(x, weights=x)", floats(1, 3), floats(1, -1)),
        ("torch", "x: i64[2]", UNPOOL, np.array([3, 0]), np.array([-1, 0])),
        ("torch", "x: f32[2]", "F.binary_cross_entropy(x, x * x)", floats(0, 0.5), floats(0, 2)),
    ],
)
def test_operands_that_the_library_refuses_are_refused(tmp_path, library, inputs, body, good, bad):
    operator = built(tmp_path, inputs, body, library).agrees(x=good)
    with pytest.raises((IndexError, ValueError)):
        operator.run({"x": bad})


@pytest.mark.parametrize(
    ("library", "inputs", "body", "x"),
    [
        ("numpy", "x: f32[3]", "x**-0.5", floats(-0.0, -INF, 4)),
        ("numpy", "x: f32[3]", "np.searchsorted(x, x[::-1])", floats(1, 2, NAN)),
        ("numpy", "x: i32[2]", "np.nanmax(x), np.nanmin(x)", integers(2**24 + 1, LOWEST)),
        ("torch", "x: f32[2]", "torch.lerp(x[0], x[1], 1.0)", floats(1e20, 0.25)),
        ("torch", "x: f16[2]", "x % 0.1", np.array([1, 50], np.float16)),
        ("numpy", "x: f32[3]", "np.median(x)", floats(1, 3e38, 3e38)),
        ("torch", "x: f32[2]", "x.bfloat16().long(), x.byte()", floats(2**30 * 1.5, 4097)),
        ("torch", "x: f32[2]", "x.bfloat16().long()", floats(1e10, -1e12)),
        ("torch", "x: u8[2]", "x == -1", np.array([255, 1], np.uint8)),
    ],
)
def test_rules_agree_with_the_library_at_the_edges(tmp_path, library, inputs, body, x):
    built(tmp_path, inputs, body, library).agrees(x=x, error=1e-9)


def test_a_mask_of_attention_does_not_hide_a_nan(tmp_path):
    body = "F.scaled_dot_product_attention(x, x, x.nan_to_num(), m)"
    operator = built(tmp_path, "x: f32[2, 2], m: bool[2]", body, "torch")
    (found,) = operator.run({"x": floats([1, 2], [NAN, 1]), "m": np.array([True, False])})
    assert np.isnan(found).all()


def test_a_sort_tells_the_smallest_subnormal_from_zero(tmp_path):
    top = np.finfo(np.float32).max
    x = floats(NAN, INF, top, 1e-45, 0, -1e-45, -INF, 1)
    operator = built(tmp_path, "x: f32[8]", "np.argsort(x)")
    assert operator.run({"x": x})[0].tolist() == [6, 5, 4, 3, 7, 2, 1, 0]
    x[-1] = np.nextafter(top, np.float32(0))
    with pytest.raises(ValueError, match="largest float32"):
        operator.run({"x": x})


def test_a_narrow_matrix_of_64_bit_integers_is_read_within_its_bounds(tmp_path):
    operator = built(tmp_path, "x: i64[B, 3], w: i64[3, 8], i: i32[2, 8]", PICKED_PRODUCTS)
    operator.agrees({"B": 9})


def test_running_and_scattered_extremes_take_uint32_as_unsigned():
    x, index = np.array([[5, 2**31 + 1, 7]], np.uint32), np.zeros((1, 3), np.int32)
    found = run(
        "Ascend910B2",
        lambda x, i: [ops.cummax(x, 1), ops.cummin(x, 1), ops.scatter(x, 1, i, x, ops.maximum)],
        x,
        index,
    )
    assert [y[0].tolist() for y in found] == [
        [5, 2**31 + 1, 2**31 + 1],
        [5, 5, 5],
        [2**31 + 1, 2**31 + 1, 7],
    ]


@pytest.mark.parametrize("key", ["1::3", "1::2", ":0:-2"])
def test_a_write_to_a_stepped_slice_that_is_empty_changes_nothing(tmp_path, key):
    operator = built(tmp_path, "x: f32[B]", f"y = x * 2\ny[{key}] = 0.5\nreturn y")
    operator.agrees({"B": 1}, {"B": 2}, {"B": 8})


def test_with_no_keys_one_query_that_is_not_finite_spoils_all(tmp_path):
    body = "F.scaled_dot_product_attention(q, k, k)"
    operator = built(tmp_path, "q: f32[2, 1], k: f32[N, 1]", body, "torch")
    assert np.isnan(operator.run(operator.arguments({"N": 0}) | {"q": floats([INF], [1])})[0]).all()
    assert "if N == 0:" in operator.source
    operator.agrees({"N": 0}, {"N": 3})


@pytest.mark.parametrize("length", ["N", "1"])
def test_the_norm_of_one_element_is_its_magnitude(tmp_path, length):
    operator = built(tmp_path, f"x: f32[2, {length}]", "x.norm(2, 1), x.norm(3, 1)", "torch")
    x = floats([-1e30], [3e-22])
    assert [y.tolist() for y in operator.run({"x": x})] == [abs(x[:, 0]).tolist()] * 2
    operator.agrees({"N": 70})


def test_a_long_running_sum_down_columns_does_not_drift(tmp_path):
    operator = built(tmp_path, "x: f32[4000, 64]", "x.cumsum(0)", "torch")
    (found,) = operator.run({"x": np.full((4000, 64), 0.1, np.float32)})
    np.testing.assert_allclose(found[:, 0], np.arange(1, 4001) / 10, rtol=5e-6)
