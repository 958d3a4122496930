"""Runs an implementation file on every case, against the golden."""

from __future__ import annotations

import linecache
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pypto
from orchestrator import worker
from orchestrator.errors import DesignError, Problem
from orchestrator.gates import reference
from orchestrator.gates.compare import (
    ROUNDING_ALLOWANCE,
    Comparison,
    detailed_tensor_compare,
    spacing,
)
from orchestrator.gates.diagnosis import locate_in_tail
from orchestrator.gates.inputs import Case, Inputs
from orchestrator.results import Failure, OutputResult, Place
from orchestrator.understanding.operator import Operator, Variant
from pypto.compiled import CompiledKernel
from pypto.error import FeError, MachineError, PassError, PyptoGeneralError, PyptoNote
from pypto.frontend.kernel import Kernel
from pypto.source import Location

_WORK_PER_TIME_LIMIT = 2e8


@dataclass(frozen=True)
class Trial:
    """The cases of one variant."""

    variant: Variant
    cases: list[Case]
    work: list[float]


@dataclass
class Outcome:
    failure: Failure | None = None
    refusal: PyptoGeneralError | None = None
    """Set if the failure is that the compiler does not support the file."""
    outputs: dict[tuple[str, str], OutputResult] = field(default_factory=dict)
    cases: int = 0
    kernels: dict[str, CompiledKernel] = field(default_factory=dict)
    """By the variant's label."""
    notes: list[str] = field(default_factory=list)


def load_implementation(path: Path) -> ModuleType:
    """From its text as it is now, whatever a bytecode cache holds."""
    module = sys.modules[path.stem] = ModuleType(path.stem)
    module.__file__ = str(path.absolute())
    linecache.cache.pop(module.__file__, None)
    exec(compile(path.read_bytes(), module.__file__, "exec", dont_inherit=True), vars(module))
    return module


