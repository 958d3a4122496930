"""Sliding windows, padding, and the layouts that they are worked in."""

import numpy as np
import pytest
from printing.kit import Operator

SIZES = {"B": 3, "N": 9}, {"B": 1, "N": 14}
IMAGE = "x: f32[B, 4, N, 7]"

WINDOWS = [
    (f"{IMAGE}, w: f32[6, 2, 3, 2], b: f32[6]", "F.conv2d(x, w, b, (2, 1), (2, 0), (1, 3), 2)"),
    (f"{IMAGE}, w: f32[4, 1, 3, 3]", "F.conv2d(x, w, None, (3, 2), 1, (2, 1), 4)"),
    (f"{IMAGE}, w: f32[4, 1, 7, 5]", "F.conv2d(x, w, padding='same', groups=4)"),
    (f"{IMAGE}, w: f32[5, 4, 1, 1]", "F.conv2d(x, w), F.conv2d(x, w, stride=2)"),
    (f"{IMAGE}, w: f32[4, 3, 3, 2]", "F.conv_transpose2d(x, w, None, 2, (1, 2), (1, 0), 2)"),
    (
        "x: f32[B, 4, 5, 6, 7], g: f32[B, 6, 3, 3, 7]",
        "F.grad.conv3d_weight(x, (6, 2, 2, 3, 3), g, (2, 2, 1), (1, 1, 2), (1, 1, 2), 2)",
    ),
    ("x: f32[B, 4, N], g: f32[B, 4, N]", "F.grad.conv1d_weight(x, (4, 1, 3), g, 1, 1, 1, 4)"),
    ("g: f32[2, 6, 4], w: f32[6, 4, 3]", "F.grad.conv1d_input((2, 4, 10), w, g, 2)"),
    (IMAGE, "F.max_pool2d(x, 3, 2, 1, ceil_mode=True), F.max_pool2d(x, 2, 1, 0, 2)"),
    (IMAGE, "F.avg_pool2d(x, (3, 2), 2, 1, True), F.avg_pool2d(x, 3, 2, 1, True, False)"),
    (IMAGE, "F.unfold(x, (2, 3), 2, 1, (1, 2))"),
    (IMAGE, "x.unfold(2, 3, 2).median(-1).values, x.unfold(3, 6, 1).softmax(-1)"),
    ("x: f32[B, 40 * N], w: f32[64, 5]", "x.unfold(1, 64, 24) @ w"),
]


@pytest.mark.parametrize(("inputs", "body"), WINDOWS)
def test_windows(tmp_path, inputs, body):
    Operator(tmp_path, inputs, body, "torch", lowest=1).build().agrees(*SIZES)


def test_code_does_not_grow_with_the_window(tmp_path):
    def lines(size):
        inputs = f"x: f16[2, 8, 20, 20], w: f16[8, 8, {size}, {size}]"
        source = Operator(tmp_path, inputs, "F.conv2d(x, w, padding=1)", "torch").build().source
        return source.count("pypto.")

    assert lines(5) <= lines(3) and lines(19) <= lines(11)


def test_a_strided_convolution_on_the_model(tmp_path):
    inputs = "x: f16[2, 5, 9, 11], w: f16[3, 5, 3, 3], d: f16[3, 1, 3, 2]"
    body = "F.conv2d(F.conv2d(x, w, stride=2, padding=1), d, stride=(1, 2), padding=1, groups=3)"
    Operator(tmp_path, inputs, body, "torch").build(on_model=True).agrees()


def test_margins_of_one_number_are_filled_at_once(tmp_path):
    body = "F.max_pool2d(F.pad(F.pad(x, (2, 1, 1, 3), value=5.0), (0, 1), value=7.0), 2, 1)"
    operator = Operator(tmp_path, "x: f32[B, 5, 6]", body, "torch").build().agrees({"B": 3})
    assert operator.source.count("pypto.assemble(") == 4  # the fives, x, the sevens and the result


def test_channels_last_data_is_never_transposed(tmp_path):
    body = """
        image = F.pad(x.permute(0, 3, 1, 2), (1, 1, 1, 1), value=-math.inf)
        taps = F.unfold(image, 3, stride=2).view(len(x), 8, 3, 3, 3, 4)
        return (taps + w.permute(2, 0, 1)[..., None, None]).amax((2, 3)).permute(0, 2, 3, 1)
    """
    operator = Operator(tmp_path, "x: f32[B, 5, 8, 8], w: f32[3, 3, 8]", body, "torch").build()
    operator.agrees({"B": 2})
    assert "pypto.transpose" not in operator.source
    assert "pypto.permute" not in operator.source


@pytest.mark.parametrize("seed", range(25))
def test_work_between_two_transposes(tmp_path, seed):
    rng = np.random.default_rng(seed)
    steps = [
        "y * y.sum({axis}, keepdim=True)",
        "y + torch.arange(y.shape[-1])",
        "torch.cat([y, y.narrow({axis}, 0, 1) * 2], {axis})",
        "y.narrow({axis}, y.shape[{axis}] // 2, 1) - y",
        "y.flatten(1, 2).exp().view(y.shape)",
        "y.unsqueeze({axis}).abs().amax({axis})",
        "y.unfold({axis}, min(y.shape[{axis}], 2), 1).sum(-1)",
        "y.cumsum({axis})",
    ]
    order = rng.permutation(4).tolist()
    lines = [f"y = x.permute({order})"]
    lines += [f"y = {step.format(axis=rng.integers(4))}" for step in rng.choice(steps, 3)]
    lines.append(f"return y.permute({np.argsort(order).tolist()})")
    shape = rng.permutation([2, 3, 4, rng.choice([1, 5])]).tolist()
    Operator(tmp_path, f"x: f32{shape}", "\n".join(lines), "torch").build().agrees(error=1e-4)


def test_the_gradient_of_max_pooling_goes_to_the_given_places(tmp_path):
    body = (
        "torch.ops.aten.max_pool2d_with_indices_backward("
        "g, x, [2, 2], [2, 2], [0, 0], [1, 1], False, at)"
    )
    inputs = "x: f32[1, 2, 4, 6], g: f32[1, 2, 2, 3], at: i64[1, 2, 2, 3]"
    at = np.array([0, 3, 23, -1, 3, 17] * 2).reshape(1, 2, 2, 3)
    operator = Operator(tmp_path, inputs, body, "torch").build().agrees(at=at)
    with pytest.raises(Exception, match="max pooling is out of range"):
        operator.agrees(at=at + 1)
