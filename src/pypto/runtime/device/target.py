"""Whether a launch goes to the CPU model or to a device, and to which."""

from __future__ import annotations

import os
from dataclasses import dataclass

from pypto.error import FeError


@dataclass(frozen=True)
class Npu:
    """A request for a device. Where one of these may stand, None means the CPU model."""

    device_id: int | None = None
    """By default, that of the torch_npu tensors, else torch_npu's current device, else 0."""
    stream: int | None = None
    """An `aclrtStream`. By default, torch_npu's current stream for its tensors, else a new one."""
    options: tuple[str, ...] = ()
    """More options for bisheng."""
    timeout_ms: int | None = None


def choose_npu(wanted: Npu | None) -> Npu | None:
    """What the program asks for, unless PYPTO_RUN_MODE overrides it."""
    mode = os.environ.get("PYPTO_RUN_MODE", "").strip().lower()
    if mode not in ("", "sim", "npu"):
        raise FeError(f"PYPTO_RUN_MODE must be sim or npu, not {mode!r}")
    return {"": wanted, "sim": None, "npu": wanted or Npu()}[mode]
