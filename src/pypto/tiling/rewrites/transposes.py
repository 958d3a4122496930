"""Does work in the layout that its data came in, so that a transpose there and one back cancel.

A golden for channels-last data turns it channels-first, as its library wants, and back at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from pypto.graph import ops, scalars
from pypto.graph.ir import Graph, Shape, Value
from pypto.graph.rewriter import again, rewritten
from pypto.tiling.rewrites.simplify import simplify
from pypto.tiling.schedule import Schedule

WORTHWHILE = 0.75
"""The share of the transposed elements that may remain."""


def delay_transposes(graph: Graph, schedule: Schedule) -> Graph:
    if not (before := _transposed_elements(graph, schedule)):
        return graph
    delayed = simplify(rewritten(graph, partial(permuted_last, is_transpose)))
    return delayed if _transposed_elements(delayed, schedule) <= WORTHWHILE * before else graph


def is_transpose(value: Value) -> bool:
    """Whether it changes which axis is packed. Other permutes only change where copies start."""
    if value.op is not ops.permute or not (wide := ops.wide_axes(value.shape)):
        return False
    return bool(value.attrs["order"][wide[-1]] != ops.wide_axes(value.inputs[0].shape)[-1])


def _transposed_elements(graph: Graph, schedule: Schedule) -> int:
    """The cube reads either layout, and what is broadcast is transposed only once."""
    users, count = graph.users(), 0
    for value in filter(is_transpose, graph.values):
        if value in graph.results or any(user.op is not ops.matmul for user in users[value]):
            source = value.inputs[0]
            source = source.inputs[0] if source.op is ops.expand else source
            count += schedule.typical(scalars.product(source.shape))
    return count


def permuted_last(is_delayed: Callable[[Value], bool], value: Value) -> Value:
    """`op(permute(x))` as `permute(op(x))`."""
    if value.op is ops.permute:
        return _permuted(value.inputs[0], value.attrs["order"])
    is_pointwise = isinstance(value.op, ops.Pointwise)
    leads = (x for x in value.inputs if x.shape == value.shape or not is_pointwise)
    if (lead := next(filter(is_delayed, leads), None)) is None:
        return value
    if value.op is ops.reshape:
        return _reshaped(lead, value.shape) or value
    order, attrs = lead.attrs["order"], dict(value.attrs)
    back = ops.inverse_order(order)
    if value.op is ops.concat or isinstance(value.op, ops.Reduction):
        attrs["axis"] = order[attrs["axis"]]
    elif value.op is ops.view:
        attrs["offsets"] = tuple(attrs["offsets"][axis] for axis in back)
    elif value.op is ops.slide and _is_run(order[attrs["first"] :][: 2 * len(attrs["dilations"])]):
        attrs["first"] = order[attrs["first"]]
    elif not is_pointwise:
        return value
    shape = tuple(value.shape[axis] for axis in back)
    operands = [_permuted(x, back) if x.rank else x for x in value.inputs]
    result = again(value, operands, shape=shape, **attrs)
    result.name = value.name
    return ops.permute(result, order)


def _permuted(value: Value, order: Sequence[int]) -> Value:
    """`value` may lack leading axes, as an operand that broadcasts does."""
    value = _with_shape(value, ops.at_rank(value.shape, len(order)))
    if value.op is ops.permute:
        value, order = value.inputs[0], [value.attrs["order"][axis] for axis in order]
    wide = [axis for axis in order if value.shape[axis] != 1]
    if wide == sorted(wide):
        return _with_shape(value, tuple(value.shape[axis] for axis in order))
    return ops.permute(value, order)


def _with_shape(value: Value, shape: Shape) -> Value:
    if value.shape == shape:
        return value
    moved = _reshaped(value, shape) if value.op is ops.permute else None
    return moved or ops.reshape.record([value], value.dtype, shape, shape)


def _reshaped(permuted: Value, shape: Shape) -> Value | None:
    """As a permute of a reshape, if the axes that merge were neighbours before."""
    (source,), order = permuted.inputs, permuted.attrs["order"]
    wide = ops.wide_axes(source.shape)
    place = [-1] * len(shape)
    for old, new in ops.reshape_groups(permuted.shape, shape):
        if not (old and new and _is_run([wide.index(order[axis]) for axis in old])):
            return None
        # Axes of extent 1 stay behind the one before them.
        place[new[0] :] = [order[old[0]]] * (len(shape) - new[0])
    back = sorted(range(len(shape)), key=place.__getitem__)
    regrouped = tuple(shape[axis] for axis in back)
    source = ops.reshape.record([source], source.dtype, regrouped, regrouped)
    return ops.permute(source, ops.inverse_order(back))


def _is_run(axes: Sequence[int]) -> bool:
    return list(axes) == list(range(axes[0], axes[0] + len(axes)))
