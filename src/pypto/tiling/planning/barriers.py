"""Puts barriers between stages that meet in global memory, and nowhere else."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from typing import TypeAlias

from pypto.graph import ir, scalars
from pypto.tiling.planning import access, plan
from pypto.tiling.planning.access import Region
from pypto.tiling.planning.dependence import hull, may_overlap, separate_storages
from pypto.tiling.planning.hazards import Pending, settle_loop
from pypto.tiling.planning.plan import Barrier, Item, Team, Unit
from pypto.tiling.planning.signals import answer_signals

State: TypeAlias = Pending[Region, Unit]


def insert_barriers(body: list[Item], on_chip: set[ir.Storage], graph: ir.Graph) -> list[Item]:
    body = _Orderer(Team.CHIP, plan.written_in(body) - on_chip).block(body, Pending())[0]
    later = [*dropwhile(lambda statement: not _reads_status(statement), ir.walk(graph.body))]
    stores = (x.buffer for x in later if isinstance(x, ir.Store))
    if ir.STATUS in stores or any(map(ir.failure_of, later)):
        # All cores must have the same verdict before one of them reports a further failure.
        after = [Barrier(Unit.VECTOR, Unit.VECTOR)]
        return [x for item in body for x in (item, *after * _reads_status(item))]
    return body


def _reads_status(item: object) -> bool:
    return isinstance(item, ir.ReadElement) and item.buffer is ir.STATUS


class _Orderer:
    def __init__(self, scope: Team, written: set[ir.Storage]) -> None:
        self.scope, self.written = scope, written
        self.spreads: dict[plan.Spread, plan.Spread] = {}
        self.separate: dict[Item, dict[ir.Storage, bool]] = {}

    def block(self, body: list[Item], state: State) -> tuple[list[Item], State]:
        result: list[Item] = []
        for item in body:
            if isinstance(item, plan.Repeat):
                if item.overlaps is not None and self._awaits(item, state):
                    result.append(Barrier(Unit.VECTOR, Unit.VECTOR))  # once, and not in each trip
                    state.accesses.clear()
                inner, after = self._loop(item, state)
                state = after if scalars.at_least(item.trips, 1) else after.either(state)
                item = replace(item, body=inner)
            elif isinstance(item, plan.Fork):
                if_true, after_true = self.block(item.if_true, state.copy())
                if_false, after_false = self.block(item.if_false, state)
                item = replace(item, if_true=if_true, if_false=if_false)
                state = after_true.either(after_false)
            else:
                result += self._make_way(item, state)
                if isinstance(item, plan.Spread):
                    item = self._spread(item)
                elif isinstance(item, plan.Pipeline):
                    item = self._pipeline(item)
            result.append(item)
        return result, state

    def _awaits(self, item: Item, state: State) -> bool:
        effects = self._effects(item).items()
        return any(any(state.unordered(unit, partial(_conflicts, own))) for unit, own in effects)

    def _loop(self, loop: plan.Repeat, state: State) -> tuple[list[Item], State]:
        if loop not in self.separate:
            self.separate[loop] = {
                storage: is_separate
                or (loop.is_parallel and storage.is_argument)
                or storage in (loop.overlaps or ())
                for storage, is_separate in separate_storages(loop.index, loop.body).items()
            }
        separate = self.separate[loop]
        varying = {loop.index, *plan.variables_set_in(loop.body)}

        def widen(region: Region) -> Region:
            moves = scalars.variables_of(*region.starts, *region.extents) & varying
            return access.whole(region.storage) if moves else region

        def carried(region: Region) -> Region | None:
            return None if separate.get(region.storage) else widen(region)

        body, after = settle_loop(state, lambda entry: self.block(loop.body, entry), carried)
        # What earlier trips left pending in their own parts is still so after the last.
        for item in plan.walk(loop.body):
            for region, writes in plan.effects_of(item):
                if separate.get(region.storage) and region.storage in self.written:
                    for unit in self._units(item):
                        after.record(region, unit, writes)
        return body, after.rewrite(widen)

    def _spread(self, spread: plan.Spread) -> plan.Spread:
        if spread not in self.spreads:
            private = set(plan.declared_in(spread.body))
            inner = _Orderer(spread.scope, self.written)
            body, _ = settle_loop(
                State(),
                lambda entry: inner.block(spread.body, entry),
                lambda region: access.whole(region.storage) if region.storage in private else None,
            )
            self.spreads[spread] = replace(spread, body=answer_signals(body))
        return self.spreads[spread]

    def _pipeline(self, pipeline: plan.Pipeline) -> plan.Pipeline:
        """The pipeline's own signals order its phases, which leaves the hazards inside each."""
        phases, tasks = [], pipeline.tasks
        separate = {*pipeline.copies, *(tasks.separate if tasks else ())}
        separate -= tasks.inner.lasting if tasks and tasks.inner else set()
        for phase in pipeline.phases:
            loop = plan.Repeat(pipeline.index, pipeline.trips, phase, None)
            found = separate_storages(loop.index, phase)
            self.separate[loop] = found | dict.fromkeys(separate, True)
            phases.append(self._loop(loop, State())[0])
        return replace(pipeline, phases=phases)

    def _units(self, item: Item) -> tuple[Unit, ...]:
        if self.scope is not Team.GROUP:
            return (Unit.VECTOR,)  # one kind of barrier serves everyone
        return (item.unit,) if isinstance(item, plan.Stage) else tuple(Unit)

    def _effects(self, item: Item) -> dict[Unit, list[tuple[Region, bool]]]:
        """A spread loop or a pipeline counts as one step."""
        private = set(plan.declared_in([item])) if isinstance(item, plan.Spread) else set()
        if isinstance(item, plan.Pipeline):
            private = item.ordered_between_runs
        effects, varying = defaultdict(list), plan.variables_set_in([item])
        for inner in plan.walk([item]):
            for region, writes in plan.effects_of(inner):
                if region.storage in self.written and region.storage not in private:
                    touched = region if inner is item else hull(region, varying)
                    for unit in self._units(inner):
                        effects[unit].append((touched, writes))
        return effects

    def _make_way(self, item: Item, state: State) -> list[Item]:
        if _reads_status(item):
            state.accesses.clear()
            return [Barrier(Unit.VECTOR, Unit.VECTOR, before_status_read=True)]
        effects = self._effects(item)
        is_scalar = isinstance(item, ir.ReadElement)
        barriers: list[Item] = []
        for unit, own in effects.items():
            while sources := set(state.unordered(unit, partial(_conflicts, own))):
                # The other side first: its signal often implies this side's own barrier.
                source = next(iter(sources - {unit}), unit)
                barriers.append(Barrier(source, unit))
                state.order(source, unit)
        if is_scalar and effects and self.scope is not Team.CHIP:
            # A barrier that held back only the copies does not hold back the scalar unit.
            alone = Unit.CUBE if self.scope is Team.GROUP else Unit.VECTOR
            barriers.append(Barrier(alone, alone, before_scalar_read=True))
        if barriers and self.scope is Team.CHIP:
            state.accesses.clear()
        for unit, own in effects.items():
            for region, writes in own:
                state.record(region, unit, writes)
        return barriers


def _conflicts(
    effects: list[tuple[Region, bool]], earlier: Region, _: Unit, was_written: bool
) -> bool:
    return any(
        (was_written or writes) and may_overlap(earlier, region) for region, writes in effects
    )
