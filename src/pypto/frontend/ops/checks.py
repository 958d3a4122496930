"""Checks of data. A kernel goes on after one has failed, and its launch then raises."""

from __future__ import annotations

from typing import Any

from pypto.error import CHECK_ERRORS, FeError
from pypto.frontend.capture import current_capture
from pypto.frontend.ops.operands import surely_runs, value_of
from pypto.frontend.symbolic import SymbolicScalar, to_scalar
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, scalars
from pypto.graph.dtypes import BOOL
from pypto.graph.index_checks import record_check


def check(condition: Any, message: str, error: type[Exception] = ValueError) -> None:
    """`condition` is a scalar, or a boolean tensor whose valid elements must all be true."""
    if getattr(error, "__name__", None) not in CHECK_ERRORS:
        raise FeError(f"check: error must be {' or '.join(CHECK_ERRORS)}, not {error!r}")
    failure = ir.Failure(error.__name__, str(message))
    if not isinstance(condition, Tensor):
        record_check(scalars.truth(to_scalar(condition)), failure)
    elif (value := value_of("check", condition)).dtype is BOOL:
        record_check(value, failure)
    else:
        raise FeError(f"check takes a tensor of DT_BOOL, not of {value.dtype.name}")


def checks_passed() -> SymbolicScalar:
    """Waits for all cores, and tells whether no check has failed so far."""
    if not surely_runs():
        raise FeError("checks_passed waits for all cores, so it cannot be in a loop or a branch")
    capture = current_capture()
    return SymbolicScalar(scalars.equal(capture.own(capture.read_element(ir.STATUS, (0,))), 0))
