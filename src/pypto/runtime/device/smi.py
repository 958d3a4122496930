"""The NPUs of this machine, as `npu-smi info` lists them."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from pypto.chips import all_chips
from pypto.error import MachineError

_SECONDS = 30
# The 950's table gives the name a cell of its own, has no chip ids, and may have no bus id.
_CARD = re.compile(r"\|\s*(\d+)[\s|]+([^\s|]+)\s*\|\s*([A-Za-z]+)\s*\|")
# The space before the slash vanishes at five digits. The last pair is HBM, if the chip has any.
_CHIP = re.compile(
    r"[|\s]*(?:(\d+)(?:\s+(\d+))?\s*)?\|\s*(?:[0-9A-Fa-f:.]+|NA)\s*"
    r"\|\s*(\d+)\s.*?(\d+)\s*/\s*(\d+)\s*\|\s*$"
)
_PROCESS = re.compile(r"\s*\|\s*(\d+)(?:\s+\d+)?\s*\|\s*\d+\s*\|")


@dataclass(frozen=True)
class ListedNpu:
    id: int
    name: str
    health: str
    ai_core_percent: int
    memory_used_mb: int
    memory_mb: int
    processes: int
    card: int
    chip: int | None

    @property
    def is_idle(self) -> bool:
        """Not by its memory, of which the driver itself holds some gigabytes."""
        return self.health == "OK" and self.processes == 0 and self.ai_core_percent == 0


def parse_table(text: str) -> list[ListedNpu]:
    devices, _, process_table = text.partition("Process id")
    users = [found[1] for found in map(_PROCESS.match, process_table.splitlines()) if found]
    lines = [line.strip() for line in devices.splitlines()]
    listed = []
    for first, second in zip(lines, lines[1:], strict=False):  # noqa: RUF007
        if (card := _CARD.match(first)) and (chip := _CHIP.match(second)):
            # A card with two chips gives each its own device id, after the chip's.
            number, name = int(chip[2] or card[1]), "Ascend" + card[2].removeprefix("Ascend")
            load, used, total = map(int, chip.groups()[2:])
            usage = load, used, total, users.count(card[1])
            place = int(card[1]), int(chip[1]) if chip[1] else None
            listed.append(ListedNpu(number, name, card[3], *usage, *place))
    return listed


def _info(*options: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["npu-smi", "info", *options],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MachineError(f"npu-smi does not answer: {error}") from None


def list_npus() -> list[ListedNpu] | None:
    """None if there is no `npu-smi`, which comes with the driver."""
    if shutil.which("npu-smi") is None:
        return None
    result = _info()
    listed = parse_table(result.stdout)
    if not listed:
        said = (result.stdout + result.stderr).strip()
        raise MachineError(f"npu-smi lists no NPU in a form that we can read. It says:\n{said}")
    return listed


def platform_of(npu: ListedNpu) -> str | None:
    """The table names only the family of a 950 or a 910_93; the board has the part's number."""
    if npu.name in all_chips():
        return npu.name
    chip = () if npu.chip is None else ("-c", str(npu.chip))
    board = _info("-t", "board", "-i", str(npu.card), *chip).stdout
    names = dict(re.findall(r"(Chip|NPU) Name\s*:[ \t]*(\S+)", board))
    platform = f"{names.get('Chip')}_{names.get('NPU')}"
    return platform if platform in all_chips() else None


def pick_idle(npus: Sequence[ListedNpu]) -> ListedNpu | None:
    """The emptiest: processes in other containers are not listed, but their memory is."""
    idle = [npu for npu in npus if npu.is_idle and npu.memory_used_mb <= npu.memory_mb / 5]
    return min(idle, key=lambda npu: npu.memory_used_mb // 256, default=None)
