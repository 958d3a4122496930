"""Looks for the cause of a miss: the last, partial block of an axis, or the lack of float64."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator.building.results import Place
from orchestrator.design.cases.inputs import Case
from orchestrator.design.understanding.cutting import ancestors
from orchestrator.design.understanding.operator import Variant
from pypto.graph import ops
from pypto.graph.dtypes import Array
from pypto.graph.ir import Value
from pypto.graph.scalars import Var
from pypto.tracing.evaluation import evaluate_computation


def locate_in_tail(
    output: Value,
    bad: Array,
    case: Case,
    blocks: Mapping[str, int],
    outcomes: Sequence[tuple[Case, bool]],
) -> tuple[bool, str]:
    """`outcomes` says which cases passed, which is all there is to go by for a reduced axis."""
    blocks = {name: block for name, block in blocks.items() if block > 1 and name in case.extents}
    visible = {e.name: axis for axis, e in enumerate(output.shape) if isinstance(e, Var)}
    for name, block in blocks.items():
        size = case.extents[name]
        start = size - size % block
        if start == size:
            continue
        whole = [passed for other, passed in outcomes if other.extents[name] % block == 0]
        if name in visible and bad.ndim == output.rank and start:
            if not np.take(bad, range(start), visible[name]).any():
                return True, (
                    f"All wrong elements lie in the tail of {name}, from {start} on (blocks of "
                    f"{block}): check valid_shape there"
                )
        elif whole and all(whole):
            return True, (
                f"It goes wrong only when {name} has a tail (is no multiple of {block}): check "
                "valid_shape, and what the padding adds to a reduction"
            )
    return False, "The wrong elements are not confined to a tail"


def blame_float64(
    variant: Variant,
    output: Value,
    arguments: Mapping[str, Any],
    is_close: Callable[[Array], bool],
    is_slight: bool,
) -> tuple[Place, str] | None:
    """The golden's line and advice, if the math itself misses without float64, in any kernel.

    So too if the miss `is_slight` after a matmul, whose float32 sums the evaluator does not round.
    """
    computation = variant.computation
    steps = computation.float64 & ancestors([output])
    if not steps or computation.float64_line is None:
        return None
    is_rounded = is_slight and any(step.op is ops.matmul for step in steps)
    if not is_rounded and is_close(evaluate_computation(computation, arguments)[output]):
        return None
    start = computation.float64_line
    last = max(
        [
            start.line,
            *(x.location.line for x in steps if x.location and x.location.file == start.file),
        ]
    )
    span = f"from here to line {last}" if last > start.line else "here"
    return Place.of(start), (
        f"the golden needs float64 {span}, and the chip has none. Rewrite that so that float32 is "
        "enough (subtract an offset or a maximum first), or give the inputs' ranges in the SPEC, "
        "or pass its result in as an input"
    )
