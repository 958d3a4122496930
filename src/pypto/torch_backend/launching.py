"""Launches a kernel on behalf of the user's ops."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pypto.error import KernelIndexError, KernelValueError
from pypto.runtime.profiling import active_profiles

if TYPE_CHECKING:
    from pypto.runtime.estimate import Launch
    from pypto.torch_backend.golden import Golden
    from pypto.torch_backend.kernels import Kernel, Numbers
    from pypto.torch_backend.origins import Origin


@dataclass(frozen=True)
class KernelCall:
    golden: Golden
    numbers: Numbers
    shapes: tuple[tuple[int, ...], ...]
    origins: Sequence[Origin | None]
    """For each statement of the golden."""
    integers: dict[str, Any]
    """Copies of the operands that are no floats, which may be indices."""
    launch: Launch


_calls: ContextVar[list[KernelCall] | None] = ContextVar("kernel_calls", default=None)


@contextmanager
def recording_calls() -> Iterator[list[KernelCall]]:
    """Collects the backend's launches, for as long as `pypto.profile()` estimates them."""
    calls: list[KernelCall] = []
    token = _calls.set(calls)
    try:
        yield calls
    finally:
        _calls.reset(token)


def launch(
    kernel: Kernel,
    tensors: Sequence[Any],
    numbers: Numbers,
    device: Any,
    origins: Sequence[Origin | None],
) -> list[Any]:
    golden, variant = kernel.golden, kernel.variant(numbers)
    calls, profiles = _calls.get(), active_profiles()
    is_recorded = calls is not None and profiles and variant.executable
    integers = {
        operand.name: tensor.cpu().numpy().copy()
        for operand, tensor in zip(golden.operands, tensors, strict=True)
        if is_recorded and not tensor.is_floating_point()
    }
    before = len(profiles[-1].launches) if is_recorded else 0
    try:
        results = variant.run(tensors, numbers, device)
    except (KernelIndexError, KernelValueError) as error:
        raise _at_users_line(error, golden, origins) from None
    if calls is not None and is_recorded:
        shapes = tuple(tuple(tensor.shape) for tensor in tensors)
        made = profiles[-1].launches[before:]
        calls += [KernelCall(golden, numbers, shapes, origins, integers, x) for x in made]
    return results


def _at_users_line(
    error: KernelIndexError | KernelValueError, golden: Golden, origins: Sequence[Origin | None]
) -> Exception:
    place = re.search(rf" \({golden.name}\.py:(\d+)\)", error.cause)
    origin = place and origins[golden.statement_at(int(place[1]))]
    if not place or not origin:
        return error
    return type(error)(f"{origin.op}: {error.cause.replace(place[0], '')}", origin.location)
