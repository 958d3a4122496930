"""One phase: its file, generated or someone's own, and that file's gate."""

from __future__ import annotations

import time
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Literal

from orchestrator.base import worker
from orchestrator.base.digests import file_digest, text_digest
from orchestrator.base.errors import DesignError
from orchestrator.building.gates.cases import CasePlanner
from orchestrator.building.gates.gate import Gate, Outcome, Passed
from orchestrator.building.gates.golden_runs import GoldenRuns
from orchestrator.building.gates.trials import Trial, plan_trial
from orchestrator.building.lint import lint_file
from orchestrator.building.lint.context import context_of_phase
from orchestrator.building.output import companions, module_golden
from orchestrator.building.output.folder import OutputFolder
from orchestrator.building.output.names import PhaseFiles
from orchestrator.building.results import (
    Finding,
    GateFailure,
    PhaseResult,
    Place,
    ReportedTile,
    Stage,
    TimeEstimate,
)
from orchestrator.building.tuning.applying import PlanInForce
from orchestrator.design.documents.text import read_text
from orchestrator.design.understanding.operator import Operator
from orchestrator.printing import generate
from orchestrator.printing.phase import Edit, Implementation, Phase
from orchestrator.workflow.build import BuildOptions
from pypto.error import FeError, PyptoGeneralError
from pypto.runtime.pictures import roofline_svg, timeline_svg

_UP_TO_THE_GOLDEN = ("OL04", "OL43", "OL51")
"""A right kernel breaks these if its golden returns an input, or reads one row of an axis."""


@dataclass
class Shared:
    """What passes from each phase to the next."""

    operator: Operator
    folder: OutputFolder
    options: BuildOptions
    runs: GoldenRuns
    edits: list[Edit] = field(default_factory=list)
    passed: dict[str, Passed] = field(default_factory=dict)
    """By a file's text, less its phase's name: the operator's is often the last module's."""


@dataclass(frozen=True)
class _Candidate:
    phase: Phase
    implementation: Implementation
    is_edited: bool
    trials: list[Trial]
    key: str


