"""Rules on the code that builds the graph: the entry and all that it calls."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from orchestrator.building.lint.context import Context
from orchestrator.building.lint.entry import tensor_parameters
from orchestrator.building.lint.source import (
    Hit,
    LintedFile,
    argument_of,
    calls_in,
    dotted,
    method_of,
    parameters_of,
    walk,
)
from orchestrator.design.documents import expressions

_LOOPS = ("pypto.loop", "pypto.loop_unroll")
_TILES = ("pypto.set_vec_tile_shapes", "pypto.set_cube_tile_shapes")
_FP32_ONLY = ("sigmoid", "softmax", "sin", "cos")
_BINARY = ("add", "sub", "mul", "div", "maximum", "minimum", "pow")
_MOVES = ("reshape", "clone", "view", "zeros", "ones", "full", "unsqueeze")
_DIRECT_CASTS = {
    "FP32": "FP16 BF16 INT16 INT32 INT64",
    "FP16": "FP32 INT4 INT8 UINT8 INT16 INT32",
    "BF16": "FP32 INT32",
    "INT32": "FP32 FP16 INT16 INT64",
    "INT16": "FP32 FP16",
    "INT64": "FP32 INT32",
    "INT8": "FP16",
    "UINT8": "FP16",
}


def check(source: LintedFile, context: Context | None) -> Iterator[Hit]:
    if not source.entries:
        return
    for function in source.graph_functions:
        yield from _python_loops(function)
        for call in calls_in(*function.body):
            yield from _call(source, function, call)
    yield from _tiles_are_set(source)
    yield from _loops(source, context)
    yield from _writes(source, context)
    for name in context.boundaries if context else []:
        if not re.search(re.escape(name), source.text):
            yield Hit("OL37", source.entries[0].lineno, f"nothing is named `{name}`")


def _python_loops(function: ast.FunctionDef) -> Iterator[Hit]:
    for node in walk(function):
        if isinstance(node, ast.While):
            yield Hit("OL57", node.lineno, "graph code has a while loop")
        elif isinstance(node, ast.For) and dotted(node.iter) not in (*_LOOPS, "range"):
            yield Hit("OL57", node.lineno, f"graph code loops over `{ast.unparse(node.iter)}`")
        elif isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) and any(
            dotted(call).startswith("pypto.") for call in calls_in(node)
        ):
            yield Hit("OL57", node.lineno, "a comprehension makes operations")


def _call(source: LintedFile, function: ast.FunctionDef, call: ast.Call) -> Iterator[Hit]:
    name, line = dotted(call), call.lineno
    operand = argument_of(call, 0, "input")
    if name in ("min", "max"):
        yield Hit("OL06", line, f"the kernel calls the built-in {name}")
    elif name in _TILES:
        yield from _tile_sizes(source, function, call)
    elif name == "pypto.view":
        parts = (
            argument_of(call, *at) for at in ((1, "shape"), (2, "offsets"), (3, "valid_shape"))
        )
        lists = [_entries(source.resolve(part, function)) for part in parts]
        if len({len(entries) for entries in lists if entries is not None}) > 1:
            lengths = ", ".join(str(len(entries)) for entries in lists if entries is not None)
            yield Hit("OL52", line, f"the lists of this view have the lengths {lengths}")
    elif name in _LOOPS:
        unroll = _entries(source.resolve(argument_of(call, -1, "unroll_list"), function))
        if unroll and len(unroll) > 1:
            yield Hit("OL56", line, f"unroll_list has {len(unroll)} values")
    elif name == "pypto.Element" and any(dotted(inner) == name for inner in calls_in(*call.args)):
        yield Hit("OL61", line, "an Element is nested in an Element")
    elif name in ("pypto.zeros", "pypto.ones") and any(_dtype_named(a) for a in call.args):
        yield Hit("OL61", line, f"{name} takes its dtype only as dtype=")
    elif name.removeprefix("pypto.") in _BINARY and name.startswith("pypto.") and operand:
        if _number(source, function, operand) is not None or dotted(operand) == "pypto.Element":
            yield Hit("OL61", line, f"the first operand of {name} is a scalar")
    elif name == "pypto.cast":
        before, after = (
            _dtype_of(source, function, operand),
            _dtype_named(argument_of(call, 1, "dtype")),
        )
        if (
            before in _DIRECT_CASTS
            and after
            and after not in (before, *_DIRECT_CASTS[before].split())
        ):
            yield Hit("OL61", line, f"there is no direct cast from {before} to {after}")
    elif name.removeprefix("pypto.") in _FP32_ONLY:
        dtype = _dtype_of(source, function, operand)
        if dtype not in (None, "FP32"):
            yield Hit("OL28", line, f"{name} is given {dtype}")


def _entries(node: ast.expr | None) -> list[ast.expr] | None:
    if isinstance(node, ast.List | ast.Tuple) and not any(
        isinstance(e, ast.Starred) for e in node.elts
    ):
        return node.elts
    return None


def _dtype_named(node: ast.expr | None) -> str | None:
    match = re.search(r"\.DT_(\w+)$", dotted(node)) if not isinstance(node, ast.Call) else None
    return match[1] if match else None


def _dtype_of(
    source: LintedFile, function: ast.FunctionDef, node: ast.expr | None, depth: int = 8
) -> str | None:
    """Where it can be read off a cast or the entry's annotation, through views."""
    node = source.resolve(node, function)
    if isinstance(node, ast.Name) and function in source.entries:
        annotation = tensor_parameters(source, function).get(node.id)
        if isinstance(annotation, ast.Call) and not source.bindings(node.id, function):
            return _dtype_named(argument_of(annotation, 1, "dtype"))
    elif isinstance(node, ast.Subscript) and depth:
        return _dtype_of(source, function, node.value, depth - 1)
    elif isinstance(node, ast.Call) and dotted(node) == "pypto.cast":
        return _dtype_named(argument_of(node, 1, "dtype"))
    elif isinstance(node, ast.Call) and dotted(node) in ("pypto.view", "pypto.reshape") and depth:
        viewed = None if argument_of(node, -1, "dtype") else argument_of(node, 0, "input")
        return _dtype_of(source, function, viewed, depth - 1)
    return None


