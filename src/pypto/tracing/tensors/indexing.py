"""`tensor[key]` and `tensor[key] = value`, by the rules that NumPy and torch share."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import Any, TypeAlias

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, I32
from pypto.graph.ir import Shape, Value
from pypto.graph.scalars import Expr, Scalar
from pypto.tracing.symbols import to_scalar
from pypto.tracing.tensors import compaction, creation, layout, lookup, pointwise, reads, selections
from pypto.tracing.tensors.constants import constant_array
from pypto.tracing.trace import current_trace, error, unsupported

Item: TypeAlias = "Scalar | slice | EllipsisType | Value | None"
"""A slice's bounds are scalars or None, and its step is a constant."""

EVERYTHING = slice(None)


@dataclass(frozen=True)
class _Span:
    start: Scalar
    count: Scalar
    step: int = 1


@dataclass(frozen=True)
class _Selection:
    spans: list[_Span]
    """One for each axis of the tensor."""
    shape: Shape
    """After the spans are cut, integers have dropped their axes and None has added its own."""
    indices: dict[int, Value]
    """By axis of `shape`."""
    index_axis: int
    """Where the axes of the broadcast `indices` come in the result."""


def parse_key(key: Any, as_index: Callable[[Any], Value | None]) -> list[Item]:
    """A golden's subscript. `as_index` gives the value of each item that is a tensor or a list."""
    items: list[Item] = []

    for item in key if isinstance(key, tuple) else (key,):
        if item is None or item is ...:
            items.append(item)
        elif isinstance(item, slice):
            start, stop = (None if x is None else to_scalar(x) for x in (item.start, item.stop))
            items.append(slice(start, stop, 1 if item.step is None else operator.index(item.step)))
        elif index := as_index(item):
            items += _known_positions(index) or [index]
        else:
            items.append(to_scalar(item))
    return items


def _known_positions(index: Value) -> list[Item]:
    if not index.rank and index.dtype.is_integer and (read := reads.scalar_of(index)) is not None:
        return [read]
    known = constant_array(index) if index.dtype is BOOL or not index.rank else None
    if known is None or known.size > creation.MAX_TABLE_RUNS:
        return []
    if index.dtype is BOOL:
        return [creation.table(positions, I32) for positions in known.nonzero()]
    return [operator.index(known)]


def gives_view(key: Sequence[Item]) -> bool:
    """A tensor of rank 0 selects as an integer does."""
    return all(not x.rank and x.dtype is not BOOL for x in key if isinstance(x, Value))


def on_axis(axis: int, item: Item) -> list[Item]:
    return [*[EVERYTHING] * axis, item]


def read(value: Value, key: Sequence[Item], is_safe: bool = False) -> Value:
    """`is_safe` promises that every index is in range."""
    if mask := _mask_of(key := _with_matched_masks(value.shape, key)):
        if _place_of_mask(value, key, mask) == 0 and not current_trace().loops.compacts:
            return selections.select(value, mask)
        key, is_safe = _with_positions(value.shape, key), _has_only_masks(key)
    selection = _select(value.shape, key, is_safe)
    value = layout.reshape(_cut(value, selection.spans), selection.shape)
    return _read_indexed(value, selection) if selection.indices else value


def write(value: Value, key: Sequence[Item], new: Value, accumulate: bool = False) -> Value:
    """`value` after the assignment. `new` has its dtype."""
    if mask := _mask_of(key := _with_matched_masks(value.shape, key)):
        old = ops.full(value.shape, 0, value.dtype) if accumulate else value
        if masked := _write_masked(old, key, mask, new):
            return value + masked if accumulate else masked
        key = _with_positions(value.shape, key)
    selection = _select(value.shape, key)
    if selection.indices:
        part = layout.reshape(_cut(value, selection.spans), selection.shape)
        new = _write_indexed(part, selection, new, accumulate)
    counts = [span.count for span in selection.spans]
    return _paste(value, selection.spans, layout.reshape(_fitted(new, selection.shape), counts))


def flip(value: Value, axes: Sequence[int]) -> Value:
    backwards = slice(None, None, -1)
    return read(value, [backwards if axis in axes else EVERYTHING for axis in range(value.rank)])


