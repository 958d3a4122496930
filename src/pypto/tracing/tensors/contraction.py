"""Products that sum over shared axes, each brought down to one matmul where that fits."""

from __future__ import annotations

import string
from collections.abc import Mapping, Sequence

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, F32
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar
from pypto.tracing.tensors import creation, integer_products, layout, pointwise, reductions
from pypto.tracing.trace import error

_FEWEST_COLUMNS = 16

_Labelled = tuple[Value, str]


def matmul(left: Value, right: Value, wide: bool = False) -> Value:
    """NumPy's `@`, on operands of one dtype. `wide` gives floats as accumulated, in float32."""
    if left.rank and right.rank:
        left, right = _matched(left, right)
    if 0 in (left.rank, right.rank) or left.shape[-1] != right.shape[-min(right.rank, 2)]:
        raise error(
            f"cannot multiply {list(left.shape)} by {list(right.shape)}: "
            "the shapes must be [..., M, K] and [..., K, N]"
        )
    if left.dtype.is_low_bit:
        a, b = (ops.cast(x, ops.computing_type(x.dtype)) for x in (left, right))
        product = matmul(a, b)
        return product if wide else pointwise.cast(product, left.dtype)
    if wide and (1 in (left.rank, right.rank) or left.shape[-1] == 1):
        left, right = pointwise.widened(left), pointwise.widened(right)
    if right.rank == 1:
        return _sum_of_products(left, right, -1)
    if left.rank == 1:
        return _sum_of_products(layout.unsqueeze(left, 1), right, -2)
    if left.shape[-1] == 1:
        return pointwise.apply("mul", left, right)
    if left.dtype.is_float:
        return ops.matmul(left, right, F32 if wide else left.dtype)
    if exact := integer_products.on_cube(left, right):
        return exact
    return _sum_of_products(layout.unsqueeze(left, -1), layout.unsqueeze(right, -3), -2)


def _matched(left: Value, right: Value) -> tuple[Value, Value]:
    batch = layout.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    left = layout.matched(left, (*batch, 1, 1))
    return left, layout.matched(
        right, (*batch, left.shape[-1], 1)[: len(batch) + min(right.rank, 2)]
    )


def _sum_of_products(left: Value, right: Value, axis: int) -> Value:
    products = pointwise.apply("mul", pointwise.widened(left), pointwise.widened(right))
    op = ops.amax if left.dtype is BOOL else ops.sum
    return pointwise.cast(reductions.reduce(op, products, [axis], False), left.dtype)


def tensordot(left: Value, right: Value, ours: Sequence[int], theirs: Sequence[int]) -> Value:
    first = string.ascii_lowercase[: left.rank]
    second = list(string.ascii_uppercase[: right.rank])
    for our_axis, their_axis in zip(ours, theirs, strict=True):
        second[their_axis] = first[our_axis]
    labels = first + "".join(second)
    result = "".join(label for label in labels if labels.count(label) == 1)
    return einsum(f"{first},{''.join(second)}->{result}", [left, right])


def einsum(equation: str, operands: Sequence[Value]) -> Value:
    """Contracts from left to right. The operands share a dtype."""
    terms, result = _parse(equation, operands)
    pending = [_distinct_labels(value, term) for value, term in zip(operands, terms, strict=True)]
    current = pending.pop(0)
    while pending:
        other = pending.pop(0)
        current = _contract(current, other, result + "".join(term for _, term in pending))
    value, labels = _sum_out(current, result)
    return layout.permute(value, [labels.index(label) for label in result])


