"""What the tiler makes of typical graphs. Each is also run, and compared with the evaluator."""

import re

import numpy as np
import pytest
from compiler.programs import Program

import pypto
from pypto.error import PassError, PyptoRtError
from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import F16, F32, I8, I32
from pypto.runtime.executable import Executable


def plan_of(compiled):
    return compiled.levels["plan.txt"]


def centred(x):
    shifted = x - ops.amax(x, -1)
    return shifted - ops.sum(shifted, -1)


@pytest.mark.parametrize("columns", [1, 63, 64, 65, 2048, 16384, 32768, 100_000])
def test_reductions_along_a_row_share_one_stage_whatever_its_length(columns):
    with Program() as program:
        program.output(centred(ops.load(program.tensor([13, columns]))))
    compiled = program.check()
    assert len(compiled.stages) == 1
    assert compiled.workspace_bytes == 0
    assert ("in passes" in plan_of(compiled)) == (columns > 32768)


@pytest.mark.parametrize("function", [lambda x: x, lambda x: pypto.gcd(x, x + 6)])
def test_a_tile_shape_counts_64_bit_elements_and_not_their_words(function, tmp_path, monkeypatch):
    @pypto.jit
    def kernel(x: pypto.Tensor(), y: pypto.Tensor()):
        pypto.set_vec_tile_shapes(1, 256)
        y[:] = function(x)

    monkeypatch.setenv("PYPTO_DUMP_PATH", str(tmp_path))
    x = np.arange(1024).reshape(1, -1) << 33
    kernel(x, np.zeros_like(x))
    plan = (tmp_path / "kernel" / "plan.txt").read_text()
    assert min(map(int, re.findall(r"in tiles of (\d+)", plan))) >= 256


def test_a_small_value_survives_until_the_last_pass_that_reads_it():
    with Program() as program:
        x = ops.load(program.tensor([13, 100_000]))  # fewer rows would be split over the cores
        peak = ops.amax(x, -1) + 1
        later = peak * ops.amin(x - peak, -1)
        program.output(x - later - peak)
    assert "in passes" in plan_of(program.check())


@pytest.mark.parametrize("tile", [(4, 64), (16, 32)])
def test_the_users_tile_is_used(tile):
    with Program() as program:
        program.hints = ir.Hints(tile)
        program.output(ops.load(program.tensor([40, 100])) * 2)
    compiled = program.check()
    assert (compiled.stages[0].tile, compiled.notes) == (tile, ())


def test_cube_tiles_that_do_not_fit_are_changed_with_a_note():
    with Program() as program:
        program.hints = ir.Hints(None, ir.CubeTiles((512, 512), (256, 256), (512, 512)))
        left, right = (ops.load(program.tensor([512, 512], F16)) for _ in range(2))
        program.output(ops.matmul(left, right, F32))
    (note,) = program.check().notes
    assert "[512, 512], [256, 256], [512, 512] do not fit" in note


@pytest.mark.parametrize("depth", [0, 1, 200, 70_000])
@pytest.mark.parametrize("dtype", [F16, F32])
def test_a_contraction_of_any_dynamic_length(depth, dtype):
    with Program() as program:
        k = program.extent(depth)
        left, right = (
            ops.load(program.tensor([3, k], dtype)),
            ops.load(program.tensor([k, 20], dtype)),
        )
        program.output(ops.matmul(left, right, F32))
    assert "__cube__" in program.check().source


def blockwise(program, stride):
    x, out = (program.tensor([program.extent(1000), 64]) for _ in range(2))
    with program.loop(scalars.divide(x.shape[0], 16) - 1) as block:
        program.store(ops.load(x, [block * 16, 0], [16, 64]) + 1, out, [block * stride, 0])


@pytest.mark.parametrize(("stride", "is_spread"), [(16, True), (15, False), (0, False)])
def test_a_loop_is_spread_only_if_its_iterations_write_apart(stride, is_spread):
    with Program() as program:
        blockwise(program, stride)
    assert ("spread over" in plan_of(program.check())) == is_spread


def test_loops_whose_offsets_multiply_dynamic_extents_are_spread_as_one():
    with Program() as program:
        batch, length = program.extent(3), program.extent(70)
        x, out = (program.tensor([batch * length, 8]) for _ in range(2))
        with program.loop(batch, "b") as b, program.loop(scalars.ceil_divide(length, 32), "s") as s:
            at = [b * length + s * 32, 0]
            program.store(-ops.load(x, at, [32, 8], [length - s * 32, 8]), out, at)
    assert "for b in range(n0), s in range((n1 + 31) // 32)" in plan_of(program.check())