def pad_from_edges(value: Value, axis: int, before: Scalar, after: Scalar, mode: str) -> Value:
    """NumPy's `pad` in the modes that copy elements, with margins no wider than the axis."""
    extent = value.shape[axis]
    if mode == "edge":
        spans = [_Span(0, 1), _Span(extent - 1, 1)]
    elif mode == "wrap":
        spans = [_Span(extent - before, before), _Span(0, after)]
    elif mode in ("reflect", "symmetric"):
        skip = int(mode == "reflect")
        spans = [_Span(before - 1 + skip, before, -1), _Span(extent - 1 - skip, after, -1)]
    else:
        raise unsupported(f"padding with mode={mode!r}")
    margins = []
    for span, width in zip(spans, (before, after), strict=True):
        room = extent - (mode == "reflect") - span.count
        if width != 0 and not current_trace().decide(scalars.greater_equal(room, 0), True):
            raise unsupported("padding by more than the axis holds")
        whole = [_Span(0, n) for n in value.shape]
        margin = _cut(value, layout.replaced(whole, axis, span if width != 0 else _Span(0, 0)))
        margins.append(layout.broadcast_to(margin, layout.replaced(value.shape, axis, width)))
    return layout.concat([margins[0], value, margins[1]], axis)


def _fitted(new: Value, shape: Shape) -> Value:
    new = layout.without_leading_axes(new, max(new.rank - len(shape), 0))
    return layout.broadcast_to(new, shape)


# Keys


def _mask_of(key: Sequence[Item]) -> Value | None:
    return next((item for item in key if isinstance(item, Value) and item.dtype is BOOL), None)


def _has_only_masks(key: Sequence[Item]) -> bool:
    return all(item.dtype is BOOL for item in key if isinstance(item, Value))


def _with_matched_masks(shape: Shape, key: Sequence[Item]) -> Sequence[Item]:
    if not _mask_of(key):
        return key
    at, masks = 0, dict[Value, Value]()
    for item in _expanded(len(shape), key):
        if mask := _mask_of([item]):
            masks[mask] = layout.matched(mask, shape[at : at + mask.rank])
        at += mask.rank if mask else item is not None
    return [masks.get(item, item) if isinstance(item, Value) else item for item in key]


def _with_positions(shape: Shape, key: Sequence[Item]) -> list[Item]:
    """Each mask gives way to the coordinates of its true elements."""
    items: list[Item] = []
    for item in _expanded(len(shape), key):
        if mask := _mask_of([item]):
            at = sum(other is not None for other in items)
            if not mask.rank or shape[at : at + mask.rank] != mask.shape:
                raise error(f"a mask of shape {list(mask.shape)} does not fit {list(shape)}")
            items += compaction.coordinates(mask)
        else:
            items.append(item)
    return items


def _expanded(rank: int, key: Sequence[Item]) -> list[Item]:
    """With one item for each axis that `...`, or the end of the key, stands for."""
    widths = (item.rank if _mask_of([item]) and isinstance(item, Value) else 1 for item in key)
    used = sum(n for n, item in zip(widths, key, strict=True) if item not in (None, ...))
    if used > rank or key.count(...) > 1:
        raise error(f"too many indices for a tensor of rank {rank}")
    at = key.index(...) if ... in key else len(key)
    return [*key[:at], *[EVERYTHING] * (rank - used), *key[at + 1 :]]


def _select(shape: Shape, key: Sequence[Item], is_safe: bool = False) -> _Selection:
    spans: list[_Span] = []
    result: list[Scalar] = []
    indices: dict[int, Value] = {}
    for item in _expanded(len(shape), key):
        if item is None:
            result.append(1)
            continue
        extent = shape[len(spans)]
        if isinstance(item, int | Expr):
            spans.append(_Span(_position(item, extent), 1))
            continue
        if isinstance(item, Value):
            if not item.dtype.is_integer:
                raise error(f"an index must hold integers, not {item.dtype.value}")
            index = lookup.wrapped(item, extent)
            indices[len(result)] = index if is_safe else lookup.checked(index, extent)
        spans.append(_span(item, extent) if isinstance(item, slice) else _Span(0, extent))
        result.append(spans[-1].count)
    advanced = [at for at, item in enumerate(key) if isinstance(item, int | Expr | Value)]
    is_together = bool(indices) and advanced[-1] - advanced[0] == len(advanced) - 1
    return _Selection(spans, tuple(result), indices, min(indices) if is_together else 0)


