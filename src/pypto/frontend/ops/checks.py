"""Checks of data. A kernel goes on after one has failed, and its launch then raises."""

from __future__ import annotations

from typing import Any

from pypto.error import CHECK_ERRORS, FeError
from pypto.frontend.capture import current_capture
from pypto.frontend.ops.operands import surely_runs, value_of
from pypto.frontend.symbolic import SymbolicScalar, to_scalar
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, ops, positions, scalars
from pypto.graph.dtypes import BOOL, F32
from pypto.graph.scalars import Scalar

_INEXACT = (ops.div, ops.exp, ops.sigmoid, ops.sum, ops.matmul)
"""Which of two neighbouring floats these give is a matter of rounding."""


def check(condition: Any, message: str, error: type[Exception] = ValueError) -> None:
    """`condition` is a scalar, or a boolean tensor whose valid elements must all be true."""
    if getattr(error, "__name__", None) not in CHECK_ERRORS:
        raise FeError(f"check: error must be {' or '.join(CHECK_ERRORS)}, not {error!r}")
    failure = ir.Failure(error.__name__, str(message))
    if not isinstance(condition, Tensor):
        _record(scalars.truth(to_scalar(condition)), failure)
    elif (value := value_of("check", condition)).dtype is BOOL:
        _record(value, failure)
    else:
        raise FeError(f"check takes a tensor of DT_BOOL, not of {value.dtype.name}")


def checks_passed() -> SymbolicScalar:
    """Waits for all cores, and tells whether no check has failed so far."""
    if not surely_runs():
        raise FeError("checks_passed waits for all cores, so it cannot be in a loop or a branch")
    capture = current_capture()
    return SymbolicScalar(scalars.equal(capture.own(capture.read_element(ir.STATUS, (0,))), 0))


def index_failure(op: str, extent: Scalar, index: ir.Value) -> ir.Failure | None:
    """What `op` reports of an index outside `extent`, unless there can be none."""
    if positions.lies_within(index, 0, extent):
        return None
    failure = out_of_range(op)
    # A routine does nothing on an empty tensor, so it would not see the indices.
    is_unused = scalars.less_equal(scalars.product(index.valid), 0)
    _record(scalars.logical_or(scalars.greater(extent, 0), is_unused), failure)
    return failure


def sortable(keys: ir.Value) -> ir.Value:
    """`keys`, checked for the one float32 that a sort would put in the wrong place."""
    source = keys
    while isinstance(source.op, ops.Movement) and len(source.inputs) == 1:
        source = source.inputs[0]
    is_widened = source.op is ops.cast and source.inputs[0].dtype is not F32
    if keys.dtype is F32 and not is_widened and source.op not in _INEXACT:
        problem = f"a sort cannot tell the key {ops.UNSORTABLE:.8g} from the largest float32"
        _record(ops.ne(keys, ops.UNSORTABLE), ir.Failure("ValueError", problem))
    return keys


def out_of_range(op: str) -> ir.Failure:
    location = current_capture().location
    place = f" ({location.short})" if location else ""
    return ir.Failure("IndexError", f"an index of {op} is out of range{place}")


def _record(condition: ir.Value | Scalar, failure: ir.Failure) -> None:
    capture = current_capture()
    if isinstance(condition, ir.Value) or condition != 1:
        capture.add(ir.Check(condition, failure, capture.location))
