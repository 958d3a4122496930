"""`pypto export`."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from pypto_cli import common
from pypto_cli.common import DesignArgument, JsonOption, PlatformOption


class ExportTarget(str, Enum):
    model = "model"
    npu = "npu"


def export(
    design: DesignArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the operator.")],
    backend: Annotated[
        ExportTarget | None,
        typer.Option(
            case_sensitive=False,
            help="What kernel.o is for. Default: npu if PYPTO_RUN_MODE says so, else model.",
        ),
    ] = None,
    built: Annotated[
        Path | None,
        typer.Option("--build", metavar="DIR", help="The design's build. Default: build/<op>."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite edited files in DIR.")] = False,
    platform: PlatformOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a standalone operator: sources, CMake file, kernel.o and liboptiling.so."""
    from orchestrator.base import worker
    from orchestrator.base.errors import DesignError, Problem
    from orchestrator.design.documents.design_set import read_design_set
    from orchestrator.workflow.verified import verified_on_model
    from pypto.runtime.device import bisheng, choose_npu

    backend = backend or (ExportTarget.npu if choose_npu(None) else ExportTarget.model)
    if backend is ExportTarget.npu:
        bisheng.find_bisheng("a kernel.o for an NPU", "export with --backend model")
    if out.exists() and not out.is_dir():
        raise DesignError(Problem.BAD_ARGUMENT, f"{out} is a file; --out needs a folder")
    with common.activity(str(design)) as on_event:
        report = verified_on_model(design, built, platform, on_event)
        record = worker.call(
            "orchestrator.workflow.export.export:export_operator",
            on_event,
            documents=read_design_set(design),
            built=Path(report.out),
            platform=report.platform,
            backend=backend.value,
            out=out,
            force=force,
        )
    if as_json:
        common.emit_json({"status": "done", "out": str(out), **record.model_dump()})
        return
    target = "an NPU" if backend is ExportTarget.npu else "the CPU model"
    common.say(
        (record.op_type, "bold"), f" for {record.platform} is in {out}; kernel.o is for {target}"
    )
    for key, label in enumerate(record.tiling_keys):
        common.say(f"  tiling key {key}: {label}")
    common.say(f"On the CPU model it equals the verified operator in {record.cases_checked} cases.")