def _number(source: LintedFile, function: ast.FunctionDef, node: ast.expr | None) -> float | None:
    """The value of a literal, of a name bound to one, or of arithmetic on those."""
    if (node := source.resolve(node, function)) is None:
        return None
    if isinstance(node, ast.Subscript):
        entries, at = _entries(source.resolve(node.value, function)), node.slice
        if entries and isinstance(at, ast.Constant) and at.value in range(len(entries)):
            return _number(source, function, entries[int(str(at.value))])
    names = [name for name in walk(node) if isinstance(name, ast.Name)]
    literals = {name.id: getattr(source.resolve(name, function), "value", None) for name in names}
    return expressions.number_in(ast.unparse(node), literals)


def _tile_sizes(source: LintedFile, function: ast.FunctionDef, call: ast.Call) -> Iterator[Hit]:
    is_cube = dotted(call) == _TILES[1]
    arguments = (
        [argument_of(call, at, axis) for at, axis in enumerate("mkn")] if is_cube else call.args
    )
    for argument in filter(None, arguments):
        inner = argument.value if isinstance(argument, ast.Starred) else argument
        entries = _entries(source.resolve(inner, function)) or [inner]
        sizes = [_number(source, function, entry) for entry in entries]
        whole = [int(size) for size in sizes if size and isinstance(size, int) and size > 0]
        if len(whole) != len(sizes):
            yield Hit(
                "OL48", call.lineno, f"the tile size `{ast.unparse(inner)}` is no positive literal"
            )
        elif is_cube and (len(whole) < 2 or any(l1 % whole[0] for l1 in whole[1:])):
            yield Hit("OL48", call.lineno, f"in the cube pair {whole}, L0 does not divide L1")


def _tiles_are_set(source: LintedFile) -> Iterator[Hit]:
    def sets_tiles(functions: list[ast.FunctionDef]) -> bool:
        return any(dotted(call) in _TILES for call in calls_in(*functions))

    if not sets_tiles(source.graph_functions):
        yield Hit("OL04", source.entries[0].lineno, "no tile shape is ever set")
        return
    steps = [function for function in source.graph_functions if function.name.startswith("pypto_")]
    for step in steps if len(steps) > 1 else []:
        computes = any(method_of(call) not in _MOVES for call in calls_in(step))
        if computes and not sets_tiles(source.reachable([step])):
            yield Hit("OL47", step.lineno, f"{step.name} relies on tile shapes set elsewhere")


