"""Runs an implementation file on every case, against the golden."""

from __future__ import annotations

import linecache
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from orchestrator.base import worker
from orchestrator.building.gates.diagnosis import blame_float64, locate_in_tail
from orchestrator.building.gates.golden_runs import GoldenRuns
from orchestrator.building.gates.hostile import FLOAT64_PROBES
from orchestrator.building.gates.trials import Trial, on_random_inputs
from orchestrator.building.results import Coverage, GateFailure, OutputResult, Place
from orchestrator.design.cases.compare import (
    ROUNDING_ALLOWANCE,
    Comparison,
    detailed_tensor_compare,
)
from orchestrator.design.cases.inputs import Case
from orchestrator.design.cases.reference import call_wrapper, is_refusal, raises_too, unchanged
from orchestrator.design.understanding.cutting import Origin
from orchestrator.design.understanding.operator import Variant
from pypto.compiled import CompiledKernel
from pypto.error import FeError, MachineError, PassError, PyptoGeneralError, PyptoNote
from pypto.frontend.kernel import JitFunction
from pypto.graph.dtypes import Array
from pypto.runtime import KernelFault, profile
from pypto.runtime.estimate import Launch
from pypto.source import Location

_SLIGHT = 2.0**-10
"""Of an output's largest element: an error that rounding explains, where a bug would be larger."""

Passed = dict[tuple[str, str], list[Comparison]]
"""By variant and case, the hostile cases that a program has passed and need not run again."""


@dataclass
class Outcome:
    failure: GateFailure | None = None
    refusal: PyptoGeneralError | None = None
    """Set if the failure is that the compiler does not support the file."""
    outputs: dict[tuple[str, str], OutputResult] = field(default_factory=dict)
    coverage: dict[str, Coverage] = field(default_factory=dict)
    cases: int = 0
    kernels: dict[str, CompiledKernel] = field(default_factory=dict)
    """By the variant's label."""
    refused: list[str] = field(default_factory=list)
    """Hostile cases that say nothing of this file, as the golden raises or overflows on them."""
    notes: list[str] = field(default_factory=list)
    timed: tuple[str, Launch] | None = None
    """The title and the estimate of the gate's `timed_case`."""


def load_implementation(path: Path) -> ModuleType:
    """From its text as it is now, whatever a bytecode cache holds."""
    module = sys.modules[path.stem] = ModuleType(path.stem)
    module.__file__ = str(path.absolute())
    linecache.cache.pop(module.__file__, None)
    exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), vars(module))
    return module


