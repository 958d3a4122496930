"""Cuts a traced golden into modules, where the YAML's outputs match its variables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import expressions
from orchestrator.design.documents.facts import TensorEntry
from orchestrator.design.documents.interfaces import Interfaces
from orchestrator.design.documents.notation import is_unnamed
from orchestrator.design.understanding.dtypes import on_chip
from orchestrator.design.understanding.patterns import show
from orchestrator.printing.phase import Module
from pypto.graph import ops, scalars
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar
from pypto.tracing.computation import Computation


@dataclass(frozen=True)
class Origin:
    """Where a run of the golden yields a module's output."""

    variable: str | None
    """None for a value that the golden returns."""
    position: int
    """Among the variable's bindings, or among the returned values."""

    def value_in(self, computation: Computation) -> Value:
        values = computation.variables[self.variable] if self.variable else computation.outputs
        return values[self.position]


Origins = list[dict[str, Origin]]
"""For each module, by output."""


def describe(value: Value) -> str:
    return f"{value.dtype.value}{show(value.shape)}"


def has_shape(value: Value, entry: TensorEntry, symbols: Mapping[str, Scalar]) -> bool:
    """An extent with a symbol that no input binds, such as `D_out`, matches any."""
    if entry.shape is None:
        return True
    written, actual = list(entry.shape), list(value.shape)
    if "..." in written and len(actual) >= len(written) - 1:
        at = written.index("...")
        del actual[at : at + len(actual) - len(written) + 1], written[at]
    if written == ["1"] and not actual:
        return True
    for extent, found in zip(written, actual, strict=False):
        try:
            if not is_unnamed(extent) and not _agree(expressions.to_scalar(extent, symbols), found):
                return False
        except ValueError:
            continue
    return len(written) == len(actual)


def _agree(declared: Scalar, found: Scalar) -> bool:
    """At large, round sizes: `N - 1` stands for a slice that is really `max(N - 1, 0)` long."""
    axes = sorted(scalars.variables_of(declared, found), key=lambda axis: axis.serial)
    probes = ({axis: 26880 * (7 * at + step) for at, axis in enumerate(axes)} for step in (2, 5))
    return all(scalars.evaluate(declared - found, probe) == 0 for probe in probes)


def has_dtype(value: Value, entry: TensorEntry) -> bool:
    if entry.dtypes == ("int",):
        return value.dtype.is_integer
    return not on_chip(entry) or value.dtype in on_chip(entry)


def contradiction(entry: TensorEntry, value: Value) -> DesignError:
    declared = " / ".join(entry.dtypes) + ("" if entry.shape is None else show(entry.shape))
    where = f" at {value.location}" if value.location else ""
    return DesignError(
        Problem.CONTRADICTION,
        f"`{entry.name}` is declared {declared}, but the golden makes it {describe(value)}{where}; "
        "correct one of them",
        entry.location,
    )


def carry_over(origins: Origins, base: Computation, other: Computation) -> Origins:
    """The same boundaries in a trace at other dtypes or flags."""

    def twin(origin: Origin) -> Origin:
        if origin.variable is None:
            return origin
        bindings = other.variables.get(origin.variable, [])
        if len(bindings) == len(base.variables[origin.variable]):
            return origin
        model = origin.value_in(base)
        alike = [at for at, value in enumerate(bindings) if value.rank == model.rank]
        if not alike:
            message = f"the golden does not bind `{origin.variable}` for these arguments"
            raise DesignError(Problem.CONTRADICTION, message, model.location)
        same_line = [at for at in alike if bindings[at].location == model.location]
        is_last = origin.position == len(base.variables[origin.variable]) - 1
        return Origin(origin.variable, (alike if is_last else same_line or alike)[-1])

    if len(other.outputs) != len(base.outputs):
        message = "the golden returns another number of values for these arguments"
        raise DesignError(Problem.CONTRADICTION, message)
    return [{name: twin(origin) for name, origin in outputs.items()} for outputs in origins]


def ancestors(roots: Iterable[Value], boundary: Iterable[Value] = ()) -> set[Value]:
    """`roots` and all that they are computed from, short of `boundary`."""
    stops, found, pending = set(boundary), set[Value](), list(roots)
    while pending:
        if (value := pending.pop()) not in found and value not in stops:
            found.add(value)
            pending += value.inputs
    return found


def cut(computation: Computation, origins: Origins, titles: list[tuple[str, str]]) -> list[Module]:
    """Each value goes to the first module that needs it. `titles`: names and descriptions."""
    modules: list[Module] = []
    taken: set[Value] = set()
    for (name, description), sources in zip(titles, origins, strict=True):
        outputs = {output: origin.value_in(computation) for output, origin in sources.items()}
        for output, value in outputs.items():
            _keep_alive(computation, value, output)
        own = ancestors(outputs.values(), taken)
        taken |= own
        values = tuple(value for value in computation.values if value in own)
        modules.append(Module(len(modules) + 1, name, description, values, outputs))
    return modules


def _keep_alive(computation: Computation, value: Value, name: str) -> None:
    """A module may have an output that the golden computes and then has no use for."""
    if value in computation.values:
        return
    if value.op is ops.load:
        raise DesignError(
            Problem.CONTRADICTION,
            f"no result of the golden depends on `{name}`; take it out of its module's outputs",
            value.location,
        )
    for operand in value.inputs:
        _keep_alive(computation, operand, name)
    computation.values.append(value)


def check_dataflow(
    interfaces: Interfaces, modules: list[Module], primary: Mapping[str, Value | None]
) -> None:
    """A module may use only what it lists. `primary` is by the YAML's names."""
    for entry, module in zip(interfaces.modules, modules, strict=True):
        listed = [
            modules[wire.module - 1].outputs[wire.name] if wire.module else primary.get(wire.name)
            for wire in entry.inputs
        ]
        used = ancestors(module.outputs.values(), filter(None, listed))
        for later in modules[module.id :]:
            for name, value in later.outputs.items():
                is_early = value in module.values and value not in module.outputs.values()
                if is_early and value.inputs:
                    raise DesignError(
                        Problem.CONTRADICTION,
                        f"in the golden, module {module.id} needs `{name}`, which module "
                        f"{later.id} makes; put the modules in the golden's order",
                        entry.location,
                    )
        if unlisted := [name for name, value in primary.items() if value in used]:
            wires = [
                f"{{name: {name}, source: module_{earlier.id}}}"
                for earlier in reversed(modules[: module.id - 1])
                for name, value in earlier.outputs.items()
                if value in used and primary[unlisted[0]] in ancestors([value])
            ]
            wire = wires[0] if wires else f"{{name: {unlisted[0]}, source: primary}}"
            raise DesignError(
                Problem.CONTRADICTION,
                f"in the golden, module {module.id} uses a tensor that it does not list; add "
                f"{wire} to its inputs",
                entry.location,
            )