def streamed_product(program, steps):
    rows = program.extent(30)
    x, out = program.tensor([rows * 32, 64], F16), program.tensor([rows * 32, 64])
    keys = program.tensor([program.extent(steps) * 64, 64], F16)
    with program.loop(rows) as row:
        total = program.local("total", [32, 64], F32)
        program.store(ops.full([32, 64], 0, F32), total)
        with program.loop(scalars.divide(keys.shape[0], 64)) as step:
            key = ops.load(keys, [step * 64, 0], [64, 64])
            scores = ops.matmul(ops.load(x, [row * 32, 0], [32, 64]), key, F32)
            weights = ops.cast(ops.clip(scores, -2, 2), F16)
            program.store(ops.load(total) + ops.matmul(weights, key, F32), total)
        program.store(ops.load(total), out, [row * 32, 0])


@pytest.mark.parametrize("steps", [0, 1, 2, 3, 40])
def test_cube_and_vector_stages_overlap_with_the_total_on_chip(steps):
    with Program() as program:
        streamed_product(program, steps)
    compiled = program.check()
    assert "pipelined" in plan_of(compiled)
    assert "kept in UB total" in plan_of(compiled)
    assert isinstance(compiled.workspace_bytes, int)
    assert compiled.source.count("PIPE_ALL") == 1


def test_a_value_carried_through_both_units_is_not_pipelined():
    with Program() as program:
        state, weights = program.tensor([16, 16], F16), program.tensor([16, 16], F16)
        with program.loop(program.extent(20)):
            product = ops.matmul(ops.load(state), ops.load(weights), F32)
            program.store(ops.cast(ops.clip(product, -1, 1), F16), state)
    assert "pipelined" not in plan_of(program.check())


def test_a_cube_core_cannot_run_a_flag_over():
    with Program() as program:
        x, out = program.tensor([16, 16], F16), program.tensor([40 * 16, 16])
        with program.loop(program.extent(1)):
            for number in range(40):
                product = ops.matmul(ops.load(x), ops.load(x), F32)
                program.store(product + number, out, [number * 16, 0])
    program.check()


@pytest.mark.parametrize("combine", [ops.add, ops.maximum, ops.minimum])
def test_atomic_stores_from_a_parallel_loop(combine):
    with Program() as program:
        x, out = program.tensor([100, 40], I32), program.tensor([1, 40], I32)
        with program.loop(100) as row:
            program.add(ir.Store(ops.load(x, [row, 0], [1, 40]), out, (0, 0), combine=combine))
        program.body[0].is_parallel = True
    assert "spread over" in plan_of(program.check())


def test_a_local_whose_size_depends_on_data_is_refused():
    with Program() as program:
        rows = program.read_element(program.tensor([1], I32), [0])
        scratch = program.local("scratch", [rows, 8], F32)
        program.store(ops.full([1, 8], 1, F32), scratch)
        program.output(ops.load(scratch, [0, 0], [1, 8]))
    with pytest.raises(PassError, match="size of scratch is not known at launch"):
        program.compile()


def test_rows_too_far_apart_for_a_copy_are_refused_at_launch():
    with Program() as program:
        x = program.tensor([2, program.extent(8)])
        program.output(ops.load(x, [0, 0], [2, 8]) * 2)
    with pytest.raises(PyptoRtError, match="4 GiB"):
        Executable(program.compile()).run(program.arrays(), [2**31])


def test_halves_of_a_cast_argument_need_no_workspace():
    with Program() as program:
        wide = ops.cast(ops.load(program.tensor([9, 100], F16)), F32)
        program.output(ops.view(wide, [0, 0], [9, 50]) * ops.view(wide, [0, 50], [9, 50]))
    assert program.check().workspace_bytes == 0


def test_an_invariant_is_loaded_once_for_each_core():
    with Program() as program:
        gain = ops.cast(ops.load(program.tensor([1, 1024], F16)), F32)
        x, out = (program.tensor([program.extent(960), 1024]) for _ in range(2))
        with program.loop(x.shape[0]) as row:
            program.store(ops.load(x, [row, 0], [1, 1024]) * gain, out, [row, 0])
    with pypto.profile() as profile:
        program.check()
    assert profile.launches[0].gm_bytes_read == 960 * 1024 * 4 + 48 * 1024 * 2