class PhaseRun:
    def __init__(self, shared: Shared, count: int | None, blank: PhaseResult) -> None:
        self.shared, self.count, self.blank = shared, count, blank
        self.operator, self.folder, self.options = shared.operator, shared.folder, shared.options
        self.files = PhaseFiles.beside(blank.file)
        self.path = self.folder.path(blank.file)
        self.refusal: PyptoGeneralError | None = None
        self._candidate = cache(self._make_candidate)
        self.plan = PlanInForce(self.folder)
        if count is None:
            self.plan.take_up(self.operator, self.options.platform, shared.edits)

    def standing_result(self) -> PhaseResult | None:
        """An earlier pass, if its file is still in place and nothing it rests on has changed."""
        earlier = self.folder.state.workbench.passed.get(self.blank.phase)
        if earlier is None or not all(self.folder.path(name).is_file() for name in earlier.kernels):
            return None
        candidate = self._candidate(earlier.is_exact)
        if candidate.key != earlier.key or not self.path.is_file():
            return None
        if read_text(self.path) != candidate.implementation.source:
            return None
        if not candidate.is_edited:
            self.folder.write(self.blank.file, candidate.implementation.source)
        self._hand_on(candidate)
        update = {"is_reused": True, "title": self.blank.title, "digest": file_digest(self.path)}
        return earlier.model_copy(update=update | {"choices": self._choices(candidate)})

    def run(self, is_demanded: bool) -> PhaseResult:
        started = time.perf_counter()
        if self.options.may_reuse and not is_demanded and (result := self.standing_result()):
            self._write_companions(self._candidate(result.is_exact), result.refused_cases)
            return result
        worker.announce(f"{self.blank.phase} {self.blank.title}")
        candidate, result = self._attempt()
        if result.failure and self.plan.tuned and not candidate.is_edited:
            self.plan.drop(f"its gate failed ({result.failure.message})")
            self._candidate.cache_clear()
            candidate, result = self._attempt()
        result.seconds = round(time.perf_counter() - started, 2)
        passed = self.folder.state.workbench.passed
        if result.verdict == "pass":
            passed[result.phase] = result
        elif not self.options.is_overridden:
            passed.pop(result.phase, None)
        self._hand_on(candidate)
        return result

    def _attempt(self) -> tuple[_Candidate, PhaseResult]:
        candidate = self._candidate(self.plan.is_exact or self.options.exact)
        result = self._gate(candidate)
        is_imprecise = result.failure and result.failure.category == "precision"
        if is_imprecise and candidate.implementation.relaxations and not self.plan.tuned:
            liberties, candidate = candidate.implementation.relaxations, self._candidate(True)
            result = self._gate(candidate)
            result.notes.append(f"dropped, as it cost too much precision: {'; '.join(liberties)}")
        return candidate, result

    def _hand_on(self, candidate: _Candidate) -> None:
        if candidate.is_edited:
            self.shared.edits.append(
                Edit(candidate.phase, candidate.implementation.source, str(self.path))
            )

    def _make_candidate(self, exact: bool) -> _Candidate:
        phase = self.operator.phase(self.count, self.options.platform)
        phase = replace(phase, edits=tuple(self.shared.edits), exact=exact)
        name = self.blank.file
        may_keep = not (self.options.force and self.options.module in (None, self.count))
        try:
            implementation = self._generate(phase)
        except FeError:
            if not (may_keep and self.folder.is_someones(name)):
                raise
            implementation = Implementation("", ())
        is_edited = may_keep and self.folder.is_someones(name, implementation.source)
        if is_edited:
            implementation = Implementation(read_text(self.path), (), implementation.blocks)
        planners = (
            CasePlanner(self.operator, v, self.count is None) for v in self.operator.variants
        )
        has_edits = is_edited or bool(self.shared.edits)
        trials = [plan_trial(planner, implementation.blocks, has_edits) for planner in planners]
        golden = self.operator.golden
        key = text_digest(
            self.options.gate_settings(),
            implementation.source,
            golden.source,
            *(golden.importer.sources[helper] for helper in golden.helpers),
            companions.test_source(self.operator, self.count, trials, is_cut=False),
        )
        return _Candidate(phase, implementation, is_edited, trials, key)

    def _generate(self, phase: Phase) -> Implementation:
        """If the last module's file is someone's, the operator is that file under its own name."""
        last, edits = self.operator.stem(len(self.operator.modules)), self.shared.edits
        if self.count is not None or not edits or edits[-1].phase.stem != last:
            return self.plan.generate(phase)
        try:
            blocks = generate(replace(phase, edits=())).blocks
        except FeError:
            blocks = {}
        source = edits[-1].source.replace(f"{last}_", f"{self.operator.name}_")
        return Implementation(source, (), blocks, carried=(f"all of {last}_impl.py",))

    def _write_companions(self, candidate: _Candidate, refused: list[str]) -> None:
        """`refused` names the cases that the test leaves out."""
        folder, files = self.folder, self.files
        source = None
        if self.count is not None:
            runs, (trial, *_) = self.shared.runs, candidate.trials
            case, origins = trial.listed()[0], self.operator.origins(trial.variant, self.count)
            expected = runs.expected(trial.variant, case, origins.values())
            arguments = runs.inputs.arguments(case)
            source = module_golden.cut_golden(self.operator, self.count, arguments, expected)
            folder.write(
                files.golden, source or module_golden.watching_golden(self.operator, self.count)
            )
        trials = [
            replace(trial, cases=[case for case in trial.cases if case.name not in refused])
            for trial in candidate.trials
        ]
        test = companions.test_source(self.operator, self.count, trials, bool(source))
        folder.write(files.test, test)

    def _choices(self, candidate: _Candidate) -> list[ReportedTile]:
        return [ReportedTile(**asdict(choice)) for choice in candidate.implementation.choices]

    def _lint(self, is_edited: bool) -> tuple[list[Finding], GateFailure | None]:
        def failure(message: str, place: Place | None) -> GateFailure:
            return GateFailure(
                category="structure", message=message, module=self.count, place=place
            )

        try:
            findings = lint_file(self.path, context_of_phase(self.operator, self.count))
        except DesignError as error:
            return [], failure(error.cause, Place.of(error.location) if error.location else None)
        for finding in findings:
            if finding.rule in _UP_TO_THE_GOLDEN and not is_edited:
                finding.severity = "S2"
            if finding.blocks:
                message = f"{finding.rule} {finding.message}. Fix: {finding.fix}"
                return findings, failure(message, Place(file=finding.file, line=finding.line))
        return findings, None

    def _gate(self, candidate: _Candidate) -> PhaseResult:
        implementation = candidate.implementation
        if not candidate.is_edited:
            self.folder.write(self.blank.file, implementation.source)
        digest = file_digest(self.path)
        findings, failure = self._lint(candidate.is_edited)
        program = implementation.source.replace(self.operator.stem(self.count), self.operator.name)
        passed = self.shared.passed.setdefault(program, {})
        gate = Gate(self.shared.runs, self.count, implementation.blocks, passed)
        gate.is_generated = not (candidate.is_edited or self.shared.edits)
        if self.count is None and self.options.run_mode == "sim":
            gate.timed_case = candidate.trials[0].largest()
        outcome = Outcome(failure) if failure else gate.run(self.path, candidate.trials)
        self.refusal = outcome.refusal
        self._write_companions(candidate, outcome.refused)
        kernels = list(outcome.kernels.values())
        outputs = list(outcome.outputs.values())
        passing: Literal["unverified", "pass"] = (
            "unverified" if self.options.is_overridden else "pass"
        )
        notes = outcome.notes + [note for kernel in kernels for note in kernel.notes]
        return PhaseResult(
            phase=self.blank.phase,
            title=self.blank.title,
            file=self.blank.file,
            verdict="fail" if outcome.failure else passing,
            is_edited=candidate.is_edited,
            is_exact=candidate.phase.exact,
            relaxations=list(candidate.implementation.relaxations),
            cases=outcome.cases,
            worst_error=max((output.worst_error for output in outputs), default=None),
            outputs=outputs,
            coverage=list(outcome.coverage.values()),
            failure=outcome.failure,
            findings=findings,
            choices=self._choices(candidate),
            carried=list(implementation.carried),
            stages=[Stage(**asdict(stage)) for kernel in kernels[:1] for stage in kernel.stages],
            kernels=[]
            if outcome.failure or self.options.is_overridden
            else self._write_kernels(outcome),
            notes=list(dict.fromkeys(notes)),
            refused_cases=outcome.refused,
            estimate=self._estimate(outcome),
            digest=digest,
            key=candidate.key,
        )

    def _estimate(self, outcome: Outcome) -> TimeEstimate | None:
        if outcome.failure or outcome.timed is None:
            return None
        case, launch = outcome.timed
        self.folder.state.workbench.pictures = [timeline_svg(launch), roofline_svg(launch)]
        return TimeEstimate(
            case=case,
            estimated_us=launch.estimated_us,
            limit_us=launch.limit_us,
            bottleneck=launch.bottleneck,
            shortfall=launch.shortfall,
        )

    def _write_kernels(self, outcome: Outcome) -> list[str]:
        names = []
        for at, (label, kernel) in enumerate(outcome.kernels.items()):
            names.append(self.files.kernel(label if at else ""))
            self.folder.write(names[-1], kernel.source)
        return names
