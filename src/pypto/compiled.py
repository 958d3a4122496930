"""What the compiler hands to the runtime."""

from __future__ import annotations

from dataclasses import dataclass

from pypto.graph.ir import Failure
from pypto.graph.scalars import Scalar, Var


@dataclass(frozen=True)
class StageSummary:
    """One stage of the plan, for reports."""

    unit: str  # "vector" or "cube"
    description: str
    lines: tuple[str, ...]  # the user's lines, as "file.py:12"
    tile: tuple[int, ...]
    memory: dict[str, int]  # bytes on chip, by memory


@dataclass(frozen=True)
class CompiledKernel:
    """Ascend C, and its host side as expressions of the dynamic extents.

    The entry takes one pointer for each tensor parameter, then `workspace`, then `tiling`, which
    points at one int64 for each of `extents`.
    """

    name: str
    entry: str
    platform: str
    source: str
    extents: tuple[Var, ...]
    blocks: Scalar
    workspace_bytes: Scalar
    written: tuple[bool, ...]
    """For each tensor parameter, whether the kernel may write it."""
    stages: tuple[StageSummary, ...]
    notes: tuple[str, ...]
    """Choices that the user should know of, such as a tile shape that did not fit."""
    levels: dict[str, str]
    """The text of each level above the Ascend C, by file name, for dumps."""
    requirements: tuple[tuple[Scalar, str], ...] = ()
    """Conditions on the extents that a launch must meet, each with what it means if it does not."""
    failures: tuple[Failure, ...] = ()
    """If there are any, the last tensor parameter is `ir.STATUS`."""
    auto_sync: bool = False
    """Whether it relies on the barriers that the vendor's compiler adds, as pasted code may."""
