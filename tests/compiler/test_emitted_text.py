import re
from dataclasses import replace

import pytest
from compiler.programs import Program

from pypto.graph import ops
from pypto.graph.builder import argument
from pypto.graph.dtypes import F32
from pypto.graph.scalars import Var
from pypto.runtime.executable import Executable
from pypto.runtime.faults import KernelFault
from pypto.source import Location

AWKWARD_NAMES = [
    "int",
    "half",
    "Add",
    "block_idx",
    "workspace",
    "core",
    "x_gm",
    "输入",
    "size_t",
    "NULL",
]


def test_any_python_name_is_safe():
    with Program() as program:
        for name in AWKWARD_NAMES:
            rows = Var(name, 0)
            program.extents[rows] = 3
            buffer = program.parameters[name] = argument(name, [rows, 8], F32)
            with program.loop(rows, name) as row:
                doubled = ops.load(buffer, [row, 0], [1, 8]) * 2
                doubled.name = name
                program.store(doubled, buffer, [row, 0])
    program.check()


def test_the_users_line_stays_a_comment(tmp_path):
    path = tmp_path / "kernel.py"
    path.write_text("y = x * 2  # */ ??/ \\\n")
    with Program() as program:
        program.location = Location(str(path), 1)
        program.output(ops.load(program.tensor([8])) * 2)
    assert "// kernel.py:1: y = x * 2 # */\n" in program.check().source


def test_offsets_into_a_huge_tensor_are_64_bit():
    with Program() as program:
        program.output(ops.load(program.tensor([600_000, 4096])) * 2)
    source = program.compile().source
    assert re.search(r"for \(int64_t (\w+) = first; .*t0_gm\[\1 \* \d+\]", source, re.S)


def test_the_same_graph_gives_the_same_text():
    def source():
        with Program() as program:
            x = ops.load(program.tensor([program.extent(5), 3, 40]))
            program.output(ops.matmul(x - ops.amax(x, -1), ops.transpose(x, 1, 2), F32))
        return program.compile().source

    assert source() == source()


@pytest.mark.parametrize("event", ["MTE2_V", "V_MTE3"])
def test_a_flag_pair_is_needed(event):
    with Program() as program:
        program.output(ops.load(program.tensor([64])) * 2)
    compiled = program.check()
    without = re.sub(rf".*Flag<HardEvent::{event}>.*\n", "", compiled.source)
    with pytest.raises(KernelFault) as fault:
        Executable(replace(compiled, source=without)).run(program.arrays(), [])
    assert fault.value.kind == "race"