def _position(index: Scalar, extent: Scalar) -> Scalar:
    trace = current_trace()
    if trace.is_run_time(index, extent):
        at = index + scalars.less(index, 0) * extent
        for condition in (scalars.greater_equal(at, 0), scalars.less(at, extent)):
            trace.insist(
                condition, f"an index is out of range for an axis of extent {extent}", IndexError
            )
        return 0 if extent == 1 else at
    at = index if trace.decide(scalars.greater_equal(index, 0)) else index + extent
    if not (
        trace.decide(scalars.greater(extent, at), True) and trace.decide(scalars.less(-1, at), True)
    ):
        raise error(f"index {index} is out of range for an axis of extent {extent}")
    return at


def _span(item: slice, extent: Scalar) -> _Span:
    decide = current_trace().decide
    step = 1 if item.step is None else item.step
    if step == 0:
        raise error("a slice's step cannot be zero")
    low, high = (0, extent) if step > 0 else (-1, extent - 1)

    given_bounds = [x for x in (item.start, item.stop) if x is not None]
    is_run_time = current_trace().is_run_time(extent, *given_bounds)
    if current_trace().is_read(*given_bounds):
        current_trace().note_cut(extent)

    def bound(given: Scalar | None, default: Scalar) -> Scalar:
        if given is None:
            return default
        if is_run_time:
            return scalars.clamp(given + scalars.less(given, 0) * extent, low, high)
        if decide(scalars.greater_equal(given, 0)):
            return given if decide(scalars.less_equal(given, high)) else high
        return given + extent if decide(scalars.greater_equal(given + extent, low)) else low

    start, stop = (low, high) if step > 0 else (high, low)
    start, stop = bound(item.start, start), bound(item.stop, stop)
    length = stop - start if step > 0 else start - stop
    if is_run_time:
        is_one = len(given_bounds) == 2 and abs(step) * (given_bounds[1] - given_bounds[0]) == step
        length = scalars.clamp(length, 0, 1) if is_one else scalars.maximum(length, 0)
    if not decide(scalars.greater_equal(length, 0)) or length == 0:
        return _Span(0, 0)
    count = scalars.ceil_divide(length, abs(step))
    return _Span(start, count, 1 if count == 1 else step)


# Slices


def _window(span: _Span, extent: Scalar) -> tuple[Scalar, Scalar] | None:
    """Where to start so that the span is one column of `count` rows of `step`, and which."""
    if span.step > 1 and isinstance(span.start, int):
        for column in (span.start % span.step, min(span.start, span.step - 1)):
            if scalars.at_least(extent, span.start - column + span.count * span.step):
                return span.start - column, column
    return None


def _as_rows(value: Value, axis: int, start: Scalar, span: _Span) -> Value:
    part = layout.narrow(value, axis, start, span.count * span.step)
    return layout.reshape(part, layout.replaced(value.shape, axis, span.count, span.step))


def _cut(value: Value, spans: Sequence[_Span]) -> Value:
    plain = [s if s.step == 1 else _Span(0, n) for s, n in zip(spans, value.shape, strict=True)]
    value = layout.box(value, [span.start for span in plain], [span.count for span in plain])
    for axis, span in enumerate(spans):
        if span.step != 1:
            value = _cut_stepped(value, axis, span)
    return value


def _cut_stepped(value: Value, axis: int, span: _Span) -> Value:
    if window := _window(span, value.shape[axis]):
        column = layout.narrow(_as_rows(value, axis, window[0], span), axis + 1, window[1], 1)
        return layout.reshape(column, layout.replaced(value.shape, axis, span.count))
    return lookup.take(value, axis, creation.positions(span.count, span.start, span.step))


