"""Shows, records and rewinds how far a build has come."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from orchestrator.base.digests import file_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.output.folder import OutputFolder, open_folder
from orchestrator.building.output.names import REPORT, PhaseFiles
from orchestrator.building.output.state import Rollback, State, now, read_state
from orchestrator.building.results import BuildReport, GateFailure, PhaseResult
from orchestrator.design.documents.layout import STATE_FILE, TUNED_PLAN, find_layout
from pypto.error import PyptoGeneralError

BUILD_FOLDER = Path("build")


def pending(phase: PhaseResult) -> PhaseResult:
    return PhaseResult(phase=phase.phase, title=phase.title, file=phase.file)


def files_of(folder: OutputFolder, phases: list[PhaseResult]) -> list[str]:
    owners = [PhaseFiles.beside(phase.file) for phase in phases]
    names = [*folder.state.workbench.written, *(phase.file for phase in phases)]
    return [name for name in dict.fromkeys(names) if any(files.owns(name) for files in owners)]


def finish(folder: OutputFolder, report: BuildReport) -> BuildReport:
    """Writes report.html and the state. After a failure, no later file may look current."""
    from orchestrator.building.output.report import report_source

    verdicts = [phase.verdict for phase in report.phases]
    if "fail" in verdicts and report.status != "stale":
        report.status, at = "failed", verdicts.index("fail")
        failed = PhaseFiles.beside(report.phases[at].file)
        for name in files_of(folder, report.phases[at:]):
            if name not in (failed.implementation, failed.test, failed.golden):
                folder.mark_stale(name)
    report.notes = list(dict.fromkeys(report.notes + folder.notes))
    folder.state.follow(report)
    folder.write(REPORT, report_source(report, folder.root, folder.state.workbench.pictures))
    names = [*folder.state.workbench.written, *(phase.file for phase in report.phases)]
    folder.state.workbench.snapshot = folder.digests([*names, TUNED_PLAN])
    folder.save()
    return report


def fail_active_phase(folder: OutputFolder, failure: GateFailure) -> BuildReport:
    """For a gate that took its process down, and so could not record its own verdict."""
    report = folder.state.workbench.report
    assert report
    phase = next(phase for phase in report.phases if phase.verdict == "pending")
    phase.verdict, phase.failure, phase.is_edited = "fail", failure, folder.is_someones(phase.file)
    phase.digest = file_digest(folder.path(phase.file))
    folder.state.count_failure(phase.phase)
    return finish(folder, report)


def _is_built_from(state: State | None, design: Path) -> bool:
    if state is None or state.workbench.report is None:
        return False
    built, asked = Path(state.workbench.report.design), design.resolve()
    documents = [Path(name) for name in state.workbench.documents]
    return asked in (built, *documents, *(document.parent for document in documents[:2]))


def _readable_state(folder: Path) -> State | None:
    try:
        return read_state(folder)
    except DesignError:
        return None


def _all_builds() -> list[Path]:
    return [path.parent for path in sorted(BUILD_FOLDER.glob(f"*/{STATE_FILE}"))]


def builds_of(design: Path) -> list[Path]:
    return [folder for folder in _all_builds() if _is_built_from(_readable_state(folder), design)]


def backward_of(report: BuildReport) -> tuple[Path, Path] | None:
    """The design and the build of what `pypto new --backward` wrote, beside this or in `build`."""
    name = f"{report.operator}_backward"
    for folder in (*sorted(Path(report.out).parent.glob("*/")), *_all_builds()):
        state = _readable_state(folder)
        if state and state.operator_name == name and state.workbench.report:
            golden = Path(state.workbench.report.design, f"{name}_golden.py")
            if golden.is_file() and b"orchestrator.backward" in golden.read_bytes():
                return golden.parent, folder
    return None


def mark_stale(out: Path, design: Path, error: PyptoGeneralError) -> None:
    """After bad input, the last build's files stay, but nothing says any longer that they hold."""
    if not _is_built_from(state := _readable_state(out), design):
        return
    assert state
    with open_folder(out, state.operator_name) as folder:
        report = folder.state.workbench.report
        if report and report.status != "failed":
            where = f"{error.location.short}: " if error.location else ""
            report.status, report.notes = (
                "stale",
                [f"the latest build stopped: {where}{error.cause}"],
            )
            report.phases = [pending(phase) for phase in report.phases]
            finish(folder, report)


