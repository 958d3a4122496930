from dataclasses import asdict

import pytest
from compiler.programs import Program, RandomProgram
from pydantic import TypeAdapter

from pypto.chips import Chip, all_chips, find_chip
from pypto.error import PassError
from pypto.graph import ir, ops
from pypto.graph.dtypes import F16, F32, I32
from pypto.graph.fingerprint import fingerprint
from pypto.kernel_cache import compile_cached
from pypto.runtime.cache import kernels_kept_in


def graph_of(program):
    return ir.Graph("sample", program.parameters, tuple(program.extents), program.body)


@pytest.mark.parametrize("seed", range(6))
def test_a_stored_kernel_equals_a_fresh_one(seed, tmp_path):
    with kernels_kept_in(tmp_path):
        compile_cached(graph_of(RandomProgram(seed)), find_chip())
        again = RandomProgram(seed)
        stored = compile_cached(graph_of(again), find_chip())
    assert len(list(tmp_path.rglob("*.json"))) == 1
    assert stored == again.compile()


def sample(number=2.0, dtype=F32, tile=None, same=False, op=ops.mul):
    with Program() as program:
        program.hints = ir.Hints(tile)
        x, y = (ops.load(program.tensor([8], dtype)) for _ in range(2))
        program.output(op(x, number) - (x if same else y))
    return fingerprint(graph_of(program))


def test_whatever_changes_the_kernel_changes_the_key():
    changes = [{}, {"number": 0.0}, {"number": -0.0}, {"dtype": F16}, {"tile": (8,)}]
    keys = [sample(**change) for change in [*changes, {"same": True}, {"op": ops.add}]]
    assert len(set(keys)) == len(keys)
    assert sample() == keys[0]


def test_a_failure_is_not_stored(tmp_path):
    with Program() as program:
        rows = program.read_element(program.tensor([1], I32), [0])
        program.local("scratch", [rows], F32)
    with kernels_kept_in(tmp_path), pytest.raises(PassError):
        compile_cached(graph_of(program), find_chip())
    assert not list(tmp_path.rglob("*.json"))


def test_the_chip_table_has_the_declared_types():
    for chip in all_chips().values():
        assert TypeAdapter(Chip).validate_python(asdict(chip)) == chip
