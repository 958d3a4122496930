"""The NPUs of this machine, as `npu-smi info` lists them."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from pypto.error import MachineError

_SECONDS = 30
_CARD = re.compile(r"\|\s*(\d+)\s+(\S+)\s*\|\s*([A-Za-z]+)\s*\|")
# The space before the slash vanishes at five digits. The last pair is HBM, if the chip has any.
_CHIP = re.compile(
    r"\|\s*\d+(?:\s+(\d+))?\s*\|\s*[0-9A-Fa-f:.]+\s*\|\s*(\d+)\s.*?(\d+)\s*/\s*(\d+)\s*\|\s*$"
)
_PROCESS = re.compile(r"\|\s*(\d+)\s+\d+\s*\|\s*\d+\s*\|")


@dataclass(frozen=True)
class ListedNpu:
    id: int
    name: str
    health: str
    ai_core_percent: int
    memory_used_mb: int
    memory_mb: int
    processes: int

    @property
    def is_idle(self) -> bool:
        """Not by its memory, of which the driver itself holds some gigabytes."""
        return self.health == "OK" and self.processes == 0 and self.ai_core_percent == 0


def parse_table(text: str) -> list[ListedNpu]:
    devices, _, process_table = text.partition("Process id")
    users = [found[1] for found in _PROCESS.finditer(process_table)]
    lines = [line.strip() for line in devices.splitlines()]
    listed = []
    for first, second in zip(lines, lines[1:], strict=False):  # noqa: RUF007
        if (card := _CARD.match(first)) and (chip := _CHIP.match(second)):
            # A card with two chips gives each its own device id, after the chip's.
            number, name = int(chip[1] or card[1]), "Ascend" + card[2].removeprefix("Ascend")
            load, used, total = map(int, chip.groups()[1:])
            listed.append(ListedNpu(number, name, card[3], load, used, total, users.count(card[1])))
    return listed


def list_npus() -> list[ListedNpu] | None:
    """None if there is no `npu-smi`, which comes with the driver."""
    if shutil.which("npu-smi") is None:
        return None
    try:
        result = subprocess.run(
            ["npu-smi", "info"],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MachineError(f"npu-smi does not answer: {error}") from None
    listed = parse_table(result.stdout)
    if not listed:
        said = (result.stdout + result.stderr).strip()
        raise MachineError(f"npu-smi lists no NPU in a form that we can read. It says:\n{said}")
    return listed


def pick_idle(npus: Sequence[ListedNpu]) -> ListedNpu | None:
    """The emptiest: processes in other containers are not listed, but their memory is."""
    idle = [npu for npu in npus if npu.is_idle and npu.memory_used_mb <= npu.memory_mb / 5]
    return min(idle, key=lambda npu: npu.memory_used_mb // 256, default=None)