@pytest.mark.parametrize("dtype", [F32, F16, I8])
@pytest.mark.parametrize("shape", [(8, 8), (300, 33), (17, 1000)])
def test_transposes_use_the_transpose_instruction(shape, dtype):
    with Program() as program:
        program.output(ops.transpose(ops.load(program.tensor(shape, dtype)), 0, 1))
    assert "TransDataTo5HD" in program.check().source


@pytest.mark.parametrize("ways", [2, 4])
@pytest.mark.parametrize("shape", [(5000,), (7, 33)])
def test_interleaved_results_leave_in_one_copy(shape, ways):
    with Program() as program:
        x = ops.load(program.tensor([n + 1 for n in shape], F16), shape=shape)
        program.output(ops.concat([ops.unsqueeze(x + n, -1) for n in range(ways)], -1))
    assert program.check().source.count("DataCopyPad(t1_gm") == 1


@pytest.mark.parametrize("length", [0, 5, 40_001, 140_000])
def test_a_long_reduction_of_few_rows_is_shared_among_the_cores(length):
    with Program() as program:
        x = ops.load(program.tensor([2, program.extent(length)]), (0, 0), (2, 140_000))
        peak = ops.amax(x, -1)
        places = ops.where(ops.eq(x, peak), ops.reshape(ops.iota(140_000), (1, 140_000)), 0)
        program.output(ops.amax(places, -1))
        program.output(x - ops.sum(x - peak, -1))
    assert plan_of(program.check()).count("for share in") == 2


@pytest.mark.parametrize("rows", [100, 3001])
def test_reductions_down_columns_use_every_core_or_read_once(rows):
    with Program() as program:
        program.hints = ir.Hints((8, 200))
        x = ops.load(program.tensor([rows, 200]))
        program.output(x - ops.amax(x, 0))
    plan = plan_of(program.check())
    assert ("for share in" in plan, "in passes" in plan) == (rows > 255, rows > 255)


def test_temporaries_too_large_for_two_slots_are_kept_once():
    with Program() as program:
        program.hints = ir.Hints((1, 8192))
        for _ in "ab":
            x = ops.cast(ops.load(program.tensor([200, 8192], F16)), F32)
            program.output(ops.cast((x + 1) * (x + 2) - (x + 3) * (x - 1) + x, F16))
        program.hints = ir.Hints((1, 16384))
        program.output(ops.load(program.tensor([100, 16384])) + 1)
    compiled = program.check()
    assert [stage.tile[-1] for stage in compiled.stages] == [8192, 8192, 16384]
    assert compiled.source.count("ub_slot ^= 1") == 3


@pytest.mark.parametrize("steps", [0, 1, 2, 5])
def test_a_pipeline_of_four_phases_runs_again_without_a_barrier(steps):
    with Program() as program:
        x, weights = program.tensor([60 * 80, 16], F16), program.tensor([16, 16], F16)
        out, trips = program.tensor([60, 80, 16]), program.extent(steps)
        with program.loop(60) as task, program.loop(trips - scalars.modulo(task, 2)) as step:
            block = ops.load(x, [task * 80 + step * 16, 0], [16, 16])
            scores = ops.cast(ops.matmul(block, ops.load(weights), F32) + 1, F16)
            result = ops.matmul(scores, ops.load(weights), F32) * 2
            program.store(ops.reshape(result, (1, 16, 16)), out, [task, step * 16, 0])
    plan = plan_of(program.check())
    assert "pipelined" in plan and "barrier" not in plan


@pytest.mark.parametrize("start", [0, 2])
def test_a_padded_local_keeps_its_padding(start):
    @pypto.jit
    def kernel(x: pypto.Tensor(), y: pypto.Tensor()):
        pypto.set_vec_tile_shapes(8, 32)
        for at in pypto.loop(50):
            padded = pypto.full([8, 32], 5.0, pypto.DT_FP32)
            pypto.assemble(x[at * 8 : at * 8 + 8] + 1, [0, start], padded)
            y[at * 8 : at * 8 + 8] = padded * 2

    x, y = np.arange(400 * 29, dtype=np.float32).reshape(400, 29), np.zeros((400, 32), np.float32)
    kernel(x, y)
    padded = np.pad(x + 1, [(0, 0), (start, 3 - start)], constant_values=5)
    np.testing.assert_array_equal(y, padded * 2)