class Gate:
    def __init__(
        self, operator: Operator, count: int | None, blocks: Mapping[str, int], inputs: Inputs
    ) -> None:
        self.operator, self.count, self.blocks, self.inputs = operator, count, blocks, inputs
        self.outcome = Outcome()

    def run(self, path: Path, trials: list[Trial]) -> Outcome:
        self.top = Location(str(path), 1)
        try:
            with worker.limited(path.name, self.top, is_gated=True):
                module = load_implementation(path)
                wrapper = getattr(module, f"{self.operator.stem(self.count)}_wrapper")
        except MachineError:
            raise
        except Exception as error:
            self._crashed(error, None)
            return self.outcome
        kernel = next((value for value in vars(module).values() if isinstance(value, Kernel)), None)
        for trial in trials:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", PyptoNote)
                self._run_trial(wrapper, trial)
            if self.outcome.failure:
                break
            try:
                assert kernel
                self.outcome.kernels[self.operator.label(trial.variant)] = kernel.get_compiled()
            except (AssertionError, FeError):
                message = "the wrapper gave its results without running the file's kernel"
                self.outcome.failure = Failure(category="structure", message=message)
                break
        return self.outcome

    def _run_trial(self, wrapper: Callable[..., Any], trial: Trial) -> None:
        """Goes on after a miss, since which cases pass tells a tail's fault from others."""
        outcomes: list[tuple[Case, bool]] = []
        first_miss: tuple[Case, Comparison] | None = None
        undefined: dict[str, list[bool]] = {}
        for case, work in zip(trial.cases, trial.work, strict=True):
            comparisons = self._run_case(
                wrapper, trial.variant, case, 1 + work / _WORK_PER_TIME_LIMIT
            )
            if self.outcome.failure:
                if first_miss is None:
                    return
                break
            for comparison in comparisons:
                if case.is_listed:
                    undefined.setdefault(comparison.name, []).append(comparison.is_inconclusive)
                if not comparison.all_close and first_miss is None:
                    first_miss = case, comparison
            if comparisons:
                outcomes.append((case, all(comparison.all_close for comparison in comparisons)))
        for name, flags in undefined.items():
            if all(flags):
                raise self._inconclusive(name)
        if first_miss:
            self._missed(trial.variant, *first_miss, outcomes)

    def _run_case(
        self, wrapper: Callable[..., Any], variant: Variant, case: Case, scale: float
    ) -> list[Comparison]:
        operator, golden = self.operator, self.operator.golden
        origins = operator.origins(variant, self.count)
        sources = [(origin.variable, origin.position) for origin in origins.values()]
        name = f"{operator.label(variant)}, {case.name}"
        try:
            with worker.limited("the golden", golden.location, scale=scale):
                expected = reference.expected_outputs(golden, self.inputs.arguments(case), sources)
        except FeError as error:
            if case.is_listed:
                error.cause += (
                    f" (on random inputs for {name}; does an input need a range in the SPEC?)"
                )
                raise
            self.outcome.notes.append(f"not run, as the golden refuses it: {name}")
            return []
        try:
            with worker.limited(Path(self.top.file).name, self.top, scale=3 * scale, is_gated=True):
                arguments, parameters = self.inputs.arguments(case), operator.parameters(self.count)
                actual = reference.call_wrapper(wrapper, parameters, arguments, golden.library)
            if len(actual) != len(expected):
                raise TypeError(
                    f"the wrapper must return {', '.join(origins)}; it gave {len(actual)}"
                )
        except MachineError:
            raise
        except Exception as error:
            self._crashed(error, name)
            return []
        self.outcome.cases += 1
        exact = reference.exact_outputs(golden, self.inputs.arguments(case), sources)
        comparisons = []
        for at, (output, origin) in enumerate(origins.items()):
            tolerance = operator.tolerance(
                variant, output, origin.value_in(variant.computation).dtype
            )
            with worker.limited("the golden, in float64", golden.location, scale=3 * scale):
                comparison = detailed_tensor_compare(
                    actual[at],
                    expected[at],
                    output,
                    tolerance.rtol,
                    tolerance.atol,
                    partial(exact, at),
                )
            self._record(variant, case, comparison, actual[at].dtype)
            comparisons.append(comparison)
        return comparisons

    def _record(self, variant: Variant, case: Case, comparison: Comparison, dtype: Any) -> None:
        name, label = comparison.name, self.operator.label(variant)
        result = self.outcome.outputs.setdefault(
            (name, label),
            OutputResult(name=name, variant=label, atol=comparison.atol, rtol=comparison.rtol),
        )
        if case.is_listed:
            result.worst_error = max(
                result.worst_error, min(comparison.max_diff, sys.float_info.max)
            )
        result.is_sharpened |= comparison.is_sharpened
        if comparison.is_rescued:
            result.judged_in_float64.append(case.name)
            text = (
                f"`{name}` misses atol {comparison.atol:g}, rtol {comparison.rtol:g} in some cases. "
                f"It passes because its error against float64 is within {ROUNDING_ALLOWANCE} times "
                "the golden's own"
            )
            if comparison.rtol < spacing(dtype):
                text += f"; that rtol is finer than {dtype} can hold ({spacing(dtype):.2g})"
            self.outcome.notes.append(text)

    def _inconclusive(self, output: str) -> DesignError:
        interface = self.operator.interface
        entries = [tensor.in_spec for tensor in interface.tensors if tensor.in_spec]
        return DesignError(
            Problem.INCONCLUSIVE,
            f"the gate is inconclusive: on random inputs, much of the golden's `{output}` is NaN or "
            "infinite. Give the inputs' ranges in the SPEC, in a Range column or in the front "
            f"matter as `input_ranges: {{{interface.tensors[-1].name}: [0, 1]}}`",
            entries[0].location if entries else Location(self.operator.documents.spec.file, 1),
        )

    def _missed(
        self, variant: Variant, case: Case, miss: Comparison, outcomes: list[tuple[Case, bool]]
    ) -> None:
        operator = self.operator
        module = operator.maker_of(miss.name, self.count)
        output = operator.origins(variant, self.count)[miss.name].value_in(variant.computation)
        name = f"{operator.label(variant)}, {case.name}"
        message = (
            f"module {module.id} ({module.name}), output `{miss.name}`, for {name}: {miss.summary}"
        )
        in_tail = None
        if miss.worst_index is not None:
            in_tail, remark = locate_in_tail(output, miss.bad, case, self.blocks, outcomes)
            failed = sum(not passed for _, passed in outcomes)
            message += f". {remark}. {failed} of {len(outcomes)} cases fail"
        self.outcome.refusal = None
        self.outcome.failure = Failure(
            category="structure" if miss.worst_index is None else "precision",
            message=message,
            module=module.id,
            output=miss.name,
            case=name,
            worst_index=miss.worst_index,
            in_tail=in_tail,
        )

    def _crashed(self, error: Exception, case: str | None) -> None:
        frames = reversed(traceback.extract_tb(error.__traceback__))
        lines = (Location(f.filename, f.lineno or 1) for f in frames if worker.is_users(f.filename))
        location, category = next(lines, self.top), "host_crash"
        message = f"{type(error).__name__}: {error}"
        if isinstance(error, pypto.KernelFault):
            category, message = "aicore", f"the model found a fault ({error.kind}): {error}"
        elif isinstance(error, PyptoGeneralError):
            location, message = error.location or location, error.cause
            category = "tile_shape" if isinstance(error, PassError) else "structure"
            if isinstance(error, FeError | PassError):
                self.outcome.refusal = error
        self.outcome.failure = Failure(
            category=category,
            message=f"for {case}: {message}" if case else message,
            module=self.count,
            case=case,
            place=Place.of(location),
        )
