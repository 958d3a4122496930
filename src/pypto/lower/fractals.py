"""Brings a matmul operand from global memory to L1, and from there into L0's fractal layout.

Both operands are described alike: an `outer` axis (M of the left, N of the right) and K.
"""

from __future__ import annotations

from dataclasses import dataclass

from pypto.graph import scalars
from pypto.graph.dtypes import F16, F32
from pypto.graph.ops import ELEMENT
from pypto.graph.scalars import Scalar
from pypto.lower.block_scales import ScalePanel, Scales, load_scales, new_scale_panel
from pypto.lower.builder import Code
from pypto.lower.program import BLOCK, Argument, Global, Local, Memory, Pipe, Struct, Typed, u8, u16
from pypto.tiling.planning.access import ROW, PageTable

ROWS = 16
"""Rows in a fractal; each is one block long."""
_MOST_PITCH = 65535


@dataclass(frozen=True)
class GlobalMatrix:
    """An operand in global memory. One of its strides is 1."""

    name: str
    at: Global
    outer_stride: Scalar
    k_stride: Scalar
    is_transposed: bool
    """Its rows run along the outer axis rather than along K."""
    memory: Memory
    scales: Scales | None = None
    pages: PageTable | None = None


@dataclass(frozen=True)
class Panel:
    """Room in L1 for `outer` x `k` elements of an operand, in the Nz layout of its stored form."""

    source: GlobalMatrix
    at: Local
    outer: int
    k: int
    in_slabs: bool
    """Each 16 rows form an Nz matrix of their own, as the 910B's float32 transpose needs."""
    scales: ScalePanel | None

    @property
    def width(self) -> int:
        return BLOCK // self.at.dtype.size

    @property
    def stored_shape(self) -> tuple[int, int]:
        return (self.k, self.outer) if self.source.is_transposed else (self.outer, self.k)

    def position(self, row: Scalar, column: Scalar) -> Local:
        """`column` starts a block."""
        rows, columns = self.stored_shape
        if not self.in_slabs:
            return self.at[column * rows + row * self.width]
        slab, within = scalars.divide(row, ROWS), scalars.modulo(row, ROWS)
        return self.at[slab * ROWS * columns + column * ROWS + within * self.width]


def new_panel(code: Code, source: GlobalMatrix, outer: int, k: int) -> Panel:
    dtype = source.at.dtype
    in_slabs = source.is_transposed and dtype is F32 and code.chip.arch == 2201
    at = code.tile(source.name, dtype, outer * k, Memory.L1)
    scales = new_scale_panel(code, source.scales, outer, k) if source.scales else None
    return Panel(source, at, outer, k, in_slabs, scales)


def load_panel(
    code: Code, panel: Panel, starts: tuple[Scalar, Scalar], counts: tuple[Scalar, Scalar]
) -> None:
    """`starts` and `counts` are along the outer axis and K."""
    source = panel.source
    if panel.scales:
        load_scales(code, panel.scales, starts, counts)
    origin = source.at[scalars.dot(starts, (source.outer_stride, source.k_stride))]
    rows, columns = reversed(counts) if source.is_transposed else counts
    pitch = source.k_stride if source.is_transposed else source.outer_stride
    if source.pages:
        _load_pages(code, panel, source.pages, origin, (rows, columns))
    else:
        _load_rows(code, panel, 0, origin, pitch, (rows, columns))


def _load_pages(
    code: Code, panel: Panel, pages: PageTable, origin: Global, counts: tuple[Scalar, Scalar]
) -> None:
    """One copy from each page. One that is not in the cache gives way to the nearest."""
    moving, size = scalars.partition(origin.offset, [ROW])[0], pages.rows
    first = scalars.divide(moving, ROW)
    lead, words = scalars.modulo(first, size), pages.dtype.size // pages.index.dtype.size
    table = Global(pages.index.storage, pages.dtype, scalars.divide(pages.index.offset, words))
    with code.loop("page", scalars.ceil_divide(lead + counts[0], size), disjoint=True) as page:
        element = code.get_value("wanted", table[scalars.divide(first, size) + page])
        place = scalars.substitute(pages.position, {ELEMENT: element})
        place = code.named("place", scalars.clamp(place, 0, pages.count - 1))
        top = scalars.maximum(page * size - lead, 0)
        rows = scalars.minimum(page * size + size - lead, counts[0]) - top
        within = (top + lead - page * size) * pages.row_stride
        source = origin[place * pages.page_stride + within - moving]
        _load_rows(code, panel, top, source, pages.row_stride, (rows, counts[1]))


def _load_rows(
    code: Code,
    panel: Panel,
    top: Scalar,
    origin: Global,
    pitch: Scalar,
    counts: tuple[Scalar, Scalar],
) -> None:
    """Into the panel, from its row `top` on."""
    rows, columns = counts
    column_block = ROWS if panel.in_slabs else panel.stored_shape[0]

    def copy(first: Scalar, count: Scalar, stride: Scalar) -> None:
        shape = (1, u16(count), u16(columns), 0, u16(stride), column_block, 1, 0)
        target = panel.position(top + first, 0)
        code.call(
            Pipe.MTE2, "DataCopy", target, origin[first * pitch], Struct("Nd2NzParams", shape)
        )

    def copy_words() -> None:
        shape = (1, u16(rows), u16(scalars.divide(columns, 2)), 0, u16(scalars.divide(pitch, 2)))
        source = Global(origin.storage, F32, scalars.divide(origin.offset, 2))
        target, layout = panel.position(top, 0).reinterpret(F32), (*shape, column_block, 1, 0)
        code.call(Pipe.MTE2, "DataCopy", target, source, Struct("Nd2NzParams", layout))

    # The layout goes by blocks, so pairs may stand in for elements whose pitch is too long.
    is_even = all(scalars.modulo(n, 2) == 0 for n in (pitch, columns, origin.offset))
    is_within_twice = isinstance(pitch, int) and _MOST_PITCH < pitch <= 2 * _MOST_PITCH
    if is_within_twice and is_even and origin.dtype.size == 2 and origin.storage.is_argument:
        copy_words()
        return
    in_one = 0 if scalars.at_least(1, rows) else scalars.less_equal(pitch, _MOST_PITCH)
    for pitch_fits in code.cases(in_one):
        if not pitch_fits:
            with code.loop("row", rows, disjoint=True) as row:
                copy(row, 1, columns)
        elif panel.in_slabs:
            with code.loop("slab", scalars.ceil_divide(rows, ROWS), disjoint=True) as slab:
                copy(slab * ROWS, scalars.minimum(rows - slab * ROWS, ROWS), pitch)
        else:
            copy(0, rows, pitch)


