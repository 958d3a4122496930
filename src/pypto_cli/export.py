"""`pypto export`."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pypto_cli import common
from pypto_cli.common import JsonOption, PlatformOption
from pypto_cli.jobs import JobsOption, SchedulerOption, executor

if TYPE_CHECKING:
    from orchestrator.workflow.export.folder import ExportRecord
    from orchestrator.workflow.export.submission import SubmissionRecord

_TASKS = "With --as cann-bench"


class ExportTarget(str, Enum):
    model = "model"
    npu = "npu"


class ExportForm(str, Enum):
    operator = "operator"
    submission = "cann-bench"


def export(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="DESIGN | FILE.py | TASK...",
            help="A design, a script that launches a kernel, or cann-bench tasks.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")],
    form: Annotated[
        ExportForm, typer.Option("--as", help="An operator project, or a submission of tasks.")
    ] = ExportForm.operator,
    backend: Annotated[
        ExportTarget | None,
        typer.Option(
            case_sensitive=False,
            help="What kernel.o is for. Default: npu if PYPTO_RUN_MODE says so, else model.",
        ),
    ] = None,
    built: Annotated[
        Path | None,
        typer.Option(
            "--build", metavar="DIR", help="The build. Default: build/<op> or build/bench."
        ),
    ] = None,
    kernel: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which of a script's kernels.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite edited files in DIR.")] = False,
    backward: Annotated[
        bool, typer.Option(help="Include <op>_backward, if that has been built.")
    ] = True,
    cases: Annotated[
        list[int] | None,
        typer.Option(
            "--case", metavar="N", help="A case to serve. Default: all.", rich_help_panel=_TASKS
        ),
    ] = None,
    odd: Annotated[
        bool, typer.Option("--odd", help="Only the odd-numbered cases.", rich_help_panel=_TASKS)
    ] = False,
    smallest: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help="Only the K smallest cases.", rich_help_panel=_TASKS),
    ] = None,
    other_shapes: Annotated[
        bool, typer.Option(help="Add kernels for shapes that no case has.", rich_help_panel=_TASKS)
    ] = True,
    platform: PlatformOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a CANN operator project that needs nothing of ours, or a cann-bench submission."""
    from orchestrator.base.errors import DesignError, Problem

    def refuse_unless(holds: object, message: str) -> None:
        if not holds:
            raise DesignError(Problem.BAD_ARGUMENT, message)

    refuse_unless(out.is_dir() or not out.exists(), f"{out} is a file; --out needs a folder")
    if form is ExportForm.submission:
        from orchestrator.workflow.bench.campaign import CaseFilter
        from orchestrator.workflow.export.submission import export_submission

        refuse_unless(not (backend or kernel), "a submission takes neither --backend nor --kernel")
        selection, work = CaseFilter(cases or (), odd, smallest), built or Path("build", "bench")
        with executor(jobs, scheduler) as opened:
            submission = export_submission(
                sources, selection, other_shapes, work, platform, opened, out, force
            )
        _report_submission(submission, out, as_json)
        return
    refuse_unless(
        len(sources) == 1 and not (cases or odd or smallest),
        "several folders, and a choice of cases, are for --as cann-bench",
    )
    is_script = sources[0].suffix == ".py" and not sources[0].is_dir()
    refuse_unless(is_script or not kernel, "--kernel is for a script, not for a design")
    refuse_unless(not is_script or sources[0].is_file(), f"{sources[0]} is not a file")
    record = _export_operator(
        sources[0], is_script, kernel, built, platform, backend, out, force, backward
    )
    if as_json:
        common.emit_json({"status": "done", "out": str(out), **record.model_dump()})
        return
    target = "an NPU" if record.backend == "npu" else "the CPU model"
    common.say(
        (record.op_type, "bold"), f" for {record.platform} is in {out}; kernel.o is for {target}"
    )
    for key, label in enumerate(record.tiling_keys):
        common.say(f"  tiling key {key}: {label}")
    subject = "the script's launches" if is_script else "the verified operator"
    common.say(f"On the CPU model it equals {subject} in {record.cases_checked} cases.")
    if any(name.startswith("backward/") for name in record.files):
        common.say(f"Its backward is in {out / 'backward'}.")


def _export_operator(
    source: Path,
    is_script: bool,
    kernel: str | None,
    built: Path | None,
    platform: str | None,
    backend: ExportTarget | None,
    out: Path,
    force: bool,
    with_backward: bool,
) -> ExportRecord:
    from orchestrator.base import worker
    from orchestrator.design.documents.design_set import read_design_set
    from orchestrator.workflow.progress import backward_of
    from orchestrator.workflow.verified import on_the_model, verified_on_model
    from pypto.chips import find_chip
    from pypto.runtime.device import bisheng, choose_npu

    backend = backend or (ExportTarget.npu if choose_npu(None) else ExportTarget.model)
    if backend is ExportTarget.npu:
        bisheng.find_bisheng("a kernel.o for an NPU", "export with --backend model")
    find_chip(platform)
    module = "orchestrator.workflow.export.export"
    destination = {"backend": backend.value, "out": out, "force": force}
    subject: dict[str, object]
    with common.activity(str(source)) as on_event, on_the_model():
        if is_script:
            job, subject = "export_kernel", {"path": source, "wanted": kernel, "platform": platform}
        else:
            report = verified_on_model(source, built, platform, on_event)
            job = "export_operator"
            subject = {
                "documents": read_design_set(source),
                "built": Path(report.out),
                "platform": report.platform,
            }
            if with_backward and (found := backward_of(report)):
                verified_on_model(*found, report.platform, on_event)
                subject["backward"] = read_design_set(found[0]), found[1]
        record: ExportRecord = worker.call(f"{module}:{job}", on_event, **subject, **destination)
    return record


def _report_submission(record: SubmissionRecord, out: Path, as_json: bool) -> None:
    is_whole = not any(task.left_out for task in record.tasks)
    if as_json:
        status = "done" if is_whole else "partial"
        common.emit_json({"status": status, "out": str(out), **record.model_dump()})
    else:
        rows = [["Task", "Cases served", "Kernels for other shapes"]]
        rows += [
            [x.name, ", ".join(map(str, x.cases)) or "-", str(x.general)] for x in record.tasks
        ]
        common.print_table(rows)
        for task in record.tasks:
            for reason in task.left_out:
                common.say((f"{task.name}: ", "red"), reason)
            for note in task.notes:
                common.say((f"{task.name}: ", "yellow"), note)
        common.say(f"\nThe submission for {record.platform} is in {out}. It has run on no device.")
    if not is_whole:
        raise typer.Exit(common.GATE_FAILED)
