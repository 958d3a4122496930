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
    from pypto.torch_backend.golden import AtenGolden
    from pypto.torch_backend.kernels import KernelFamily, Numbers
    from pypto.torch_backend.origins import OpOrigin


_MOST_SURVEYED = 1 << 20


@dataclass(frozen=True)
class ModelLaunch:
    golden: AtenGolden
    numbers: Numbers
    fixed: Numbers
    """Those that are compiled in, and for a size that is tied to another, the other's name."""
    origins: Sequence[OpOrigin | None]
    """For each statement of the golden."""
    ranges: dict[str, tuple[float, float]]
    """The least and the greatest element of each operand that is not large."""
    launch: Launch


_calls: ContextVar[list[ModelLaunch] | None] = ContextVar("kernel_calls", default=None)


@contextmanager
def recording_calls() -> Iterator[list[ModelLaunch]]:
    """Collects the backend's launches, for as long as `pypto.profile()` estimates them."""
    calls: list[ModelLaunch] = []
    token = _calls.set(calls)
    try:
        yield calls
    finally:
        _calls.reset(token)


def launch(
    kernel: KernelFamily,
    tensors: Sequence[Any],
    numbers: Numbers,
    device: Any,
    origins: Sequence[OpOrigin | None],
) -> list[Any]:
    golden, variant = kernel.golden, kernel.variant(numbers)
    calls, profiles = _calls.get(), active_profiles()
    launches = profiles[-1].launches if profiles and calls is not None else None
    before, ranges = (0, {}) if launches is None else (len(launches), _ranges(golden, tensors))
    try:
        results = variant.run(tensors, numbers, device)
    except (KernelIndexError, KernelValueError) as error:
        raise _at_users_line(error, golden, origins) from None
    if calls is not None and launches:
        made = launches[before:]
        calls += [ModelLaunch(golden, numbers, variant.fixed, origins, ranges, x) for x in made]
    return results


def _ranges(golden: AtenGolden, tensors: Sequence[Any]) -> dict[str, tuple[float, float]]:
    pairs = zip(golden.operands, tensors, strict=True)
    small = {x.name: y.cpu().double() for x, y in pairs if 0 < y.numel() <= _MOST_SURVEYED}
    return {name: (x.min().item(), x.max().item()) for name, x in small.items()}


def _at_users_line(
    error: KernelIndexError | KernelValueError,
    golden: AtenGolden,
    origins: Sequence[OpOrigin | None],
) -> Exception:
    place = re.search(rf" \({golden.name}\.py:(\d+)\)", error.cause)
    origin = place and origins[golden.statement_at(int(place[1]))]
    if not place or not origin:
        return error
    return type(error)(f"{origin.op}: {error.cause.replace(place[0], '')}", origin.location)
