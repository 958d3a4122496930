"""The state of one trace: its values, their names, and all that it assumed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar, cast

from pypto.error import FeError
from pypto.graph import ir, ops, scalars
from pypto.graph.bounds import upper_bound
from pypto.graph.builder import Builder, argument, current_builder
from pypto.graph.dtypes import BOOL, F32, FLOATS, DataType, Number
from pypto.graph.ir import Value, ancestors
from pypto.graph.scalars import Call, Expr, Scalar, Var
from pypto.source import Location
from pypto.tracing.assumptions import Assumptions
from pypto.tracing.computation import (
    CheckFailure,
    DataCheck,
    Guard,
    HostGuard,
    HostScalar,
    TensorType,
)
from pypto.tracing.frames import current_location
from pypto.tracing.trips import DataDependent, Treatments, Trip

S = TypeVar("S", bound=ir.Statement)

MAX_VALUES = 50_000
"""A loop may be unrolled, so this also stops a golden that would never end."""


def current_trace() -> Trace:
    return cast(Trace, current_builder())


def error(message: str) -> FeError:
    """An error at the golden's current line."""
    return FeError(message, current_location())


def frozen_axis(extent: Scalar, use: str) -> FeError:
    current_trace().require_known(scalars.variables_of(extent))
    names = ", ".join(sorted(axis.name for axis in scalars.variables_of(extent)))
    return error(
        f"{use} would fix the dynamic axis {names} to one size. Write it as operations on whole "
        f"tensors, or give {names} a constant extent in the SPEC"
    )


def data_dependent(what: str, instead: str) -> FeError:
    message = f"{what} depends on the values in a tensor, which a trace cannot know. {instead}"
    return DataDependent(message, current_location())


def only_the_kernel_knows(what: str) -> FeError:
    return error(
        f"{what} depends on a loop's variable or on the values in a tensor. Such a number can be "
        "an index, a bound, a length, a condition or an operand of a tensor"
    )


def random_numbers(name: str) -> FeError:
    return error(
        f"{name} draws random numbers, so no kernel can be compared with this golden. "
        "Pass them in as an input tensor"
    )


def too_many_operations() -> FeError:
    return error(
        f"the golden takes more than {MAX_VALUES} operations, with its loops unrolled. "
        "Replace loops over elements or rows by operations on whole tensors"
    )


def unsupported(name: str) -> FeError:
    return error(f"{name} is not supported. Write it with the operations in docs/goldens.md")


def filled(shape: Sequence[Scalar], number: Number | Expr, dtype: DataType) -> Value:
    """`ops.full`, which remembers a float that is rounded, in case it stands for float64."""
    if (
        dtype not in FLOATS
        or isinstance(number, Expr)
        or not abs(dtype.convert(number) - number) > 0
    ):
        return ops.full(shape, number, dtype)
    fill, shape = dtype.convert(number), tuple(shape)
    return ops.full.record((), dtype, shape, shape, fill=fill, unrounded=float(number))


def unrounded(value: Value) -> float | None:
    """The number that was asked for, if `value` is a float32 constant."""
    number = ops.constant_of(value) if value.dtype is F32 else None
    return None if number is None else float(value.attrs.get("unrounded", number))


@dataclass(frozen=True)
class TracedResult:
    value: Value
    was_float64: bool
    handle: object


@dataclass(frozen=True)
class Selection:
    """The rows that a mask keeps."""

    count: Var
    mask: Value
    refusal: FeError
    sources: dict[Value, Value] = field(default_factory=dict)
    """For each tensor that stands for selected rows, all the rows."""


@dataclass(frozen=True)
class _Assumption:
    guard: HostGuard
    parameters: frozenset[str]
    mentions_axes: bool


