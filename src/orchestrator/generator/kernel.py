"""The generator's pipeline, from one variant of a phase to the body of a kernel."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.computation import Check, TensorType
from orchestrator.generator.blocks import Blocking
from orchestrator.generator.coverage import covered_failures
from orchestrator.generator.dataflow import Dataflow
from orchestrator.generator.emit import emit
from orchestrator.generator.flatten import flatten
from orchestrator.generator.long_products import products_in_range
from orchestrator.generator.memory import Memory, in_memory
from orchestrator.generator.online import OnlineSoftmax
from orchestrator.generator.products import direct_operands
from orchestrator.generator.program import Body, Branch, Call, IfChecksPassed, Tensor, finish
from orchestrator.generator.regions import wide_axes
from orchestrator.generator.resident import resident_plans
from orchestrator.generator.rows import group_rows
from orchestrator.generator.schedule import Schedule, schedule
from orchestrator.generator.sharing import share_reductions
from orchestrator.generator.simplify import simplify
from orchestrator.generator.sorting import reshape_sorts
from orchestrator.generator.transposes import delay_transposes
from orchestrator.generator.unbounded import block_whole_axes
from orchestrator.generator.variants import all_variants, tensor_parameters, translated
from orchestrator.generator.widening import UNROUNDED, widen_softmax
from orchestrator.phase import Phase
from pypto.error import FeError
from pypto.graph import ops, scalars
from pypto.graph.builder import Builder, argument
from pypto.graph.dtypes import F32
from pypto.graph.ir import Failure, Shape, Storage, Value
from pypto.graph.scalars import Scalar


@dataclass
class Kernel:
    inputs: dict[str, Tensor]
    scalars: Tensor | None
    outputs: list[Tensor] = field(default_factory=list)
    body: Body = field(default_factory=list)
    liberties: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Prefix:
    """An earlier phase that runs first, as it did in its own file, into the workspace."""

    phase: Phase
    function: str | None = None
    """Someone's kernel for all of it. Without one, it is generated again."""
    arguments: tuple[tuple[str | int | None, Shape], ...] = ()
    """What that takes, and in which shape: a parameter, an output's position, or the scalars."""
    takes_variant: bool = False


def host_scalars(phase: Phase) -> dict[Value, str]:
    """Those that the phase's results depend on."""
    needed = set(phase.results)
    for value in reversed(phase.computation.values):
        if value in needed:
            needed.update(value.inputs)
    return {x.value: x.expression for x in phase.computation.host_scalars if x.value in needed}


def build_kernel(
    phase: Phase,
    variant: int,
    signature: Mapping[str, TensorType],
    expressions: Sequence[str],
    output_shapes: Sequence[Shape] | None,
    prefixes: Sequence[Prefix],
) -> Kernel:
    """`phase` is that `variant`. `expressions` are the scalars that the wrapper passes."""
    parameters = tensor_parameters(phase)
    inputs = {
        name: in_memory(name, translated(kind.shape, phase), parameters.get(name, kind).dtype)
        for name, kind in signature.items()
    }
    table = in_memory("scalars", (1, len(expressions)), F32) if expressions else None
    kernel, memory = Kernel(inputs, table), Memory()
    sources: dict[Storage, tuple[Tensor, int | None]] = {
        value.attrs["buffer"].storage: (inputs[name], None) for name, value in parameters.items()
    }
    for scalar in phase.computation.host_scalars:
        if scalar.expression in expressions and table:
            sources[scalar.value.attrs["buffer"].storage] = (
                table,
                expressions.index(scalar.expression),
            )

    known: dict[Value, Value] = {}
    for prefix in prefixes:
        earlier = all_variants(prefix.phase)[variant]
        if prefix.function is None:
            flow = _prepared(earlier, known, [*earlier.updates.values()])
            results = [*earlier.outputs.items(), *earlier.updates.items()]
            targets = [*map(memory.declare, _tensors_for(results, flow.outputs))]
            kernel.body += _arms(earlier, flow, sources, targets, memory, kernel.liberties)
        else:
            results = [*earlier.outputs.items()]
            if earlier.updates:  # it has made the checks and the writes
                phase = replace(phase, is_whole=False)
            targets = [
                memory.declare(in_memory(f"{name}_workspace", x.shape, x.dtype))
                for name, x in earlier.outputs.items()
            ]
            given: dict[str | int | None, Tensor | None] = {None: table}
            given.update([*inputs.items(), *enumerate(targets)])
            args: list[object] = [
                memory.alias(tensor, translated(shape, phase) or tensor.shape)
                for source, shape in prefix.arguments
                if (tensor := given[source])
            ]
            args += [variant] * prefix.takes_variant
            kernel.body.append(Call(None, prefix.function, tuple(args), unit="user"))
        for (name, value), target in zip(results, targets, strict=True):
            with Builder():
                known[value] = ops.load(argument(name, value.shape, value.dtype))
            known[value].name, target.name = name, f"{name}_workspace"
            sources[known[value].attrs["buffer"].storage] = target, None

    flow, checks = _with_checks(phase, known)
    kernel.outputs = targets = _tensors_for(phase.outputs.items(), flow.outputs)
    if output_shapes is not None:
        shapes = (translated(shape, phase) for shape in output_shapes)
        kernel.outputs = [
            replace(x, shape=s, valid=s) for x, s in zip(targets, shapes, strict=True)
        ]
        targets = [memory.alias(x, y.shape) for x, y in zip(kernel.outputs, targets, strict=True)]
    updates = [(f"{name}_updated", value) for name, value in phase.updates.items()]
    staged = [*map(memory.declare, _tensors_for(updates, flow.outputs[len(targets) :]))]
    places: list[Tensor | Failure] = [*targets, *staged, *(check.failure for check in checks)]
    kernel.body += _arms(phase, flow, sources, places, memory, kernel.liberties)
    if staged:
        written = _write_back(phase, staged, [inputs[name] for name in phase.updates], memory)
        kernel.body += [IfChecksPassed(written)] if phase.checks else written
    kernel.body = finish([*memory.prologue, *kernel.body])
    return kernel


