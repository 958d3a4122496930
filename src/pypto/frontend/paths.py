"""Branches in the recording form, where Python runs only one arm of `if pypto.cond(c):`.

The enclosing body is run once for each path through its conditions. A later run repeats the
statements before its fork; those are thrown away, and what they made is swapped for what the first
run made.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pypto.frontend.capture import Capture, Scope
from pypto.frontend.contents import Contents
from pypto.frontend.merging import Arm, merge_arms
from pypto.frontend.slots import Slot, SlotState, Watch
from pypto.frontend.symbolic import SymInt
from pypto.frontend.tensor import Handles
from pypto.graph import ir, scalars
from pypto.graph.scalars import Expr, Scalar, Var

_MOST_PATHS = 1024


@dataclass
class _Fork:
    """A false arm that is still to be recorded, and how things stood on reaching it."""

    arm: Scope
    answers: list[bool]
    known: dict[Scalar, bool]
    changes: dict[Slot, SlotState]
    contents: list[Contents]
    variables: list[Var]


class Paths:
    def __init__(self, capture: Capture) -> None:
        self.capture, self.body = capture, capture.scope
        self.watch = Watch(capture)
        self.waiting: list[_Fork] = []
        self.scopes: list[Scope] = []
        self.start(None)

    def start(self, fork: _Fork | None) -> None:
        self.resuming = fork
        self.answers: list[bool] = []
        self.known: dict[Scalar, bool] = {}
        self.first_handle = len(self.capture.part(Handles))
        self.first_variable = len(self.capture.owners)
        self.variables: list[Var] = []
        if fork:
            self.watch.rewind()
            self.capture.switch(Scope(self.body))

    def answer(self, condition: Scalar) -> bool:
        if self.resuming:
            self.answers.append(self.resuming.answers[len(self.answers)])
            if len(self.answers) == len(self.resuming.answers):
                self._resume(self.resuming)
            return self.answers[-1]
        if isinstance(condition, Expr) and condition not in self.known:
            self._fork(condition)
        self.answers.append(self.known[condition] if condition in self.known else bool(condition))
        return self.answers[-1]

    def _made_variables(self) -> list[Var]:
        return self.variables + list(self.capture.owners)[self.first_variable :]

    def _fork(self, condition: Scalar) -> None:
        capture, opposite = self.capture, scalars.logical_not(condition)
        if_true, if_false = (Scope(capture.scope, capture.location) for _ in range(2))
        capture.add(ir.Branch(condition, if_true.block, if_false.block, capture.location))
        self.scopes += [if_true, if_false]
        self.waiting.append(
            _Fork(
                if_false,
                [*self.answers, False],
                self.known | {condition: False, opposite: True},
                self.watch.changes(),
                [handle.contents for handle in capture.part(Handles)[self.first_handle :]],
                self._made_variables(),
            )
        )
        self.known |= {condition: True, opposite: False}
        capture.switch(if_true)

    def _resume(self, fork: _Fork) -> None:
        capture = self.capture
        self.watch.rewind(fork.changes)
        # The counts can differ only in a pass that the enclosing loop is about to throw away.
        for handle, contents in zip(
            capture.part(Handles)[self.first_handle :], fork.contents, strict=False
        ):
            handle.slot.restore(SlotState(contents, None))
        capture.aliases.update(zip(self._made_variables(), fork.variables, strict=False))
        self.variables, self.first_variable = fork.variables, len(capture.owners)
        self.resuming, self.known = None, dict(fork.known)
        capture.switch(fork.arm)


def each_path(capture: Capture) -> Iterator[None]:
    """Yields once for each path through the body that the caller records; under jit, once."""
    if capture.paths is None:
        yield
        return
    paths, arms = Paths(capture), []
    capture.paths.append(paths)
    while True:
        yield
        if paths.resuming or capture.paths[-1] is not paths:
            raise capture.error("this body must meet the same conditions each time it is run")
        arms.append(Arm(capture.scope, paths.watch.changes()))
        if not paths.waiting:
            break
        if len(arms) == _MOST_PATHS:
            raise capture.error(f"over {_MOST_PATHS} paths lead through this body; use pypto.jit")
        paths.start(paths.waiting.pop())
    capture.paths.pop()
    capture.switch(paths.body)
    if len(arms) > 1:
        exit = capture.anchor()
        for scope in paths.scopes:
            scope.exit = exit
        merge_arms(capture, paths.watch, arms, capture.location)
    paths.watch.close()


def cond(scalar: SymInt) -> SymInt:
    """Marks a condition that is only known at run time. A bare `if` does the same."""
    return scalar
