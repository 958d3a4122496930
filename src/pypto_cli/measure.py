"""`pypto measure`."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pypto.error import FeError, MachineError, PyptoGeneralError
from pypto_cli import common
from pypto_cli.common import JsonOption

if TYPE_CHECKING:
    from orchestrator.workflow.measure import Measurement


def measure(
    designs: Annotated[
        list[Path] | None, typer.Argument(help="Design folders. Default: all those in designs/.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, help="Timed launches of each case.")] = 10,
    platform: Annotated[
        str | None, typer.Option(help="The chip. Default: PYPTO_PLATFORM, else the device's.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run designs on an NPU, and report values and times beside the model's estimates."""
    from pypto.chips import find_chip
    from pypto.runtime.device import open_device

    device = open_device()
    chip = find_chip(platform or os.environ.get("PYPTO_PLATFORM") or device.platform())
    device.check(chip)
    designs = designs or sorted(path.parent for path in Path("designs").glob("*/SPEC.md"))
    if not designs:
        raise FeError("there is no designs/ folder with designs here; name the designs to run")
    if not as_json:
        common.say(f"On {device}, planned for {chip.name}")
    reports: list[dict[str, Any]] = []
    worst = 0
    for design in designs:
        try:
            with common.activity(str(design)) as on_event:
                found = _measure(design, chip.name, repeat, on_event)
        except MachineError:
            raise
        except (PyptoGeneralError, OSError) as error:
            common.print_error(error)
            reports.append({"design": str(design), **common.describe_error(error)})
            worst = max(worst, common.exit_status(error))
            continue
        status = "failed" if found.failure else "passed"
        reports.append({"design": str(design), "status": status, **found.model_dump(mode="json")})
        worst = max(worst, common.GATE_FAILED * bool(found.failure))
        if not as_json:
            _print(found)
    if as_json:
        report = {"device": asdict(device), "platform": chip.name, "designs": reports}
        common.emit_json({"format": 1, **report})
    raise typer.Exit(worst)


def _measure(
    design: Path, platform: str, repeat: int, on_event: Callable[[str], None]
) -> Measurement:
    from orchestrator.base import worker
    from orchestrator.design.documents.design_set import read_design_set
    from orchestrator.workflow.verified import verified_on_model

    # Verified on the model first, so that a failure afterwards is one between model and device.
    report = verified_on_model(design, None, platform, on_event)
    found: Measurement = worker.call(
        "orchestrator.workflow.measure:measure_operator",
        on_event,
        documents=read_design_set(design),
        out=Path(report.out),
        platform=platform,
        repeat=repeat,
    )
    return found


def _print(found: Measurement) -> None:
    common.say()
    if found.failure:
        verdict = ("fails on the device", "bold red")
        common.say(
            f"{found.operator} passes on the model, but ", verdict, f": {found.failure.message}"
        )
        return
    common.say(
        f"{found.operator}: ",
        (f"{found.cases} cases pass", "green"),
        f", worst error {found.worst_error:.3g}",
    )
    rows = [
        [
            t.case,
            f"{t.measured_us:.1f}",
            f"{t.estimated_us:.1f}",
            f"{t.measured_us / t.estimated_us:.2f}" if t.estimated_us else "",
        ]
        for t in found.times
    ]
    common.print_table([["case", "measured µs", "estimated µs", "ratio"], *rows])
