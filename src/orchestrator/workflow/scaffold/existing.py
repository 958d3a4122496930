"""A design that is there already, as a request."""

from __future__ import annotations

import math
from pathlib import Path

from orchestrator.base import limits
from orchestrator.design.cases.distributions import Distributions
from orchestrator.design.documents import expressions
from orchestrator.design.understanding.operator import Operator
from orchestrator.design.understanding.sizes import extents_of, modest_extents
from orchestrator.workflow.scaffold.request import Bound, Input, Request, is_plain


def from_design(operator: Operator, scratch: Path) -> Request:
    """A golden that is made of formulas is written into `scratch`."""
    interface, first = operator.interface, operator.variants[0]
    if (golden := operator.documents.golden) is None:
        golden = scratch / f"{operator.name}_golden.py"
        golden.write_text(operator.golden.source, "utf-8")
    inputs = {}
    for name, value in ((x.name, x.value) for x in first.computation.parameters if x.value):
        dtypes = tuple(combination[name] for combination in interface.dtypes)
        inputs[name] = Input(
            tuple(map(str, value.shape)), dtypes if len({*dtypes}) > 1 else dtypes[:1]
        )
    listed = [extents_of(interface, x) for x in interface.examples if x.is_required]
    sizes = [x for at, x in enumerate(listed) if x not in listed[:at]] or [
        modest_extents(interface)
    ]
    distributions = Distributions(interface, first)
    return Request(
        golden,
        operator.name,
        inputs,
        [case for case in sizes if case],
        {name: x for name, x in interface.scalar_values(sizes[0]).items() if is_plain(x)},
        {x: _range(distributions, x, sizes[0]) for x in interface.ranges if x in inputs},
        limits={
            name: (axis.values.low, axis.values.high)
            for name, axis in interface.symbols.axes.items()
            if axis.values.high < limits.LARGEST_EXTENT
        },
    )


def _range(distributions: Distributions, name: str, sizes: dict[str, int]) -> tuple[Bound, Bound]:
    """With both ends included. One that follows a dynamic axis stays an expression."""
    stated, drawn = distributions.interface.ranges[name], distributions.whole_range(name, sizes)
    is_float = distributions.variant.dtypes[name].is_float

    def end(
        text: str | None, is_excluded: bool, inwards: str, number: float | None
    ) -> Bound | None:
        if text and not sizes.keys().isdisjoint(expressions.names_in(text)):
            return f"{text} {inwards} 1" if is_excluded and not is_float else text
        return number

    low = end(stated.low, stated.excludes_low, "+", drawn.low)
    high = end(stated.high, stated.excludes_high, "-", drawn.high)
    return -math.inf if low is None else low, math.inf if high is None else high
