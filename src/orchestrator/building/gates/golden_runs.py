"""The golden's results for each case, kept from one phase to the next while they fit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.cases.inputs import Case, Inputs
from orchestrator.design.cases.reference import SecondOpinion
from orchestrator.design.documents.facts import Note
from orchestrator.design.goldens.native import GoldenRun, run_golden
from orchestrator.design.understanding.cutting import Origin
from orchestrator.design.understanding.operator import Operator, Variant
from pypto.graph import ops
from pypto.graph.dtypes import Array
from pypto.graph.ir import Value
from pypto.source import Location
from pypto.tracing.computation import final_state

_KEPT_BYTES = 1 << 30


class GoldenRuns:
    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.inputs = Inputs(operator.interface.made)
        self._kept: dict[tuple[str, int], GoldenRun] = {}
        self._kept_bytes = 0

    def _run(self, variant: Variant, case: Case) -> GoldenRun:
        key = repr(case.arguments), case.seed
        if key in self._kept:
            return self._kept[key]
        origins = (origin for outputs in variant.origins for origin in outputs.values())
        variables = {origin.variable for origin in origins if origin.variable}
        variables.update(self._updates(variant))
        arguments = self.inputs.shared(case)
        run = run_golden(self.operator.golden, arguments, variables=variables)
        size = sum(a.nbytes for arrays in (run.outputs, *run.variables.values()) for a in arrays)
        if self._kept_bytes + size <= _KEPT_BYTES:
            self._kept[key], self._kept_bytes = run, self._kept_bytes + size
        return run

    def _updates(self, variant: Variant) -> list[str]:
        return [*map(final_state, self.operator.updated(variant, None))]

    def expected(self, variant: Variant, case: Case, origins: Iterable[Origin]) -> list[Array]:
        run = self._run(variant, case)
        return [
            (run.variables[o.variable] if o.variable else run.outputs)[o.position] for o in origins
        ]

    def second_opinion(
        self, variant: Variant, case: Case, origins: Iterable[Origin]
    ) -> SecondOpinion:
        sources = [(origin.variable, origin.position) for origin in origins]
        arguments = partial(self.inputs.shared, case)
        return SecondOpinion(
            self.operator.golden,
            arguments,
            sources,
            case.is_jittered,
            _may_choose(variant.computation.values),
        )

    def refuse_inconclusive(self, variant: Variant, cases: list[Case]) -> None:
        """A kernel that returned nothing but NaN would pass against such results."""
        judged = self.operator.judged(variant, None)
        undefined = set(judged)
        for case in cases:
            results = zip(judged, self.expected(variant, case, judged.values()), strict=True)
            undefined &= {name for name, array in results if _is_mostly_undefined(array)}
            if not undefined:
                return
        if self.operator.documents.spec.expects_non_finite:
            text = (
                f"much of `{min(undefined)}` is NaN or infinite, so the listed cases prove little"
            )
            self.operator.notes.append(Note(text=text))
            return
        tensors = self.operator.interface.tensors
        lines = (tensor.in_spec.location for tensor in tensors if tensor.in_spec)
        raise DesignError(
            Problem.INCONCLUSIVE,
            "a gate would be inconclusive: on random inputs, much of the golden's "
            f"`{min(undefined)}` is NaN or infinite. Give the inputs' ranges in the SPEC, in a "
            "Range column or in the front matter, as in "
            f"`input_ranges: {{{tensors[-1].name}: [0, 1]}}`. If such results are meant, add "
            "`non_finite_outputs: expected` there",
            next(lines, Location(self.operator.documents.spec.file, 1)),
        )


def _may_choose(values: Sequence[Value]) -> bool:
    """Whether floats become positions or whole numbers. A maximum alone is the same either way."""
    from_floats: set[Value] = set()
    for value in values:
        if value.op in (ops.loop, ops.recurrence, ops.round, ops.floor, ops.ceil, ops.trunc):
            return True
        if any(x.dtype.is_float or x in from_floats for x in value.inputs):
            if value.dtype.is_integer or value.dtype.is_low_bit:
                return True
            from_floats.add(value)
    return False


def _is_mostly_undefined(array: Array) -> bool:
    """Negative infinity may be what a mask is meant to give, so it counts only if it is all."""
    undefined = int(np.count_nonzero(np.isnan(array) | (np.isinf(array) & (array > 0))))
    return 4 * undefined > array.size or (array.size > 0 and not np.isfinite(array).any())
