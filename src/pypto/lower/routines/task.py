"""One tile of a routine stage, and where its operands lie."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pypto.graph import scalars
from pypto.graph.dtypes import I32, U16, U32, U64, DataType
from pypto.graph.scalars import Scalar, Var
from pypto.lower import copies, vector
from pypto.lower.builder import Code
from pypto.lower.copies import Patch
from pypto.lower.program import Global, Local, OutParameter, Pipe, Struct, u32
from pypto.lower.vector import Matrix
from pypto.tiling.planning.access import Access
from pypto.tiling.planning.plan import RoutineStage


class RoutineTask:
    """It has `rows` x `columns` in use, of room for `most_rows` x `most_columns`."""

    def __init__(self, code: Code, stage: RoutineStage, point: Sequence[Scalar]) -> None:
        self.code, self.stage, self.axis = code, stage, stage.row_axis
        self.starts = [index * size for index, size in zip(point, stage.tile, strict=True)]
        self.most_rows, self.most_columns = stage.tile[self.axis], stage.tile[-1]
        self.rows, self.columns = self._in_use("rows", self.axis), self._in_use("columns", -1)

    def _in_use(self, name: str, axis: int) -> Scalar:
        most = self.stage.tile[axis]
        count = scalars.clamp(self.stage.space[axis] - self.starts[axis], 1, most)
        return self.code.let(name, count, 1, most)

    def patch(self, access: Access, *, from_top: bool = False, from_left: bool = False) -> Patch:
        """The task's tile of `access`, or that tile moved back to the first row or column."""
        starts = list(self.starts)
        if from_top:
            starts[self.axis] = 0
        if from_left:
            starts[-1] = 0
        at = start_of(access)[scalars.dot(starts, access.strides)]
        return Patch(at, self.columns, 1, self.rows, access.strides[self.axis])

    def reaches(self, access: Access) -> Scalar:
        """Whether `access` has data at the task's position on the axes that tiles do not span."""
        places = enumerate(zip(self.starts[:-1], access.extents, strict=False))
        inside = (scalars.less(at, extent) for axis, (at, extent) in places if axis != self.axis)
        return scalars.logical_and(access.present, *inside)

    def tile(self, name: str, dtype: DataType) -> Matrix:
        return vector.new_matrix(self.code, name, dtype, self.most_rows, self.most_columns)


def is_below(position: Scalar, limit: Scalar) -> Scalar:
    return scalars.logical_and(scalars.greater_equal(position, 0), scalars.less(position, limit))


def start_of(access: Access) -> Global:
    return Global(access.storage, access.dtype, access.offset)


def moved(patch: Patch, rows: Scalar = 0, columns: Scalar = 0) -> Patch:
    return replace(patch, at=patch.at[rows * patch.row_stride + columns])


def row_of(patch: Patch, row: Scalar) -> Patch:
    return Patch(patch.at[row * patch.row_stride], patch.columns)


def line_of(matrix: Matrix, row: Scalar) -> Matrix:
    return Matrix(matrix.at[row * matrix.pitch], 1, matrix.pitch)


def load(code: Code, dst: Matrix, patch: Patch) -> None:
    """Also of a row that is repeated, which no single copy can read."""
    if patch.row_stride != 0:
        copies.load(code, dst, patch)
        return
    with code.loop("row", patch.rows, disjoint=True) as row:
        copies.load(code, line_of(dst, row), row_of(patch, row))


def load_indices(code: Code, at: Global, count: Scalar, most: int) -> Local:
    index = vector.new_matrix(code, "index", I32, 1, most)
    copies.load(code, index, Patch(at, count))
    return index.at


def compact(code: Code, dst: Local, src: Local, mask: Local, count: Scalar, kept: Var) -> None:
    """Those of `count` elements whose bit is set, with no gaps. `kept` learns how many."""
    operands = (x.reinterpret(U16 if src.dtype.size == 2 else U32) for x in (dst, src, mask))
    steps = Struct("GatherMaskParams", (1, 1, 8, 8))
    code.call(Pipe.V, "GatherMask", *operands, True, u32(count), steps, OutParameter(kept, U64))


@contextmanager
def chunks(code: Code, length: Scalar, most: int) -> Iterator[tuple[Scalar, Scalar]]:
    """Runs the body for each piece of `length`, with its start and its size."""
    with code.loop("chunk", scalars.ceil_divide(length, most)) as chunk:
        count = scalars.clamp(length - chunk * most, 1, most)
        yield chunk * most, code.let("count", count, 1, most)
