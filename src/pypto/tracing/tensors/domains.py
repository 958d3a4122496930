"""Arithmetic that a library refuses on some operands, or does otherwise than the chip's op."""

from __future__ import annotations

import math

from pypto.graph import ops, ranges, scalars
from pypto.graph.dtypes import I32
from pypto.graph.ir import Value
from pypto.tracing.tensors import checks, layout, pointwise
from pypto.tracing.trace import current_trace


def require_where_used(condition: Value, other: Value, problem: str) -> None:
    """`condition` is of an operand that broadcasts against `other`, which may leave nothing."""
    shape = layout.broadcast_shapes(condition.shape, other.shape)
    if 0 in shape or ops.constant_of(condition):
        return
    selected = current_trace().selections.keys() & scalars.variables_of(*shape)
    if selected:
        condition = layout.broadcast_to(condition, shape)
    else:
        stretched = (n for n in shape if not scalars.at_least(n, 1) and n not in condition.shape)
        if (count := scalars.product(stretched)) != 1:
            is_unused = ops.eq(ops.full((), scalars.minimum(count, 1), I32), 0)
            condition = ops.logical_or(condition, is_unused)
    checks.require(condition, problem)


def require_divisor(dividend: Value, divisor: Value) -> None:
    """Torch's rule. NumPy gives 0, as the chip's ops do."""
    if not divisor.dtype.is_float and not ops.constant_of(divisor):
        is_allowed = pointwise.apply("ne", divisor, ops.full((), 0, divisor.dtype))
        require_where_used(is_allowed, dividend, "integer division by zero")


def require_exponent(base: Value, exponent: Value) -> None:
    if not exponent.dtype.is_float and not ranges.is_non_negative(exponent):
        is_allowed = pointwise.apply("ge", exponent, ops.full((), 0, exponent.dtype))
        require_where_used(is_allowed, base, "integers cannot be raised to negative powers")


def power(base: Value, exponent: Value) -> Value:
    """C's `pow`. A constant ±0.5 would be a square root, which differs at -0 and minus infinity."""
    if ops.constant_of(exponent) in (0.5, -0.5):
        base = ops.where(ops.eq(base, -math.inf), math.inf, base + 0.0)
    return pointwise.apply("pow", base, exponent)
