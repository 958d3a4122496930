"""Runs one ATen op on real tensors, as a kernel of its own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import sympy
import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_map_only, tree_unflatten

from pypto.torch_backend.golden import Golden, GoldenWriter, Variable, stem_of
from pypto.torch_backend.kernels import Numbers, Refusal, kernel_of
from pypto.torch_backend.launching import launch
from pypto.torch_backend.layouts import Layout
from pypto.torch_backend.operators import aten, is_random, written_arguments
from pypto.torch_backend.origins import Origin

_VARYING_TYPES = ("SymInt", "number", "float")
_first_seen: dict[Any, Any] = {}
"""By op and place, the number that it first had there, or None once it has had another."""


class _Symbols:
    """A number is compiled in until it changes, as torch does with the sizes of a graph."""

    def __init__(self, subject: Any) -> None:
        self._subject, self._count = subject, 0
        self._names: dict[str, str] = {}
        self.values: dict[str, Any] = {}

    def __call__(self, number: Any) -> Any:
        if type(number) not in (int, float):
            return number
        self._count += 1
        place = self._subject, self._count
        if _first_seen.setdefault(place, number) == number:
            return number
        _first_seen[place] = None
        name = self._names.setdefault(repr(number), f"n{len(self._names)}")
        self.values[name] = number
        return sympy.Symbol(name)


def run_op(op: Any, args: Any, kwargs: Any, origin: Origin, exact: bool) -> Any:
    """Raises `Refusal` before it has changed anything."""
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    if cause := obstacle(op, tensors):
        raise Refusal(cause, None)
    targets = tree_leaves(written_arguments(op, args, kwargs))
    shaped = _on_meta(op, args, kwargs)
    if cause := obstacle(op, tree_leaves(shaped)):
        raise Refusal(cause, None)
    for target, like in zip(targets, tree_leaves(shaped), strict=False):
        if isinstance(like, torch.Tensor) and target.numel() == 0:
            target.resize_(like.shape)
    symbols = _Symbols((op, *((x.ndim, x.dtype) for x in tensors)))
    writer, operands = GoldenWriter(), dict[int, tuple[Any, Layout, Variable]]()

    def operand(role: str, tensor: Any) -> Variable:
        if id(tensor) not in operands:
            layout, shape = Layout.of(tensor), [*map(symbols, tensor.shape)]
            operands[id(tensor)] = tensor, layout, writer.operand(role, shape, tensor.dtype, layout)
        return operands[id(tensor)][2]

    def argument(parameter: Any, value: Any) -> Any:
        if any(kind in repr(parameter.real_type) for kind in _VARYING_TYPES):
            value = tree_map(symbols, value)
        return tree_map_only(torch.Tensor, partial(operand, parameter.name), value)

    parameters = {parameter.name: parameter for parameter in op._schema.arguments}
    spelt = [*map(argument, parameters.values(), args)]
    result = writer.call(op, spelt, {k: argument(parameters[k], x) for k, x in kwargs.items()})
    leaves, nesting = tree_flatten(shaped)
    made = [] if targets else [at for at, leaf in enumerate(leaves) if leaf is not None]
    layouts = [Layout.of(leaves[at]) if torch.is_tensor(leaves[at]) else Layout(()) for at in made]
    names = [result if nesting.is_leaf() else Variable(f"{result}[{at}]") for at in made]
    written = [at for at, key in enumerate(operands) if key in map(id, targets)]
    results = [*zip(names, layouts, strict=True)]
    golden = writer.finish(stem_of([op]), symbols.values, results, written)
    stored = [layout.stored(tensor) for tensor, layout, _ in operands.values()]
    devices = [kwargs.get("device"), *(x.device for x in tensors if x.ndim), torch.device("cpu")]
    origins = [origin] * len(golden.body)
    outputs = run_golden(
        golden, stored, symbols.values, next(filter(None, devices)), origins, exact
    )
    if targets:
        count = len(op._schema.returns)
        return targets[0] if count == 1 else tuple(targets[:count]) or None
    for at, layout, output in zip(made, layouts, outputs, strict=True):
        leaves[at] = layout.restored(output)
    return tree_unflatten(leaves, nesting)


def obstacle(op: Any, values: Sequence[Any]) -> str | None:
    """What keeps an op with these operands or results off the chip, whatever the tracer says."""
    if is_random(op):
        return "it draws from torch's random number generator, which is on the host"
    for tensor in (x for x in values if isinstance(x, torch.Tensor)):
        if tensor.layout is not torch.strided or tensor.is_nested:
            return "a sparse or nested tensor is not supported"
        if tensor.dtype == torch.float64 or tensor.is_complex():
            return f"the chip has no {tensor.dtype}"
    return None


def _on_meta(op: Any, args: Any, kwargs: Any) -> Any:
    """Eager's results, without elements. Where the data gives their shapes, `...` for each."""

    def without_data(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return torch.empty_strided(
                value.shape, value.stride(), dtype=value.dtype, device="meta"
            )
        return torch.device("meta") if isinstance(value, torch.device) else value

    args, kwargs = tree_map(without_data, (args, dict(kwargs)))
    if any(x.name == "device" and x.kwarg_only for x in op._schema.arguments):
        kwargs["device"] = torch.device("meta")
    with suppress(RuntimeError):  # the tracer says what is wrong, if anything is
        return op(*args, **kwargs)
    count = len(op._schema.returns)
    return ... if count == 1 else (...,) * count


def run_golden(
    golden: Golden,
    tensors: Sequence[Any],
    numbers: Numbers,
    device: Any,
    origins: Sequence[Origin | None],
    exact: bool,
) -> list[Any]:
    """A tensor with gaps, or on the memory of one that is written, is first copied by a kernel."""
    kernel = kernel_of(golden, exact)
    kernel.variant(numbers)
    origin = next(filter(None, origins), None)
    pairs = zip(golden.operands, tensors, strict=True)
    written = [at for at, (operand, _) in enumerate(pairs) if operand.name in golden.written]
    passed = [
        _gathered(x, origin)
        if not x.is_contiguous() or any(_overlap(x, tensors[w]) for w in written if w != at)
        else x
        for at, x in enumerate(tensors)
    ]
    results = launch(kernel, passed, numbers, device, origins)
    for at in written:
        if passed[at] is not tensors[at]:
            _scatter(tensors[at], passed[at], origin)
    return results


def _overlap(one: Any, other: Any) -> bool:
    def end(tensor: Any) -> int:
        return int(tensor.data_ptr() + _span(tensor) * tensor.element_size())

    is_filled = one.numel() and other.numel()
    return bool(is_filled and one.data_ptr() < end(other) and other.data_ptr() < end(one))


def _span(tensor: Any) -> int:
    return 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))


