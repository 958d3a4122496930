"""Looking inside a running kernel.

The kernel itself copies what is asked for into extra tensor arguments, which the host reads out
afterwards. So what is shown is what the Ascend C computed.
"""

from __future__ import annotations

import math
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pypto.frontend import options
from pypto.frontend.capture import Capture, current_capture
from pypto.frontend.ops.operands import value_of
from pypto.frontend.symbolic import SymbolicScalar, SymInt, to_scalar
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, ops, scalars
from pypto.graph.builder import argument
from pypto.graph.dtypes import BF16, I64, Array, DataType
from pypto.graph.scalars import Expr, Scalar
from pypto.source import Location

_MOST_VISITS = 256
_MOST_BYTES = 1 << 26


class Probes(list["Probe"]):
    """Those of one capture."""


@dataclass
class Probe:
    """One call of a debugging function. Each of its buffers has a slice for each visit.

    A row of `numbers` holds the visit's place in time, from 1, then the run-time scalars and valid
    extents in the order of `items`. One more row marks visits that found no room.
    """

    location: Location | None
    items: Sequence[Any]
    """Constants, `SymbolicScalar`s, and the buffer for each tensor."""
    numbers: ir.Buffer
    report: Callable[..., None] = field(repr=False)

    @property
    def buffers(self) -> list[ir.Buffer]:
        return [self.numbers, *(item for item in self.items if isinstance(item, ir.Buffer))]

    def visits(self, arrays: Mapping[str, Array]) -> Iterator[tuple[int, Callable[[], None]]]:
        *rows, overflow = arrays[self.numbers.storage.name].tolist()
        for visit, (time, *numbers) in enumerate(rows):
            if time:
                yield time, self._shown(arrays, visit, iter(numbers))
        if overflow[0]:
            yield overflow[0], lambda: print(f"{self.location}: only {len(rows)} visits were kept")

    def _shown(
        self, arrays: Mapping[str, Array], visit: int, numbers: Iterator[int]
    ) -> Callable[[], None]:
        def value(item: Any) -> Any:
            if not isinstance(item, ir.Buffer):
                return next(numbers) if isinstance(item, SymbolicScalar) else item
            box = arrays[item.storage.name][visit]
            tile = box[ops.corner([next(numbers) for _ in box.shape])]
            return tile.astype(np.float32) if item.dtype is BF16 else tile

        return lambda: self.report(*map(value, self.items))


def record(values: Sequence[Any], cond: SymInt, report: Callable[..., None]) -> None:
    capture = current_capture()
    tiles = {i: value_of("printing", v) for i, v in enumerate(values) if isinstance(v, Tensor)}
    size = sum(math.prod(values[i].shape) * tile.dtype.size for i, tile in tiles.items())
    room = max(1, min(_MOST_VISITS, _MOST_BYTES // max(size, 1)))
    name = f"probe{len(capture.part(Probes))}"

    def slices(suffix: str, count: int, shape: ir.Shape, dtype: DataType) -> ir.Buffer:
        return argument(f"{name}_{suffix}", (count, *shape), dtype)

    numbers: list[Scalar] = []
    for index, value in enumerate(values):
        numbers += tiles[index].valid if index in tiles else ()
        numbers += [value.expr] if isinstance(value, SymbolicScalar) else ()
    copies = {i: slices(f"tile{i}", room, tile.shape, tile.dtype) for i, tile in tiles.items()}
    table = slices("numbers", room + 1, (1 + len(numbers),), I64)
    items = [copies.get(index, value) for index, value in enumerate(values)]
    capture.part(Probes).append(Probe(capture.location, items, table, report))

    with capture.inside(_when(capture, to_scalar(cond))):
        time = _count(capture, capture.probe_clock) + 1
        visit = _count(capture, capture.new_cell(f"{name}_visits", capture.root))
        for column, number in enumerate([time, *numbers]):
            row = scalars.minimum(visit, room)
            capture.store(ops.full((1, 1), number, I64), table, (row, column))
        with capture.inside(_when(capture, scalars.less(visit, room))):
            for index, tile in tiles.items():
                capture.store(ops.unsqueeze(tile, 0), copies[index], (visit, *[0] * tile.rank))


def _when(capture: Capture, condition: Scalar) -> ir.Block:
    condition = scalars.truth(condition)
    return capture.branch(condition).if_true if isinstance(condition, Expr) or condition else []


def _count(capture: Capture, cell: ir.Cell) -> Scalar:
    count = capture.own(capture.get_cell(cell, lower=0))
    capture.set_cell(cell, count + 1)
    return count


def pass_verify_print(*values: Any, cond: SymInt = 1) -> None:
    """Prints each time it is reached with `cond` true: of a tensor, its valid part."""
    style = dict(options.settings.get().groups.get("print", {}))

    def report(*found: Any) -> None:
        with np.printoptions(**style):
            print(*found)

    record(values, cond, report)


def pass_verify_save(tensor: Tensor, fname: Any, cond: SymInt = 1, **fields: SymInt) -> None:
    """Saves the valid part as `<fname>.npy`, with each `$name` in `fname` taken from `fields`."""
    folder = Path(options.get_verify_options().get("pass_verify_save_tensor_dir") or "output")

    def report(tile: Array, template: Any, *found: int) -> None:
        name = string.Template(str(template)).safe_substitute(dict(zip(fields, found, strict=True)))
        path = folder / f"{name}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, tile)

    record([tensor, fname, *fields.values()], cond, report)


def set_print_options(
    *, edgeitems: int = 3, precision: int = 4, threshold: int = 10, linewidth: int = 75
) -> None:
    style = {"edgeitems": edgeitems, "precision": precision, "threshold": threshold}
    options.update_group("print", style | {"linewidth": linewidth})


def allocate(probes: Sequence[Probe]) -> dict[str, Array]:
    buffers = (buffer for probe in probes for buffer in probe.buffers)
    return {
        b.storage.name: np.zeros([scalars.evaluate(n, {}) for n in b.shape], b.dtype.numpy)
        for b in buffers
    }


def report(probes: Sequence[Probe], arrays: Mapping[str, Array]) -> None:
    visits = (visit for probe in probes for visit in probe.visits(arrays))
    for _, show in sorted(visits, key=lambda visit: visit[0]):
        show()
