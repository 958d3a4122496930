"""The hostile values of a gate: for each kind, the arguments that differ from ordinary ones."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from orchestrator.design.cases.distributions import Distributions
from orchestrator.design.cases.inputs import Bands, Draw, Pattern
from orchestrator.design.understanding.cutting import ancestors
from pypto.graph import ops
from pypto.graph.dtypes import BF16, BOOL, F16, F32, DataType
from pypto.graph.ir import Value
from pypto.tracing.float64.needs import CIRCULAR

Changes = dict[str, Any]

FLOAT64_PROBES = (
    "large offsets",
    "large integers",
    "the top of each range",
    "the bottom of each range",
    "zeros",
)
FAR_END = "the far end of an axis"
_LARGE_SCALE = 100.0
_OFFSETS = {F32: 10_000.0, F16: 1000.0, BF16: 100.0}
"""As far out as the type still tells unit-sized differences apart."""
_LARGE_INTEGER, _LARGE_INT64 = 1 << 25, 1 << 50
"""Too long for a float32, and for a pair of them. Float64 makes no good angle of the second."""
_TINY = 2.0**-126
_MASKS: tuple[Pattern, ...] = ("left padding", "right padding", "window", "outside window")


class HostileValues:
    def __init__(self, distributions: Distributions, extents: Mapping[str, int]) -> None:
        self.distributions, self.extents = distributions, extents
        variant = distributions.variant
        names = [name for name in variant.dtypes if name not in variant.flags]
        self.draws = {name: distributions.whole_range(name, extents) for name in names}

    def kinds(self) -> Iterator[tuple[str, Changes]]:
        draws, distributions = self.draws, self.distributions
        floats = {name: d for name, d in draws.items() if DataType(d.dtype).is_float}
        signed = [name for name, d in floats.items() if d.low is None or d.low < 0]
        negative = {name: self._signed(name, -1) for name in signed}
        if negative:
            yield "all negative", negative
        if len(negative) > 1:
            # A product of two negative tensors is positive, which would hide zero padding.
            yield "opposite signs", negative | {name: self._signed(name, 1) for name in signed[1:]}
        large = {name: replace(d, scale=d.scale * _LARGE_SCALE) for name, d in floats.items()}
        large |= {
            n: d
            for n, d in floats.items()
            if n in distributions.depths or distributions.has_range(n)
        }
        yield "large magnitudes", large
        masks = {name: d for name, d in draws.items() if d.dtype == BOOL.value and d.shape}
        for pattern in _MASKS if masks else ():
            yield (
                f"masks with {pattern}",
                {n: replace(d, pattern=pattern) for n, d in masks.items()},
            )

    def _signed(self, name: str, sign: int) -> Draw:
        tensor = self.distributions.typical(name, self.extents)
        if sign < 0:
            return replace(tensor, high=min(tensor.high or 0.0, 0.0))
        return replace(tensor, low=0.0) if tensor.high is None or tensor.high > 0 else tensor

    def bad_indices(self) -> Iterator[tuple[str, Changes]]:
        """One input at a time, lest the error for one hide that another goes unchecked."""
        for name, draw in self.draws.items():
            extent, dtype = (
                self.distributions.indexed_extent(name, self.extents),
                DataType(draw.dtype),
            )
            if extent is None or not dtype.is_integer:
                continue
            far = 2**32 + 1 if dtype.size == 8 else -extent - 1
            for kind, stray in (("past the end", extent), ("negative", -1), ("far out", far)):
                if dtype.lowest <= stray <= dtype.highest:
                    yield f"an index in {name} {kind}", {name: replace(draw, stray=stray)}

    def float64_probes(self) -> Iterator[tuple[str, Changes]]:
        """Values that lie close together and far from zero, for the inputs that reach float64."""
        distributions = self.distributions
        computation = distributions.variant.computation
        reached = ancestors(computation.float64.intersection(computation.values))
        # With offsets, a softmax of products would be all chance.
        scored = _only_through_matmuls([x for x in computation.values if x.op is ops.exp])
        factors = _only_through_matmuls(computation.outputs)
        angles = ancestors(value for value in computation.values if value.op in CIRCULAR)
        # Only on zeros does it show that a guard such as 1e-300 is larger in float32.
        has_tiny_guard = any(ops.constant_of(value) in (_TINY, -_TINY) for value in reached)
        probes: list[Changes] = [{} for _ in FLOAT64_PROBES]
        offsets, integers, tops, bottoms, zeros = probes
        for load in sorted(reached & distributions.loads.keys(), key=lambda load: load.name):
            name = distributions.loads[load]
            draw, dtype = self.draws[name], distributions.variant.dtypes[name]
            is_weight = name in distributions.depths and load in factors
            if dtype.size == 1 or name in distributions.bounds or is_weight:
                continue
            if has_tiny_guard and (draw.low or 0) <= 0 <= (draw.high or 0):
                zeros[name] = replace(draw, low=0, high=0)
            is_open = name not in distributions.interface.ranges
            if is_open and dtype.is_integer:
                is_long = dtype.size == 8 and load not in angles
                low = min(_LARGE_INT64 if is_long else _LARGE_INTEGER, dtype.highest - 100)
                integers[name] = replace(draw, low=low, high=low + 100)
            elif is_open and (draw.low is None or draw.high is None or draw.low < 0 < draw.high):
                if load not in scored:
                    offsets[name] = replace(
                        draw, low=None, high=None, scale=1.0, offset=_OFFSETS[dtype]
                    )
            elif draw.low is not None and draw.high is not None:
                width = (draw.high - draw.low) / 1000
                width = min(math.ceil(width), 100) if dtype.is_integer else width
                tops[name] = replace(draw, low=draw.high - width)
                bottoms[name] = replace(draw, high=draw.low + width)
        yield from ((kind, x) for kind, x in zip(FLOAT64_PROBES, probes, strict=True) if x)

    def in_one_run(self, kinds: list[Changes]) -> Changes:
        """Each tensor has a band of rows for each kind; a weight, of columns."""
        merged: Changes = {name: value for changes in kinds for name, value in changes.items()}
        for name in merged.keys() & self.draws.keys():
            typical = self.distributions.typical(name, self.extents)
            draws = tuple(changes.get(name, typical) for changes in kinds)
            axes = [axis for axis, extent in enumerate(typical.shape) if extent >= len(kinds)]
            if axes:
                merged[name] = Bands(draws, axes[-1 if name in self.distributions.depths else 0])
        return merged


def _only_through_matmuls(roots: list[Value]) -> set[Value]:
    """The values that reach `roots` by no way but through a matmul."""
    found = ancestors(roots)
    return found - ancestors(roots, (value for value in found if value.op is ops.matmul))
