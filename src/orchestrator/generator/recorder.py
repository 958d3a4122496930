"""Files each call under the moment that it belongs to, and puts the moments in order."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from itertools import groupby

from orchestrator.generator.calls import Calls
from orchestrator.generator.memory import declaration
from orchestrator.generator.program import (
    Body,
    Call,
    Constant,
    Loop,
    Move,
    OnFirstTrip,
    ReadElement,
    Step,
    Tensor,
)
from orchestrator.generator.regions import (
    Scope,
)
from orchestrator.generator.schedule import Moment
from pypto.graph import scalars

READS, RESHAPES, WRITES = -1, 1 << 30, 1 << 31
"""Layer I's part of a moment comes before and after the modules' steps."""

_NOUNS = {
    "amax": "max",
    "amin": "min",
    "matmul": "product",
    "mul": "product",
    "add": "sum",
    "sub": "difference",
    "div": "ratio",
    "expand_clone": "expanded",
    "reshape": "reshaped",
    "transpose": "t",
}


class Recorder:
    """`calls` records at `moment`, in `part` of it: a module's position, or one of Layer I's."""

    def __init__(self, root: Scope) -> None:
        self.moment, self.part = Moment(root, 0), READS
        self.stem = ""
        """What results are named after, for want of better."""
        self.calls = Calls(self._record)
        self.recorded: dict[Scope, dict[int, list[tuple[int, Call]]]] = defaultdict(dict)
        self.known: dict[object, Tensor] = {}
        self.producers: dict[Tensor, Call] = {}
        self.reads: dict[Scope, list[ReadElement | Call]] = defaultdict(list)
        self.starts: dict[Scope, dict[Tensor, Tensor | Constant]] = defaultdict(dict)
        self.moves: dict[Scope, list[Move]] = defaultdict(list)
        self.inserted: dict[Scope, Body] = defaultdict(list)
        """The steps of recurrences, which have recorders of their own."""
        self.waiting: set[Scope] = set()

    def body(self, scope: Scope) -> Body:
        body: Body = [*self.reads[scope], *self.inserted[scope]]
        recorded, loops = self.recorded[scope], defaultdict(list)
        for loop in scope.loops.values():
            loops[loop.time].append(loop)
        for time in sorted({*recorded, *loops}, reverse=True):
            in_order = sorted(recorded.get(time, ()), key=lambda entry: entry[0])
            for part, group in groupby(in_order, key=lambda entry: entry[0]):
                calls = [call for _, call in group]
                body += calls if part in (READS, RESHAPES, WRITES) else [Step(part, calls)]
            for loop in loops[time]:
                body += self._loop(loop)
        return body + list(self.moves[scope])

    def _loop(self, scope: Scope) -> Body:
        starts: Body = []
        for total, start in self.starts[scope].items():
            if isinstance(start, Constant):
                keywords = {} if total.valid == total.shape else {"valid_shape": total.valid}
                filled = replace(total, name="", fallback=f"{total.name}_start")
                starts.append(Call(filled, "full", (total.shape, start, total.dtype), keywords))
                start = filled
            starts.append(Move(total, start))
        before: Body = [declaration(total) for total in self.starts[scope]]
        body = self.body(scope)
        if starts and scalars.at_least(scope.trips, 1) and not scope.is_unrolled:
            body.insert(0, OnFirstTrip(scope, starts))
        else:
            before += starts
        return [*before, Loop(scope, body, scope in self.waiting)]

    def _record(self, call: Call) -> Tensor:
        assert call.result is not None
        args = tuple(map(_key, call.args))
        key = self.moment, self.part, call.function, args, tuple(call.keywords.items())
        if key not in self.known:
            call.result.fallback = _fallback(call, self.stem)
            self.known[key], self.producers[call.result] = call.result, call
            self.append(call)
        return self.known[key]

    def append(self, call: Call) -> None:
        self.recorded[self.moment.scope].setdefault(self.moment.time, []).append((self.part, call))


def _key(arg: object) -> object:
    if isinstance(arg, Call):
        return tuple(map(_key, arg.args))
    if isinstance(arg, Constant) and isinstance(arg.number, float):
        return arg.number.hex(), arg.dtype  # tells 0.0 from -0.0, and NaN equals itself
    return arg


def _fallback(call: Call, stem: str) -> str:
    """`x_f32` and `x_sum` say more than the name of what they go into."""
    assert call.result is not None
    named = call.operands[0].name if len(call.operands) == 1 else ""
    if call.function == "cast":
        is_narrowing = call.result.dtype.size < call.operands[0].dtype.size
        return f"{named or stem}_{'narrow' if is_narrowing else 'wide'}"
    return f"{named or stem}_{_NOUNS.get(call.function, call.function)}"
