"""Finds work for all cores in a matmul whose result has too few blocks."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import cast

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import rewritten_from
from pypto.tiling.blocking.block_sizes import MATRIX_COLUMNS, MATRIX_ROWS, BlockSizes, static_shape
from pypto.tiling.rewrites.simplify import LAYOUT

SHORTEST_STORED, PIECE_GRAIN = 512, 128
"""A piece holds whole groups of quantised weights."""
# Costs, in the time that one block takes to load one step of its depth.
BLOCK_COST, PIECE_COST, BARRIER_COST = 64, 16, 256
FEW_TURNS, MOST_PIECES, DEEP = 2, 1024, 4096
LARGE_WEIGHTS = 1 << 21


def split_products(graph: Graph, sizes_for: Callable[[Graph], BlockSizes]) -> Graph:
    if not any(value.op is ops.matmul for value in graph.values):
        return graph
    blocking = sizes_for(graph)
    rule = partial(_in_pieces, blocking)
    stored = partial(_stored_if_wide, blocking)
    return rewritten_from(graph, lambda x, y: stored(x, _stored_terms(blocking, x, rule(x, y))))


def _stored_terms(blocking: BlockSizes, original: Value, value: Value) -> Value:
    """A sum of products, as a convolution's gradient is, has its terms dealt out to the cores."""
    if original.op is not ops.matmul or scalars.variables_of(*original.shape):
        return value
    total, cores = original, blocking.chip.cube_cores
    while len(users := blocking.users[total]) == 1 and users[0].op is ops.sum:
        if users[0].attrs["axis"] >= original.rank - 2:
            break
        total = users[0]
    is_few = (
        total is not original and blocking.trips(total, blocking.nest(total)) < FEW_TURNS * cores
    )
    is_deep = scalars.at_least(original.inputs[0].shape[-1], SHORTEST_STORED)
    return ops.spill(value) if is_few and is_deep else value


def _stored_if_wide(blocking: BlockSizes, original: Value, value: Value) -> Value:
    """Where whole rows are needed, few of them fall to a core, and each core reads all weights."""
    if value.op is not ops.matmul or scalars.variables_of(*value.shape, value.inputs[0].shape[-1]):
        return value
    cuts = {cut.axis: cut for cut in blocking.nest(original)}
    rows, is_whole = cuts.get(value.rank - 2), value.rank - 1 not in cuts
    is_large = scalars.at_least(value.shape[-1] * value.inputs[0].shape[-1], LARGE_WEIGHTS)
    is_thin = rows is not None and rows.block < MATRIX_ROWS
    return ops.spill(value) if is_whole and is_thin and is_large and value.rank == 2 else value


def _in_pieces(blocking: BlockSizes, original: Value, value: Value) -> Value:
    if value.op is not ops.matmul or (pieces := _best_count(blocking, original)) == 1:
        return value
    left, right = value.inputs
    if _source(left).op not in (ops.load, ops.spill):
        # Worked out piece by piece, it would keep the loop over columns from being dealt out.
        left = ops.spill(left)
    depth, wide = cast(int, left.shape[-1]), F32 if value.dtype.is_float else value.dtype
    length = _length_of_piece(depth, pieces)

    def operands(start: int, count: int) -> tuple[Value, Value]:
        part = ops.narrow(left, left.rank - 1, start, count)
        return part, ops.narrow(right, right.rank - 2, start, count)

    rest = depth - pieces * length
    rows, columns = operands(0, depth - rest) if rest else (left, right)
    rows = ops.transpose(ops.reshape(rows, (*left.shape[:-1], pieces, length)), -2, -3)
    columns = ops.reshape(columns, (*right.shape[:-2], pieces, length, right.shape[-1]))
    parts = ops.matmul(rows, columns, wide)
    parts.name = f"{value.name or 'product'}_parts"
    total = ops.reshape(ops.sum(ops.spill(parts), parts.rank - 3), value.shape)
    if rest:
        total += ops.spill(ops.matmul(*operands(depth - rest, rest), wide))
    return ops.cast(total, value.dtype)


def _length_of_piece(depth: int, pieces: int) -> int:
    return depth // pieces // PIECE_GRAIN * PIECE_GRAIN


def _best_count(blocking: BlockSizes, product: Value) -> int:
    left, right = product.inputs[:2]
    depth, rows = left.shape[-1], blocking.bounds.get(product.shape[-2], product.shape[-2])
    is_plain = len(product.inputs) == 2 and len(ops.wide_axes(product.shape[:-2])) < 2
    is_known = not scalars.variables_of(*product.shape[:-2], product.shape[-1])
    if not (is_plain and is_known and isinstance(depth, int) and isinstance(rows, int)):
        return 1
    if blocking.axes[left, left.rank - 1].is_column:
        return 1
    blocks, cores = blocking.trips(product, blocking.nest(product)), blocking.chip.cube_cores
    if rows > MATRIX_ROWS:
        # Only for want of work were its blocks made thinner, and pieces would mend that.
        *batch, _, columns = static_shape(product)
        blocks = math.prod([*batch, -(-rows // MATRIX_ROWS), -(-columns // MATRIX_COLUMNS)])
        if depth < DEEP or FEW_TURNS * blocks > cores:
            return 1
        rows = MATRIX_ROWS

    def cost(pieces: int) -> float:
        # An operand that is worked out first overlaps with the cube in all turns but the first.
        turns = math.ceil(blocks * pieces / cores) + (_source(right).op is not ops.load)
        length = _length_of_piece(depth, pieces) if pieces > 1 else depth
        each, rest = length + BLOCK_COST + rows, depth - pieces * length
        extra = BARRIER_COST * (pieces > 1) + (rest and rest + BLOCK_COST + rows + BARRIER_COST)
        return turns * each + PIECE_COST * pieces + extra

    # Quantised weights are not cut inside a group, so only stored operands may leave a rest.
    may_leave_rest = all(_source(x).op in (ops.load, ops.spill) for x in (left, right))
    counts = range(2, min(depth // PIECE_GRAIN, MOST_PIECES) + 1)
    allowed = (n for n in counts if may_leave_rest or depth % (n * PIECE_GRAIN) == 0)
    best = min(allowed, key=cost, default=1)
    return best if cost(best) < 0.9 * cost(1) else 1


def _source(value: Value) -> Value:
    return _source(value.inputs[0]) if value.op in LAYOUT else value