class Trace(Builder):
    """A builder that shares equal values and takes its location from the golden's stack."""

    def __init__(
        self, axes: Mapping[str, Var], extents: Mapping[str, int], loops: Treatments | None = None
    ) -> None:
        super().__init__()
        self.loops = loops or Treatments()
        self.root = Trip(error)
        self.trips: list[Trip] = []
        """Of the loops and arms that are being traced, outermost first."""
        self.run_time: set[Var] = set()
        """Their variables, and what is read from tensors."""
        self.quotients: dict[Value, tuple[Scalar, Scalar] | None] = {}
        """The Python floats that come from those: each with its two integers, if a quotient."""
        self.at_border: Callable[[], None] = lambda: None
        """Called when a loop or an arm begins or ends."""
        self.weight = 0
        """The number of ops so far that take much code."""
        self.has_collected = False
        """Whether some list holds a stand-in for several items."""
        self.examples = _example_extents(axes, extents)
        self.variables: dict[str, list[Value]] = {}
        self.host_scalars: dict[str, HostScalar] = {}
        self.guards: dict[Scalar, Guard] = {}
        self.pinned: set[str] = set()
        self.notes: dict[str, str] = {}
        self.assumed = Assumptions()
        self.selections: dict[Var, Selection] = {}
        self.exact_quotients: set[Scalar] = set()
        self.checks: dict[Value, DataCheck] = {}
        """By condition."""
        self.index_checks: dict[tuple[Value, Scalar], DataCheck] = {}
        """By the index, and the extent that it must lie within."""
        self.asserted: list[Value] = []
        """Comparisons of data whose two sides the golden insists are equal."""
        self.detour: FeError | None = None
        """Set where autograd's gradient may be another than that of the traced math."""
        self.saturating: set[DataType] = set()
        """The low-bit floats into which the golden's library saturates."""
        self.float64: set[Value] = set()
        self.float64_line: Location | None = None
        self._unsettled: list[Value] = []
        self._is_updating = False
        self._assumptions: dict[str, _Assumption] = {}
        self._refusals: dict[Value, FeError] = {}
        self._known: dict[Hashable, Value] = {}
        self._name_depths: dict[Value, int] = {}

    def __enter__(self) -> Trace:
        super().__enter__()
        return self

    @property
    def location(self) -> Location | None:
        return current_location()

    @location.setter
    def location(self, _: Location | None) -> None:
        pass

    def add(self, statement: S) -> S:
        assert isinstance(statement, Value)
        if self.loops.longest is not None and statement.op in (ops.full, ops.iota):
            statement.shape = tuple(map(self.as_extent, statement.shape))
        statement.valid = statement.shape  # guards make it so where no proof does
        # The text tells 0.0 from -0.0, which compare equal.
        attrs = tuple(statement.attrs.items()), repr(statement.attrs.get("fill"))
        key = statement.op, statement.inputs, attrs, statement.dtype, statement.shape
        if key not in self._known:
            if len(self.body) >= MAX_VALUES:
                raise too_many_operations()
            self._known[key] = super().add(statement)
            self.weight += statement.op in (ops.matmul, ops.argsort, ops.loop)
        self._unsettled.append(self._known[key])
        if isinstance(statement.op, ops.Movement) and not self.float64.isdisjoint(statement.inputs):
            self.float64.add(self._known[key])  # a view may be read again at any time
        return cast(S, self._known[key])

    def settle(self, is_float64: bool) -> None:
        """Says whether the library computes in float64 the values recorded since the last call."""
        if is_float64:
            self.float64.update(self._unsettled)
            self.float64_line = self.float64_line or self.location
        self._unsettled.clear()

    def narrowed(self, value: Value) -> Value:
        """A float64 value as float32: the same numbers here, but no longer to be refined."""
        if value.op is ops.full:
            value = ops.full(value.shape, value.attrs["fill"], F32)
        else:
            value = ops.reshape.record([value], F32, value.shape, value.shape)
            self.float64.discard(value)
        self.settle(False)
        return value

    def load(self, name: str, kind: TensorType) -> Value:
        value = ops.load(argument(name, kind.shape, kind.dtype))
        value.name = name
        return value

    def host_scalar(self, expression: str) -> Value:
        if expression not in self.host_scalars:
            value = ops.load(argument(f"host_scalar_{len(self.host_scalars)}", (), F32))
            self.host_scalars[expression] = HostScalar(value, expression)
        self._unsettled.append(self.host_scalars[expression].value)
        return self.host_scalars[expression].value

    def bind(self, name: str, value: Value) -> None:
        """A value keeps its first name, unless a caller further out gives it one."""
        self.variables.setdefault(name, []).append(value)
        location = self.location
        if location is None or value.op is ops.load or (value.op is ops.full and not value.rank):
            return
        depth = len(list(location.chain()))
        if depth < self._name_depths.get(value, depth + 1) and name != "_":
            value.name, self._name_depths[value] = name, depth

    def bind_constant(self, name: str) -> None:
        """Keeps the place of an array that is worked out while tracing and has no value yet."""
        self.variables.setdefault(name, []).append(self.load(name, TensorType((), F32)))

    def can_look_through(self, value: Value) -> bool:
        """A named value may be a module's boundary, so simplifications leave it in use."""
        return not value.name or self._is_updating

    @contextmanager
    def updating(self) -> Iterator[None]:
        """While a tensor is being written to, its earlier states are no boundaries."""
        before, self._is_updating = self._is_updating, True
        try:
            yield
        finally:
            self._is_updating = before

    def refuse_if_used(self, value: Value, refusal: FeError) -> None:
        self._refusals.setdefault(value, refusal)

    def add_selection(self, selection: Selection) -> Selection:
        self.selections[selection.count], self.examples[selection.count] = selection, 2
        self.loops.has_selections = True
        return selection

    def require_known(self, axes: Iterable[Var]) -> None:
        """Refuses the length of a selection, which not even the wrapper can know."""
        for axis in axes:
            if axis in self.selections:
                raise self.selections[axis].refusal
            if axis in self.run_time:
                raise only_the_kernel_knows("this number")

    def is_run_time(self, *numbers: Scalar) -> bool:
        return bool(self.run_time) and not self.run_time.isdisjoint(scalars.variables_of(*numbers))

    @property
    def innermost(self) -> Trip:
        return self.trips[-1] if self.trips else self.root

    @property
    def steps(self) -> list[Value]:
        """Those that the kernel has taken on its way here."""
        return [step for trip in (self.root, *self.trips) for step in trip.steps]

    def new_run_time(self, variable: Var) -> Var:
        self.run_time.add(variable)
        self.innermost.variables.add(variable)
        self.examples[variable] = 2
        return variable

    def take(self, step: ops.ScalarRead | ops.Proviso, *tensor: Value) -> None:
        value = Value(ops.step, tensor, {"step": step}, BOOL, (), (), self.location)
        self.body.append(value)
        self.innermost.steps.append(value)

    def insist(self, condition: Scalar, problem: str, raises: type[Exception] = ValueError) -> None:
        """The kernel fails, and leaves the rest of the trip undone, unless `condition` holds."""
        provisos = ops.provisos_among(self.steps)
        if condition != 1 and all(proviso.condition != condition for proviso in provisos):
            message = f"{problem} ({self.location.short})" if self.location else problem
            self.take(ops.Proviso(condition, CheckFailure(raises.__name__, message, len(provisos))))

    def is_read(self, *numbers: Scalar) -> bool:
        """Whether one depends on a tensor, and not just on the variables of loops."""
        read = self.run_time - {trip.index for trip in self.trips}
        return not read.isdisjoint(scalars.variables_of(*numbers))

    def bound_of(self, extent: Scalar) -> Scalar | None:
        return upper_bound(extent, frozenset(self.examples.keys() - self.run_time))

    def note_cut(self, extent: Scalar) -> None:
        if (most := self.bound_of(extent)) is not None:
            self.loops.sliced[most] = None

    def as_extent(self, count: Scalar) -> Scalar:
        """Equal counts get equal extents, with a bound by which memory can be set aside."""
        longest = self.loops.longest
        if longest is None or not self.is_read(count) or self.bound_of(count) is not None:
            return count
        if isinstance(count, Call) and count.function == "max" and count.args[1:] == (0,):
            count = count.args[0]
        fits = scalars.logical_and(scalars.less(-1, count), scalars.less_equal(count, longest))
        self.insist(fits, f"a length must be from 0 to {longest}")
        return scalars.clamp(count, 0, longest)

    def note(self, topic: str, text: str) -> None:
        location = self.location
        self.notes.setdefault(topic, f"{location.short}: {text}" if location else text)

    def example(self, scalar: Scalar) -> int:
        return scalars.evaluate(scalar, self.examples)

    def decide(self, condition: Scalar, outcome: bool | None = None) -> bool:
        """Settles a condition on the dynamic axes, by proof if possible and else with a guard."""
        condition = scalars.truth(condition)
        if not isinstance(condition, Expr):
            return bool(condition)
        if self.is_run_time(condition):
            if outcome is None:
                raise only_the_kernel_knows("this condition")
            assumed = condition if outcome else scalars.logical_not(condition)
            self.insist(assumed, f"this needs {assumed}")
            return outcome
        self.require_known(condition.variables)
        if outcome is None:
            outcome = bool(self.example(condition))
        assumed = condition if outcome else scalars.logical_not(condition)
        if _fixes_an_axis(assumed):
            raise frozen_axis(assumed, f"assuming {assumed}")
        self.guards.setdefault(assumed, Guard(assumed, self.location))
        return outcome

    def assume(self, expression: str, parameters: frozenset[str], mentions_axes: bool) -> None:
        guard = HostGuard(expression, self.location)
        self._assumptions.setdefault(expression, _Assumption(guard, parameters, mentions_axes))

    def pin(self, parameters: Collection[str]) -> None:
        self.pinned.update(parameters)

    def host_guards(self) -> list[HostGuard]:
        return [
            assumption.guard
            for assumption in self._assumptions.values()
            if assumption.mentions_axes or not assumption.parameters <= self.pinned
        ]

    def refuse_among(self, live: Collection[Value]) -> None:
        for value, refusal in self._refusals.items():
            if value in live:
                raise refusal
        visible = set[Var]().union(*(trip.variables for trip in (self.root, *self.trips)))
        for value in live if self.selections or self.run_time else ():
            self.require_known(ops.variables_in(value) - visible)

    def live_values(self, roots: Sequence[Value]) -> list[Value]:
        self.refuse_among(live := ancestors(roots))
        return [value for value in self.body if isinstance(value, Value) and value in live]


def _fixes_an_axis(condition: Scalar) -> bool:
    if not isinstance(condition, Call) or condition.function != "eq0":
        return False
    atoms = {atom for monomial, _ in scalars.terms_of(condition.args[0]) for atom in monomial}
    return len(atoms) == 1 and isinstance(atoms.pop(), Var)


def _example_extents(axes: Mapping[str, Var], given: Mapping[str, int]) -> dict[Var, int]:
    """Sizes that settle what cannot be proved: large, round, distinct and never 1."""
    examples: dict[Var, int] = {}
    for number, (name, axis) in enumerate(axes.items()):
        size = given[name] if given.get(name, 0) > 1 else 256 * (number + 2)
        if axis.upper is not None:
            size = min(size, scalars.evaluate(axis.upper, examples))
        if axis.lower is not None:
            size = max(size, scalars.evaluate(axis.lower, examples))
        examples[axis] = size
    return examples
