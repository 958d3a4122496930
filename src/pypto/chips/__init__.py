"""Chips as data, shared by the tiler and the CPU model."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict

from pypto.error import FeError

DEFAULT_PLATFORM = "Ascend910B2"


class Chip(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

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

    @property
    def vector_cores(self) -> int:
        return 2 * self.cube_cores


@cache
def all_chips() -> dict[str, Chip]:
    table = yaml.safe_load(Path(__file__).with_name("chips.yaml").read_bytes())
    return {name: Chip(name=name, **fields) for name, fields in table.items()}


def find_chip(platform: str | None = None) -> Chip:
    """The chip named by `platform`, else by PYPTO_PLATFORM, else the default."""
    name = platform or os.environ.get("PYPTO_PLATFORM") or DEFAULT_PLATFORM
    if name not in all_chips():
        raise FeError(f"unknown platform {name!r}; choose one of {', '.join(all_chips())}")
    return all_chips()[name]
