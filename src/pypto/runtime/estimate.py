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
from pypto.graph.work import NeededWork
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
# An estimate is far above its limit from so many times it, and so many microseconds more.
_FAR_TIMES, _FAR_US = 3, 10


class PipeUse(NamedTuple):
    busy_cycles: int
    work_cycles: int
    """Of arithmetic at its full rate: without latency, bank conflicts or a product's padding."""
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
    needed_bytes_read: int
    needed_bytes_written: int
    """The distinct bytes of its tensors, in whole bursts and without the workspace."""
    needed_work: NeededWork | None
    """The arithmetic of the graph that it was compiled from, if there is one."""
    warm_l2: bool
    notes: tuple[str, ...]
    _spans: str = field(repr=False)

    def microseconds(self, cycles: float) -> float:
        return cycles / self.chip.clock_mhz

    @property
    def fixed_us(self) -> float:
        """The cost of a launch, whatever it does."""
        timing = self.chip.timing
        return timing.launch_us + (0 if self.warm_l2 else timing.cold_start_us)

    @property
    def estimated_us(self) -> float:
        return self.fixed_us + self.microseconds(self.cycles)

    @property
    def limit_us(self) -> float:
        """The fixed cost, plus the busiest resource of the whole chip on the needed work alone."""
        return self.fixed_us + max(self.least_us.values())

    @property
    def compulsory_bytes(self) -> int:
        return self.needed_bytes_read + self.needed_bytes_written

    @cached_property
    def least_us(self) -> dict[str, float]:
        """The time that each resource takes for the needed work, spread evenly over the chip."""
        chip, timing = self.chip, self.chip.timing
        # Results may stay in L2, as far as they fit.
        from_memory = max(self.needed_bytes_written - chip.l2, 0)
        from_memory += 0 if self.warm_l2 else self.needed_bytes_read
        return {
            "device memory": from_memory / timing.memory_gb_per_s / 1000,
            "L2": self.compulsory_bytes / timing.l2_gb_per_s / 1000,
            **{unit: min(self._needed_us(unit), self.work_us(unit)) for unit in ("vector", "cube")},
        }

    def work_us(self, unit: str) -> float:
        """What the "vector" or "cube" units did, at their full rate and spread over all of them."""
        return self._spread(self._total("work_cycles", "M" if unit == "cube" else "V"), unit)

    def _needed_us(self, unit: str) -> float:
        """Ascend C alone does not tell which vector instructions are needed, so none counts."""
        work, rates = self.needed_work, self.chip.rates
        if unit == "vector":
            cycles = work and (
                work.vector_bytes / rates.vector_bytes
                + work.transcendental_elements / rates.transcendental_elements
            )
            return self._spread(cycles or 0, unit)
        if not work or not work.has_all_products:
            return self.work_us(unit)
        by_bits = {32: rates.multiply_adds_32bit, 16: rates.multiply_adds_16bit}
        counts = work.multiply_adds.items()
        return self._spread(
            sum(count / by_bits.get(bits, rates.multiply_adds_8bit) for bits, count in counts), unit
        )

    def _spread(self, cycles: float, unit: str) -> float:
        cores = self.chip.cube_cores if unit == "cube" else self.chip.vector_cores
        return self.microseconds(cycles / cores)

    @property
    def shortfall(self) -> str | None:
        """If the estimate is far above the limit, sentences that say so, and why."""
        estimate, limit = self.estimated_us, self.limit_us
        if estimate < _FAR_TIMES * limit or estimate < limit + _FAR_US:
            return None
        said = [f"The estimate is {estimate / limit:.1f} times the limit.", self.bottleneck]
        moved = self.gm_bytes_read + self.gm_bytes_written
        matters = moved / self.chip.timing.l2_gb_per_s / 1000 > estimate / 10
        if matters and moved > 2 * self.compulsory_bytes > 0:
            through = ", partly through the workspace" if self.workspace_bytes else ""
            times = moved / self.compulsory_bytes
            said.append(f"It moves {times:.1f} times its tensors' bytes{through}.")
        for unit in ("vector", "cube"):
            done, needed = self.work_us(unit), self.least_us[unit]
            if done > max(2 * needed, estimate / 4) and needed:
                said.append(f"The {unit} units do {done / needed:.1f} times the needed arithmetic.")
        return " ".join(said)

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
        if self.fixed_us >= self.estimated_us / 2:
            return f"The fixed cost of a launch ({self.fixed_us:g} µs) is most of the estimate."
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
            "shortfall": self.shortfall,
            "notes": list(self.notes),
        }


def read_estimate(
    reply: LaunchReply,
    entry: Entry,
    source: Source,
    chip: Chip,
    workspace: int,
    warm_l2: bool,
    work: NeededWork | None,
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
        needed_bytes_read=found["needed_bytes"][0],
        needed_bytes_written=found["needed_bytes"][1],
        needed_work=work,
        warm_l2=warm_l2,
        notes=(guessed,) if found["read_skipped_data"] else (),
        _spans=reply.spans,
    )
