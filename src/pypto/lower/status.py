"""How a vector core reports the checks that its scalar unit makes.

It notes a failure in a variable, which costs a comparison, and writes that out at the end.
"""

from __future__ import annotations

from pypto.graph import ir, scalars
from pypto.graph.dtypes import I32
from pypto.graph.scalars import Scalar, Var
from pypto.lower import copies, vector
from pypto.lower.builder import Code
from pypto.lower.copies import Patch
from pypto.lower.program import Global, Pipe


def check(code: Code, condition: Scalar, failure: ir.Failure | None) -> None:
    if failure is None or condition == 1:
        return
    if code.failed is None:
        code.failed = ir.Cell("failed")
        code.prologue.append(ir.SetCell(code.failed, 0))
    with code.when(scalars.logical_not(condition)):
        code.add(ir.SetCell(code.failed, code.failures.index(failure) + 1))


def report(code: Code) -> None:
    """Of the checks since the last report."""
    if code.failed is None:
        return
    number = Var("failed", 0, len(code.failures))
    code.location = None
    code.add(ir.GetCell(number, code.failed))
    with code.when(scalars.greater(number, 0)), code.turn():
        word = vector.new_matrix(code, "status", I32, 1, 1)
        vector.fill(code, word.at, number, word.pitch)
        code.call(Pipe.S, "SetAtomicMax<int32_t>")
        copies.store(code, word, Patch(Global(ir.STATUS.storage, I32, 0), 1))
        code.call(Pipe.S, "SetAtomicNone")
    code.failed = None
