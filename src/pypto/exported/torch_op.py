"""An exported operator as a `torch.library` custom op."""

from __future__ import annotations

import ast
import functools
import itertools
import json
import math
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pypto.error import FeError
from pypto.exported.binary import get_kernel_from_binary
from pypto.exported.descriptions import TensorDescription, dtype_name
from pypto.exported.library import TilingLibrary
from pypto.exported.manifest import (
    BACKWARD_FOLDER,
    ExportedTensor,
    Manifest,
    encode_attribute,
    require_carried,
)
from pypto.exported.torch_gradients import TorchOp, link_backward
from pypto.frontend.aliasing import shares_memory
from pypto.frontend.arguments import TRAIT_RULES
from pypto.runtime import Workspace

_registered: dict[str, TorchOp] = {}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
}


def register_torch_op(folder: str | os.PathLike[str], namespace: str = "pypto") -> Any:
    """Defines `torch.ops.<namespace>.<op>` from the export in `folder`, and returns it.

    Its gradient is `<op>_backward`, from the same export or from one registered apart.
    """
    import numpy as np
    import torch

    library = TilingLibrary(require_carried(Path(folder, "liboptiling.so"), "tiling"))
    kernel, manifest = get_kernel_from_binary(Path(folder, "kernel.o")), library.manifest
    declarations = schema_parameters(manifest)

    def bind(values: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        """torch leaves out the last arguments if they have their defaults."""
        given = dict(zip(declarations, values, strict=False))
        inputs = [given.pop(tensor.name, None) for tensor in manifest.inputs]
        return inputs, {name: value for name, value in given.items() if value is not None}

    def allocated(inputs: Sequence[Any], types: Sequence[TensorDescription]) -> list[Any]:
        device = next(x.device for x in inputs if x is not None)
        return [torch.empty(x.shape, dtype=getattr(torch, x.dtype), device=device) for x in types]

    def returned(outputs: Sequence[Any]) -> Any:
        return tuple(outputs) if len(outputs) > 1 else next(iter(outputs), None)

    def run(*values: Any) -> Any:
        given, attributes = bind(values)
        updated = [at for at, x in enumerate(manifest.inputs) if x.is_updated]
        for at, other in itertools.product(updated, range(len(given))):
            if at != other and shares_memory(given[at], given[other]):
                names = (manifest.inputs[index].name for index in (at, other))
                raise ValueError("{} is updated, so it must not overlap {}".format(*names))
        for declared, tensor in zip(manifest.inputs, given, strict=True):
            if tensor is not None:
                _check_traits(declared, tensor, given)
        inputs = [None if x is None else x.resolve_neg().contiguous() for x in given]
        plan = library.plan([*map(_type_of, inputs)], attributes)
        outputs, data = allocated(inputs, plan.outputs), np.frombuffer(plan.data, np.uint8)
        kernel[plan.blocks](*inputs, *outputs, Workspace(plan.workspace_bytes), data, timeout=-1)
        for at in updated:
            if given[at] is not inputs[at]:
                given[at].copy_(inputs[at])
        return returned(outputs)

    def infer(*values: Any) -> Any:
        inputs, attributes = bind(values)
        types = _output_types(manifest, [*map(_type_of, inputs)], attributes)
        return returned(allocated(inputs, types))

    results = ", ".join(["Tensor"] * len(manifest.outputs))
    schema = f"({', '.join(declarations.values())}) -> ({results})"
    mutated = [tensor.name for tensor in manifest.inputs if tensor.is_updated]
    custom = torch.library.custom_op(
        f"{namespace}::{manifest.name}", run, mutates_args=mutated, schema=schema
    )
    custom.register_fake(infer)
    name = f"{namespace}::{manifest.name}"
    _registered[name] = TorchOp(custom, manifest, [*declarations])
    for forward in {name, name.removesuffix("_backward")}:
        if _registered.keys() >= {forward, f"{forward}_backward"}:
            link_backward(_registered[forward], _registered[f"{forward}_backward"])
    if Path(folder, BACKWARD_FOLDER, "kernel.o").is_file():
        register_torch_op(Path(folder, BACKWARD_FOLDER), namespace)
    return custom


def _check_traits(declared: ExportedTensor, tensor: Any, given: Sequence[Any]) -> None:
    holds = {
        "contiguous": tensor.is_contiguous(),
        "no_grad": not tensor.requires_grad,
        "distinct": sum(other is tensor for other in given) == 1,
    }
    for trait in declared.traits:
        if not holds[trait]:
            raise ValueError(TRAIT_RULES[trait].format(declared.name))


def _type_of(tensor: Any) -> TensorDescription | None:
    return (
        None if tensor is None else TensorDescription(dtype_name(tensor.dtype), tuple(tensor.shape))
    )


def schema_parameters(manifest: Manifest) -> dict[str, str]:
    """An attribute that a schema cannot spell keeps the value that it was built for."""
    kinds: dict[str, tuple[str, str | None]] = {}
    for at, tensor in enumerate(manifest.inputs):
        kind = f"Tensor(a{at}!)" if tensor.is_updated else "Tensor"
        kinds[tensor.name] = (f"{kind}?", "None") if tensor.is_optional else (kind, None)
    for x in (x for x in manifest.attributes if x.type != "other"):
        default = json.dumps(x.default) if x.type == "str" else repr(x.default)
        # torch would turn an int into a `float` unseen.
        kind = "Scalar" if x.python_types == ["float"] else x.type
        kinds[x.name] = (kind, default) if x.default is not None else (f"{kind}?", "None")
        kinds[x.name] = kinds[x.name] if x.has_default else (kind, None)
    names = [name for name in manifest.parameters if name in kinds]
    required = max(at for at, name in enumerate(names) if kinds[name][1] is None)
    return {
        name: f"{kinds[name][0]} {name}" + f"={kinds[name][1]}" * (at > required)
        for at, name in enumerate(names)
    }


def _output_types(
    manifest: Manifest, inputs: Sequence[TensorDescription | None], attributes: Mapping[str, Any]
) -> list[TensorDescription]:
    """What the tiling function would find, but for shapes that may be symbolic."""
    import torch

    dtypes = [x and x.dtype for x in inputs]
    values = {x.name: x.default for x in manifest.attributes if x.type != "other"} | dict(
        attributes
    )
    for variant in manifest.variants:
        fixed = (
            str(encode_attribute(values[n])) == str(x)
            for n, x in variant.fixed.items()
            if n in values
        )
        if variant.dtypes[: len(inputs)] == dtypes and all(fixed):
            break
    else:
        raise FeError(f"{manifest.op_type} was not built for the dtypes {dtypes} with {attributes}")
    shapes, leading = [x.shape if x else () for x in inputs], None
    for at, declared in enumerate(manifest.inputs):
        if declared.is_folded and inputs[at]:
            cut = len(shapes[at]) - len(declared.shape) + 1
            leading = shapes[at][:cut] if leading is None else leading
            shapes[at] = (math.prod(shapes[at][:cut]), *shapes[at][cut:])
    names: dict[str, Any] = {
        "shapes": shapes,
        "min": lambda *x: functools.reduce(torch.sym_min, x),
        "max": lambda *x: functools.reduce(torch.sym_max, x),
        "quotient": lambda a, b: b and (a // b if (a >= 0) == (b > 0) else -(-a // b)),
    }
    for axis, formula in manifest.axes.items():
        names[axis] = _evaluated(formula, names)
    types = []
    for output, dtype in zip(manifest.outputs, variant.dtypes[len(inputs) :], strict=True):
        shape = tuple(_evaluated(extent, names) for extent in output.shape)
        types.append(
            TensorDescription(
                str(dtype), (*(leading or ()), *shape[1:]) if output.is_folded else shape
            )
        )
    return types


def _evaluated(formula: str, names: Mapping[str, Any]) -> Any:
    """A manifest's formula is data, so only its arithmetic is carried out."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int(number)):
                return number
            case ast.Name(name) if name in names:
                return names[name]
            case ast.Subscript(whole, index):
                return value(whole)[value(index)]
            case ast.Call(ast.Name() as function, arguments, []):
                return value(function)(*map(value, arguments))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(a, op, b) | ast.Compare(a, [op], [b]) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(a), value(b))
            case ast.BoolOp(op, operands):
                return (all if isinstance(op, ast.And) else any)(map(value, operands))
            case ast.IfExp(test, if_true, if_false):
                return value(if_true if value(test) else if_false)
        raise FeError(f"the export is damaged: `{formula}` is no extent")

    return value(ast.parse(formula, mode="eval").body)
