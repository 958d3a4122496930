"""The places whose changes must be followed through loops and branches.

They are the variables of running functions, the items of the lists, dicts and plain objects that
those lead to, and tensor handles.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from contextlib import suppress
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

from pypto.frontend.capture import Capture, Scope, current_capture
from pypto.graph import ir

UNBOUND: Any = type("Unbound", (), {})()
serials = itertools.count()

_ITEM_DEPTH = 3
_MOST_ITEMS = 256


class SlotState(NamedTuple):
    value: Any
    at_home: object

    def differs(self, other: SlotState) -> bool:
        return self.value is not other.value or self.at_home is not other.at_home


class Slot:
    """Where paths meet, its value passes through a home: a local buffer, or a cell."""

    def __init__(self, name: str, birth: Scope) -> None:
        self.name, self.birth = name, birth
        self.value: Any = UNBOUND
        self.at_home: object = None
        """The contents that its home is known to hold."""
        self.homes: dict[Hashable, ir.Buffer] = {}
        self.cells: dict[Hashable, ir.Cell] = {}
        self.parts: dict[int, Slot] = {}

    def get(self) -> Any:
        return self.value

    def put(self, value: Any) -> None:
        self.value = value

    @property
    def state(self) -> SlotState:
        return SlotState(self.get(), self.at_home)

    def restore(self, state: SlotState) -> None:
        self.at_home = state.at_home
        if state.value is not self.get():
            self.put(state.value)


class Variable(Slot):
    def __init__(self, name: str, birth: Scope, cell: CellType) -> None:
        super().__init__(name, birth)
        self.cell = cell

    def get(self) -> Any:
        with suppress(ValueError):
            return self.cell.cell_contents
        return UNBOUND

    def put(self, value: Any) -> None:
        if value is UNBOUND:
            del self.cell.cell_contents
        else:
            self.cell.cell_contents = value


class Item(Slot):
    def __init__(self, name: str, birth: Scope, container: Any, key: Any) -> None:
        super().__init__(name, birth)
        self.container, self.key = container, key

    def get(self) -> Any:
        with suppress(LookupError):
            return self.container[self.key]
        return UNBOUND

    def put(self, value: Any) -> None:
        with suppress(LookupError):
            if value is UNBOUND:
                del self.container[self.key]
            else:
                self.container[self.key] = value


class Variables:
    """Of the functions that are being captured."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self.watches: list[Watch] = []
        self.slots: dict[tuple[int, Any], Slot] = {}


def _item(capture: Capture, name: str, birth: Scope, container: Any, key: Any) -> Slot:
    slots = capture.part(Variables).slots
    if (id(container), key) not in slots:
        slots[id(container), key] = Item(name, birth, container, key)
    return slots[id(container), key]


class Frame:
    """One running function. `names` is a closure over all of its variables."""

    def __init__(self, names: FunctionType, global_names: Sequence[str]) -> None:
        self.capture = capture = current_capture()
        self.scope = capture.scope
        slots = capture.part(Variables).slots
        cells = zip(names.__code__.co_freevars, names.__closure__ or (), strict=True)
        self.variables = {
            name: slots.setdefault((id(cell), None), Variable(name, self.scope, cell))
            for name, cell in cells
        }
        for name in global_names:
            self.variables[name] = _item(capture, name, capture.root, names.__globals__, name)

    def __enter__(self) -> Frame:
        self.capture.part(Variables).frames.append(self)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.capture.part(Variables).frames.pop()
        if error_type is None:
            self.capture.require_scope(self.scope)


def _container(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return value
    is_plain = not isinstance(value, type | ModuleType | FunctionType)
    is_plain &= not type(value).__module__.startswith("pypto.")
    return getattr(value, "__dict__", ()) if is_plain else ()


class Watch:
    """Remembers how every slot stood when a loop or branch began, until it is closed."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.serial = next(serials)
        self.before: dict[Slot, SlotState] = {}
        self._dicts: list[tuple[Slot, dict[Any, Any]]] = []
        for frame in capture.part(Variables).frames:
            for variable in frame.variables.values():
                self._remember(variable, _ITEM_DEPTH)
        capture.part(Variables).watches.append(self)

    def _remember(self, slot: Slot, depth: int) -> None:
        self.before[slot] = slot.state
        container = _container(slot.get())
        if depth and len(container) <= _MOST_ITEMS:
            if isinstance(container, dict):
                self._dicts.append((slot, container))
            for item in self._items(slot, container):
                self._remember(item, depth - 1)

    def _items(self, owner: Slot, container: Any) -> list[Slot]:
        keys = container if isinstance(container, dict) else range(len(container))
        return [_item(self.capture, f"{owner.name}_{k}", owner.birth, container, k) for k in keys]

    def changes(self) -> dict[Slot, SlotState]:
        for owner, container in self._dicts:
            for item in self._items(owner, container):
                self.before.setdefault(item, SlotState(UNBOUND, None))
        return {slot: slot.state for slot, old in self.before.items() if old.differs(slot.state)}

    def rewind(self, changes: dict[Slot, SlotState] | None = None) -> None:
        """Puts every slot back as it was at the beginning, apart from `changes`."""
        for slot, state in (self.before | (changes or {})).items():
            slot.restore(state)

    def close(self) -> None:
        self.capture.part(Variables).watches.remove(self)