def _paste(value: Value, spans: Sequence[_Span], new: Value, axis: int = 0) -> Value:
    if axis == value.rank:
        return new
    span, extent = spans[axis], value.shape[axis]
    if span.count == 0:
        return value
    if span.step == 1:
        old = layout.narrow(value, axis, span.start, span.count)
        return splice(value, axis, span.start, _paste(old, spans, new, axis + 1))
    new = _paste(_cut_stepped(value, axis, span), spans, new, axis + 1)
    if window := _window(span, extent):
        rows = _as_rows(value, axis, window[0], span)
        rows = splice(rows, axis + 1, window[1], layout.unsqueeze(new, axis + 1))
        flat = layout.replaced(value.shape, axis, span.count * span.step)
        return splice(value, axis, window[0], layout.reshape(rows, flat))
    distance = creation.positions(extent, -span.start)
    source = pointwise.apply("floor_div", distance, ops.full((), span.step, I32))
    nearest = ops.maximum(ops.minimum(source, ops.full((), span.count - 1, I32)), 0)
    hit = ops.eq(nearest * span.step, distance)
    if not scalars.at_least(span.count, 1):
        # An empty span has no element for the positions that it misses to read.
        spare = ops.full(layout.replaced(new.shape, axis, 1), 0, new.dtype)
        new = layout.concat([new, spare], axis)
        hit = ops.logical_and(hit, ops.lt(nearest, ops.full((), span.count, I32)))
    return ops.where(layout.along(hit, axis, value.rank), lookup.take(new, axis, nearest), value)


def placed(value: Value, offsets: Sequence[Scalar], new: Value) -> Value:
    """`value` with `new`, which must fit, at `offsets`."""
    return _paste(value, [*map(_Span, offsets, new.shape)], new)


def splice(value: Value, axis: int, start: Scalar, new: Value) -> Value:
    end = start + new.shape[axis]
    after = layout.narrow(value, axis, end, value.shape[axis] - end)
    return layout.concat([layout.narrow(value, axis, 0, start), new, after], axis)


def _place_of_mask(value: Value, key: Sequence[Item], mask: Value) -> int | None:
    """The first axis that `mask` covers, if the key does nothing else."""
    items = _expanded(value.rank, key)
    if any(item not in (mask, EVERYTHING, slice(None, None, 1)) for item in items):
        return None
    at = items.index(mask)
    if value.shape[at : at + mask.rank] != mask.shape:
        raise error(f"a mask of shape {list(mask.shape)} does not fit {list(value.shape)}")
    return at


def _write_masked(value: Value, key: Sequence[Item], mask: Value, new: Value) -> Value | None:
    """None if that takes the positions that the mask selects."""
    at = _place_of_mask(value, key, mask)
    after = value.rank - (at or 0) - mask.rank
    rows = new.shape[new.rank - after - 1] if new.rank > after else 1
    selection = selections.selection_of(rows)
    if at == 0 and selection and selection.mask is mask and new.rank == after + 1:
        new = layout.reshape(selections.on_all_rows(new, selection)[0], mask.shape + new.shape[1:])
    elif at is None or rows != 1:
        return None
    elif new.rank > after:
        new = layout.reshape(
            new, layout.replaced(new.shape, new.rank - after - 1, *[1] * mask.rank)
        )
    return pointwise.where(layout.reshape(mask, (*mask.shape, *[1] * after)), new, value)


# Tensors as indices


def _one_per_row(value: Value, selection: _Selection) -> Value | None:
    """The last index of `x[arange(a)[:, None], arange(b), index]`, shaped for `take_along`."""
    *leading, last = selection.indices.values()
    if not leading or list(selection.indices) != list(range(value.rank)):
        return None
    for axis, index in enumerate(leading):
        shape = (1,) * (len(leading) - index.rank) + index.shape
        own_axis = layout.replaced([1] * len(leading), axis, value.shape[axis])
        if not lookup.is_range(index) or shape != own_axis:
            return None
    if layout.broadcast_shapes(last.shape, value.shape[:-1]) != value.shape[:-1]:
        return None
    return layout.unsqueeze(layout.broadcast_to(last, value.shape[:-1]), -1)


