"""What a trace takes for granted of the arguments, beyond their shapes, dtypes and values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from pypto.graph.ir import Value
from pypto.tracing.computation import NumberTypes, Trait


class Assumptions:
    def __init__(self) -> None:
        self.traits: list[tuple[Trait, Value]] = []
        """Each holds of every argument that the value is computed from."""
        self.orders: list[tuple[Value, Value]] = []
        """If the first is needed, the second must be row-major."""
        self.refused_types: dict[str, set[type]] = defaultdict(set)
        self.inspected: set[str] = set()
        """The scalars that the golden could tell from a NumPy scalar or a tensor."""

    def refuse_type(self, parameters: Iterable[str], kind: type) -> None:
        for name in parameters:
            self.refused_types[name].add(kind)

    def number_types(self, name: str, value: object, is_own_only: bool) -> NumberTypes | None:
        """None unless the argument was traced as a number."""
        own = type(value)
        if own not in (bool, int, float):
            return None
        others = () if is_own_only or own is bool else (int, float)
        refused = {own, *self.refused_types[name]}
        accepted = (own, *(kind for kind in others if kind not in refused))
        return NumberTypes(tuple(kind.__name__ for kind in accepted), name in self.inspected)

    def required_traits(self, live: Collection[Value]) -> list[tuple[Trait, Value]]:
        return self.traits + [("contiguous", base) for user, base in self.orders if user in live]
