"""64-bit integers, as a low and a high int32 word."""

from __future__ import annotations

from dataclasses import replace

from pypto.error import PassError
from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I32, I64, U32, U64, DataType
from pypto.graph.ir import Buffer, Value
from pypto.graph.ops import CastMode
from pypto.graph.rewriter import again
from pypto.tiling.legalise.conversions import clamp_to, explicit_mode
from pypto.tiling.legalise.recording import StandIn, data_of, fit, only_moves, with_data

_joined = StandIn("joined")
"""Its inputs are the two words. `pairs` has them side by side, if they came that way."""

_WORD = 1 << 32


def of(buffer: Buffer) -> Buffer:
    return replace(buffer, shape=(*buffer.shape, 2), dtype=I32)


def packed(value: Value) -> Value:
    """The words along a new last axis, as in memory."""
    if pairs := value.attrs.get("pairs"):
        return ops.with_valid(pairs, (*value.valid, 2))
    return ops.concat([ops.unsqueeze(word, -1) for word in _split(value)], -1)


def _unpacked(pairs: Value, dtype: DataType) -> Value:
    halves = [ops.squeeze(ops.narrow(pairs, -1, word, 1), -1) for word in (0, 1)]
    return _joined.record_broadcast(halves, dtype, pairs=pairs)


def _join(low: Value, high: Value | int, dtype: DataType) -> Value:
    high = ops.bitcast(high, I32) if isinstance(high, Value) else ops.full((), high, I32)
    return _joined.record_broadcast([ops.bitcast(low, I32), high], dtype)


def _split(value: Value) -> tuple[Value, Value]:
    if value.op is ops.full:
        fill = value.attrs["fill"]
        upper = scalars.divide(fill, _WORD) - scalars.less(scalars.modulo(fill, _WORD), 0)
        low, high = (ops.full((), word, I32) for word in (fill, upper))
    else:
        low, high = value.inputs
    return fit(low, value.shape, value.valid), fit(high, value.shape, value.valid)


def _unsigned(word: Value) -> Value:
    return ops.bitcast(word, U32)


def _high_as_ordered(value: Value) -> Value:
    return ops.bitcast(_split(value)[1], I32 if value.dtype is I64 else U32)


def rewrite(value: Value) -> Value | None:
    op, inputs = value.op, value.inputs
    if op in (ops.full, _joined) or all(x.dtype.size < 8 for x in (value, *inputs)):
        return None
    if op is ops.load:
        buffer, offsets = of(value.attrs["buffer"]), (*value.attrs["offsets"], 0)
        shape, valid = (*value.shape, 2), (*value.valid, 2)
        attrs = {**value.attrs, "buffer": buffer, "offsets": offsets}
        return _unpacked(op.record((), I32, shape, valid, **attrs), value.dtype)
    if op is ops.cast:
        return _cast(value)
    if op in (ops.bitcast, ops.reinterpret):
        return _same_bits(inputs[0], value)
    if op is ops.index_select and inputs[0].attrs.get("pairs"):  # a cache must not be copied
        axis, failure = value.attrs["axis"], value.attrs["failure"]
        rows = ops.index_select(packed(inputs[0]), axis, inputs[1], failure)
        return _unpacked(rows, value.dtype)
    if op is ops.where:
        arms = zip(_split(inputs[1]), _split(inputs[2]), strict=True)
        low, high = (again(value, [inputs[0], *words], I32) for words in arms)
        return _join(low, high, value.dtype)
    if only_moves(value) or op in (ops.bitwise_and, ops.bitwise_or, ops.bitwise_not):
        lows, highs = zip(*map(_split, data_of(value)), strict=True)
        return _join(with_data(value, lows), with_data(value, highs), value.dtype)
    if isinstance(op, ops.Shift):
        return _shift(op, inputs[0], value.attrs["bits"])
    if isinstance(op, ops.Elementwise):
        return _binary(op, *inputs)
    if op in (ops.amax, ops.amin):
        return _extreme(value)
    if op in (ops.sum, ops.cumsum) or value.attrs.get("combine") is ops.add:
        return _accumulate(value)
    if value.attrs.get("combine") in (ops.maximum, ops.minimum):
        return _scattered_extreme(value)
    return _by_doubling(value)


def _same_bits(source: Value, value: Value) -> Value:
    if source.dtype.size == value.dtype.size:
        return _join(*_split(source), value.dtype)
    if source.dtype.size == 8:
        shape, valid = ((*s[:-1], s[-1] * 2) for s in (source.shape, source.valid))
        return ops.reinterpret(ops.reshape(packed(source), shape, valid), value.dtype)
    pairs = ops.reshape(ops.reinterpret(source, I32), (*value.shape, 2), (*value.valid, 2))
    return _unpacked(pairs, value.dtype)