def _merged(value: Value, selection: _Selection) -> tuple[Value, Value, list[int]]:
    """The tensor with its indexed axes as one, the index into that, and the order of its axes."""
    axes, at = list(selection.indices), selection.index_axis
    others = [axis for axis in range(value.rank) if axis not in axes]
    index = selection.indices[axes[0]]
    for axis in axes[1:]:
        rows = index * ops.full((), value.shape[axis], I32)
        index = pointwise.apply("add", rows, selection.indices[axis])
    shape = [value.shape[axis] for axis in others]
    shape.insert(at, scalars.product(value.shape[axis] for axis in axes))
    order = others[:at] + axes + others[at:]
    return layout.reshape(layout.permute(value, order), shape), index, order


def _read_around_range(value: Value, selection: _Selection) -> Value | None:
    """`x[b, arange(C)[:, None], w]` is `x[b, :, w]` rearranged, which looks up whole rows."""
    rank = max(index.rank for index in selection.indices.values())
    shapes = {a: (1,) * (rank - x.rank) + x.shape for a, x in selection.indices.items()}
    for axis, at in itertools.product(shapes, range(rank)):
        rest = {other: shape for other, shape in shapes.items() if other != axis}
        is_alone = bool(rest) and all(shape[at] == 1 for shape in rest.values())
        spans_axis = shapes[axis] == layout.replaced([1] * rank, at, value.shape[axis])
        if is_alone and spans_axis and lookup.is_range(selection.indices[axis]):
            indices = {
                other: layout.reshape(selection.indices[other], layout.replaced(shape, at))
                for other, shape in rest.items()
            }
            plain = [other for other in range(value.rank) if other not in shapes]
            # The indices' axes come first, and are told from the tensor's by their sign.
            spread = [axis if other == at else -1 - other for other in range(rank)]
            found = [*layout.replaced(spread, at), *sorted([*plain, axis])]
            wanted = [*plain[: selection.index_axis], *spread, *plain[selection.index_axis :]]
            result = _read_indexed(value, replace(selection, indices=indices, index_axis=0))
            return layout.permute(result, [found.index(label) for label in wanted])
    return None


def _read_axis_by_axis(value: Value, selection: _Selection) -> Value | None:
    """`x[rows[:, None], columns]` is one lookup for each axis, by far fewer indices."""
    indices, count = selection.indices, len(selection.indices)
    first = selection.index_axis
    if count < 2 or [*indices] != [*range(first, first + count)]:
        return None
    for at, index in enumerate(indices.values()):
        if index.rank > count or ops.wide_axes(ops.at_rank(index.shape, count)) != [at]:
            return None

    def shrinks(axis: int) -> bool:
        return scalars.at_least(value.shape[axis], scalars.product(indices[axis].shape) + 1)

    # Rows are cheaper to take than elements, so what shrinks goes by rows first, and the rest last.
    for axis in sorted(indices, key=lambda axis: (0, axis) if shrinks(axis) else (1, -axis)):
        value = lookup.take(value, axis, layout.reshape(indices[axis], [-1]))
    return value


def _read_indexed(value: Value, selection: _Selection) -> Value:
    if index := _one_per_row(value, selection):
        return layout.reshape(lookup.take_along(value, value.rank - 1, index), value.shape[:-1])
    if result := _read_around_range(value, selection) or _read_axis_by_axis(value, selection):
        return result
    merged, index, _ = _merged(value, selection)
    return lookup.take(merged, selection.index_axis, index)


def _write_indexed(value: Value, selection: _Selection, new: Value, accumulate: bool) -> Value:
    combine = ops.add if accumulate else None
    if index := _one_per_row(value, selection):
        new = layout.unsqueeze(new, -1) if new.rank else new
        return lookup.put_along(value, value.rank - 1, index, new, combine)
    merged, index, order = _merged(value, selection)
    merged = lookup.put(merged, selection.index_axis, index, new, combine)
    permuted = layout.reshape(merged, [value.shape[axis] for axis in order])
    return layout.permute(permuted, ops.inverse_order(order))
