"""Whether an operator that was traced with its leading axes as one is right for any rank."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from orchestrator.base import worker
from orchestrator.design.cases.distributions import Distributions
from orchestrator.design.cases.inputs import draw
from orchestrator.design.cases.reference import expected_outputs
from orchestrator.design.documents.design_set import DesignSet
from orchestrator.design.documents.expressions import names_in, rename
from orchestrator.design.documents.facts import ListedCase, TensorEntry
from orchestrator.design.understanding.operator import Operator
from orchestrator.design.understanding.patterns import LEADING
from orchestrator.design.understanding.sizes import extents_of, modest_extents
from pypto.graph.dtypes import Array

_LEADING_SHAPE = (2, 3, 2)


def at_any_rank(documents: DesignSet) -> DesignSet | None:
    """The same design with `[..., last]` for the first input's shape, wherever that is written."""
    tensors = documents.spec.tensors
    first = next((entry.shape for entry in tensors if entry.direction != "output"), None)
    if not first or "..." in first or documents.interfaces:
        return None

    def opened(entry: TensorEntry) -> TensorEntry:
        other = None if entry.direction == "output" else entry.shape
        shape = ("...", first[-1]) if entry.shape == first else other
        return entry.model_copy(update={"shape": shape})

    name = next(entry.name for entry in tensors if entry.direction != "output")
    leading = {symbol for extent in first[:-1] for symbol in names_in(extent)}

    def with_shape(case: ListedCase) -> ListedCase:
        """Sizes for the leading axes, which have no names any more, as the input's shape."""
        sizes = {key: f"({case.named[key]})" for key in leading & case.named.keys()}
        if not sizes or case.sizes or case.shapes or name in case.named:
            return case
        named = {key: value for key, value in case.named.items() if key not in sizes}
        shape = tuple(rename(extent, sizes) for extent in first)
        return case.model_copy(update={"named": named | {name: shape}})

    changes = {
        "tensors": [*map(opened, tensors)],
        "cases": [*map(with_shape, documents.spec.cases)],
    }
    spec = documents.spec.model_copy(update=changes)
    return replace(documents, spec=spec)


def takes_any_rank(operator: Operator) -> bool:
    """The golden must give the same numbers whether the leading axes are apart or together."""
    interface = operator.interface
    extents = modest_extents(interface)
    if interface.examples:
        extents = extents_of(interface, interface.examples[0])
    extents[LEADING] = math.prod(_LEADING_SHAPE)
    for variant in operator.variants:
        origins = [origin for outputs in variant.origins for origin in outputs.values()]
        sources = [(origin.variable, origin.position) for origin in origins]
        tensors, generator = Distributions(interface, variant), np.random.default_rng(0)
        together = {
            name: draw(tensors.typical(name, extents), generator) for name in variant.dtypes
        }
        apart = together | {name: _unfolded(together[name]) for name in interface.patterns.folded}
        others = interface.scalar_values(extents) | variant.flags
        with worker.limited("the golden", operator.golden.location):
            folded, wanted = (
                expected_outputs(operator.golden, given | others, sources)
                for given in (together, apart)
            )
        for origin, got, expected in zip(origins, folded, wanted, strict=True):
            first_extent = origin.value_in(variant.computation).shape[:1]
            got = _unfolded(got) if first_extent == (variant.computation.axes[LEADING],) else got
            if got.shape != expected.shape or not alike(got, expected):
                return False
    return True


def _unfolded(array: Array) -> Array:
    return array.reshape(*_LEADING_SHAPE, *array.shape[1:])


def alike(got: Array, expected: Array) -> bool:
    """Loosely, as sums may be taken in another order. Another axis gives quite other numbers."""
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    scale = np.abs(expected).max(initial=0, where=np.isfinite(expected))
    return bool(np.allclose(got, expected, rtol=0, atol=scale / 64, equal_nan=True))