# Arithmetic


def _binary(op: ops.Elementwise, x: Value, y: Value) -> Value:
    (x_low, x_high), (y_low, y_high) = _split(x), _split(y)
    if op is ops.add:
        low, high = x_low + y_low, x_high + y_high
        carries = ops.lt(_unsigned(low), _unsigned(x_low))
        return _join(low, ops.where(carries, high + 1, high), x.dtype)
    if op is ops.sub:
        high, borrows = x_high - y_high, ops.lt(_unsigned(x_low), _unsigned(y_low))
        return _join(x_low - y_low, ops.where(borrows, high - 1, high), x.dtype)
    if op is ops.mul:
        high = _overflow_of_product(x_low, y_low) + x_low * y_high + x_high * y_low
        return _join(x_low * y_low, high, x.dtype)
    if op in (ops.maximum, ops.minimum):
        return ops.where((ops.gt if op is ops.maximum else ops.lt)(x, y), x, y)
    by_low, by_high = op(_unsigned(x_low), _unsigned(y_low)), op(*map(_high_as_ordered, (x, y)))
    return ops.where(ops.eq(x_high, y_high), by_low, False if op is ops.eq else by_high)


def _overflow_of_product(x: Value, y: Value) -> Value:
    """Bits 32 to 63 of the product of two unsigned words."""

    def halves(word: Value) -> tuple[Value, Value]:
        return ops.bitwise_and(word, 0xFFFF), ops.bitcast(ops.shift_right(_unsigned(word), 16), I32)

    (x0, x1), (y0, y1) = halves(x), halves(y)
    middle, carried = halves(x1 * y0 + halves(x0 * y0)[1])
    return x1 * y1 + carried + halves(x0 * y1 + middle)[1]


def _shift(op: ops.Shift, x: Value, bits: int) -> Value:
    low, high = _unsigned(_split(x)[0]), _high_as_ordered(x)
    if op is ops.shift_left:
        if bits >= 32:
            return _join(ops.full((), 0, I32), op(low, bits - 32), x.dtype)
        return _join(
            op(low, bits), op(_unsigned(high), bits) + ops.shift_right(low, 32 - bits), x.dtype
        )
    if bits >= 32:
        return _join(op(high, bits - 32), op(high, 31) if x.dtype is I64 else 0, x.dtype)
    return _join(
        op(low, bits) + ops.shift_left(_unsigned(high), 32 - bits), op(high, bits), x.dtype
    )


# Along an axis


def _extreme(value: Value) -> Value:
    (x,) = value.inputs
    assert isinstance(value.op, ops.Reduction)
    high, low = _high_as_ordered(x), _unsigned(_split(x)[0])
    best = with_data(value, [high])
    rivals = ops.where(ops.eq(high, best), low, value.op.identity(U32))
    return _join(with_data(value, [rivals]), best, value.dtype)


def _scattered_extreme(value: Value) -> Value:
    target, index, source = value.inputs
    best = with_data(value, [_high_as_ordered(target), _high_as_ordered(source)])
    loser = U32.lowest if value.attrs["combine"] is ops.maximum else U32.highest
    rivals = [
        ops.where(ops.eq(_high_as_ordered(x), winner), _unsigned(_split(x)[0]), loser)
        for x, winner in ((target, best), (source, ops.gather(best, value.attrs["axis"], index)))
    ]
    return _join(with_data(value, rivals), best, value.dtype)


def _accumulate(value: Value) -> Value:
    """Adds up the low words in pieces so narrow that their totals fit a word."""
    terms = value.inputs[-1].shape[value.attrs["axis"]]
    bits = max(32 - terms.bit_length(), 1) if isinstance(terms, int) else 4
    lows, highs = zip(*map(_split, data_of(value)), strict=True)
    total = _join(ops.full((), 0, I32), with_data(value, highs), value.dtype)
    for start in range(0, 32, bits):
        pieces = [
            ops.bitwise_and(ops.shift_right(_unsigned(x), start), (1 << bits) - 1) for x in lows
        ]
        total = total + ops.shift_left(_join(with_data(value, pieces), 0, value.dtype), start)
    return total


