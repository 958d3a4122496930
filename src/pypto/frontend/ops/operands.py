"""Turns what users pass to an op into what the graph takes."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from pypto.error import FeError
from pypto.frontend.capture import current_capture
from pypto.frontend.contents import Contents
from pypto.frontend.merging import Conflict
from pypto.frontend.symbolic import Element, SymbolicScalar, is_scalar, to_scalar
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import Number
from pypto.graph.scalars import Expr

BLOCKING_ADVICE = (
    "Work on blocks of a fixed size: flatten dynamic axes with pypto.reshape(x, [rows, cols], "
    "inplace=True), step through them with `for i in pypto.loop(pypto.ceildiv(rows, 128)):`, cut "
    "each block with pypto.view(x, [128, cols], [i * 128, 0]), and store with pypto.assemble"
)


def _refuse_conflict(operand: object) -> None:
    if isinstance(operand, Conflict):
        operand.refuse()


def surely_runs() -> bool:
    """Elsewhere an access out of bounds may never happen, and is left for the model to find."""
    capture = current_capture()
    return capture.scope is capture.root


def contents_of(op: str, tensor: object) -> Contents:
    current_capture()
    if not isinstance(tensor, Tensor):
        _refuse_conflict(tensor)
        raise FeError(f"{op} takes a pypto tensor, not a {type(tensor).__name__}")
    return tensor.contents


def value_of(op: str, tensor: Any) -> ir.Value:
    """The operand of an op that computes, which needs a static shape."""
    contents = contents_of(op, tensor)
    if any(isinstance(extent, Expr) for extent in contents.shape):
        raise FeError(
            f"{op} needs static shapes, but {tensor.name or 'an operand'} has the shape "
            f"{list(contents.shape)}, which is only known at run time. {BLOCKING_ADVICE}"
        )
    return contents.read()


def whole_value_of(op: str, tensor: Any) -> ir.Value:
    """The operand of a sort, an indexed op or a store, which take dynamic extents too."""
    return contents_of(op, tensor).read()


def number_of(op: str, number: Any) -> Number:
    if isinstance(number, SymbolicScalar) and not number.is_concrete():
        raise FeError(
            f"{op} cannot take the run-time scalar {number}; "
            "make a tensor of it with pypto.full(shape, scalar, dtype)"
        )
    if isinstance(number, Element):
        return number.value if not number.dtype.is_float else float(number.value)
    if isinstance(number, bool | np.bool_):
        return bool(number)
    if is_scalar(number):
        return int(number)
    if isinstance(number, Real):
        return float(number)
    _refuse_conflict(number)
    raise FeError(f"{op} takes tensors and numbers, not a {type(number).__name__}")


def operands_of(op: str, operands: Sequence[Any]) -> list[ir.Operand]:
    current_capture()
    return [value_of(op, x) if isinstance(x, Tensor) else number_of(op, x) for x in operands]


def flattened(value: ir.Value, kept: int = 0) -> ir.Value:
    """Merges all but the last `kept` axes. Only the outermost that is not 1 keeps its tail."""
    lead = value.rank - kept
    shape, valid = value.shape[:lead], value.valid[:lead]
    outer = next((axis for axis, extent in enumerate(shape) if extent != 1), lead - 1)
    reach = scalars.product([*valid[: outer + 1], *shape[outer + 1 :]])
    merged = (scalars.product(shape), *value.shape[lead:])
    return value if lead == 1 else ops.reshape(value, merged, (reach, *value.valid[lead:]))


def scalars_of(op: str, what: str, entries: Any, rank: int | None = None) -> ir.Shape:
    if not isinstance(entries, Sequence) or not all(map(is_scalar, entries)):
        raise FeError(f"{op}: {what} must be a list of integers, got {entries!r}")
    if rank is not None and len(entries) != rank:
        raise FeError(f"{op}: {what} {list(entries)} must have {rank} entries, one for each axis")
    return tuple(map(to_scalar, entries))


def static_shape(op: str, entries: Any, rank: int | None = None) -> ir.Shape:
    shape = scalars_of(op, "the shape", entries, rank)
    if any(isinstance(extent, Expr) for extent in shape):
        raise FeError(
            f"{op}: the shape {list(shape)} must be known while compiling; give the largest size "
            "as the shape, and the run-time size as valid_shape"
        )
    if any(isinstance(extent, int) and extent < 0 for extent in shape):
        raise FeError(f"{op}: the shape {list(shape)} has a negative extent")
    return shape


def valid_of(op: str, entries: Any, rank: int) -> ir.Shape | None:
    return (
        None if entries is None or entries == [] else scalars_of(op, "valid_shape", entries, rank)
    )
