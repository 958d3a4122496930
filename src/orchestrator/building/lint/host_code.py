"""Rules on the wrapper and on what it calls outside the kernel."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import accumulate

from orchestrator.building.lint.context import Context
from orchestrator.building.lint.source import (
    Hit,
    LintedFile,
    argument_of,
    calls_in,
    dotted,
    method_of,
    parameters_of,
    required_count,
    walk,
    walk_outside,
)

_ALLOCATORS = ("empty", "zeros", "ones", "full")
_ARITHMETIC = re.compile(
    "add|sub|subtract|mul|multiply|div|divide|true_divide|matmul|mm|bmm|addmm|dot|einsum|"
    "tensordot|linear|exp|expm1|log|log1p|log2|sqrt|rsqrt|square|pow|power|abs|neg|negative|"
    "reciprocal|sin|cos|tan|tanh|sigmoid|erf|relu|gelu|silu|softmax|log_softmax|logsumexp|"
    "layer_norm|rms_norm|sum|mean|prod|var|std|norm|amax|amin|max|min|maximum|minimum|argmax|"
    "argmin|cumsum|cumprod|sort|argsort|topk|where|clamp|clip|round|floor|ceil|masked_fill|"
    "scaled_dot_product_attention"
)
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_OF_THE_LAYOUT = ("shape", "size", "ndim", "dim", "numel", "dtype", "device", "stride", "strides")


def check(source: LintedFile, context: Context | None) -> Iterator[Hit]:
    suffix = re.search(r"_module(\d+)_impl$", source.path.stem)
    if suffix and suffix[1] not in accumulate(map(str, range(1, 100))):
        yield Hit("OL50", 1, f"the suffix module{suffix[1]} is not cumulative")
    if not source.wrappers:
        yield Hit("OL08", 1, "no function's name ends in _wrapper")
        return
    for wrapper in source.wrappers:
        if source.entries and not set(source.entries) & set(source.reachable([wrapper])):
            yield Hit("OL60", wrapper.lineno, f"{wrapper.name} never calls the kernel")
    if context:
        yield from _signature(source, context)
    for function in source.host_functions:
        yield from _launches_in_loops(source, function)
        nodes = list(walk_outside(function, source.entries))
        parameters = {parameter.arg for parameter in parameters_of(function)}
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            if dotted(call).partition(".")[0] not in parameters:
                yield from _allocation(call)
        yield from _arithmetic(source, function, nodes, context)


def _signature(source: LintedFile, context: Context) -> Iterator[Hit]:
    wrapper = next((w for w in source.wrappers if w.name == context.wrapper), None)
    if wrapper is None:
        yield Hit("OL08", source.wrappers[0].lineno, f"there is no {context.wrapper}")
        return
    names = [parameter.arg for parameter in parameters_of(wrapper)]
    wanted = context.parameters
    is_in_order = len(names) >= len(wanted) and all(map(list.__contains__, wanted, names))
    if not is_in_order or required_count(wrapper) > len(wanted):
        expected = ", ".join(spellings[0] for spellings in wanted)
        message = f"{wrapper.name} takes ({', '.join(names)}) where the design has ({expected})"
        yield Hit("OL50", wrapper.lineno, message)
    elif required_count(wrapper) != context.required:
        message = f"it requires {required_count(wrapper)} arguments, the golden {context.required}"
        yield Hit("OL33", wrapper.lineno, message)


def _launches_in_loops(source: LintedFile, function: ast.FunctionDef) -> Iterator[Hit]:
    for loop in (
        node for node in walk_outside(function, source.entries) if isinstance(node, _LOOPS)
    ):
        for call in calls_in(loop):
            callee = source.resolve(call.func, function) or call.func
            if set(source.reachable([callee])) & set(source.entries):
                yield Hit("OL45", call.lineno, f"{dotted(call)} launches the kernel once a trip")


def _allocation(call: ast.Call) -> Iterator[Hit]:
    library, _, name = dotted(call).partition(".")
    if library == "pypto" and name in (*_ALLOCATORS, "tensor", "Tensor", "arange"):
        yield Hit(
            "OL58", call.lineno, f"pypto.{name} is called on the host, where it allocates nothing"
        )
    elif library in ("torch", "np", "numpy") and name in _ALLOCATORS:
        has_dtype = argument_of(call, -1 if library == "torch" else 1 + (name == "full"), "dtype")
        missing = [] if has_dtype else ["dtype"]
        missing += ["device"] if library == "torch" and not argument_of(call, -1, "device") else []
        if missing and all(keyword.arg for keyword in call.keywords):
            yield Hit("OL58", call.lineno, f"{dotted(call)} is given no {' and no '.join(missing)}")


def _arithmetic(
    source: LintedFile, function: ast.FunctionDef, nodes: list[ast.AST], context: Context | None
) -> Iterator[Hit]:
    tensors = _tensor_names(source, function, context)
    for node in nodes:
        if isinstance(node, ast.Call) and _ARITHMETIC.fullmatch(method_of(node).rstrip("_")):
            library = dotted(node).partition(".")[0]
            is_on_tensor = isinstance(node.func, ast.Attribute) and _is_tensor(
                node.func.value, tensors
            )
            is_numpy = library in ("np", "numpy") and any(_is_tensor(a, tensors) for a in node.args)
            if library in ("torch", "F", "torch_npu") or is_numpy or is_on_tensor:
                yield Hit("OL62", node.lineno, f"`{ast.unparse(node.func)}` computes on the host")
        elif isinstance(node, ast.BinOp | ast.AugAssign):
            sides = (
                (node.left, node.right)
                if isinstance(node, ast.BinOp)
                else (node.target, node.value)
            )
            if any(_is_tensor(side, tensors) for side in sides):
                yield Hit("OL62", node.lineno, f"`{ast.unparse(node)[:60]}` computes on the host")


def _tensor_names(
    source: LintedFile, function: ast.FunctionDef, context: Context | None
) -> set[str]:
    """Known from the design, an annotation, having a shape, or what they are made of."""
    names = {
        parameter.arg
        for parameter in parameters_of(function)
        if parameter.annotation and re.search("Tensor|ndarray", ast.unparse(parameter.annotation))
    }
    if context and function.name == context.wrapper:
        # A parameter may go by any of its spellings. The others are free, as for an extent.
        spellings = {name for p in context.parameters if p[0] not in context.scalars for name in p}
        names |= spellings & {parameter.arg for parameter in parameters_of(function)}
        names -= set(context.scalars)
    for node in walk(function):
        if isinstance(node, ast.Attribute) and node.attr in ("shape", "contiguous", "ndim"):
            names |= {node.value.id} if isinstance(node.value, ast.Name) else set()
    assigned = {node.id for node in walk(function) if isinstance(node, ast.Name)}
    while more := {
        name
        for name in assigned - names
        if any(_is_tensor(value, names) for value in source.bindings(name, function))
    }:
        names |= more
    return names


def _is_tensor(node: ast.expr, tensors: set[str]) -> bool:
    if isinstance(node, ast.Name):
        return node.id in tensors
    if isinstance(node, ast.Subscript):
        return _is_tensor(node.value, tensors)
    if isinstance(node, ast.BinOp):
        return _is_tensor(node.left, tensors) or _is_tensor(node.right, tensors)
    if isinstance(node, ast.Attribute):
        return node.attr in ("T", "mT") and _is_tensor(node.value, tensors)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        library, _, name = dotted(node).partition(".")
        if library in ("torch", "np", "numpy"):
            is_new = name.removesuffix("_like") in _ALLOCATORS
            is_layout = name in _OF_THE_LAYOUT
            return is_new or (not is_layout and any(_is_tensor(a, tensors) for a in node.args[:1]))
        is_layout = node.func.attr in (*_OF_THE_LAYOUT, "item", "tolist", "element_size")
        return not is_layout and _is_tensor(node.func.value, tensors)
    return False