def _by_doubling(value: Value) -> Value:
    """Products and running extremes: each step doubles the distance between the operands."""
    x, axis = value.inputs[0], value.attrs["axis"]
    extent = x.shape[axis]
    fold = value.op.reduction if isinstance(value.op, ops.Scan) else value.op
    if not isinstance(fold, ops.Reduction) or not isinstance(extent, int):
        raise PassError(
            f"{value.op.name} cannot take {value.dtype.name} along this axis of {extent}; "
            "cast to DT_INT32 first",
            value.location,
        )
    identity = fold.identity(value.dtype)
    if extent == 0:
        return ops.full((), identity, value.dtype)
    x = ops.fillpad(x, identity)
    for distance in (1 << step for step in range((extent - 1).bit_length())):
        widths = [(0, 0)] * axis + [(distance, 0)]
        x = fold.combine(x, ops.pad(ops.narrow(x, axis, 0, extent - distance), widths, identity))
    return ops.narrow(x, axis, extent - 1, 1) if value.op is fold else x


# Casts


def _cast(value: Value) -> Value:
    (x,), target, mode = value.inputs, value.dtype, explicit_mode(value)
    if target.is_float:
        wide = _to_float(x, mode)
        return wide if target is F32 else ops.cast(wide, target, mode)
    if x.dtype.is_float:
        return _from_whole_float(ops.cast(ops.cast(x, F32), F32, mode), target)
    if value.attrs["saturate"] and (x.dtype, target) == (I64, I32):
        return _saturated(*_split(x))
    if value.attrs["saturate"]:
        x = clamp_to(x, target)
    if x.dtype.size < 8:
        low = ops.cast(x, I32)
        return _join(low, ops.shift_right(low, 31) if x.dtype.lowest else 0, target)
    return _join(*_split(x), target) if target.size == 8 else ops.cast(_split(x)[0], target)


def _is_widened(low: Value, high: Value) -> bool:
    return high is ops.shift_right(low, 31)


def _saturated(low: Value, high: Value) -> Value:
    if _is_widened(low, high):
        return low
    limit = I32.highest - ops.shift_right(high, 31)  # wraps round to the lowest
    return ops.where(ops.eq(high, ops.shift_right(low, 31)), low, limit)


def as_index(x: Value) -> Value:
    """As int32, and negative if it does not fit."""
    low, high = _split(x)
    return low if _is_widened(low, high) else ops.where(ops.eq(high, 0), low, -1)


def _to_float(x: Value, mode: CastMode) -> Value:
    """48 bits are the exact sum of two floats. Of a larger number, bit 16 stands for all below."""
    low, high = _split(x)
    if _is_widened(low, high) and x.dtype is I64:
        return ops.cast(low, F32, mode)
    if ops.constant_of(high) == 0:
        return ops.cast(_unsigned(low), F32, mode)
    is_small = ops.lt(ops.abs(ops.cast(_high_as_ordered(x), F32)), 1 << 15)
    sticky = ops.minimum(ops.bitwise_and(low, 0xFFFF), 1)
    x = ops.where(is_small, x, ops.bitwise_or(ops.shift_right(x, 16), _join(sticky, 0, x.dtype)))
    upper = ops.cast(ops.cast(ops.shift_right(x, 24), I32), F32) * 2.0**24
    lower = ops.cast(ops.bitwise_and(_split(x)[0], (1 << 24) - 1), F32)
    rounded = _round_sum(upper, lower, mode)
    return ops.where(is_small, rounded, rounded * 2.0**16)


def _round_sum(larger: Value, smaller: Value, mode: CastMode) -> Value:
    nearest = larger + smaller
    if mode is CastMode.CAST_RINT:
        return nearest
    error = smaller - (nearest - larger)
    # +1 where the exact sum lies further from zero, as the next bit pattern does.
    step = ops.cast(ops.sign(error * nearest), I32)
    if mode is CastMode.CAST_ROUND:
        is_tie = ops.eq(nearest + (error + error) - nearest, error + error)
        moves = ops.logical_and(is_tie, ops.gt(step, 0))
    elif mode is CastMode.CAST_TRUNC:
        moves = ops.lt(step, 0)
    else:
        moves = (ops.lt if mode is CastMode.CAST_FLOOR else ops.gt)(error, 0)
    return ops.where(moves, ops.bitcast(ops.bitcast(nearest, I32) + step, F32), nearest)


def _from_whole_float(x: Value, target: DataType) -> Value:
    size = ops.abs(x)
    high = ops.trunc(size * 2.0**-32)
    magnitude = _join(ops.cast(size - high * 2.0**32, U32), ops.cast(high, U32), target)
    signed = ops.where(ops.lt(x, 0), 0 if target is U64 else 0 - magnitude, magnitude)
    signed = ops.where(ops.lt(x, target.lowest), target.lowest, signed)
    return ops.where(ops.ge(x, target.highest), target.highest, signed)
