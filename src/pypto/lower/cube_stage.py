"""Emits a matmul: global memory to L1 to L0, `Mmad`, and `Fixpipe` back out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pypto.graph import scalars
from pypto.graph.dtypes import BF16, F16, F32, I32
from pypto.graph.scalars import Scalar
from pypto.lower import fractals
from pypto.lower.block_scales import Scales
from pypto.lower.builder import Code
from pypto.lower.fractals import GlobalMatrix, Panel
from pypto.lower.program import Argument, Global, Local, Memory, Pipe, Ring, Struct, u16, u32
from pypto.tiling.planning.access import Access
from pypto.tiling.planning.plan import CubeStage

_OPERAND_MEMORIES = Memory.L0A, Memory.L0B
_NARROWING = {F16: "F322F16", BF16: "F322BF16"}
# Mmads into one accumulator stay in order by themselves from this many fractals up.
_ORDERED_FRACTALS = 10


def emit_cube_stage(code: Code, stage: CubeStage) -> None:
    code.location = stage.value.location
    for name, extent in (("m_valid", stage.m), ("k_valid", stage.k), ("n_valid", stage.n)):
        code.named(name, extent)
    names = [*("batch" for _ in stage.batch), "m_tile", "n_tile"]
    terms = (stage, *stage.addends)
    present = (access.present for x in terms for access in (x.left, x.right, x.result))
    with code.when(*present), code.deal(stage.grid, names) as (*batch, m_tile, n_tile):
        _Block(code, stage, batch, m_tile, n_tile).emit()


def _depth(term: CubeStage) -> Scalar:
    """An empty contraction multiplies one column of zeros."""
    return scalars.maximum(term.k, 1)


def _origin(access: Access, batch: Sequence[Scalar]) -> Global:
    return Global(
        access.storage, access.dtype, access.offset + scalars.dot(batch, access.strides[:-2])
    )


def _source(stage: CubeStage, batch: Sequence[Scalar], memory: Memory) -> GlobalMatrix:
    """4-bit elements are moved as the bytes that they share."""
    side, (outer, k) = (0, (-2, -1)) if memory is Memory.L0A else (1, (-1, -2))
    operand, access = stage.value.inputs[side], (stage.left, stage.right)[side]
    dtype = stage.value.attrs.get("formats", [operand.dtype] * 2)[side]
    access, scales = replace(access, dtype=dtype if dtype.bits >= 8 else access.dtype), None
    for pairs in stage.scales[side : side + 1]:
        is_depth_packed = pairs.strides[k] == 1 or stage.value.inputs[2 + side].shape[k] == 1
        steps = pairs.strides[outer], pairs.strides[k]
        scales = Scales(_origin(pairs, ()), *steps, is_depth_packed, dtype)
    is_transposed = access.strides[k] != 1 and operand.shape[k] != 1
    if operand.shape[k] == 1 and operand.shape[outer] != 1:
        is_transposed = access.strides[outer] == 1
    name = operand.name or access.storage.name
    strides = access.strides[outer], access.strides[k]
    return GlobalMatrix(
        name, _origin(access, batch), *strides, is_transposed, memory, scales, access.pages
    )


class _Block:
    """One L1 tile of the result."""

    def __init__(
        self, code: Code, stage: CubeStage, batch: Sequence[Scalar], m_tile: Scalar, n_tile: Scalar
    ) -> None:
        self.code, self.stage, self.tiles = code, stage, stage.tiles
        self.batch = batch
        self.result = _origin(stage.result, batch)
        self.starts = m_tile * self.tiles.m[1], n_tile * self.tiles.n[1]
        self.counts = (
            code.named("m_block", scalars.minimum(stage.m - self.starts[0], self.tiles.m[1])),
            code.named("n_block", scalars.minimum(stage.n - self.starts[1], self.tiles.n[1])),
        )

    def emit(self) -> None:
        code, (m0, m1), (n0, n1), k1 = self.code, self.tiles.m, self.tiles.n, self.tiles.k[1]
        if (m0, n0) == (m1, n1):
            with self._accumulator((0, 0), self.counts) as sums:
                for terms in self.stage.by_right_operand:
                    with (
                        code.loop("k_panel", scalars.ceil_divide(_depth(terms[0]), k1)) as step,
                        self._panels(terms, step * k1) as (*lefts, right),
                    ):
                        for term, left in zip(terms, lefts, strict=True):
                            panels = left, right
                            self._multiply(term, sums, panels, (0, 0), self.counts, step * k1)
            return
        with (
            self._panels([self.stage], 0) as both,
            code.loop("m_part", scalars.ceil_divide(self.counts[0], m0)) as row,
            code.loop("n_part", scalars.ceil_divide(self.counts[1], n0)) as column,
        ):
            within = row * m0, column * n0
            counts = (
                code.named("m", scalars.minimum(self.counts[0] - within[0], m0)),
                code.named("n", scalars.minimum(self.counts[1] - within[1], n0)),
            )
            with self._accumulator(within, counts) as sums:
                self._multiply(self.stage, sums, both, within, counts, 0)

    def _padded(self, counts: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        """The M and N of the `Mmad`. M = 1 would switch it to matrix-vector mode."""
        sources = (_source(self.stage, self.batch, memory) for memory in _OPERAND_MEMORIES)
        m, n = (
            scalars.round_up(count, 32)
            if source.is_transposed and source.at.dtype.size == 1
            else count
            for source, count in zip(sources, counts, strict=True)
        )
        return scalars.maximum(m, 2), n

    @contextmanager
    def _panels(self, terms: Sequence[CubeStage], k_start: Scalar) -> Iterator[list[Panel]]:
        """Each term's left operand, then the right one that they share."""
        code, k1, first = self.code, self.tiles.k[1], terms[0]
        k_count = code.named("k_block", scalars.minimum(_depth(first) - k_start, k1))
        sides = [*((term, 0) for term in terms), (first, 1)]
        outer = self.tiles.m[1], self.tiles.n[1]
        with code.turn(Ring.L1):
            panels = [
                fractals.new_panel(
                    code, _source(term, self.batch, _OPERAND_MEMORIES[side]), outer[side], k1
                )
                for term, side in sides
            ]
            for has_data in code.cases(scalars.greater(first.k, 0)):
                for panel, (_, side) in zip(panels, sides, strict=True):
                    starts, counts = (self.starts[side], k_start), (self.counts[side], k_count)
                    if has_data:
                        fractals.load_panel(code, panel, starts, counts)
                    else:
                        fractals.clear_panel(code, panel)
            yield panels

    @contextmanager
    def _accumulator(
        self, within: tuple[Scalar, Scalar], counts: tuple[Scalar, Scalar]
    ) -> Iterator[Local]:
        code, value = self.code, self.stage.value
        dtype = F32 if value.dtype.is_float else I32
        with code.turn(Ring.L0C):
            sums = code.tile(
                value.name or "product", dtype, self.tiles.m[0] * self.tiles.n[0], Memory.L0C
            )
            yield sums
            pitch = self.stage.result.strides[-2]
            row, column = (start + at for start, at in zip(self.starts, within, strict=True))
            if scalars.at_least(1, counts[0]):
                stride: Scalar = counts[1]
            else:
                stride = pitch
                code.require(scalars.less(pitch, 2**32), "a matmul's rows are too long for Fixpipe")
            rows = scalars.round_up(self._padded(counts)[0], fractals.ROWS)
            shape = (u16(counts[1]), u16(counts[0]), u16(rows), u32(stride), False)
            narrowing = _NARROWING.get(value.dtype)
            fields = (("quantPre", f"QuantMode_t::{narrowing}"),) if narrowing else ()
            target = self.result[row * pitch + column]
            code.call(Pipe.FIX, "Fixpipe", target, sums, Struct("FixpipeParamsV220", shape, fields))

    def _multiply(
        self,
        term: CubeStage,
        sums: Local,
        panels: Sequence[Panel],
        within: tuple[Scalar, Scalar],
        counts: tuple[Scalar, Scalar],
        k_start: Scalar,
    ) -> None:
        code, (k0, k1) = self.code, self.tiles.k
        m, n = self._padded(counts)
        k_count = scalars.minimum(_depth(term) - k_start, k1)
        trips = 1 if k0 == k1 else scalars.ceil_divide(k_count, k0)
        with code.loop("k_part", trips) as part, code.turn(Ring.L0):
            k = code.named("k", scalars.minimum(k_count - part * k0, k0))
            operands = []
            for panel, start, count, tile in zip(
                panels, within, (m, n), (self.tiles.m, self.tiles.n), strict=True
            ):
                source = panel.source
                operands.append(
                    code.tile(source.name, source.at.dtype, tile[0] * k0, source.memory)
                )
                fractals.load_fractals(code, operands[-1], panel, (start, part * k0), (count, k))
            is_first = scalars.equal(k_start + part * k0, 0) if term is self.stage else 0
            starts_over: Argument = bool(is_first) if isinstance(is_first, int) else is_first
            fields = (("kDirectionAlign", True),) if panels[0].in_slabs else ()
            if self.stage.scales:
                formats = self.stage.value.attrs["formats"]
                operands, k = (
                    [*map(Local.reinterpret, operands, formats)],
                    k * (8 // formats[0].bits),
                )
            shape = Struct("MmadParams", (u16(m), u16(n), u16(k), 0, False, starts_over), fields)
            area = scalars.divide(m, fractals.ROWS) * scalars.divide(n, fractals.ROWS)
            in_order = scalars.at_least(area, _ORDERED_FRACTALS)
            call = "MmadMx" if self.stage.scales else "Mmad"
            code.call(Pipe.M, call, sums, *operands, shape, keeps_order=in_order)