def clear_panel(code: Code, panel: Panel) -> None:
    blocks = panel.at.tile.nbytes // BLOCK
    shape = Struct("InitConstValueParams", (1, blocks, 0, Typed(0.0, F16)), element=F16)
    code.call(Pipe.MTE2, "InitConstValue", panel.at.reinterpret(F16), shape)


def load_fractals(
    code: Code,
    dst: Local,
    panel: Panel,
    starts: tuple[Scalar, Scalar],
    counts: tuple[Scalar, Scalar],
) -> None:
    """Fills L0A or L0B. `counts` are those of the `Mmad`, whose layout follows from them."""
    is_transposed, size = panel.source.is_transposed, dst.dtype.size
    across = code.named("fractals", scalars.ceil_divide(counts[0], ROWS))
    deep = scalars.ceil_divide(counts[1], panel.width)
    if is_transposed and size == 4:
        deep = scalars.ceil_divide(counts[1], ROWS) * 2  # whole squares of two fractals
    origin = panel.position(*(reversed(starts) if is_transposed else starts))
    if panel.scales:
        scales, steps = panel.scales.arguments(starts, counts)
        typed = (at.reinterpret(panel.scales.source.format) for at in (dst, origin))
        code.call(Pipe.MTE1, "LoadData", *typed, scales, _steps_3510(panel, across, deep), steps)
    elif code.chip.arch == 3510:
        code.call(Pipe.MTE1, "LoadData", dst, origin, _steps_3510(panel, across, deep))
    elif is_transposed and size != 2:
        _load_squares(code, dst, panel, origin, across, deep)
    else:
        _load_2201(code, dst, panel, origin, across, deep)


def _load_2201(
    code: Code, dst: Local, panel: Panel, origin: Local, across: Scalar, deep: Scalar
) -> None:
    """L0A holds its fractals with K fastest, L0B with the outer axis fastest."""
    fractal, is_transposed = ROWS * panel.width, panel.source.is_transposed
    next_column = panel.stored_shape[0] // ROWS
    # Fractals between neighbours in L1, along the outer axis and along K.
    steps = (next_column, 1) if is_transposed else (1, next_column)
    is_left = panel.source.memory is Memory.L0A
    (slow, slow_step), (fast, fast_step) = (
        ((across, steps[0]), (deep, steps[1]))
        if is_left
        else ((deep, steps[1]), (across, steps[0]))
    )
    with code.loop("line", slow, disjoint=True) as line:
        shape = Struct("LoadData2DParams", (0, u8(fast), fast_step, 0, 0, is_transposed, 0))
        source = origin[line * slow_step * fractal]
        code.call(Pipe.MTE1, "LoadData", dst[line * fast * fractal], source, shape)


def _load_squares(
    code: Code, dst: Local, panel: Panel, origin: Local, across: Scalar, deep: Scalar
) -> None:
    """Transposes squares of two fractals: halves along K for float32, along the other for int8."""
    fractal, is_float = ROWS * panel.width, dst.dtype is F32
    rows, columns = panel.stored_shape
    # For each of the two axes: squares, squares between neighbours in L1, and fractals in one.
    outer = (across, 1, 1) if is_float else (scalars.divide(across, 2), rows // 32, 2)
    k = (scalars.divide(deep, 2), columns // ROWS, 2) if is_float else (deep, 1, 1)
    is_left = panel.source.memory is Memory.L0A
    (slow, slow_step, slow_fractals), (fast, fast_step, fast_fractals) = (
        (outer, k) if is_left else (k, outer)
    )
    line_length = fast * fast_fractals
    gaps = (1, 0) if fast_fractals == 2 else (0, line_length - 1)
    with code.loop("line", slow, disjoint=True) as line:
        shape = Struct("LoadData2dTransposeParams", (0, u8(fast), fast_step, *map(u16, gaps)))
        target = dst[line * slow_fractals * line_length * fractal]
        code.call(
            Pipe.MTE1,
            "LoadDataWithTranspose",
            target,
            origin[line * slow_step * 2 * fractal],
            shape,
        )


def _steps_3510(panel: Panel, across: Scalar, deep: Scalar) -> Struct:
    """Both memories hold their fractals with the outer axis fastest."""
    steps = (across, deep)
    if panel.source.is_transposed:
        steps = scalars.divide(deep * panel.width, ROWS), scalars.divide(across * ROWS, panel.width)
    next_column = panel.stored_shape[0] // ROWS
    fields: tuple[Argument, ...] = (
        0,
        0,
        *map(u16, steps),
        next_column,
        u16(across),
        panel.source.is_transposed,
        0,
    )
    return Struct("LoadData2DParamsV2", fields)