def _gathered(tensor: Any, origin: Origin | None) -> Any:
    writer, symbols, rows, names = _strided(tensor)
    picked = writer.call(aten._unsafe_index.Tensor, (names[0], [names[1]]))
    golden = writer.finish("gather_strided", symbols.values, [(picked, Layout(()))])
    origins = [origin] * len(golden.body)
    (result,) = launch(kernel_of(golden, False), [rows], symbols.values, tensor.device, origins)
    return result.view(tensor.shape)


def _scatter(target: Any, source: Any, origin: Origin | None) -> None:
    writer, symbols, rows, names = _strided(target)
    source = source.view(-1, rows.shape[1])
    new = writer.operand("new", [*map(symbols, source.shape)], source.dtype, Layout((0, 1)))
    writer.call(aten.index_copy_.default, (names[0], 0, names[1], new))
    golden = writer.finish("scatter_strided", symbols.values, [], [0])
    origins = [origin] * len(golden.body)
    launch(kernel_of(golden, False), [rows, source], symbols.values, target.device, origins)


def _strided(tensor: Any) -> tuple[GoldenWriter, _Symbols, Any, tuple[Variable, Variable]]:
    """Sees the memory under `tensor` as rows, and writes the index of those that it has."""
    axes = [(n, step) for n, step in zip(tensor.shape, tensor.stride(), strict=True) if n != 1]
    run = 1
    while axes and axes[-1][1] == run:
        run *= axes.pop()[0]
    width = math.gcd(run, *(step for _, step in axes))
    axes += [(run // width, width)] * (run > width or not axes)
    rows = tensor.as_strided((_span(tensor) // width, width), (width, 1))
    writer, symbols = GoldenWriter(), _Symbols(("strided", len(axes), tensor.dtype))
    name = writer.operand("rows", [*map(symbols, rows.shape)], rows.dtype, Layout((0, 1)))
    index = writer.call(aten.zeros.default, ([1],), {"dtype": torch.int64})
    for count, step in axes:
        positions = writer.call(aten.arange.default, (symbols(count),))
        offsets = writer.call(aten.mul.Tensor, (positions, symbols(step // width)))
        index = writer.assign("index", f"({index}[:, None] + {offsets}).flatten()")
    return writer, symbols, rows, (name, index)
