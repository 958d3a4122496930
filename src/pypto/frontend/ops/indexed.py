"""Ops that follow index tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pypto.error import FeError
from pypto.frontend.capture import current_capture
from pypto.frontend.contents import Reshaped
from pypto.frontend.ops.operands import contents_of, flattened, number_of, operands_of, value_of
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, ops, scalars

__all__ = [
    "gather",
    "index_add",
    "index_add_",
    "index_add__ub",
    "index_add_ub",
    "index_put_",
    "index_select",
    "one_hot",
    "scatter",
    "scatter_",
    "scatter_update",
]


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    return Tensor.of(
        ops.gather(contents_of("gather", input).read(), dim, value_of("gather", index))
    )


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    source = contents_of("index_select", input).read()
    return Tensor.of(ops.take(source, dim, value_of("index_select", index)))


def one_hot(input: Tensor, num_classes: int) -> Tensor:
    return Tensor.of(ops.one_hot(value_of("one_hot", input), num_classes))


def scatter(
    input: Tensor, dim: int, index: Tensor, src: Any, *, reduce: str | None = None
) -> Tensor:
    combine = ops.COMBINERS.get(reduce or "")
    if reduce is not None and combine is None:
        options = ", ".join(map(repr, ops.COMBINERS))
        raise FeError(f"scatter: reduce must be None or one of {options}, not {reduce!r}")
    target, (source,) = contents_of("scatter", input).read(), operands_of("scatter", [src])
    return Tensor.of(ops.scatter(target, dim, value_of("scatter", index), source, combine))


def scatter_(
    input: Tensor, dim: int, index: Tensor, src: Any, *, reduce: str | None = None
) -> Tensor:
    input.move(scatter(input, dim, index, src, reduce=reduce))
    return input


def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    target, places = contents_of("index_add", input).read(), value_of("index_add", index)
    terms, factor = value_of("index_add", source), number_of("index_add", alpha)
    terms = terms if factor == 1 else terms * factor
    return Tensor.of(ops.index_update(target, dim, places, terms, ops.add))


def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    input.move(index_add(input, dim, index, source, alpha=alpha))
    return input


index_add_ub, index_add__ub = index_add, index_add_


def index_put_(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    places = [value_of("index_put_", index) for index in indices]
    target, source = contents_of("index_put_", input).read(), value_of("index_put_", values)
    input.move(Tensor.of(ops.index_put(target, places, source, accumulate)))
    return input


def scatter_update(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Replaces rows of `input` in place: row `i * s + j` of `src` goes to row `index[i, j]`."""
    target = contents_of("scatter_update", input)
    places, rows = value_of("scatter_update", index), value_of("scatter_update", src)
    count, width = scalars.product(places.shape), target.shape[-1]
    if dim not in (-2, len(target.shape) - 2) or not places.dtype.is_integer or places.rank > 2:
        raise FeError("scatter_update takes dim=-2 and an integer index of shape [b, s]")
    if rows.dtype is not target.dtype or rows.shape[-1] != width:
        raise FeError(f"scatter_update cannot put rows of {src!r} into {input!r}")
    if scalars.product(rows.shape[:-1]) != count:
        raise FeError(f"scatter_update needs one row of {src!r} for each index of {index!r}")
    buffer = target.memory()
    buffer = replace(buffer, shape=(scalars.product(buffer.shape[:-1]), width))
    if places.rank == 2 and places.valid[1] != places.shape[1] and places.shape[0] != 1:
        # The valid indices are no single run, so the others are pointed outside the tensor.
        places = ops.fillpad(places, -1)
    places, rows = flattened(places), flattened(rows, kept=1)
    capture = current_capture()
    capture.add(ir.StoreRows(rows, places, buffer, capture.location))
    return Tensor.of(Reshaped(target, target.shape, target.valid))


def _whole_cache(op: str, cache: Tensor) -> ir.Value:
    """A view of a cache only gives its base address: rows beyond the view can be reached."""
    value = contents_of(op, cache).read()
    if value.rank != 2:
        raise FeError(f"{op} gathers rows of a tensor of rank 2, not of {cache!r}")
    if value.op is not ops.load:
        return value
    buffer, offsets = value.attrs["buffer"], value.attrs["offsets"]
    shape = (scalars.maximum(buffer.shape[0] - offsets[0], 0), value.shape[1])
    return ops.load(buffer, offsets, shape, (shape[0], value.valid[1]))


def _paged_rows(
    op: str, cache: ir.Value, indices: Tensor, block_table: Tensor, block_size: int
) -> Tensor:
    tokens, table = value_of(op, indices), contents_of(op, block_table).read()
    if tokens.shape[:-1] != (1,) or table.shape[:-1] != (1,):
        raise FeError(f"{op} takes indices and a block table of one row each")
    rows = ops.paged_rows(cache, ops.squeeze(tokens, 0), ops.squeeze(table, 0), block_size)
    return Tensor.of(rows)


def gather_in_ub(
    param: Tensor, indices: Tensor, block_table: Tensor, block_size: int, axis: int
) -> Tensor:
    """The rows of a paged cache that hold the tokens `indices`."""
    if axis not in (-2, 0):
        raise FeError(f"gather_in_ub gathers rows, so axis must be -2, not {axis}")
    cache = _whole_cache("gather_in_ub", param)
    return _paged_rows("gather_in_ub", cache, indices, block_table, block_size)


def gather_in_l1(
    src: Tensor,
    indices: Tensor,
    block_table: Tensor,
    block_size: int,
    size: int,
    is_b_matrix: bool,
    is_trans: bool,
) -> Tensor:
    """As `gather_in_ub`, for the first `size` columns. The flags are hints."""
    cache = ops.narrow(_whole_cache("gather_in_l1", src), 1, 0, size)
    return _paged_rows("gather_in_l1", cache, indices, block_table, block_size)
