"""Reads and writes the storages that the plan keeps in UB."""

from __future__ import annotations

from dataclasses import dataclass

from pypto.graph import scalars
from pypto.graph.scalars import Scalar
from pypto.lower import vector
from pypto.lower.builder import Code
from pypto.lower.copies import Patch
from pypto.lower.program import BLOCK, Local, Pipe, Struct, u16
from pypto.lower.vector import Matrix
from pypto.tiling.planning.plan import Pinned


@dataclass(frozen=True)
class PinnedStorage:
    """`at` holds the storage from element `first` on."""

    at: Local
    layout: Pinned
    first: Scalar

    def start_of(self, code: Code, patch: Patch) -> Local:
        shift = scalars.divide(code.shifts.get(patch.at.storage, 0), self.at.dtype.size)
        return self.at[(patch.at.offset - self.first) * self.layout.spacing + shift]


def load(code: Code, dst: Matrix, home: PinnedStorage, patch: Patch) -> None:
    source, spacing = home.start_of(code, patch), home.layout.spacing
    with code.when(patch.has_data):
        if spacing == 1 or patch.columns == 1:
            _copy(code, dst.at, source, (dst.stride, patch.row_stride), patch)
        else:
            vector.regroup(code, dst, Matrix(source, 1, spacing), (0, spacing), 1, patch.columns)


def store(code: Code, src: Matrix, home: PinnedStorage, patch: Patch) -> None:
    target, spacing = home.start_of(code, patch), home.layout.spacing
    with code.when(patch.has_data):
        if spacing == 1 or patch.columns == 1:
            _copy(code, target, src.at, (patch.row_stride, src.stride), patch)
        else:
            blocks = vector.spread(code, src.at, src.pitch, patch.columns)
            vector.move(code, target, blocks, patch.columns * spacing)


def _copy(code: Code, dst: Local, src: Local, pitches: tuple[Scalar, Scalar], patch: Patch) -> None:
    if scalars.at_least(1, patch.rows):
        vector.move(code, dst, src, patch.columns)
        return
    blocks = scalars.ceil_divide(patch.columns * dst.dtype.size, BLOCK)
    dst_gap, src_gap = (scalars.divide(pitch * dst.dtype.size, BLOCK) - blocks for pitch in pitches)
    shape = Struct("DataCopyParams", tuple(map(u16, (patch.rows, blocks, src_gap, dst_gap))))
    code.call(Pipe.V, "DataCopy", dst, src, shape)
