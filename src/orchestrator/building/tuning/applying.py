"""Brings a tuned plan into a build, or says why it does not apply.

Only the consolidated operator follows it. The modules' files stay as DESIGN.md asks, so that
an edit of one is still told from what was generated.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.base.digests import text_digest
from orchestrator.building.output.folder import OutputFolder
from orchestrator.building.tuning.plan import Pins
from orchestrator.building.tuning.plan_file import Basis, TunedPlan, read_plans, store_plan
from orchestrator.building.tuning.records import with_origins
from orchestrator.design.documents.layout import TUNED_PLAN
from orchestrator.design.understanding.operator import Operator
from orchestrator.printing import generate
from orchestrator.printing.phase import Edit, Implementation, Phase
from pypto.error import FeError


def basis_of(operator: Operator, edits: Sequence[Edit]) -> Basis:
    steps = [
        (module.name, value.op.name, value.dtype.value, *map(str, value.shape))
        for variant in operator.variants
        for module in variant.modules
        for value in module.values
    ]
    return Basis(
        design=Pins.of_design(operator.modules),
        math=text_digest(*steps),
        edits={Path(edit.path).name: text_digest(edit.source) for edit in edits},
    )


class PlanInForce:
    """Generates as the folder's plan says, for as long as there is one that applies."""

    def __init__(self, folder: OutputFolder) -> None:
        self.folder = folder
        self.tuned: TunedPlan | None = None

    def take_up(self, operator: Operator, platform: str, edits: Sequence[Edit]) -> None:
        plans = read_plans(self.folder.root)
        self.tuned = plans.get(platform)
        if plans and not self.tuned:
            self.drop(f"it is for {', '.join(plans)}, not {platform}")
        elif self.tuned and (change := self.tuned.basis.difference(basis_of(operator, edits))):
            self.drop(f"{change} since it was tuned")
        elif self.tuned and self.tuned.basis.math is None:
            self.tuned.basis = basis_of(operator, edits)
            store_plan(self.folder.root, platform, self.tuned)

    @property
    def is_exact(self) -> bool:
        return bool(self.tuned and self.tuned.is_exact)

    def drop(self, reason: str, way: str = "`pypto tune` finds a new one") -> None:
        self.tuned = None
        self.folder.notes.append(f"{TUNED_PLAN} is not used: {reason}; {way}")

    def generate(self, phase: Phase) -> Implementation:
        untuned = generate(phase)
        if self.tuned is None:
            return untuned
        try:
            tuned = generate(self.tuned.plan.applied_to(phase))
        except FeError as error:
            self.drop(error.cause)
            return untuned
        return replace(tuned, choices=with_origins(tuned.choices, untuned.choices))
