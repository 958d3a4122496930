"""Launches a golden on any of torch's tensors, though a kernel takes contiguous ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from pypto.torch_backend.golden import AtenGolden, GoldenWriter, LocalName
from pypto.torch_backend.kernels import Numbers, kernel_of
from pypto.torch_backend.launching import launch
from pypto.torch_backend.layouts import MemoryLayout
from pypto.torch_backend.operators import aten
from pypto.torch_backend.origins import OpOrigin
from pypto.torch_backend.varying import VaryingNumbers


def run_golden(
    golden: AtenGolden,
    tensors: Sequence[Any],
    numbers: Numbers,
    device: Any,
    origins: Sequence[OpOrigin | None],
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


def _gathered(tensor: Any, origin: OpOrigin | None) -> Any:
    writer, symbols, rows, names = _strided(tensor)
    picked = writer.call(aten._unsafe_index.Tensor, (names[0], [names[1]]))
    golden = writer.finish("gather_strided", symbols.values, [(picked, MemoryLayout(()))])
    origins = [origin] * len(golden.body)
    (result,) = launch(kernel_of(golden, False), [rows], symbols.values, tensor.device, origins)
    return result.view(tensor.shape)


def _scatter(target: Any, source: Any, origin: OpOrigin | None) -> None:
    writer, symbols, rows, names = _strided(target)
    source = source.view(-1, rows.shape[1])
    new = writer.operand("new", [*map(symbols, source.shape)], source.dtype, MemoryLayout((0, 1)))
    writer.call(aten.index_copy_.default, (names[0], 0, names[1], new))
    golden = writer.finish("scatter_strided", symbols.values, [], [0])
    origins = [origin] * len(golden.body)
    launch(kernel_of(golden, False), [rows, source], symbols.values, target.device, origins)


def _strided(tensor: Any) -> tuple[GoldenWriter, VaryingNumbers, Any, tuple[LocalName, LocalName]]:
    """Sees the memory under `tensor` as rows, and writes the index of those that it has."""
    axes = [(n, step) for n, step in zip(tensor.shape, tensor.stride(), strict=True) if n != 1]
    run = 1
    while axes and axes[-1][1] == run:
        run *= axes.pop()[0]
    width = math.gcd(run, *(step for _, step in axes))
    axes += [(run // width, width)] * (run > width or not axes)
    rows = tensor.as_strided((_span(tensor) // width, width), (width, 1))
    writer, symbols = GoldenWriter(), VaryingNumbers(("strided", len(axes), tensor.dtype))
    name = writer.operand("rows", [*map(symbols, rows.shape)], rows.dtype, MemoryLayout((0, 1)))
    index = writer.call(aten.zeros.default, ([1],), {"dtype": torch.int64})
    for count, step in axes:
        positions = writer.call(aten.arange.default, (symbols(count),))
        offsets = writer.call(aten.mul.Tensor, (positions, symbols(step // width)))
        index = writer.assign("index", f"({index}[:, None] + {offsets}).flatten()")
    return writer, symbols, rows, (name, index)
