"""Builds a design. This side runs no user code and imports little, so a repeat is quick."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from orchestrator.base import worker
from orchestrator.base.digests import file_digest, product_digest, text_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.output.folder import open_folder
from orchestrator.building.output.state import read_state
from orchestrator.building.results import BuildReport, GateFailure, Place
from orchestrator.design.documents.layout import DesignFiles, find_layout
from orchestrator.workflow import progress
from pypto.chips import find_chip
from pypto.error import MachineError, PyptoGeneralError

if TYPE_CHECKING:
    from orchestrator.design.documents.design_set import DesignSet

Language = Literal["zh", "en"]


@dataclass(frozen=True)
class BuildOptions:
    out: Path
    platform: str
    language: Language = "zh"
    module: int | None = None
    force: bool = False
    exact: bool = False
    """Forbids relaxations from the start, even where the gates would pass them."""

    @property
    def run_mode(self) -> str:
        return "npu" if os.environ.get("PYPTO_RUN_MODE", "").lower() == "npu" else "sim"

    @property
    def is_overridden(self) -> bool:
        return bool(os.environ.get("PYPTO_OVERRIDE_PATH"))

    @property
    def may_reuse(self) -> bool:
        """A dump is wanted of every kernel, and an override is to be run."""
        return not (self.force or self.is_overridden or os.environ.get("PYPTO_DUMP_PATH"))

    def gate_settings(self) -> str:
        return text_digest(self.platform, self.run_mode, product_digest())

    def settings(self) -> str:
        return text_digest(self.gate_settings(), self.language)


def build(
    design: Path,
    out: Path | None = None,
    *,
    platform: str | None = None,
    language: Language | None = None,
    module: int | None = None,
    force: bool = False,
    on_event: Callable[[str], None] = lambda text: None,
) -> BuildReport:
    """A failed gate is in the report; bad input raises. `on_event` hears what is under way."""
    found = look_up(design, out, platform=platform, language=language, module=module, force=force)
    return found if isinstance(found, BuildReport) else _run(design, *found, on_event)


def look_up(
    design: Path,
    out: Path | None = None,
    *,
    platform: str | None = None,
    language: Language | None = None,
    module: int | None = None,
    force: bool = False,
) -> BuildReport | tuple[DesignSet, BuildOptions]:
    """The report of a build that is up to date, or else what there is to build."""
    chip = find_chip(platform).name
    if out is not None and out.exists() and not out.is_dir():
        raise DesignError(Problem.BAD_ARGUMENT, f"{out} is a file; --out needs a folder")
    earlier = [out] if out else progress.builds_of(design)

    def options_for(folder: Path) -> BuildOptions:
        state = read_state(folder)
        chosen = language or (state.workbench.language if state else "zh")
        return BuildOptions(folder, chip, chosen, module, force)

    try:
        layout = find_layout(design)
        for folder in earlier if module is None else []:
            if report := current_report(layout, options_for(folder)):
                return report
        from orchestrator.design.documents.design_set import read_design_set

        documents = read_design_set(design)
    except DesignError as error:
        for folder in earlier:
            progress.mark_stale(folder, design, error)
        raise
    return documents, options_for(out or progress.BUILD_FOLDER / documents.name.value)


def _run(
    design: Path, documents: DesignSet, options: BuildOptions, on_event: Callable[[str], None]
) -> BuildReport:
    out = options.out
    try:
        result: BuildReport = worker.call(
            "orchestrator.workflow.phases:run_phases",
            on_event,
            documents=documents,
            options=options,
        )
    except worker.GatedCodeDied as error:
        with open_folder(out, documents.name.value) as opened:
            place = Place.of(error.location) if error.location else None
            failure = GateFailure(category="host_crash", message=error.cause, place=place)
            return progress.fail_active_phase(opened, failure)
    except MachineError:
        raise
    except PyptoGeneralError as error:
        if getattr(error, "problem", None) not in (Problem.PHASE_ORDER, Problem.BAD_ARGUMENT):
            progress.mark_stale(out, design, error)
        raise
    return result


def current_report(layout: DesignFiles, options: BuildOptions) -> BuildReport | None:
    """The stored report, if nothing that it rests on has changed."""
    if not options.may_reuse or (state := read_state(options.out)) is None:
        return None
    ours = state.workbench
    if ours.report is None or ours.report.status != "verified":
        return None
    if ours.settings != options.settings() or ours.documents != layout.files():
        return None
    if ours.is_opaque or ours.working_folder not in (None, os.getcwd()) or ours.changed_sources():
        return None
    if any(file_digest(options.out / name) != digest for name, digest in ours.snapshot.items()):
        return None
    phases = [phase.model_copy(update={"is_reused": True}) for phase in ours.report.phases]
    return ours.report.model_copy(update={"phases": phases, "out": str(options.out)})