def _parse(equation: str, operands: Sequence[Value]) -> tuple[list[str], str]:
    """Digits stand for the axes of an ellipsis."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise error(f"{equation!r} has {len(terms)} terms for {len(operands)} operands")
    spans = [value.rank - len(term) + 3 for value, term in zip(operands, terms, strict=True)]
    batch = string.digits[: max(n * ("..." in term) for n, term in zip(spans, terms, strict=True))]
    terms = [t.replace("...", batch[len(batch) - n :]) for n, t in zip(spans, terms, strict=True)]
    if not arrow:
        result = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    result = result.replace("...", batch)
    ranks_differ = any(len(t) != value.rank for t, value in zip(terms, operands, strict=True))
    if ranks_differ or not set(result) <= set("".join(terms)):
        shapes = ", ".join(str(list(value.shape)) for value in operands)
        raise error(f"{equation!r} does not fit operands of shapes {shapes}")
    return terms, result


def _distinct_labels(value: Value, labels: str) -> _Labelled:
    repeated = next((label for label in labels if labels.count(label) > 1), None)
    if repeated is None:
        return value, labels
    order = sorted(range(value.rank), key=lambda axis: labels[axis] == repeated)
    rest = "".join(labels[axis] for axis in order[:-1])
    return _distinct_labels(diagonal(layout.permute(value, order), 0), rest)


def diagonal(value: Value, offset: int) -> Value:
    """Of the last two axes."""
    row, column = max(-offset, 0), max(offset, 0)
    extent = scalars.maximum(scalars.minimum(value.shape[-2] - row, value.shape[-1] - column), 0)
    rows = layout.narrow(value, value.rank - 2, row, extent)
    mask = creation.diagonal_mask(extent, value.shape[-1], column, ops.eq)
    op = ops.amax if value.dtype is BOOL else ops.sum
    return reductions.reduce(op, ops.where(mask, rows, 0), [-1], False)


def _sum_out(operand: _Labelled, needed: str) -> _Labelled:
    value, labels = operand
    if axes := [axis for axis, label in enumerate(labels) if label not in needed]:
        value = reductions.reduce(ops.sum, value, axes, False)
    return value, "".join(label for label in labels if label in needed)


def _arranged(operand: _Labelled, *groups: str) -> Value:
    """One axis for each group of labels; of extent 1 where the operand has none of them."""
    value, labels = operand
    axes = [[labels.index(label) for label in group if label in labels] for group in groups]
    shape = [scalars.product(value.shape[axis] for axis in group) for group in axes]
    return layout.reshape(layout.permute(value, [axis for group in axes for axis in group]), shape)


def _contract(left: _Labelled, right: _Labelled, needed: str) -> _Labelled:
    left, right = _sum_out(left, needed + right[1]), _sum_out(right, needed + left[1])
    known = dict(zip(left[1], left[0].shape, strict=True))
    right = layout.matched(right[0], [known.get(label, 1) for label in right[1]]), right[1]
    ours, theirs = (dict(zip(labels, value.shape, strict=True)) for value, labels in (left, right))
    labels = "".join(sorted(ours | theirs, key=lambda label: (needed + label).index(label)))
    summed = "".join(label for label in left[1] if label not in needed)
    rows = "".join(label for label in labels if label not in theirs)
    columns = "".join(label for label in labels if label not in ours)
    if not (summed and rows and columns) or any(ours[c] != theirs[c] for c in summed):
        a, b = (_arranged(operand, *labels) for operand in (left, right))
        if not summed:
            return pointwise.apply("mul", a, b), labels
        products = pointwise.apply("mul", pointwise.widened(a), pointwise.widened(b))
        total, labels = _sum_out((products, labels), needed)
        return pointwise.cast(total, a.dtype), labels
    if labels.index(rows[-1]) > labels.index(columns[-1]):
        left, right, rows, columns = right, left, columns, rows
    # Spare row and column labels broadcast as batch axes, so that no dynamic axis is merged.
    merged = _enough_columns(columns, ours | theirs)
    batch = "".join(label for label in labels if label not in summed + rows[-1] + merged)
    b = _arranged(right, *batch, summed, merged)
    if all(extent == 1 for extent in b.shape[:-2]):
        b = layout.reshape(b, b.shape[-2:])
    product = matmul(_arranged(left, *batch, rows[-1], summed), b)
    shape = [*product.shape[:-1], *((ours | theirs)[label] for label in merged)]
    return layout.reshape(product, shape), batch + rows[-1] + merged


def _enough_columns(labels: str, extents: Mapping[str, Scalar]) -> str:
    """The last one, and static ones before it while they would leave the cube mostly empty."""
    first = len(labels) - 1
    while first and isinstance(extents[labels[first - 1]], int):
        count = scalars.product(extents[label] for label in labels[first:])
        if not isinstance(count, int) or count >= _FEWEST_COLUMNS:
            break
        first -= 1
    return labels[first:]
