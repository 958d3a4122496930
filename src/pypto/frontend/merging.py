"""What a slot holds where paths meet: after a branch, and at the top and the end of a loop.

Each path describes its value by a form. Forms are joined, each path sends its value to the slot's
home as the joint form requires, and the meeting point receives it from there.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NoReturn

from pypto.error import FeError
from pypto.frontend.capture import Capture, Scope, current_capture
from pypto.frontend.contents import Contents, Merged, same_memory
from pypto.frontend.dialect import Bundle, Dialect
from pypto.frontend.forms import (
    ConflictForm,
    ConstantForm,
    Form,
    ScalarForm,
    SequenceForm,
    TensorForm,
)
from pypto.frontend.slots import UNBOUND, Slot, SlotState, Watch
from pypto.frontend.symbolic import is_scalar, to_scalar
from pypto.frontend.tensor import HandleSlot, Tensor
from pypto.graph import ir, scalars
from pypto.graph.scalars import Expr, Scalar
from pypto.source import Location


class Conflict:
    """Stands for a variable on which the paths disagree. That is an error only if it is used."""

    def __init__(self, message: str) -> None:
        self.message = message

    def refuse(self, *_: object) -> NoReturn:
        raise FeError(self.message)

    def __getattr__(self, name: str) -> NoReturn:
        self.refuse()

    __repr__ = __bool__ = __index__ = __float__ = __iter__ = __len__ = __call__ = refuse


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"):
    setattr(Conflict, f"__{_name}__", Conflict.refuse)
    setattr(Conflict, f"__r{_name}__", Conflict.refuse)
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "getitem", "setitem", "format"):
    setattr(Conflict, f"__{_name}__", Conflict.refuse)


def contents_of(value: object) -> Contents | None:
    if isinstance(value, Tensor):
        return value.contents
    return value if isinstance(value, Contents) else None


def describe(value: Any) -> Form:
    if isinstance(value, Conflict):
        return ConflictForm("of different kinds on different paths")
    if contents := contents_of(value):
        if contents.holds_nothing():
            return None
        parameter = contents.is_parameter or (
            isinstance(contents, Merged) and not contents.writable
        )
        return TensorForm(
            contents.shape, contents.dtype, contents.valid, parameter, contents.likely_valid
        )
    if is_scalar(value):
        return ScalarForm(to_scalar(value), value)
    if type(value) in (list, tuple) or hasattr(type(value), "_make"):
        return SequenceForm(type(value), tuple(map(describe, _items(value))))
    return None if value is UNBOUND else ConstantForm(value)


def _items(sequence: Any) -> Sequence[Any]:
    return sequence.parts() if isinstance(sequence, Bundle) else tuple(sequence)


def join(a: Form, b: Form) -> Form:
    if a is None or b is None or isinstance(a, ConflictForm) or a == b:
        return a or b
    if converted := current_capture().part(Dialect).join(a, b):
        return converted
    match a, b:
        case ScalarForm(), ScalarForm():
            return ScalarForm(None)
        case TensorForm() as x, TensorForm() as y if (x.shape, x.dtype) == (y.shape, y.dtype):
            valid = tuple(u if u == v else None for u, v in zip(x.valid, y.valid, strict=True))
            return replace(x, valid=valid, may_be_parameter=x.may_be_parameter | y.may_be_parameter)
        case SequenceForm() as s, SequenceForm() as t if str(s) == str(t):
            return SequenceForm(s.kind, tuple(map(join, s.items, t.items)))
        case _, ConflictForm():
            return b
    return ConflictForm(f"{a} on one path and {b} on another")


def seen_from(scope: Scope, form: Form) -> Form:
    """`form` without the expressions that mean nothing in `scope`."""
    owners = current_capture().owners

    def kept(value: Scalar | None) -> Scalar | None:
        variables = value.variables if isinstance(value, Expr) else ()
        return value if all(v in owners and scope.sees(owners[v]) for v in variables) else None

    match form:
        case ScalarForm(value) if kept(value) is None:
            return ScalarForm(None)
        case TensorForm(shape) if None in map(kept, shape):
            return ConflictForm(f"{form}, which changes at run time,")
        case TensorForm():
            return replace(form, valid=tuple(map(kept, form.valid)))
        case SequenceForm(kind, items):
            return SequenceForm(kind, tuple(seen_from(scope, item) for item in items))
    return form


def _home(capture: Capture, slot: Slot, form: TensorForm) -> ir.Buffer:
    key = form.shape, form.dtype
    if key not in slot.homes:
        slot.homes[key] = capture.new_buffer(slot.name, *key, slot.birth)
        capture.homes.add(slot.homes[key].storage)
    return slot.homes[key]


def _cell(capture: Capture, slot: Slot, suffix: str = "") -> ir.Cell:
    if suffix not in slot.cells:
        slot.cells[suffix] = capture.new_cell(slot.name + suffix, slot.birth)
    return slot.cells[suffix]


def _part(slot: Slot, index: int) -> Slot:
    return slot.parts.setdefault(index, Slot(f"{slot.name}_{index}", slot.birth))


def send(slot: Slot, form: Form, value: Any) -> None:
    capture = current_capture()
    if describe(value) is None:
        return
    match form:
        case ScalarForm(None):
            capture.set_cell(_cell(capture, slot), to_scalar(value))
        case TensorForm():
            contents, home = contents_of(value), _home(capture, slot, form)
            assert contents
            if not (
                isinstance(contents, Merged) and contents.home is home and contents.is_at_home()
            ):
                capture.store(contents.read(), home)
                slot.at_home = None
            for axis, extent in enumerate(contents.valid):
                if form.valid[axis] is None:
                    capture.set_cell(_cell(capture, slot, f"_valid{axis}"), extent)
        case SequenceForm(_, items):
            parts = _items(capture.part(Dialect).conform(value, form))
            for index, item in enumerate(items):
                send(_part(slot, index), item, parts[index])


def send_to_existing_home(slot: Slot) -> None:
    """For a name first bound in a loop: an arm that does not bind it finds it there next trip."""
    form = seen_from(current_capture().root, describe(slot.get()))
    if isinstance(form, TensorForm) and (form.shape, form.dtype) in slot.homes:
        send(slot, replace(form, valid=(None,) * len(form.shape)), slot.get())
    elif isinstance(form, ScalarForm) and slot.cells:
        send(slot, ScalarForm(None), slot.get())


def _receive(capture: Capture, slot: Slot, form: Form, where: Location | None) -> SlotState:
    match form:
        case ScalarForm(None):
            variable = capture.own(capture.get_cell(_cell(capture, slot)))
            return SlotState(capture.part(Dialect).integer(variable), None)
        case ScalarForm(_, value) | ConstantForm(value):
            return SlotState(value, None)
        case TensorForm(shape):
            valid = tuple(
                capture.own(capture.get_cell(_cell(capture, slot, f"_valid{axis}"), 0, shape[axis]))
                if extent is None
                else extent
                for axis, extent in enumerate(form.valid)
            )
            merged = Merged(slot, _home(capture, slot, form), valid, not form.may_be_parameter)
            merged.likely_valid = form.likely_valid
            return SlotState(merged if isinstance(slot, HandleSlot) else Tensor.of(merged), merged)
        case SequenceForm(kind, items):
            parts = [_receive(capture, _part(slot, i), x, where).value for i, x in enumerate(items)]
            return SlotState(getattr(kind, "_make", kind)(parts), None)
        case ConflictForm(sides):
            place = f" at {where.short}" if where else ""
            message = (
                f"{slot.name} is {sides} through the loop or branch{place}. Only integers, and "
                "tensors of one shape and dtype, can depend on the path taken at run time"
            )
            return SlotState(Conflict(message), None)
    return SlotState(UNBOUND, None)


def receive(slot: Slot, form: Form, where: Location | None, otherwise: Any) -> None:
    """Gives `slot` what the paths sent, or `otherwise` if none had anything."""
    state = _receive(current_capture(), slot, form, where) if form else SlotState(otherwise, None)
    slot.restore(state)


def one_memory(values: Iterable[Any]) -> bool:
    """Whether all are the same tensor, up to in-place reshapes."""
    first, *others = map(contents_of, values)
    return first is not None and all(x is not None and same_memory(first, x) for x in others)


@dataclass
class Arm:
    """One finished path, and the slots that it changed."""

    scope: Scope
    changes: dict[Slot, SlotState]


def merge_arms(capture: Capture, watch: Watch, arms: Sequence[Arm], where: Location | None) -> None:
    """Leaves each slot with the value from whichever arm runs."""
    outer = capture.scope
    slots = list(dict.fromkeys(slot for arm in arms for slot in arm.changes))
    values: dict[Slot, list[Any]] = {slot: [] for slot in slots}
    found: dict[Slot, list[Form]] = {slot: [] for slot in slots}
    aliases = set()
    for arm in arms:
        watch.rewind(arm.changes)
        with capture.visiting(arm.scope):
            for slot in slots:
                found[slot].append(describe(slot.get()))
                if slot.get() is not UNBOUND:
                    values[slot].append(slot.get())

    forms = {}
    for slot in slots:
        # What only some arms bind may be left over from an earlier trip of an enclosing loop.
        partial = len(values[slot]) < len(arms)
        forms[slot] = seen_from(capture.root if partial else outer, reduce(join, found[slot]))
        if values[slot] and _is_one_handle(values[slot], forms[slot], partial):
            aliases.add(slot)

    for arm in arms:
        watch.rewind(arm.changes)
        with capture.visiting(arm.scope):
            for slot in slots:
                if slot not in aliases:
                    send(slot, forms[slot], slot.get())
    watch.rewind()
    for slot in slots:
        form = None if slot in aliases else forms[slot]
        receive(slot, form, where, otherwise=values[slot][0] if values[slot] else UNBOUND)


def _is_one_handle(values: Sequence[Any], form: Form, partial: bool) -> bool:
    """Whether the arms agree on a handle, which must then keep its identity."""
    if not partial and all(value is values[0] for value in values):
        return contents_of(values[0]) is not None
    if not all(isinstance(value, Tensor) and value.is_parameter for value in values):
        return False
    return one_memory(values) and (len(values) == 1 or isinstance(form, TensorForm))


def select_scalar(condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
    """`scalars.select`, in a shape that the prover follows when the arms are conditions."""
    if all(arm == scalars.truth(arm) for arm in (if_true, if_false)):
        if if_false == 0:
            return scalars.logical_and(condition, if_true)
        if if_true == 1:
            return scalars.logical_or(condition, if_false)
    return scalars.select(condition, if_true, if_false)
