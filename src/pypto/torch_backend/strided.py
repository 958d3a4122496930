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


class _StridedRows:
    """Sees the memory under a tensor as rows, and writes the index of those that are its own."""

    def __init__(self, tensor: Any) -> None:
        axes = [(n, step) for n, step in zip(tensor.shape, tensor.stride(), strict=True) if n != 1]
        run = 1
        while axes and axes[-1][1] == run:
            run *= axes.pop()[0]
        width = math.gcd(run, *(step for _, step in axes))
        axes += [(run // width, width)] * (run > width or not axes)
        self.memory = tensor.as_strided((_span(tensor) // width, width), (width, 1))
        self.shape = [*(count for count, _ in axes), width]
        self.writer = writer = GoldenWriter()
        self._numbers = VaryingNumbers(("strided", len(axes), tensor.dtype))
        self.name = self.operand("rows", self.memory)
        self.index = writer.call(aten.zeros.default, ([],), {"dtype": torch.int64})
        for count, step in axes:
            positions = writer.call(aten.arange.default, (self._numbers(count),))
            offsets = writer.call(aten.mul.Tensor, (positions, self._numbers(step // width)))
            self.index = writer.assign("index", f"{self.index}.unsqueeze(-1) + {offsets}")

    def operand(self, role: str, tensor: Any) -> LocalName:
        shape = [*map(self._numbers, tensor.shape)]
        return self.writer.operand(role, shape, tensor.dtype, MemoryLayout.of(tensor))

    def launch(
        self, stem: str, made: Sequence[LocalName], others: Sequence[Any], origin: OpOrigin | None
    ) -> list[Any]:
        """Without results, it writes to the rows."""
        numbers, results = self._numbers.values, [(name, MemoryLayout(())) for name in made]
        golden = self.writer.finish(stem, numbers, results, [] if made else [0])
        tensors, origins = [self.memory, *others], [origin] * len(golden.body)
        return launch(kernel_of(golden, False), tensors, numbers, self.memory.device, origins)


def _gathered(tensor: Any, origin: OpOrigin | None) -> Any:
    rows = _StridedRows(tensor)
    picked = rows.writer.call(aten._unsafe_index.Tensor, (rows.name, [rows.index]))
    return rows.launch("gather_strided", [picked], [], origin)[0].view(tensor.shape)


def _scatter(target: Any, source: Any, origin: OpOrigin | None) -> None:
    rows = _StridedRows(target)
    new = rows.operand("new", source := source.view(rows.shape))
    rows.writer.call(aten.index_put_.default, (rows.name, [rows.index], new))
    rows.launch("scatter_strided", [], [source], origin)
