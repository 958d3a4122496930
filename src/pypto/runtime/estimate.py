"""The timing model's estimate of one launch. No figure here is a measurement."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pypto.chips import Chip
from pypto.runtime.library import LaunchReply
from pypto.runtime.sources import Entry, Source

PIPES = ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX")
_ROLES = {
    "S": "the scalar pipe",
    "V": "the vector pipe",
    "M": "the cube",
    "MTE1": "loads into L0 (MTE1)",
    "MTE2": "loads from global memory (MTE2)",
    "MTE3": "stores to global memory (MTE3)",
    "FIX": "stores from L0C (Fixpipe)",
}
_TRANSFER_PIPES = ("MTE2", "MTE3", "FIX")
# A resource that is busy for less of the time than this does not explain it.
_SATURATED = 0.7


class PipeUse(NamedTuple):
    busy_cycles: int
    work_cycles: int
    """Of arithmetic at its full rate, without latency."""
    instructions: int
    bytes_read: int
    bytes_written: int
    elements: int
    """Lanes that were computed, or multiply-adds."""


@dataclass(frozen=True)
class CoreUse:
    name: str
    is_cube: bool
    block: int
    sub_block: int
    cycles: int
    pipes: dict[str, PipeUse]
    timeline: dict[str, list[int]] | None = field(repr=False)
    """For the cores of block 0: the percentage of each equal step that each pipe was busy."""


@dataclass(frozen=True)
class LineUse:
    """One instruction of the source, summed over all cores."""

    file: str
    line: int
    text: str
    origin: str | None
    instruction: str
    pipe: str
    is_cube: bool
    calls: int
    cycles: int

    @property
    def place(self) -> str:
        """The Python line if there is one, else the Ascend C line."""
        return self.origin or f"{Path(self.file).name}:{self.line}: {self.text}"


@dataclass(frozen=True)
class Launch:
    name: str
    source: str = field(repr=False)
    """The Ascend C that ran."""
    chip: Chip = field(repr=False)
    blocks: int
    cycles: int
    workspace_bytes: int
    cores: tuple[CoreUse, ...] = field(repr=False)
    lines: tuple[LineUse, ...] = field(repr=False)
    memory_busy_cycles: int
    l2_busy_cycles: int
    l2_hit_bytes: int
    l2_missed_bytes: int
    compulsory_bytes: int
    """What device memory would move if L2 never evicted anything."""
    notes: tuple[str, ...]
    _spans: str = field(repr=False)

    def microseconds(self, cycles: float) -> float:
        return cycles / self.chip.clock_mhz

    @property
    def estimated_us(self) -> float:
        return self.chip.timing.launch_us + self.microseconds(self.cycles)

    @property
    def limit_us(self) -> float:
        """The launch cost, plus the busiest resource of the whole chip at its attainable rate."""
        return self.chip.timing.launch_us + max(self.least_us.values())

    @cached_property
    def least_us(self) -> dict[str, float]:
        """The time that each resource needs for this work, spread evenly over the chip."""
        chip, moved = self.chip, self.gm_bytes_read + self.gm_bytes_written
        return {
            "device memory": self.compulsory_bytes / chip.timing.memory_gb_per_s / 1000,
            "L2": moved / chip.timing.l2_gb_per_s / 1000,
            "vector": self.microseconds(self._total("work_cycles", "V") / chip.vector_cores),
            "cube": self.microseconds(self._total("work_cycles", "M") / chip.cube_cores),
        }

    def _total(self, what: str, *pipes: str) -> int:
        uses = (core.pipes[pipe] for core in self.cores for pipe in pipes or PIPES)
        return sum(getattr(use, what) for use in uses)

    @property
    def gm_bytes_read(self) -> int:
        return self._total("bytes_read")

    @property
    def gm_bytes_written(self) -> int:
        return self._total("bytes_written")

    @property
    def cube_operations(self) -> int:
        return 2 * self._total("elements", "M")

    @property
    def vector_operations(self) -> int:
        return self._total("elements", "V")

    @cached_property
    def utilisation(self) -> dict[str, float]:
        """Busy shares of the run: of "memory" and "l2", and of each pipe in use ("aiv.MTE2")
        as a mean over the cores of its kind that ran."""
        cycles = max(self.cycles, 1)
        shares = {"memory": self.memory_busy_cycles / cycles, "l2": self.l2_busy_cycles / cycles}
        for kind, on_chip in (("aic", self.chip.cube_cores), ("aiv", self.chip.vector_cores)):
            cores = [core for core in self.cores if core.name.startswith(kind)]
            for pipe in PIPES:
                if busy := sum(core.pipes[pipe].busy_cycles for core in cores):
                    shares[f"{kind}.{pipe}"] = busy / cycles / min(len(cores), on_chip)
        return shares

    @cached_property
    def bottleneck(self) -> str:
        """What limits the launch, in a sentence, with the lines responsible."""
        launch_us = self.chip.timing.launch_us
        if launch_us >= self.estimated_us / 2:
            return f"The fixed cost of a launch ({launch_us:g} µs) is most of the estimate."
        shares = self.utilisation
        shared = max("memory", "l2", key=lambda name: shares[name])
        if shares[shared] >= _SATURATED and shares[shared] >= max(
            shares.get(name, 0) for name in ("aic.M", "aiv.V")
        ):
            resource = "device memory" if shared == "memory" else "L2"
            lines = self._blame([use for use in self.lines if use.pipe in _TRANSFER_PIPES])
            return f"Bound by {resource} bandwidth, busy an estimated {shares[shared]:.0%}{lines}."
        name = max((name for name in shares if "." in name), key=lambda name: shares[name])
        kind, pipe = name.split(".")
        is_cube = kind == "aic"
        lines = self._blame([u for u in self.lines if (u.pipe, u.is_cube) == (pipe, is_cube)])
        on_chip = self.chip.cube_cores if is_cube else self.chip.vector_cores
        working = sum(
            core.is_cube == is_cube and core.pipes[pipe].instructions > 0 for core in self.cores
        )
        idle = f" on {working} of {on_chip} cores" if 0 < working < on_chip else ""
        busy = f"{_ROLES[pipe]}{idle}, busy an estimated {shares[name]:.0%}{lines}."
        if shares[name] >= _SATURATED:
            return f"Bound by {busy}"
        return f"Bound by waiting, as no pipe is kept busy; the busiest is {busy}"

    @staticmethod
    def _blame(uses: list[LineUse]) -> str:
        cycles: Counter[str] = Counter()
        for use in uses:
            cycles[use.place] += use.cycles
        total = cycles.total()
        top = [
            f"{place} ({count / total:.0%})"
            for place, count in cycles.most_common(3)
            if count * 10 >= total > 0
        ]
        return f", mostly for {' and '.join(top)}" if top else ""

    def spans(self) -> Iterator[tuple[CoreUse, LineUse, int, int]]:
        """The first instructions of each core, with their start and end cycles."""
        for core, spans in zip(self.cores, json.loads(self._spans), strict=True):
            for line, start, end in spans:
                yield core, self.lines[line], start, end

    def summary(self) -> dict[str, Any]:
        """The main figures, for JSON."""
        return {
            "name": self.name,
            "platform": self.chip.name,
            "blocks": self.blocks,
            "estimated_us": self.estimated_us,
            "limit_us": self.limit_us,
            "gm_bytes_read": self.gm_bytes_read,
            "gm_bytes_written": self.gm_bytes_written,
            "workspace_bytes": self.workspace_bytes,
            "estimated_utilisation": self.utilisation,
            "bottleneck": self.bottleneck,
            "notes": list(self.notes),
        }


def read_estimate(
    reply: LaunchReply, entry: Entry, source: Source, chip: Chip, workspace: int
) -> Launch:
    found = json.loads(reply.estimate)
    cores = tuple(
        CoreUse(
            f"aic{block}" if cube else f"aiv{block * entry.vectors + sub_block}",
            bool(cube),
            block,
            sub_block,
            cycles,
            {name: PipeUse(*use) for name, use in zip(PIPES, pipes, strict=True)},
            timeline and dict(zip(PIPES, timeline, strict=True)),
        )
        for cube, block, sub_block, cycles, pipes, timeline in found["cores"]
    )
    lines = tuple(
        LineUse(
            file,
            line,
            source.line(file, line),
            source.origin(file, line),
            instruction,
            PIPES[pipe],
            bool(cube),
            calls,
            cycles,
        )
        for file, line, instruction, pipe, cube, calls, cycles in found["places"]
    )
    guessed = (
        "The kernel read values that may not have been computed, as the arithmetic was skipped. "
        "If they steer it, this estimate is of another path."
    )
    return Launch(
        name=entry.expression,
        source=source.text,
        chip=chip,
        blocks=cores[-1].block + 1,
        cycles=found["cycles"],
        workspace_bytes=workspace,
        cores=cores,
        lines=lines,
        memory_busy_cycles=found["memory_busy"],
        l2_busy_cycles=found["l2_busy"],
        l2_hit_bytes=found["hit_bytes"],
        l2_missed_bytes=found["missed_bytes"],
        compulsory_bytes=found["compulsory_bytes"],
        notes=(guessed,) if found["read_skipped_data"] else (),
        _spans=reply.spans,
    )
