"""Where the order of a formula decides between an infinity and NaN, it is torch's."""

import numpy as np
import pytest
from printing.kit import Operator, run

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_an_infinite_weight_of_a_norm_gives_what_torch_does(tmp_path):
    weight = np.array([np.inf, 1, -np.inf, 2], "f4")
    body = "F.group_norm(x + 1, 2, g, b), F.instance_norm(x + 1, weight=g, bias=b)"
    run(tmp_path, "x: f32[2, 4, 50], g: f32[4], b: f32[4]", body, g=weight)


def test_interpolation_weighs_its_neighbours_as_torch_does(tmp_path):
    x = np.resize(np.array([3e38, -3e38, 1, np.inf, 2], "f4"), (1, 2, 20))
    run(tmp_path, "x: f32[1, 2, 20]", "F.interpolate(x, 10, mode='linear')", x=x)


def test_nan_reaches_a_sample_and_a_count(tmp_path):
    grid = np.resize(np.array([np.nan, 0.5, -0.2, 2, 0.1], "f4"), (1, 3, 3, 2))
    body = "F.grid_sample(x, g, align_corners=False), torch.cdist(g[0], g[0] + 1, 0)"
    run(tmp_path, "x: f32[1, 2, 5, 5], g: f32[1, 3, 3, 2]", body, g=grid)


@pytest.mark.parametrize("rank", [2, 3])
def test_where_a_padded_grid_samples_for_nan(tmp_path, rank):
    grid = np.resize(np.array([np.nan, 0.4, -0.2, np.inf, 0.1], "f4"), (1, *[3] * rank, rank))
    calls = (
        f"F.grid_sample(x, g, '{mode}', '{padding}', False)"
        for mode, padding in [("bilinear", "border"), ("nearest", "reflection")]
    )
    inputs = f"x: f32{[1, 2, *[5] * rank]}, g: f32{[*grid.shape]}"
    Operator(tmp_path, inputs, ", ".join(calls), "torch").build().agrees(g=grid)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_a_bicubic_sample_pads_each_of_its_neighbours(tmp_path, padding):
    grid = np.resize(np.array([np.nan, 0.4, -0.2, 1.3, 0.95, -2.6, -1], "f4"), (1, 4, 4, 2))
    body = f"F.grid_sample(x, g, 'bicubic', '{padding}', {padding == 'border'})"
    Operator(tmp_path, "x: f32[1, 2, 5, 6], g: f32[1, 4, 4, 2]", body, "torch").build().agrees(
        g=grid
    )
