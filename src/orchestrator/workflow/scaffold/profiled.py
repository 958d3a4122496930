"""A request for one of the kernels that `pypto profile` has found in a model."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from orchestrator.workflow.model_profile import PROFILE_FILE, ModelProfile
from orchestrator.workflow.scaffold.request import Request, bad_argument, from_flags


def from_profile(folder: Path, chosen: str, name: str | None, scratch: Path) -> Request:
    """`chosen` is a rank or a name. The golden is written to `scratch`."""
    path = folder / PROFILE_FILE
    if not path.is_file():
        raise bad_argument(f"--kernel takes a folder that `pypto profile` wrote; {path} is missing")
    try:
        kernels = ModelProfile.model_validate_json(path.read_bytes()).kernels
    except ValidationError:
        raise bad_argument(f"{path} is damaged or too new; run `pypto profile` again") from None
    found = {key: x for rank, x in enumerate(kernels, 1) for key in (str(rank), x.name)}
    if not (kernel := found.get(chosen)):
        raise bad_argument(f"--kernel takes a rank from 1 to {len(kernels)}, or a kernel's name")
    if not (golden := kernel.golden):
        raise bad_argument(f"{kernel.name} did not come from torch.compile, so it has no golden")
    if not golden.inputs:
        raise bad_argument(f"{kernel.name} reads no tensor, and a design needs an input")
    name, file = name or kernel.name, scratch / "kernel_golden.py"
    request = from_flags(file, name, golden.inputs, golden.sizes, golden.scalars, golden.ranges)
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise bad_argument(f"`{name}` cannot name an operator; use ASCII letters, digits and _")
    source = re.sub(r"^def \w+", f"def {name}_golden", golden.source, count=1, flags=re.MULTILINE)
    file.write_text(source, "utf-8")
    return replace(request, summary=f"What a model computes in {', '.join(kernel.modules)}.")
