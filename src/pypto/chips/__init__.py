"""Chips as data, shared by the tiler and the CPU model.

A test checks the table with pydantic, whose import would double the time to a first launch.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import yaml

from pypto.error import FeError

DEFAULT_PLATFORM = "Ascend910B2"


@dataclass(frozen=True)
class Rates:
    """Work that one core does in a cycle. The model's C++ takes these fields in this order."""

    vector_bytes: float
    transcendental_elements: float
    half_rate_vector_bytes: float
    whole_reduce_bytes: float
    gather_elements: float
    sort_elements: float
    multiply_adds_16bit: float
    multiply_adds_8bit: float
    multiply_adds_32bit: float
    l1_to_l0a_bytes: float
    l1_to_l0b_bytes: float
    nd2nz_rows: float
    scalar_reads: float
    scalar_next_reads: float
    """Of those that come straight after another."""
    scalar_writes: float


@dataclass(frozen=True)
class Timing:
    """The timing model's parameters, in the order of its C++. docs/profiling.md has the sources."""

    launch_us: float
    cold_start_us: float
    """What a launch costs on top when nothing of it is in any cache."""
    pipe_setup_us: float
    basic_block_cycles: float
    """Of the kernel's own scalar code, between calls of the API."""
    issue_cycles: float
    """What the scalar pipe spends on sending one instruction to another pipe."""
    pipe_issue_cycles: float
    """The same in a kernel with a TPipe, whose tensors are not known when it is compiled."""
    queue_call_cycles: float
    fetch_cycles: float
    """For the code of a call, the first time that a core runs it after a cold start."""
    flag_cycles: float
    cross_core_cycles: float
    vector_latency_cycles: float
    cube_latency_cycles: float
    memory_gb_per_s: float
    write_back_cost: float
    """Of a byte that goes from L2 to device memory, in bytes read."""
    l2_gb_per_s: float
    l2_write_share: float
    """How full L2 gets before stores start to leave it."""
    memory_latency_cycles: float
    l2_latency_cycles: float
    page_miss_cycles: float
    """On top, for a core's first access to each argument after a cold start."""
    core_memory_bytes_per_cycle: float
    core_l2_bytes_per_cycle: float
    """Of a cube core, and the next of a vector core."""
    vector_l2_bytes_per_cycle: float
    core_store_bytes_per_cycle: float
    copy_cycles: float
    """What each copy to or from global memory costs its pipe, beyond the data."""
    row_cycles: float
    """The least that a row of a copy takes, however short."""
    partial_row_cycles: float
    """The same for a store whose rows lie close together and fill blocks only in part."""
    same_address_cycles: float
    """Between two cores' stores to the same 512 bytes, or their loads that bypass L2."""
    burst_bytes: int
    """Each row of a copy moves whole, aligned bursts. A power of two."""
    copy_overhead_bytes: int
    """What each load that reaches device memory costs it beyond the data, at most as much again."""
    aligned_bytes: int
    """A power of two."""
    unaligned_row_bytes: int
    """What a row costs on top if it starts between two multiples of that, and crosses one."""


@dataclass(frozen=True)
class DtypeRules:
    """By the dtypes' NumPy names. `dtype_rules.yaml` explains the fields."""

    vector: dict[str, list[str]]
    casts: dict[str, dict[str, list[str]]]
    accumulating: list[str]
    extremes: list[str]
    atomic: list[str]
    small_floats: list[str]
    scales_in_cube: bool


@dataclass(frozen=True)
class Chip:
    name: str
    arch: Literal[2201, 3510]
    cube_cores: int
    clock_mhz: int
    l2: int
    ub_physical: int
    ub: int
    l1_physical: int
    l1: int
    l0a: int
    l0b: int
    l0c: int
    bias_table: int
    fixpipe_buffer: int
    memory_gib: int
    rates: Rates
    timing: Timing

    @property
    def vector_cores(self) -> int:
        return 2 * self.cube_cores

    @property
    def dtypes(self) -> DtypeRules:
        return _dtype_rules()[self.arch]


@cache
def _dtype_rules() -> dict[int, DtypeRules]:
    table = yaml.safe_load(Path(__file__).with_name("dtype_rules.yaml").read_bytes())
    return {arch: DtypeRules(**fields) for arch, fields in table.items()}


@cache
def all_chips() -> dict[str, Chip]:
    chips = {}
    for name, fields in yaml.safe_load(Path(__file__).with_name("chips.yaml").read_bytes()).items():
        parts = {"rates": Rates(**fields["rates"]), "timing": Timing(**fields["timing"])}
        chips[name] = Chip(name=name, **(fields | parts))
    return chips


def find_chip(platform: str | None = None) -> Chip:
    """The chip named by `platform`, else by PYPTO_PLATFORM, else the default."""
    name = platform or os.environ.get("PYPTO_PLATFORM") or DEFAULT_PLATFORM
    if name not in all_chips():
        raise FeError(f"unknown platform {name!r}; choose one of {', '.join(all_chips())}")
    return all_chips()[name]