def _loops(source: LintedFile, context: Context | None) -> Iterator[Hit]:
    loops = [
        (function, node, node.iter)
        for function in source.graph_functions
        for node in walk(function)
        if isinstance(node, ast.For)
        and isinstance(node.iter, ast.Call)
        and dotted(node.iter) in _LOOPS
    ]
    is_real = False
    for function, node, call in loops:
        bounds = [_number(source, function, argument) for argument in call.args]
        is_real |= None in bounds or not bounds
        if bounds in ([1], [0, 1], [0, 1, 1]) and len({loop for _, loop, _ in loops}) > 1:
            yield Hit("OL46", node.lineno, "pypto.loop(1) does nothing beside another loop")
        inner = [*node.body, *source.reachable(node.body)]
        if argument_of(call, -1, "unroll_list") and any(
            dotted(c) in _LOOPS for c in calls_in(*inner)
        ):
            yield Hit("OL49", node.lineno, "this loop has unroll_list and holds another loop")
    entry = source.entries[0]
    annotations = " ".join(map(ast.unparse, tensor_parameters(source, entry).values()))
    if (context.dynamic_axes if context else "DYN" in annotations) and not is_real:
        yield Hit("OL43", entry.lineno, "an axis is dynamic, but no pypto.loop runs over one")
    elif not loops and context is None:
        yield Hit("OL23", entry.lineno, "the kernel has no loop")


def _writes(source: LintedFile, context: Context | None) -> Iterator[Hit]:
    written: dict[str, list[tuple[ast.FunctionDef, ast.expr | None]]] = {}
    entry = source.entries[0]
    tensors = tensor_parameters(source, entry)
    for function in source.graph_functions:
        parameters = [parameter.arg for parameter in parameters_of(function)]
        for target, value in _write_statements(function):
            while isinstance(target := source.resolve(target, function), ast.Call) and target.args:
                target = target.args[0]
            if isinstance(target, ast.Name) and (target.id in parameters or target.id in tensors):
                written.setdefault(target.id, []).append((function, value))
    wanted = context.outputs if context else 1
    # A helper that writes may be called for several outputs, so count its calls too.
    writers = {function.name for writes in written.values() for function, _ in writes}
    calls = sum(dotted(call) in writers for call in calls_in(*source.graph_functions))
    if not written or len(written) + max(calls - 1, 0) < wanted:
        yield Hit("OL51", entry.lineno, f"the kernel writes {len(written)} of {wanted} outputs")
    for name, writes in written.items() if not (context and context.only_moves_data) else ():
        if all(_is_mere_move(source, function, value, set(tensors)) for function, value in writes):
            line = next((value.lineno for _, value in writes if value), entry.lineno)
            yield Hit("OL51", line, f"`{name}` is only ever given a copy, a fill or a reshape")


def _write_statements(
    function: ast.FunctionDef,
) -> Iterator[tuple[ast.expr | None, ast.expr | None]]:
    """Each target, with the value if it is written as it stands."""
    for node in walk(function):
        if isinstance(node, ast.Assign):
            yield from ((t.value, node.value) for t in node.targets if isinstance(t, ast.Subscript))
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Subscript):
            yield node.target.value, None
        elif isinstance(node, ast.Call) and dotted(node) == "pypto.assemble":
            yield argument_of(node, 2, "out") or node.args[-1], argument_of(node, 0, "input")
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            method, owner = node.func.attr, node.func.value
            if method in ("move", "assemble"):
                yield owner, argument_of(node, 0, "input")
            elif method.endswith("_") or method.startswith(("atomic_", "scatter_update")):
                yield from ((target, None) for target in (owner, *node.args))


def _is_mere_move(
    source: LintedFile, function: ast.FunctionDef, value: ast.expr | None, inputs: set[str]
) -> bool:
    for _ in range(8):
        if isinstance(value, ast.Name) and any(
            dotted(target) == value.id for target, _ in _write_statements(function)
        ):
            return False
        value = source.resolve(value, function)
        if isinstance(value, ast.Subscript):
            value = value.value
        elif isinstance(value, ast.Call) and dotted(value).removeprefix("pypto.") in _MOVES:
            if method_of(value) in ("zeros", "ones", "full"):
                return True
            value = argument_of(value, 0, "input")
        else:
            break
    is_rebound = isinstance(value, ast.Name) and bool(source.bindings(value.id, function))
    return isinstance(value, ast.Name) and value.id in inputs and not is_rebound
