"""DESIGN.md's blocks and tile shapes are used where they fit, and the choices say which were."""

import pytest
from printing.kit import Operator

from pypto.graph.ir import CubeTiles
from pypto.tiling.schedule import Tiling

BODY = "sim = query @ doc.swapaxes(1, 2)\nbest = sim.max(-1)\nreturn best"
CUBE = CubeTiles((32, 32), (64, 128), (128, 256))


def build(folder, similarity, best_match):
    operator = Operator(folder, "query: f32[B, 32, 128], doc: f32[B, N, 128]", BODY)
    tiling = {"similarity": similarity, "best_match": best_match}
    operator.build(cuts={"similarity": "sim", "best_match": "best"}, tiling=tiling)
    choices = operator.implementation.choices
    return operator.agrees({"B": 2, "N": 100}), {(x.module, x.subject): x for x in choices}


def test_what_the_design_gives_is_used(tmp_path):
    blocks = {"B": 1, "N": 96}
    operator, choices = build(tmp_path, Tiling(blocks, None, CUBE), Tiling(blocks, (1, 16, 48)))
    assert "set_cube_tile_shapes([32, 32], [64, 128], [128, 256])" in operator.source
    assert "set_vec_tile_shapes(16, 48)" in operator.source
    assert "pypto.ceildiv(N, 96)" in operator.source
    assert operator.implementation.blocks == blocks
    assert all(choice.from_design for choice in choices.values())


def test_what_is_absent_is_chosen(tmp_path):
    _, choices = build(tmp_path, Tiling(), Tiling())
    assert {(x.from_design, x.reason) for x in choices.values()} == {
        (False, "DESIGN.md gives none")
    }
    assert {subject for _, subject in choices} == {
        "block of B",
        "block of N",
        "cube tiles",
        "vector tile",
    }


def test_fused_modules_share_one_block(tmp_path):
    _, choices = build(tmp_path, Tiling({"N": 32}), Tiling({"N": 64}))
    assert choices["similarity", "block of N"].value == "64"
    assert choices["similarity", "block of N"].reason == "it shares the loop of best_match"


@pytest.mark.parametrize(
    ("tiling", "subject", "reason"),
    [
        (Tiling(vector_tile=(32, 12)), "vector tile", "multiple of 8"),
        (Tiling(vector_tile=(128, 256)), "vector tile", "room for 12288 elements"),
        (Tiling(vector_tile=(256, 8)), "vector tile", "at most 255 rows"),
        (Tiling(vector_tile=(0, 8)), "vector tile", "positive"),
        (Tiling(cube_tiles=CubeTiles((32, 48), (64, 64), (64, 64))), "cube tiles", "divide"),
        (
            Tiling(cube_tiles=CubeTiles((32, 32), (24, 24), (64, 64))),
            "cube tiles",
            "multiples of 16",
        ),
        (
            Tiling(cube_tiles=CubeTiles((32, 32), (128, 128), (256, 256))),
            "cube tiles",
            "128 KiB of L0B",
        ),
        (Tiling({"N": 1 << 30}), "block of N", "does not fit"),
    ],
)
def test_what_does_not_fit_is_replaced_and_says_why(tmp_path, tiling, subject, reason):
    _, choices = build(tmp_path, tiling, tiling)
    choice = choices["similarity" if subject == "cube tiles" else "best_match", subject]
    assert not choice.from_design
    assert reason in choice.reason
