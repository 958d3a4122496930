"""The description of an operator that its `kernel.o` and `liboptiling.so` carry.

The format also fixes the C interface in the export's header, and the layout of the tiling data.
Format 1 is format 2 without checks, and without inputs that are updated.
"""

from __future__ import annotations

import json
import numbers
import struct
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from pypto.error import FeError, MachineError
from pypto.graph.ir import STATUS_BYTES, Failure
from pypto.runtime.device import find_toolkit

FORMAT = 2
BACKWARD_FOLDER = "backward"
"""In an export, where the export of its backward lies."""
MOST_AXES, ERROR_BYTES = 16, 512
TRAILER = struct.Struct("=QQ")
"""The tiling data ends with the tiling key and the workspace's size."""

Part = Literal["tiling", "model", "npu"]
SOURCES_MARK = "PYPTO-EXPORT-SOURCES:"


def mark(part: Part) -> str:
    """In a binary, the manifest follows this, up to a zero byte."""
    return f"PYPTO-EXPORT-{part.upper()}:"


class ExportedTensor(BaseModel):
    name: str
    shape: list[str]
    """Python expressions of the axes."""
    is_optional: bool = False
    is_folded: bool = False
    """Any number of leading axes may stand for the first extent."""
    is_updated: bool = False
    """Some variant writes to this input."""
    is_result: bool = False
    """Of a hand-written kernel's tensors, one that it only writes. Those come last."""
    traits: list[str] = []
    """What the golden was traced to assume of a caller's tensor: keys of `TRAIT_RULES`."""


class Attribute(BaseModel):
    name: str
    type: Literal["int", "float", "bool", "str", "int[]", "float[]", "other"]
    has_default: bool
    default: Any = None
    """As JSON holds it; None for a number that it cannot hold."""
    python_types: list[str] = []
    """For a number, the types for which the golden does what the kernel does."""


class ExportedKernel(BaseModel):
    """One kernel. Its position among the variants is its tiling key."""

    file: str
    entry: str
    dtypes: list[str | None]
    """Of the inputs, then the outputs. None is an absent input."""
    fixed: dict[str, float | str]
    """The attributes that it was built for, as `encode_attribute` gives them."""
    arguments: list[int | None]
    """For each of the entry's tensors, its position in `dtypes`; None is the table of scalars."""
    failures: list[Failure] = []
    """If there are any, the entry also takes the status, after those tensors."""
    auto_sync: bool = False


class _Versioned(BaseModel):
    format: int


class Manifest(_Versioned):
    name: str
    op_type: str
    platform: str
    parameters: list[str]
    """The inputs and attributes, in the golden's order."""
    inputs: list[ExportedTensor]
    outputs: list[ExportedTensor]
    attributes: list[Attribute]
    axes: dict[str, str]
    """Each as a Python expression of those before it, and of `shapes`, which holds the inputs'."""
    variants: list[ExportedKernel]
    scalars_offset: int
    tiling_bytes: int

    @property
    def status_offset(self) -> int:
        """The status comes between the scalars and the trailer, if any variant has one."""
        has_status = any(variant.failures for variant in self.variants)
        return self.tiling_bytes - TRAILER.size - STATUS_BYTES * has_status


class Carried(NamedTuple):
    part: Part
    manifest: Manifest
    content: bytes


def encode_attribute(value: Any) -> float | str:
    """The tiling function takes a number or a text."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, list | tuple):
        items = [encode_attribute(item) for item in value]
        return json.dumps([int(x) if isinstance(x, float) and x.is_integer() else x for x in items])
    return str(value)


def read_binary(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise FeError(f"cannot read {path}: {error.strerror}") from None


def read_carried(path: Path) -> Carried | None:
    """None if the file is not from `pypto export`. Nothing in it is run."""
    content = read_binary(path)
    parts: tuple[Part, ...] = ("tiling", "model", "npu")
    for part in parts:
        if found := content.partition(mark(part).encode())[2].partition(b"\0")[0]:
            return Carried(part, _parse(found, path), content)
    return None


def _parse(text: bytes, path: Path) -> Manifest:
    try:
        if (version := _Versioned.model_validate_json(text).format) > FORMAT:
            raise FeError(f"{path} has format {version}, from a later release; upgrade to load it")
        return Manifest.model_validate_json(text)
    except ValidationError:
        raise FeError(f"{path} is damaged; export the operator again") from None


def require_carried(path: Path, *parts: Part) -> Carried:
    carried = read_carried(path)
    if carried is None:
        raise _foreign(path)
    if carried.part not in parts:
        wanted = "liboptiling.so" if "tiling" in parts else "kernel.o"
        raise FeError(f"{path} is the wrong file of the export; pass its {wanted}")
    return carried


def _foreign(path: Path) -> Exception:
    content = read_binary(path)
    if not content.startswith(b"\x7fELF"):
        return FeError(f"{path} is not a binary; `pypto compile` and `pypto export` write them")
    if b"PYPTO-PROJECT-" in content:
        return FeError(
            f"{path} is the wrong file of a compiled project: tiling_func takes its "
            "liboptiling.so, and get_kernel_from_binary an operator's .o"
        )
    subject = f"{path} looks built by the vendor's tools"
    if find_toolkit() is None:
        return MachineError(
            f"{subject}. Such a binary needs CANN and an NPU, and this machine has no CANN. The "
            "CPU model runs source: build the operator's project with `pypto compile`"
        )
    return FeError(f"{subject}; load it with the msKL that comes with CANN")
