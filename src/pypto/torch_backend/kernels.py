"""A golden's kernels: found in the cache or compiled, and launched on torch's tensors."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pypto.chips import find_chip
from pypto.error import InternalError, MachineError, PyptoGeneralError
from pypto.frontend.arguments import as_array
from pypto.frontend.platform import platform
from pypto.graph.scalars import Scalar, Var, evaluate
from pypto.kernel_cache import compiler_version, kernel_from_plain, scalar_from_plain
from pypto.runtime.cache import cache_path, digest, ensure
from pypto.runtime.device import Npu, choose_npu
from pypto.runtime.executable import Executable
from pypto.tiling.schedule import Schedule
from pypto.torch_backend.golden import AtenGolden

Numbers = Mapping[str, Any]

_LEAST_AXIS = 2
"""Torch gives sizes of 0 and 1 other strides and broadcasts, so these are compiled in."""
_LEAST_PLANNED = 64
"""A size that changes tends to grow, so it is planned for no less."""
_MOST_GUARDED = 4
"""After so many kernels whose guards fail, each new size is compiled in."""

_log = logging.getLogger("pypto.torch_backend")


class Refusal(Exception):
    """The golden gives no kernel."""

    def __init__(self, cause: str, statement: int | None) -> None:
        super().__init__(cause)
        self.cause, self.statement = cause, statement


@dataclass(frozen=True)
class _Result:
    shape: list[Scalar]
    dtype: Any
    lengths: list[int | None] | None
    """For each axis that the data cuts short, where the kernel reports its length."""


class GuardedKernel:
    """One kernel, for the sizes at which its guards hold."""

    def __init__(
        self, golden: AtenGolden, record: Mapping[str, Any], axes: tuple[Var, ...], fixed: Numbers
    ) -> None:
        def read(plain: Sequence[Any]) -> list[Scalar]:
            return [scalar_from_plain(scalar, axes) for scalar in plain]

        self._golden, self._axes, self._record = golden, axes, record
        self.fixed = fixed
        self._guards = read(record["guards"])
        self._shapes = [*map(read, record["operands"])]
        self._results = [_Result(read(x), getattr(torch, y), z) for x, y, z in record["results"]]
        self.executable = record["kernel"] and Executable(kernel_from_plain(record["kernel"], axes))

    def holds_at(self, numbers: Numbers) -> bool:
        sizes = {axis: numbers[axis.name] for axis in self._axes}
        return all(evaluate(guard, sizes) for guard in self._guards) and all(
            _host_value(guard, numbers) for guard in self._record["host_guards"]
        )

    def build(self, device: Any) -> None:
        if self.executable:
            self.executable.kernel(_npu_for(device))

    def run(self, tensors: Sequence[Any], numbers: Numbers, device: Any) -> list[Any]:
        """The tensors are contiguous. They are passed as they are, with no copy."""
        sizes = {axis: numbers[axis.name] for axis in self._axes}

        def shape_of(shape: Sequence[Scalar]) -> list[int]:
            return [evaluate(size, sizes) for size in shape]

        given = dict(zip((x.name for x in self._golden.operands), tensors, strict=True))
        for (name, tensor), shape in zip(given.items(), self._shapes, strict=True):
            if [*tensor.shape] != shape_of(shape):
                raise InternalError(f"{name} of {self._golden.name} has shape {[*tensor.shape]}")
        results = [
            torch.empty(shape_of(x.shape), dtype=x.dtype, device=device) for x in self._results
        ]
        if self.executable:
            given |= {f"result {at}": result for at, result in enumerate(results)}
            arrays = [
                as_array(given[name], name) if name in given else _host_scalar(name, numbers)
                for name in self._record["parameters"]
            ]
            self.executable.run(arrays, [*sizes.values()], _npu_for(device))
        if not self._record["has_lengths"]:
            return results
        lengths = results.pop().tolist()
        return [
            result[tuple(slice(None if at is None else lengths[at]) for at in kind.lengths or ())]
            for result, kind in zip(results, self._results, strict=False)
        ]


class KernelFamily:
    """A golden, with as many variants as the sizes that it meets call for: usually one."""

    def __init__(self, golden: AtenGolden, chip: str, exact: bool) -> None:
        self.golden, self._chip, self._exact = golden, find_chip(chip), exact
        self._variants: dict[str, list[GuardedKernel | Refusal]] = {}

    def variant(self, numbers: Numbers) -> GuardedKernel:
        """Its sizes are dynamic if the tracer can leave them so. It may need equal ones tied."""
        small = {name: x for name, x in numbers.items() if not _can_vary(x)}
        sizes = {name: x for name, x in numbers.items() if type(x) is int and name not in small}
        first = {x: name for name, x in reversed(sizes.items())}
        tied = {name: first[x] for name, x in sizes.items() if first[x] != name}
        for fixed in (small, small | tied, numbers):
            found = self._matching(numbers, fixed)
            if isinstance(found, GuardedKernel):
                return found
        if isinstance(found, Refusal):
            raise Refusal(found.cause, found.statement)
        raise Refusal("its kernel does not hold at the sizes that it was made for", None)

    def _matching(self, numbers: Numbers, fixed: Numbers) -> GuardedKernel | Refusal | None:
        """`fixed` holds values to compile in, and for a tied size the name of its equal."""
        variants = self._variants.setdefault(repr(fixed), [])
        for attempt in range(_MOST_GUARDED):
            if attempt == len(variants):
                variants.append(self._load(numbers, fixed, attempt))
            found = variants[attempt]
            if isinstance(found, Refusal) or found.holds_at(numbers):
                return found
        return None

    def _load(self, numbers: Numbers, fixed: Numbers, attempt: int) -> GuardedKernel | Refusal:
        sizes = {name: x for name, x in numbers.items() if type(x) is int and name not in fixed}
        axes = tuple(Var(name, _LEAST_AXIS) for name in sizes)
        typical = {
            name: max(_LEAST_PLANNED, 1 << (x - 1).bit_length()) for name, x in sizes.items()
        }
        schedule = Schedule(typical_extents=typical, exact=self._exact)

        def compile_into(path: Path) -> None:
            from pypto.torch_backend.compiling import compile_golden

            try:
                record = compile_golden(self.golden, numbers, fixed, axes, schedule, self._chip)
            except (MachineError, MemoryError, OSError):
                raise
            except Exception as error:  # even our own bug may spare the parts of the golden
                _log.debug("%s gives no kernel at %s", self.golden.name, numbers, exc_info=True)
                record = _refusal_record(error)
            path.write_text(json.dumps(record), "utf-8")

        key = digest(
            *(compiler_version("tracing", "torch_backend"), torch.__version__, repr(self._chip)),
            *(repr(self.golden.operands), self.golden.text(self.golden.name, {})),
            *(str(torch.get_default_dtype()), repr(fixed), schedule.to_json(), str(attempt)),
        )
        path = ensure(cache_path("kernels", key).with_suffix(".json"), compile_into)
        record = json.loads(path.read_bytes())
        return (
            Refusal(**record)
            if "cause" in record
            else GuardedKernel(self.golden, record, axes, fixed)
        )


def kernel_of(golden: AtenGolden, exact: bool) -> KernelFamily:
    return _kernel(golden, platform.name, exact, torch.get_default_dtype())


@cache
def _kernel(golden: AtenGolden, chip: str, exact: bool, _default_dtype: Any) -> KernelFamily:
    return KernelFamily(golden, chip, exact)


def _can_vary(number: Any) -> bool:
    if type(number) is float:
        return math.isfinite(number)
    return type(number) is int and _LEAST_AXIS <= number < 2**31


def _refusal_record(error: Exception) -> dict[str, Any]:
    if not isinstance(error, PyptoGeneralError):
        return {"cause": f"the compiler failed with {error!r}", "statement": None}
    # The tracer's advice is for the author of a golden.
    cause = error.cause.partition(". Write it with")[0].removeprefix("the golden raised ")
    statement = error.location and AtenGolden.statement_at(error.location.line)
    return {"cause": cause, "statement": statement}


def _host_value(expression: str, numbers: Numbers) -> Any:
    """The tracer gives what the host is to work out as Python source."""
    return eval(expression, {"math": math}, numbers)


def _host_scalar(expression: str, numbers: Numbers) -> Any:
    with np.errstate(over="ignore"):
        return np.array([_host_value(expression, numbers)], np.float32)


def _npu_for(device: Any) -> Npu | None:
    return choose_npu(Npu() if device.type == "npu" else None)