def locate(target: Path | None, out: Path | None) -> Path:
    """The output folder that is meant by a design, by the folder itself, or by nothing."""
    built = _all_builds()
    if out or (target and (target / STATE_FILE).is_file()):
        candidates = [out or target or Path()]
    elif target:
        candidates = builds_of(target) or [path for path in built if path.name == str(target)]
    else:
        candidates = [Path()] if Path(STATE_FILE).is_file() else built
    if len(candidates) > 1:
        names = ", ".join(map(str, candidates))
        raise DesignError(Problem.BAD_ARGUMENT, f"there are several builds; name one of {names}")
    state = read_state(candidates[0]) if candidates else None
    if state is None or state.workbench.report is None:
        raise DesignError(
            Problem.MISSING,
            f"no build was found for {out or target or 'this folder'}; run `pypto build` first, "
            "or name its output folder",
        )
    return candidates[0]


def status(out: Path) -> BuildReport:
    """The stored report, less every verdict that a change since then has undone."""
    state = read_state(out)
    assert state and state.workbench.report
    ours, report = state.workbench, state.workbench.report
    report.out, report.constraints = str(out), []
    changed = ours.changed_sources()
    with suppress(DesignError):
        changed += [n for n in find_layout(Path(report.design)).files() if n not in ours.documents]
    first_undone = 0 if changed else len(report.phases)
    for at, phase in enumerate(report.phases):
        if phase.verdict != "pending" and file_digest(out / phase.file) != phase.digest:
            changed.append(phase.file)
            first_undone = min(first_undone, at)
    if changed:
        report.status = "stale"
        report.notes = [f"{name} has changed since the build; build again" for name in changed]
        report.phases[first_undone:] = map(pending, report.phases[first_undone:])
    elif ours.is_opaque and report.status == "verified":
        report.status, report.phases = "stale", [*map(pending, report.phases)]
        report.notes = ["the golden asks another process, whose answer may change; build again"]
    return report


def rollback(out: Path, module: int | None, reason: str) -> BuildReport:
    """Makes phase `module` the next to be done; by default, the last one that was begun."""
    state = read_state(out)
    assert state
    with open_folder(out, state.operator_name) as folder:
        state, report = folder.state, folder.state.workbench.report
        assert report
        begun = [at for at, phase in enumerate(report.phases[:-1], 1) if phase.verdict != "pending"]
        module = max(begun, default=1) if module is None else module
        check_module(module, len(report.modules))
        failure = next((phase.failure for phase in report.phases if phase.failure), None)
        state.rollback_history.append(
            Rollback(
                from_stage=state.current_stage,
                from_phase=state.stage5_phases.active_phase,
                reason=reason or f"back to phase M{module}",
                failure_category=failure.category if failure else None,
                timestamp=now(),
            )
        )
        undone = report.phases[module - 1 :]
        report.phases[module - 1 :] = map(pending, undone)
        report.status, report.notes, report.out = "incomplete", [], str(out)
        for phase in undone:
            state.workbench.passed.pop(phase.phase, None)
            state.stage5_phases.phase_status.pop(phase.phase, None)
        for name in files_of(folder, undone):
            if folder.is_someones(name):
                report.notes.append(f"{name} was edited and is kept")
            else:
                folder.remove(name)
        return finish(folder, report)


def check_module(module: int, count: int) -> None:
    if not 1 <= module <= count:
        options = f"from 1 to {count}" if count > 1 else "1, as there is one module"
        raise DesignError(
            Problem.BAD_ARGUMENT, f"there is no module {module}; give a number {options}"
        )
