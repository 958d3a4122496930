"""What a capture holds, and how a round's `ir/` folder stores it."""

from __future__ import annotations

import codecs
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pypto.error import FeError

FORMAT = 1
SOURCE_FILE, RECORD_FILE = "ascendc_source.cpp", "capture.json"
_HEADING = re.compile(r"^// === (.+) ===\n", re.MULTILINE)


class Estimate(BaseModel):
    """Of one launch, by the CPU model."""

    platform: str
    blocks: int
    estimated_us: float
    limit_us: float
    gm_bytes_read: int
    gm_bytes_written: int
    workspace_bytes: int
    bottleneck: str


class Captured(BaseModel):
    name: str
    source: str
    estimate: Estimate | None = None


class _Entry(BaseModel):
    name: str
    sha256: str
    """Of the source that the estimate is for."""
    estimate: Estimate | None = None


class _Versioned(BaseModel):
    format: int


class _Record(_Versioned):
    operator_file: str
    kernels: list[_Entry]


def joined(kernels: Sequence[Captured]) -> str:
    if len(kernels) == 1:
        return kernels[0].source
    return "\n".join(f"// === {kernel.name} ===\n{kernel.source.rstrip()}\n" for kernel in kernels)


def read_ascend_c(path: Path) -> list[Captured]:
    """One kernel, or those under the headings that `joined` writes."""
    content = path.read_bytes()
    # PowerShell's `>` writes UTF-16.
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", "replace").replace("\r\n", "\n")
    if "\0" in text or not text.strip():
        raise FeError(f"{path} is empty or binary; give a Python file or a file of Ascend C")
    before, *parts = _HEADING.split(text)
    if not parts or before.strip():
        return [Captured(name=path.stem, source=text)]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [Captured(name=name, source=source.rstrip() + "\n") for name, source in pairs]


def _digest(source: str) -> str:
    return hashlib.sha256(source.rstrip().encode()).hexdigest()


def refuse_overwrite(folder: Path) -> None:
    for name in (SOURCE_FILE, RECORD_FILE):
        if (folder / "ir" / name).exists():
            raise FeError(
                f"{folder / 'ir' / name} exists, and a round is never overwritten; capture into "
                "the next round, or pass --force"
            )


def write_round(
    folder: Path, kernels: Sequence[Captured], operator_file: Path, force: bool
) -> Path:
    """Returns the file of Ascend C."""
    entries = [_Entry(name=k.name, sha256=_digest(k.source), estimate=k.estimate) for k in kernels]
    record = _Record(format=FORMAT, operator_file=operator_file.name, kernels=entries)
    (folder / "ir").mkdir(parents=True, exist_ok=True)
    files = {SOURCE_FILE: joined(kernels), RECORD_FILE: record.model_dump_json(indent=2) + "\n"}
    for name, text in files.items():
        with (folder / "ir" / name).open("wb" if force else "xb") as stream:
            stream.write(text.encode())
    return folder / "ir" / SOURCE_FILE


def read_round(path: Path) -> list[Captured]:
    """`path` is a round, its `ir/` or a file. An estimate of since edited source is dropped."""
    options = (path, path / "ir" / SOURCE_FILE, path / SOURCE_FILE)
    file = next((option for option in options if option.is_file()), None)
    if file is None:
        raise FeError(f"there is no {options[1]}; `pypto capture --round` writes it")
    if file.suffix == ".py":
        raise FeError(f"{file} is Python; archive its Ascend C with `pypto capture --round` first")
    kernels = read_ascend_c(file)
    if file.name == SOURCE_FILE and file.with_name(RECORD_FILE).is_file():
        entries = _read_record(file.with_name(RECORD_FILE)).kernels
        if len(kernels) == len(entries) == 1:
            kernels[0].name = entries[0].name
        estimates = {(entry.name, entry.sha256): entry.estimate for entry in entries}
        for kernel in kernels:
            kernel.estimate = estimates.get((kernel.name, _digest(kernel.source)))
    return kernels


def _read_record(path: Path) -> _Record:
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        if (version := _Versioned.model_validate_json(content).format) > FORMAT:
            raise FeError(f"{path} has format {version}, from a later release; upgrade to read it")
        return _Record.model_validate_json(content)
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise FeError(
            f"{path} is damaged ({cause}); delete it to compare without estimates"
        ) from None
