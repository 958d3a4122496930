"""Loops, the place of a block in its launch, and lane masks."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pypto.asctile.capture import tile_capture
from pypto.asctile.errors import TileError, TileTypeError, TileValueError
from pypto.asctile.operands import constants_of, integers_of, is_integer, scalar_as
from pypto.asctile.values import Counter, Integer, integer_of
from pypto.frontend import loops
from pypto.frontend.symbolic import SymbolicScalar
from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import I32, I64
from pypto.graph.scalars import Scalar, Var

_FOREVER = 2**62
_REPEAT_BYTES = 256


def block_idx() -> Integer:
    return Integer(tile_capture().block_idx)


def block_num() -> Integer:
    return Integer(tile_capture().block_num)


def sub_block_idx() -> Integer:
    """A block is one program, which the compiler shares out among the cores of its group."""
    tile_capture()
    return Integer(0)


def sub_block_num() -> Integer:
    return sub_block_idx() + 1  # type: ignore[no-any-return]


def counted(*bounds: Scalar) -> Iterator[Counter]:
    for index in loops.loop(*map(SymbolicScalar, bounds)):
        assert isinstance(index, loops.LoopIndex)
        yield Counter(index)


def range(
    *bounds: Any, unroll_factor: int = 1, parallel: bool = False, gm_barrier: bool = False
) -> Iterator[Counter]:
    """A loop on the chip. Without `parallel`, its trips overlap where that is proved safe."""
    if not 1 <= len(bounds) <= 3:
        raise TileTypeError(
            f"range takes (stop) or (start, stop[, step]), got {len(bounds)} bounds"
        )
    if not is_integer(unroll_factor) or int(unroll_factor) < 1:
        raise TileValueError(
            f"unroll_factor must be an integer of 1 or more, not {unroll_factor!r}"
        )
    if parallel and gm_barrier:
        raise TileValueError("parallel=True lets trips overlap, and gm_barrier=True forbids it")
    given = integers_of(bounds, "the bounds")
    start, stop, step = (0, *given, 1)[:3] if len(given) == 1 else (*given, 1)[:3]
    if step == 0:
        raise TileValueError("the step of a range cannot be 0")
    return _range(start, stop, step, int(unroll_factor), parallel)


def _range(
    start: Scalar, stop: Scalar, step: Scalar, unroll_factor: int, parallel: bool
) -> Iterator[Counter]:
    capture = tile_capture()
    outer = capture.unroll_factor, capture.facts
    for index in counted(start, stop, step):
        capture.unroll_factor = max(outer[0], unroll_factor)
        capture.facts = outer[1] + ([stop - 1 - index.expr] if scalars.at_least(step, 0) else [])
        if unroll_factor > 1:
            capture.unrolled.add(index.counter)
        if parallel:
            capture.parallel.add(index.counter)
        yield index
        capture.unroll_factor, capture.facts = outer


def static_range(*bounds: Any) -> builtins.range:
    """Repeats the body while compiling, so its index is a constant."""
    return builtins.range(*constants_of(bounds, "the bounds of static_range"))


def repeat_while(proceed: Callable[[], Any]) -> Iterator[None]:
    """`proceed` gives a variable that the body sets; each trip must begin by testing it."""
    capture, condition = tile_capture(), integer_of(proceed(), "a condition")
    for index in counted(0 if condition == 0 else _FOREVER):
        condition = capture.whiles[index.counter] = integer_of(proceed(), "a condition")
        yield
    if condition != 0 and not isinstance(condition, Var):
        raise TileError("nothing in this loop changes its condition, so it would never end")


@contextmanager
def mask(*, count: Any = None, bits: Any = None, other: Any = None) -> Iterator[None]:
    """Vector results inside hold `other`, or 0, in the lanes that are off. Reductions skip them."""
    if (count is None) == (bits is None):
        raise TileValueError("a mask takes exactly one of count and bits")
    words = () if bits is None else integers_of(bits, "bits")
    if bits is not None and len(words) != 2:
        raise TileValueError(f"bits takes the high and the low word of the mask, got {list(words)}")

    def lanes_on(value: ir.Value) -> ir.Value:
        if bits is None:
            return ops.lt(ops.positions(value, -1), ops.full((), integer_of(count, "count"), I32))
        flat = ops.reshape(ops.iota(scalars.product(value.shape)), value.shape)
        lane = ops.bitwise_and(flat, min(_REPEAT_BYTES // value.dtype.size, 128) - 1)
        word = ops.where(ops.ge(lane, 64), *(ops.full((), word, I64) for word in words))
        bit = ops.bitwise_right_shift(word, ops.cast(ops.bitwise_and(lane, 63), I64))
        return ops.eq(ops.bitwise_and(ops.cast(bit, I32), 1), 1)

    def apply(value: ir.Value, fill: Any) -> ir.Value:
        fill = next(number for number in (fill, other, 0) if number is not None)
        return ops.where(lanes_on(value), value, scalar_as(fill, value.dtype, "other"))

    capture = tile_capture()
    outer, capture.mask = capture.mask, apply
    try:
        yield
    finally:
        capture.mask = outer