class Gate:
    def __init__(
        self,
        runs: GoldenRuns,
        count: int | None,
        blocks: Mapping[str, int],
        passed: Passed | None = None,
    ) -> None:
        self.passed = {} if passed is None else passed
        self.runs, self.operator, self.count, self.blocks = runs, runs.operator, count, blocks
        self.outcome = Outcome()
        self.timed_case: Case | None = None
        self.is_generated = False
        """Whether the file holds no one's edits, and so must make all of the golden's checks."""
        self._rescued: dict[str, tuple[Comparison, dict[str, None]]] = {}

    def run(self, path: Path, trials: list[Trial]) -> Outcome:
        self.path = path
        with self._gated(None, 1):
            module = load_implementation(path)
            wrapper = getattr(module, f"{self.operator.stem(self.count)}_wrapper")
        for trial in trials:
            if not self.outcome.failure:
                self._run_trial(wrapper, trial)
            if not self.outcome.failure:
                self._keep_kernel(module, trial.variant)
        if not self.outcome.failure:
            self.outcome.notes += [_rescue_note(*entry) for entry in self._rescued.values()]
            self.outcome.notes += [
                _tie_note(x) for x in self.outcome.outputs.values() if x.near_ties
            ]
        return self.outcome

    @contextmanager
    def _gated(self, case: str | None, patience: float) -> Iterator[None]:
        """Whatever the file raises is the gate's failure."""
        top = Location(str(self.path), 1)
        try:
            with (
                worker.limited(self.path.name, top, scale=patience, is_gated=True),
                warnings.catch_warnings(),
            ):
                warnings.simplefilter("ignore", PyptoNote)
                yield
        except MachineError:
            raise
        except Exception as error:
            self._crashed(error, case, top)

    def _keep_kernel(self, module: ModuleType, variant: Variant) -> None:
        try:
            kernel = next(
                value for value in vars(module).values() if isinstance(value, JitFunction)
            )
            self.outcome.kernels[self.operator.label(variant)] = kernel.get_compiled()
        except (StopIteration, FeError):
            message = "the wrapper gave its results without running the file's kernel"
            self.outcome.failure = GateFailure(
                category="structure", message=message, module=self.count
            )

    def _run_trial(self, wrapper: Callable[..., Any], trial: Trial) -> None:
        """Goes on after a miss, since which cases pass tells a tail's fault from others."""
        outcomes: list[tuple[Case, bool]] = []
        misses: list[tuple[Case, Comparison]] = []
        for case in trial.cases:
            key = self.operator.label(trial.variant), repr(case)
            comparisons = self.passed.get(key) if outcomes and not case.is_listed else None
            comparisons = comparisons or self._run_case(
                wrapper, trial.variant, case, trial.patience(case)
            )
            if self.outcome.failure:
                break
            if comparisons:
                self._cover(trial.variant, case)
            for comparison in comparisons:
                self._record(trial.variant, case, comparison)
            missed = [comparison for comparison in comparisons if not comparison.all_close]
            if not missed:
                self.passed[key] = [replace(x, bad=np.zeros(0, bool)) for x in comparisons]
            misses = misses or [(case, comparison) for comparison in missed[:1]]
            outcomes += [(case, not missed)] if comparisons else []
        if misses:
            self._missed(trial.variant, *misses[0], outcomes)

    def _run_case(
        self, wrapper: Callable[..., Any], variant: Variant, case: Case, patience: float
    ) -> list[Comparison]:
        operator, golden = self.operator, self.operator.golden
        origins = operator.judged(variant, self.count)
        title = f"{operator.label(variant)}, {case.name}"
        try:
            with on_random_inputs(golden.location, patience, title):
                expected = self.runs.expected(variant, case, origins.values())
        except FeError as error:
            if case.is_listed:
                raise
            self._expect_refusal(wrapper, variant, case, patience, error)
            return []
        if set(case.kinds) & set(FLOAT64_PROBES) and any(map(_overflows, expected)):
            self.outcome.refused.append(case.name)
            return []
        with self._gated(title, 2 * patience):
            arguments, parameters = (
                self.runs.inputs.arguments(case),
                operator.parameters(self.count),
            )
            updated = operator.updated(variant, self.count)
            measuring = profile(trace_limit=0) if case is self.timed_case else nullcontext()
            with unchanged(arguments, self.runs.inputs.shared(case)), measuring as timing:
                actual = call_wrapper(wrapper, parameters, arguments, golden.library, updated)
            if timing and timing.launches:
                self.outcome.timed = title, timing.launches[0]
            if len(actual) != len(expected):
                wanted = ", ".join(operator.origins(variant, self.count)) or "nothing"
                count = len(actual) - len(updated)
                raise TypeError(f"the wrapper must return {wanted}, not {count} values")
        if self.outcome.failure:
            return []
        comparisons, second = [], self.runs.second_opinion(variant, case, origins.values())
        for at, (name, origin) in enumerate(origins.items()):
            tolerance = operator.tolerance(
                variant, name, origin.value_in(variant.computation).dtype
            )
            with worker.limited("the golden, in float64", golden.location, scale=20 * patience):
                result = detailed_tensor_compare(
                    actual[at],
                    expected[at],
                    name,
                    tolerance.rtol,
                    tolerance.atol,
                    partial(second.exact, at),
                    partial(second.alternatives, at),
                )
            comparisons.append(result)
        return comparisons

    def _expect_refusal(
        self,
        wrapper: Callable[..., Any],
        variant: Variant,
        case: Case,
        patience: float,
        error: FeError,
    ) -> None:
        """Only of the whole operator, since the golden's check may belong to a later module."""
        operator = self.operator
        title = f"{operator.label(variant)}, {case.name}"
        if self.count is None and is_refusal(error):
            arguments = operator.parameters(None), self.runs.inputs.arguments(case)
            options = operator.golden.library, operator.updated(variant, None)
            with self._gated(title, 2 * patience):
                if raises_too(partial(call_wrapper, wrapper, *arguments, *options)):
                    self._cover(variant, case)
                    return
            if self.outcome.failure:
                return
            place = Place.of(error.location) if error.location else None
            cause = f"the golden raises {error.__cause__!r}"
            message = f"for {title}, {cause}, but the wrapper gives a result"
            if self.is_generated:
                self.outcome.failure = GateFailure(
                    category="structure", message=message, case=title, place=place
                )
                return
            self.outcome.notes.append(f"{place}: {message}. Add the check to your edited code")
        self.outcome.refused.append(case.name)

    def _cover(self, variant: Variant, case: Case) -> None:
        blank = Coverage(
            variant=self.operator.label(variant),
            dtypes={
                name: x.value for name, x in variant.dtypes.items() if name not in variant.flags
            },
            flags={
                parameter.name: repr(parameter.pinned_to)
                for parameter in variant.computation.parameters
                if parameter.is_pinned
            },
        )
        coverage = self.outcome.coverage.setdefault(blank.variant, blank)
        coverage.listed += [case.name] * case.is_listed
        coverage.hostile += [kind for kind in case.kinds if kind not in coverage.hostile]
        self.outcome.cases += 1

    def _record(self, variant: Variant, case: Case, comparison: Comparison) -> None:
        name, label = comparison.name, self.operator.label(variant)
        blank = OutputResult(name=name, variant=label, atol=comparison.atol, rtol=comparison.rtol)
        result = self.outcome.outputs.setdefault((name, label), blank)
        if case.is_listed:
            result.worst_error = max(
                result.worst_error, min(comparison.max_diff, sys.float_info.max)
            )
        result.is_sharpened |= comparison.is_sharpened
        result.near_ties += comparison.near_ties
        if comparison.is_rescued and comparison.all_close:
            result.judged_in_float64.append(case.name)
            kinds = dict.fromkeys(case.kinds or ["the listed shapes"])
            self._rescued.setdefault(name, (comparison, {}))[1].update(kinds)

    def _missed(
        self, variant: Variant, case: Case, miss: Comparison, outcomes: list[tuple[Case, bool]]
    ) -> None:
        operator = self.operator
        module = operator.maker_of(miss.name, self.count)
        origin = operator.judged(variant, self.count)[miss.name]
        output = origin.value_in(variant.computation)
        title = f"{operator.label(variant)}, {case.name}"
        message = f"module {module.id} ({module.name}), output `{miss.name}`, for {title}: "
        message += miss.summary
        in_tail = place = None
        if miss.worst_index is not None:
            in_tail, remark = locate_in_tail(output, miss.bad, case, self.blocks, outcomes)
            failed = sum(not passed for _, passed in outcomes)
            message += f". {remark}. {failed} of {len(outcomes)} cases fail"
            is_close = partial(self._is_close, variant, case, origin, miss)
            arguments = self.runs.inputs.arguments(case)
            (expected,) = self.runs.expected(variant, case, [origin])
            is_slight = miss.max_diff <= _SLIGHT * np.abs(expected.astype(np.float64)).max()
            blame = blame_float64(variant, output, arguments, is_close, is_slight)
            if blame and not in_tail:
                place, advice = blame
                message = f"{advice}. In float32, {message}"
        self.outcome.refusal = None
        self.outcome.failure = GateFailure(
            category="structure" if miss.worst_index is None else "precision",
            message=message,
            module=module.id,
            output=miss.name,
            case=title,
            worst_index=miss.worst_index,
            in_tail=in_tail,
            place=place,
        )

    def _is_close(
        self, variant: Variant, case: Case, origin: Origin, miss: Comparison, actual: Array
    ) -> bool:
        (expected,) = self.runs.expected(variant, case, [origin])
        exact = partial(self.runs.second_opinion(variant, case, [origin]).exact, 0)
        return detailed_tensor_compare(actual, expected, "", miss.rtol, miss.atol, exact).all_close

    def _crashed(self, error: Exception, case: str | None, top: Location) -> None:
        frames = reversed(traceback.extract_tb(error.__traceback__))
        lines = (Location(f.filename, f.lineno or 1) for f in frames if worker.is_users(f.filename))
        location, category = next(lines, top), "host_crash"
        message = f"{type(error).__name__}: {error}"
        if isinstance(error, KernelFault):
            category, message = "aicore", f"the model found a fault, {error}"
        elif isinstance(error, PyptoGeneralError):
            location, message = error.location or location, error.cause
            category = "tile_shape" if isinstance(error, PassError) else "structure"
            if isinstance(error, FeError | PassError):
                self.outcome.refusal = error
        self.outcome.failure = GateFailure(
            category=category,
            message=f"for {case}: {message}" if case else message,
            module=self.count,
            case=case,
            place=Place.of(location),
        )


def _overflows(expected: Array) -> bool:
    """A probe that drives the golden's own result out of range says nothing of precision."""
    with np.errstate(over="ignore"):
        return bool(np.isinf(expected.astype(np.float32)).any() or np.isnan(expected).any())


def _rescue_note(comparison: Comparison, kinds: Mapping[str, None]) -> str:
    return (
        f"`{comparison.name}` is judged against float64 for {', '.join(kinds)}: there it misses "
        f"atol {comparison.atol:g}, rtol {comparison.rtol:g}, but errs at most "
        f"{ROUNDING_ALLOWANCE} times as much as the golden itself{comparison.remark}"
    )


def _tie_note(output: OutputResult) -> str:
    return (
        f"{output.near_ties:,} elements of `{output.name}` ({output.variant}) differ from the "
        "golden's, each by a tie or a rounding boundary that is within the golden's own rounding"
    )
