"""Writes an export, builds it, and checks it against what was verified."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.base import worker
from orchestrator.base.digests import file_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.gates.cases import CasePlanner
from orchestrator.building.gates.trials import Trial, plan_trial
from orchestrator.building.output.folder import write_atomically
from orchestrator.building.output.names import PhaseFiles
from orchestrator.design.cases.inputs import Case, Inputs
from orchestrator.design.documents.design_set import DesignSet
from orchestrator.design.goldens.golden import Golden
from orchestrator.design.understanding.operator import Operator
from orchestrator.design.understanding.understand import understand
from orchestrator.workflow.export import checking, folder
from orchestrator.workflow.export.contract import Contract, ExampleCall
from orchestrator.workflow.export.design_contract import ContractReader
from orchestrator.workflow.export.kernel_contract import read_kernel
from orchestrator.workflow.export.recording import CallRecorder, WrapperCall
from orchestrator.workflow.export.sources import Backend, ExportSources
from pypto.chips import find_chip
from pypto.error import FeError, PyptoNote
from pypto.exported.manifest import BACKWARD_FOLDER
from pypto.projects.compiling import TILING_LIBRARY
from pypto.runtime.device import bisheng


def export_operator(
    documents: DesignSet,
    built: Path,
    platform: str,
    backend: Backend,
    out: Path,
    force: bool,
    backward: tuple[DesignSet, Path] | None = None,
) -> folder.ExportRecord:
    """Runs the design's code: call it in a worker process. `backward` comes with its build."""
    contract, calls, recorder = read_design(documents, built, platform)
    with tempfile.TemporaryDirectory() as scratch:
        files = {}
        if backward:
            require_same_golden(recorder.operator, understand(backward[0]))
            names = export_operator(*backward, platform, backend, Path(scratch), False).files
            files = {f"{BACKWARD_FOLDER}/{name}": Path(scratch, name) for name in names}
        return _write(contract, calls, recorder.refusal, backend, out, force, files)


def require_same_golden(forward: Operator, backward: Operator) -> None:
    """A backward design has a copy of the golden that it differentiates."""

    def helpers(golden: Golden) -> set[str]:
        return {golden.importer.sources[path] for path in golden.helpers}

    ours, theirs = forward.golden, backward.golden
    if ours.source.rstrip() not in theirs.source or not helpers(ours) <= helpers(theirs):
        raise DesignError(
            Problem.DISAGREEMENT,
            f"{backward.name} was not written from the golden that {forward.name} has now. Remove "
            "it and run `pypto new --backward` again, or export with --no-backward",
            theirs.location,
        )


def export_kernel(
    path: Path, wanted: str | None, platform: str | None, backend: Backend, out: Path, force: bool
) -> folder.ExportRecord:
    """Runs the file: call it in a worker process."""
    worker.announce(f"running {path.name}")
    contract, calls = read_kernel(path, wanted, platform)

    def refusal(cause: str) -> FeError:
        return FeError(
            f"{contract.name} cannot be exported, as {cause}. Its launches may differ only in "
            "their arguments, and must be repeatable"
        )

    return _write(contract, calls, refusal, backend, out, force)


def read_design(
    documents: DesignSet, built: Path, platform: str
) -> tuple[Contract, list[WrapperCall], CallRecorder]:
    os.environ.update(PYPTO_PLATFORM=platform, PYPTO_RUN_MODE="sim")
    warnings.simplefilter("ignore", PyptoNote)
    operator = understand(documents)
    # Repeating a narrow input is the wrapper's work. The export's host refuses such a shape.
    operator.interface.narrow_shapes.clear()
    recorder = CallRecorder(operator, built / PhaseFiles(operator.name, False).implementation)
    inputs, samples, calls = Inputs(operator.interface.made), [], []
    worker.announce("running the operator")
    for variant in operator.variants:
        trial = plan_trial(CasePlanner(operator, variant, is_consolidated=False), {})
        own = []
        for case in _telling_cases(trial):
            # The gates also draw cases that the golden refuses, and the wrapper with it.
            with suppress(*([] if case.is_listed else [IndexError, ValueError])):
                call = recorder.call(inputs.arguments(case), trial.patience(case))
                own.append((call, case.extents))
        samples.append(own[0])
        calls += [call for call, _ in own]
    return ContractReader(recorder, platform, samples).read(), calls, recorder


def _telling_cases(trial: Trial) -> list[Case]:
    """A listed case, then a few with other sizes or scalars: values are nothing to the host."""
    chosen: dict[str, Case] = {}
    for case in (trial.listed()[0], *(case for case in trial.cases if not case.is_listed)):
        numbers = [x for x in case.arguments.values() if isinstance(x, int | float)]
        if not case.name.startswith("large, "):
            chosen.setdefault(repr((case.extents, numbers)), case)
    return sorted(chosen.values(), key=lambda case: 0 in case.extents.values())


def _write(
    contract: Contract,
    calls: Sequence[ExampleCall],
    refusal: checking.Refusal,
    backend: Backend,
    out: Path,
    force: bool,
    attached: Mapping[str, Path] = {},
) -> folder.ExportRecord:
    sources = ExportSources(contract, calls[0], backend)
    manifest, files = sources.manifest, sources.whole()
    with tempfile.TemporaryDirectory() as scratch:
        checking.stage(files, staged := Path(scratch))
        worker.announce("checking the export's C interface")
        checking.check_libraries(staged, sources, calls, refusal)
        worker.announce("checking the export as an operator project")
        checking.check_project(staged, sources, calls, refusal)
        if backend == "npu":
            options = bisheng.code_options(find_chip(contract.platform).arch)
            arguments = ["-c", f"op_host/{manifest.name}_launch.asc", "-o", checking.KERNEL]
            bisheng.run_bisheng([*options, *arguments], checking.KERNEL, staged)
        for name, path in attached.items():
            write_atomically(staged / name, path.read_bytes())
        names = sorted([*files, *attached, checking.KERNEL, TILING_LIBRARY])
        record = folder.ExportRecord(
            format=manifest.format,
            operator=contract.name,
            op_type=manifest.op_type,
            platform=contract.platform,
            backend=backend,
            tiling_keys=[launch.label for launch in contract.launches],
            cases_checked=len(calls),
            files={name: file_digest(staged / name) for name in names},
        )
        folder.install(staged, record, out, force)
    return record
