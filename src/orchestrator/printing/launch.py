"""Reads off a hand-written wrapper which tensor it passes for each parameter of its kernel."""

from __future__ import annotations

import ast

from orchestrator.printing.kernel import Prefix
from orchestrator.printing.listing import Listing
from orchestrator.printing.module import UnnamedImplementation
from orchestrator.printing.phase import Phase
from orchestrator.printing.variants import tensor_parameters
from pypto.error import FeError
from pypto.graph import scalars
from pypto.graph.ir import Shape

_SAME_ELEMENTS = {
    *("reshape", "view", "flatten", "ravel", "squeeze", "unsqueeze", "expand_dims"),
    *("contiguous", "ascontiguousarray", "asarray", "require", "detach", "_prepare_input"),
}
_ADVICE = (
    "Its steps cannot be carried into later phases. Pass the kernel the inputs and the outputs, "
    "at most reshaped, or start from the generated file"
)


def launch_arguments(listing: Listing, phase: Phase, generated: UnnamedImplementation) -> Prefix:
    entry, wrapper = listing.entry, listing.function(f"{phase.stem}_wrapper")
    nodes = list(ast.walk(wrapper)) if wrapper else []
    calls = [x for x in nodes if isinstance(x, ast.Call) and ast.unparse(x.func) == entry.name]
    returned = [x.value for x in nodes if isinstance(x, ast.Return) and x.value]
    if not wrapper or len(calls) != 1 or len(returned) != bool(phase.outputs) or calls[0].keywords:
        problem = f"{phase.stem}_wrapper must call {entry.name} once, by position, and return once"
        raise FeError(f"{problem}. {_ADVICE}", listing.location(wrapper or entry))

    inputs = tensor_parameters(phase)
    origins: dict[str, str | None] = {name: name for name in inputs}
    for node in wrapper.body:
        for target, value in _assignments(node):
            origins[target] = _origin(value, origins) or (None if target in inputs else target)
    results = returned[0].elts if returned and isinstance(returned[0], ast.Tuple) else returned
    sources: dict[str | None, tuple[str | int | None, Shape]] = {
        _origin(result, origins): (position, value.shape)
        for position, (result, value) in enumerate(
            zip(results, phase.outputs.values(), strict=False)
        )
    }
    sources |= {name: (name, value.shape) for name, value in inputs.items()}

    kernel = generated.writers[0].kernel
    arguments: list[tuple[str | int | None, Shape]] = []
    takes_variant = False
    for parameter, passed in zip(entry.args.args, calls[0].args, strict=False):
        origin = _origin(passed, origins)
        if origin == "variant" and len(generated.writers) > 1:
            takes_variant = True
        elif origin == "scalars" and origin not in sources and kernel.scalars:
            arguments.append((None, ()))
        elif origin is not None and origin in sources:
            source, shape = sources[origin]
            shapes = [shape, *([kernel.outputs[source].shape] if isinstance(source, int) else [])]
            if (seen_as := _annotated_shape(parameter, shapes, listing)) is None:
                problem = f"the shape of {parameter.arg} does not follow from its annotation"
                raise FeError(f"{problem}. {_ADVICE}", listing.location(entry))
            arguments.append((source, seen_as))
        else:
            problem = f"{ast.unparse(passed)} is neither an input nor an output of the phase"
            raise FeError(f"{problem}. {_ADVICE}", listing.location(passed))
    return Prefix(phase, None, tuple(arguments), takes_variant)


def _assignments(node: ast.stmt) -> list[tuple[str, ast.expr]]:
    if not isinstance(node, ast.Assign):
        return []
    pairs = [(node.targets[0], node.value)]
    if isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple):
        pairs = list(zip(node.targets[0].elts, node.value.elts, strict=False))
    return [(target.id, value) for target, value in pairs if isinstance(target, ast.Name)]


def _origin(node: ast.expr, origins: dict[str, str | None]) -> str | None:
    """The variable whose elements an expression has, in their order."""
    if isinstance(node, ast.Name):
        return origins.get(node.id)
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _SAME_ELEMENTS:
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        return next(filter(None, (_origin(x, origins) for x in (*receiver, *node.args[:2]))), None)
    return None


def _annotated_shape(parameter: ast.arg, shapes: list[Shape], listing: Listing) -> Shape | None:
    """One of `shapes` if the annotation allows it, or else what its one open extent must be."""
    lists = (x for x in ast.walk(parameter) if isinstance(x, ast.List | ast.Tuple))
    entries = next((x.elts for x in lists if not any(isinstance(y, ast.List) for y in x.elts)), [])
    if not entries or ast.unparse(entries[-1]) == "...":
        return shapes[0]
    extents = [_integer(entry, listing) for entry in entries]
    for shape in shapes:
        pairs = zip(extents, shape or (1,), strict=False)
        if len(shape or (1,)) == len(extents) and all(n in (None, m) for n, m in pairs):
            return shape
    count, fixed = scalars.product(shapes[0]), scalars.product(n for n in extents if n is not None)
    rest = scalars.divide(count, fixed)
    if extents.count(None) > 1 or rest * fixed != count:
        return None
    return tuple(rest if extent is None else extent for extent in extents)


def _integer(node: ast.expr, listing: Listing) -> int | None:
    if isinstance(node, ast.Name) and node.id in listing.statements:
        node = dict(_assignments(listing.statements[node.id])).get(node.id, node)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, int) else None
