"""Online softmax: sums over `exp(x - max(x))` join the loop that finds the maximum.

Each block is taken relative to the maximum so far, and the totals are rescaled when that grows.
Anything linear may lie between the exponential and the sum or matmul. Factors that are constant
along the axis, such as softmax's divisor, move behind it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, DataType
from pypto.graph.ir import Graph, Storage, Value
from pypto.graph.rewriter import again, rewritten, rewritten_from
from pypto.graph.scalars import Scalar
from pypto.tiling.rewrites.masks import limits_of
from pypto.tiling.rewrites.matmul_operands import narrow_source, narrowed
from pypto.tiling.rewrites.shown_precision import precision, shown_precisions

LONG_AXIS = 1024
"""Past this, a static axis of scores is streamed as a dynamic one is."""
SHORT_AXIS = 256
"""Past this, it pays to divide the totals and not the weights, and to skip what a mask hides."""

NARROWED = "probabilities are rounded to the dtype of the values that they weigh"
REORDERED = "probabilities are rounded before they are normalised, not after"
SKIPPED = "blocks that a mask hides are not read, so no NaN or infinity in them reaches a result"
SCALED_LATE = "a constant factor is applied after a matmul, not before"


@dataclass(frozen=True)
class _Weights:
    """A value that is linear in the exponentials."""

    axis: int
    term: Value
    """The same relative to the running maximum, and without `deferred`."""
    decay: Value
    limits: tuple[ops.Limit, ...]
    deferred: tuple[tuple[Value, int], ...] = ()
    """Ops that are yet to be applied, each with the operand that the result takes the place of."""
    is_rounded: bool = False
    is_masked: bool = False


class OnlineSoftmax:
    """`relaxations` collects what it did that rounds differently from the golden."""

    def __init__(
        self, exact: bool, results: Mapping[Storage, DataType], resident: frozenset[Scalar]
    ) -> None:
        self.exact, self.results, self.resident = exact, results, resident
        self.relaxations: list[str] = []
        self.weights: dict[Value, _Weights] = {}

    def apply(self, graph: Graph) -> Graph:
        self.has_matmul = any(value.op is ops.matmul for value in graph.values)
        streamed = self._streamed(graph, takes_short=self.has_matmul)
        if not self.short.isdisjoint(streamed.values):  # the weights are needed after all
            streamed = self._streamed(graph, takes_short=False)
        if not any(value.op is ops.rescaled for value in streamed.values):
            return streamed
        graph = _with_empty_rows(streamed)
        graph = _with_streamed_maxima(graph) if self.has_matmul else graph
        return graph if self.exact else rewritten(graph, self._scale_late)

    def _streamed(self, graph: Graph, takes_short: bool) -> Graph:
        self.relaxations, self.takes_short, self.short = [], takes_short, set[Value]()
        self.precisions = shown_precisions(graph, self.results)
        return rewritten_from(graph, self._rewrite)

    def _rewrite(self, original: Value, value: Value) -> Value:
        if weights := self._start(value) or self._continue(value):
            self.weights[value] = weights
        elif value.op in (ops.sum, ops.matmul) and value.inputs[0] in self.weights:
            weights = self.weights[value.inputs[0]]
            if ops.folded_axis(value) == weights.axis and value.rank == weights.term.rank:
                return self._fold(value, weights, self.precisions[original])
        return value

    def _start(self, value: Value) -> _Weights | None:
        if value.op is not ops.exp or value.dtype is not F32 or value.inputs[0].op is not ops.sub:
            return None
        scores, peak = value.inputs[0].inputs
        # Subtracting a finite number leaves zeros in a row of minus infinity, as happens here.
        is_masked = peak.op is ops.maximum and ops.constant_of(peak.inputs[1]) == ops.LOWEST_FLOAT32
        peak = peak.inputs[0] if is_masked else peak
        if peak.op is not ops.amax or peak.inputs[0] is not scores:
            return None
        axis = peak.attrs["axis"]
        extent = scores.shape[axis]
        is_short = isinstance(extent, int) and (extent <= LONG_AXIS or not self.has_matmul)
        limits = () if self.exact or not self.has_matmul else limits_of(scores, axis)
        if is_short or extent in self.resident:
            is_long_enough = not scalars.at_least(SHORT_AXIS, extent) and (is_short or limits)
            if not (self.takes_short and is_long_enough):
                return None
            self.short.add(value)
        term = ops.exp(scores - ops.running_max(scores, axis))
        term.name = value.name
        return _Weights(axis, term, ops.decay(scores, axis), limits, is_masked=is_masked)

    def _continue(self, value: Value) -> _Weights | None:
        places = [place for place, x in enumerate(value.inputs) if x in self.weights]
        if len(places) != 1 or value.shape != value.inputs[places[0]].shape:
            return None
        (place,) = places
        weights = self.weights[value.inputs[place]]
        others = [x for x in value.inputs if x not in self.weights]
        if value.op is ops.cast and value.dtype.is_float and not self.exact:
            term = ops.cast(weights.term, value.dtype)
            return replace(weights, term=term, is_rounded=True)
        is_masked = value.op is ops.where and ops.constant_of(others[-1]) == 0
        if not (value.op is ops.mul or (value.op is ops.div and place == 0) or is_masked):
            return None
        back = weights.axis - value.rank
        if value.dtype is F32 and all(x.rank < -back or x.shape[back] == 1 for x in others):
            return replace(weights, deferred=(*weights.deferred, (value, place)))
        if is_masked and weights.deferred:
            return None  # the mask may be there to hide a 0 / 0, which would come back
        term = _with_operand(value, place, weights.term)
        return replace(weights, term=term, is_masked=weights.is_masked or is_masked)

    def _fold(self, value: Value, weights: _Weights, shown: int) -> Value:
        operands = [weights.term, *value.inputs[1:]]
        if weights.is_rounded:
            self.relaxations.append(REORDERED)
        dtype = narrow_source(operands[1]) if value.op is ops.matmul and not self.exact else None
        if dtype and precision(dtype) >= shown:
            operands = [ops.cast(weights.term, dtype), narrowed(operands[1])]
            self.relaxations.append(NARROWED)
        self.relaxations += [SKIPPED] * bool(weights.limits)
        plain = again(value, operands, dtype=F32)
        total = ops.rescaled(plain, weights.decay, weights.is_masked, weights.limits)
        for user, place in weights.deferred:
            total = _with_operand(user, place, total)
        if not all(_divides_by_one_or_more(user) for user, _ in weights.deferred):
            total = _zero_if_empty(total, weights.term.shape[weights.axis])
        return ops.cast(total, value.dtype)

    def _scale_late(self, value: Value) -> Value:
        """`(q * c) @ k` is `(q @ k) * c`, which the cube can take in 16 bits."""
        if value.op is not ops.matmul:
            return value
        (left, left_factors), (right, right_factors) = map(_unscaled, value.inputs)
        if narrow_source(left) is None or narrow_source(left) is not narrow_source(right):
            return value
        self.relaxations.append(SCALED_LATE)
        product = again(value, [narrowed(left), narrowed(right)])
        for user, place in left_factors + right_factors:
            product = _with_operand(user, place, product)
        return product


def _with_empty_rows(graph: Graph) -> Graph:
    """Over a row of minus infinity a total is NaN in the golden and 0 here, so NaN is put back.

    That is not needed where a total only goes into a quotient that is then 0 / 0.
    """
    users, results = graph.users(), graph.results

    def is_quotient(user: Value) -> bool:
        return (
            user.op is ops.div
            and user.inputs[0].op in (ops.rescaled, ops.exp)
            and user.inputs[1].op is ops.rescaled
        )

    def restored(original: Value, value: Value) -> Value:
        if value.op is not ops.rescaled or value.attrs["is_masked"]:
            return value
        if original not in results and all(map(is_quotient, users[original])):
            return value
        factor = value.inputs[-1]
        peak = ops.amax(factor.inputs[0], factor.attrs["axis"])
        return value + _zero_if_empty(peak - peak, factor.shape[factor.attrs["axis"]])

    return rewritten_from(graph, restored)


def _with_streamed_maxima(graph: Graph) -> Graph:
    """The scores' maximum may be wanted too, as by a test for empty rows. It shares the loop."""
    streams: dict[tuple[Value, int], Value] = {
        (factor.inputs[0], factor.attrs["axis"]): value
        for value in graph.values
        if value.op is ops.rescaled and (factor := value.inputs[-1])
    }
    decays: dict[tuple[Value, int], Value] = {}

    def rule(original: Value, value: Value) -> Value:
        if value.op not in (ops.decay, ops.amax):
            return value
        key = original.inputs[0], value.attrs["axis"]
        if key not in streams:
            return value
        decay = decays[key] = decays.get(key) or ops.decay(value.inputs[0], key[1])
        limits = streams[key].attrs["limits"]
        return decay if value.op is ops.decay else ops.rescaled(value, decay, True, limits)

    return rewritten_from(graph, rule)


def _divides_by_one_or_more(user: Value) -> bool:
    divisor = user.inputs[-1]
    is_bounded = divisor.op is ops.maximum and ops.constant_of(divisor.inputs[1]) == 1
    return user.op is ops.div and is_bounded


def _zero_if_empty(total: Value, extent: Scalar) -> Value:
    """A sum of no terms is 0, whatever each term would have been divided by."""
    if scalars.at_least(extent, 1):
        return total
    return ops.where(ops.gt(ops.full((), extent, F32), 0), total, 0)


def _with_operand(user: Value, place: int, operand: Value) -> Value:
    inputs = [*user.inputs[:place], operand, *user.inputs[place + 1 :]]
    return again(user, inputs, shape=operand.shape)


def _unscaled(value: Value) -> tuple[Value, list[tuple[Value, int]]]:
    """`value` before it was multiplied or divided by scalars, and the ops that did that."""
    for place in range(2 if value.op is ops.mul else 1 if value.op is ops.div else 0):
        if value.inputs[1 - place].rank == 0:
            source, factors = _unscaled(value.inputs[place])
            return source, [*factors, (value, place)]
    return value, []
