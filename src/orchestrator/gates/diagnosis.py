"""Says whether the wrong elements of an output lie in the last, partial block of an axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from orchestrator.gates.inputs import Case
from pypto.graph.dtypes import Array
from pypto.graph.ir import Value
from pypto.graph.scalars import Var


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
