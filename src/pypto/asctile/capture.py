"""The shared capture, with what it must remember of a tile kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

from pypto.asctile.errors import TileError
from pypto.asctile.options import Options
from pypto.asctile.types import TensorLocation
from pypto.frontend.capture import Capture, active_capture
from pypto.frontend.dialect import Dialect
from pypto.graph import ir, scalars
from pypto.graph.scalars import Expr, Scalar, Var
from pypto.source import Location

Piece = str | Expr | ir.Storage


@dataclass(frozen=True)
class Snippet:
    pieces: Sequence[Piece]
    before_function: bool
    location: Location | None


@dataclass(frozen=True)
class Allocation:
    """A tile as the user wrote it."""

    memory: TensorLocation
    copies: int


class TileCapture(Capture):
    def __init__(self, boundary: FrameType | None, dialect: Dialect, options: Options) -> None:
        super().__init__(boundary)
        self.parts[Dialect], self.options = dialect, options
        self.block_num = self.extent("block_num", lower=1)
        self.block_idx: Scalar = 0
        self.allocations: dict[ir.Value, Allocation] = {}
        self.unroll_factor = 1
        """The largest among the open loops."""
        self.facts: list[Scalar] = []
        """What the bounds of the open loops keep from being negative."""
        self.unrolled: set[Scalar] = set()
        self.parallel: set[Scalar] = set()
        """These two hold the counters of such loops."""
        self.whiles: dict[Scalar, Scalar] = {}
        """For the counter of each `while` loop, the variable that keeps it going."""
        self.mask: Callable[[ir.Value, Any], ir.Value] | None = None
        """Under `with mask(...)`: fills the lanes that are off, by default with `other`."""
        self.snippets: dict[ir.Statement, Snippet] = {}
        self.formatted: list[Any] = []
        """The run-time values that f-strings have mentioned."""
        self.said: set[object] = set()

    def extent(self, name: str, lower: int | None) -> Var:
        """A number that the host supplies at each launch."""
        variable = self.named_extents[f"{len(self.named_extents)}"] = self.own(Var(name, lower))
        return variable

    def knows(self, larger: Scalar, smaller: Scalar) -> bool:
        return any(scalars.at_least(larger - smaller, fact) for fact in (0, *self.facts))

    def is_news(self, text: str) -> bool:
        """A loop's body is recorded several times, and should speak once."""
        is_new = (self.location, text) not in self.said
        self.said.add((self.location, text))
        return is_new


def in_kernel() -> bool:
    return isinstance(active_capture(), TileCapture)


def tile_capture() -> TileCapture:
    capture = active_capture()
    if not isinstance(capture, TileCapture):
        raise TileError(
            "tile operations only work inside a function under @asctile.jit; "
            "launch it as kernel[cores](arguments)"
        )
    return capture