def _with_checks(phase: Phase, known: Mapping[Value, Value]) -> tuple[Dataflow, list[Check]]:
    """The outputs, the updates, and then the conditions of those checks that no lookup makes."""
    checks: list[Check] = []
    while True:
        more = [*phase.updates.values(), *(check.condition for check in checks)]
        flow = _prepared(phase, known, more)
        made = covered_failures(flow) | {check.failure for check in checks}
        if not (missing := [check for check in phase.checks if check.failure not in made]):
            return flow, checks
        checks += missing


def _write_back(
    phase: Phase, staged: Sequence[Tensor], arguments: Sequence[Tensor], memory: Memory
) -> Body:
    """Arguments are written last, so that the rest of the kernel reads them as they were."""
    loads, targets = [], []
    sources: dict[Storage, tuple[Tensor, int | None]] = {}
    for source, target in zip(staged, arguments, strict=True):
        shape = (scalars.product(target.shape),)
        with Builder():
            loads.append(ops.load(buffer := argument(source.name, shape, source.dtype)))
        loads[-1].name, sources[buffer.storage] = source.name, (source, None)
        targets.append(memory.alias(target, shape))
    flow = Dataflow(loads, loads, dict.fromkeys(loads, len(phase.modules) - 1))
    return _arms(phase, flow, sources, targets, memory, [])


def _prepared(phase: Phase, known: Mapping[Value, Value], more: Sequence[Value]) -> Dataflow:
    flow = Dataflow.of(phase, known, more)
    taken = {
        x.attrs["buffer"].storage for x in (*tensor_parameters(phase).values(), *known.values())
    }
    taken |= {value.attrs["buffer"].storage for value in host_scalars(phase)}
    for value in flow.values:
        if value.op is ops.load and value.attrs["buffer"].storage not in taken:
            raise FeError(f"{phase.stem} needs {value.name}, but its wrapper does not take it")
    tilings, axes = [module.tiling for module in phase.modules], phase.computation.axes
    fixed = [axes[name] for tiling in tilings for name in tiling.blocks if name in axes]
    flow = products_in_range(simplify(flow))
    if any(value.op is ops.matmul for value in flow.values):
        flow = simplify(group_rows(direct_operands(flow), fixed))
    if not any(module.tiling.vector_tile for module in phase.modules):  # those assume the layout
        flow = delay_transposes(flow, phase)
    # The wrapper hands over each output in the shape that suits the kernel.
    outputs = [x.inputs[0] if _regroups(x) else x for x in flow.outputs]
    flow = replace(flow, outputs=outputs).rewritten(lambda value: value)
    keep_rows = any(tiling.vector_tile for tiling in tilings)
    return simplify(reshape_sorts(flatten(flow, fixed=fixed, keep_rows=keep_rows), phase))


def _regroups(value: Value) -> bool:
    return value.op is ops.reshape and _wide(value.shape) != _wide(value.inputs[0].shape)


def _wide(shape: Shape) -> Shape:
    return tuple(shape[axis] for axis in wide_axes(shape))


def _tensors_for(results: Iterable[tuple[str, Value]], outputs: Sequence[Value]) -> list[Tensor]:
    return [
        in_memory(name, made.shape if made.shape == value.shape else _wide(made.shape), value.dtype)
        for (name, value), made in zip(results, outputs, strict=False)
    ]


def _arms(
    phase: Phase,
    flow: Dataflow,
    sources: Mapping[Storage, tuple[Tensor, int | None]],
    outputs: Sequence[Tensor | Failure],
    memory: Memory,
    liberties: list[str],
) -> Body:
    """The plan for any size, after any for rows that fit a block."""

    if not phase.exact and (widened := widen_softmax(flow)) is not flow:
        flow = widened
        liberties.append(UNROUNDED)

    def planned(bounds: Mapping[Scalar, int]) -> tuple[Dataflow, Schedule]:
        online = OnlineSoftmax(phase.exact, frozenset(bounds))
        blocked = online.apply(share_reductions(flow, phase, bounds))
        blocked = block_whole_axes(blocked, phase, bounds)
        liberties.extend(online.liberties)
        return blocked, schedule(blocked, Blocking(blocked, phase, bounds))

    blocked, plan = planned({})
    body = emit(blocked, plan, sources, outputs, memory)
    for bounds in reversed(resident_plans(phase, flow, plan.root)):
        resident = emit(*planned(bounds), sources, outputs, memory)
        fits = scalars.logical_and(*(scalars.less_equal(*bound) for bound in bounds.items()))
        body = (
            resident
            if fits == 1
            else body
            if fits == 0
            else [Branch(fits, max(bounds.values()), resident, body)]
        )
    return body
