"""Runs the phases in order, each gated on the one before, and then consolidates."""

from __future__ import annotations

import os
from pathlib import Path

from orchestrator.base import worker
from orchestrator.base.digests import file_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.gates.golden_runs import GoldenRuns
from orchestrator.building.gates.trials import try_golden
from orchestrator.building.output import companions, golden_data
from orchestrator.building.output.folder import OutputFolder, open_folder
from orchestrator.building.output.names import README, REPORT, PhaseFiles
from orchestrator.building.results import OPERATOR, BuildReport, ModuleOutline, PhaseResult
from orchestrator.design.documents.design_set import DesignSet
from orchestrator.design.understanding.operator import Operator
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from orchestrator.workflow import progress
from orchestrator.workflow.build import BuildOptions
from orchestrator.workflow.constraints import constraints_of
from orchestrator.workflow.phase_run import PhaseRun, Shared
from pypto.runtime import toolchain


def run_phases(documents: DesignSet, options: BuildOptions) -> BuildReport:
    os.environ["PYPTO_PLATFORM"] = options.platform
    worker.announce("tracing the golden")
    operator = understand(documents)
    if options.module is not None:
        progress.check_module(options.module, len(operator.modules))
    runs = GoldenRuns(operator)
    try_golden(runs)
    if not options.out.exists():
        # With no file of anyone's to fall back on, what cannot be generated leaves nothing behind.
        generate(operator.phase(options.module, options.platform))
    if options.run_mode == "sim":
        if not toolchain.is_library_built():
            worker.announce("building the CPU model for this machine, once")
        toolchain.build_library()

    def waiting() -> None:
        worker.announce(f"waiting for another build in {options.out}")

    with open_folder(options.out, operator.name, options.force, waiting) as folder:
        return _Build(runs, folder, options).run()


def outline(operator: Operator) -> list[ModuleOutline]:
    interfaces, inputs = operator.documents.interfaces, operator.interface.tensors
    return [
        ModuleOutline(
            id=module.id,
            name=module.name,
            description=module.description,
            inputs=[(wire.name, wire.module) for wire in interfaces.modules[module.id - 1].inputs]
            if interfaces
            else [(tensor.name, None) for tensor in inputs],
            outputs=outputs,
        )
        for module, outputs in zip(operator.modules, companions.module_types(operator), strict=True)
    ]


class _Build:
    def __init__(self, runs: GoldenRuns, folder: OutputFolder, options: BuildOptions) -> None:
        operator = runs.operator
        self.operator, self.folder, self.options = operator, folder, options
        self.shared = Shared(operator, folder, options, runs)
        self.counts = [*range(1, len(operator.modules) + 1), None]
        self.report = BuildReport(
            operator=operator.name,
            design=str(operator.documents.layout.folder.resolve()),
            out=str(options.out),
            platform=options.platform,
            run_mode=options.run_mode,
            modules=outline(operator),
            phases=[
                PhaseResult(
                    phase=f"M{count}" if count else OPERATOR,
                    title=operator.modules[count - 1].name if count else operator.name,
                    file=PhaseFiles(operator.stem(count), bool(count)).implementation,
                )
                for count in self.counts
            ],
            notes=[str(note) for note in operator.notes],
        )
        if options.is_overridden:
            self.report.notes.append(
                "PYPTO_OVERRIDE_PATH is set, so edited Ascend C may have run in place of the "
                "generated one; nothing is recorded as verified"
            )

    def run(self) -> BuildReport:
        report, only = self.report, self.options.module
        self._forget_passes_on_other_data()
        for at, count in enumerate(self.counts):
            phase = PhaseRun(self.shared, count, report.phases[at])
            if only is not None and count != only:
                standing = phase.standing_result()
                if standing is None and at < only:
                    raise DesignError(
                        Problem.PHASE_ORDER,
                        f"phase M{only} is gated on M{count}, which is not verified for these "
                        f"files. Build with --module {count} first, or with no --module",
                    )
                if standing is None:
                    break
                report.phases[at] = standing
                continue
            self._begin(report.phases[at].phase)
            if count == only and count is not None:
                report.constraints = constraints_of(self.operator, count)
            report.phases[at] = result = phase.run(is_demanded=only is not None)
            if result.verdict == "fail":
                self.folder.state.count_failure(result.phase)
                progress.finish(self.folder, report)
                if phase.refusal and not result.is_edited:
                    raise phase.refusal
                return report
        if all(result.verdict == "pass" for result in report.phases):
            self._conclude()
        return progress.finish(self.folder, report)

    def _forget_passes_on_other_data(self) -> None:
        """The golden's data can change its test inputs and results without changing the code."""
        ours, importer = self.folder.state.workbench, self.operator.golden.importer
        read = importer.digests().items(), importer.dependencies.variables.items()
        if not (read[0] <= ours.sources.items() and read[1] <= ours.variables.items()):
            ours.passed.clear()

    def _begin(self, phase: str) -> None:
        documents, state = self.operator.documents, self.folder.state
        helpers = {str(path): file_digest(path) for path in self.operator.golden.helpers}
        ours, layout = state.workbench, documents.layout
        importer = self.operator.golden.importer
        ours.documents = layout.files()
        ours.sources = importer.digests() | documents.digests | helpers
        read = importer.dependencies
        ours.variables, ours.is_opaque = dict(read.variables), read.is_opaque
        ours.working_folder = os.getcwd() if read.working_folder else None
        ours.settings, ours.language = self.options.settings(), self.options.language
        artifacts: dict[str, Path | None] = {
            "spec_md": layout.spec,
            "golden_py": documents.golden,
            "design_md": layout.design,
            "module_interfaces_yaml": layout.interfaces,
        }
        for key, path in artifacts.items():
            state.artifact_hashes.pop(key, None)
            if path:
                state.artifact_hashes[key] = documents.digests[str(path.resolve())]
        state.follow(self.report, phase)
        self.folder.save()
        for name, source in self._golden_copies().items():
            self.folder.write(name, source)

    def _golden_copies(self) -> dict[str, str | bytes]:
        code = dict(companions.golden_copies(self.operator, self.folder.root))
        return {**golden_data.data_copies(self.operator.golden, self.folder.root), **code}

    def _conclude(self) -> None:
        report, folder = self.report, self.folder
        folder.write(README, companions.readme_source(self.operator, report, self.options.language))
        current = {README, REPORT, *self._golden_copies()}
        for phase in report.phases:
            files = PhaseFiles.beside(phase.file)
            current |= {files.implementation, files.golden, files.test, *phase.kernels}
        for name in folder.state.workbench.written.keys() - current:
            folder.remove(name)
        report.status = "verified"
