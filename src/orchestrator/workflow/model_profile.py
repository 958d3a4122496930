"""The kernels of a script that uses `torch.compile`, ranked, and stored for `pypto new`."""

from __future__ import annotations

import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from orchestrator.building.output.folder import write_atomically
from orchestrator.building.output.rendering import render
from pypto.runtime.estimate import Launch
from pypto.runtime.pictures import roofline_svg, timeline_svg

if TYPE_CHECKING:
    from pypto.torch_backend.launching import ModelLaunch
    from pypto.torch_backend.origins import OpOrigin

PROFILE_FILE, REPORT_FILE = "kernels.json", "report.html"
_MOST_CASES = 3
_LARGEST_ORDINARY = 1e3
"""A more negative number is a mask's."""


class KernelGolden(BaseModel):
    """With the options that `pypto new` needs for it, as the command line spells them."""

    source: str
    inputs: list[str]
    sizes: list[str]
    scalars: list[str]
    ranges: list[str]


class RankedKernel(BaseModel):
    name: str
    launches: int
    estimated_us: float
    """Of all its launches."""
    share: float
    limit_us: float
    bottleneck: str
    """Of its longest launch."""
    modules: list[str]
    lines: list[str]
    ops: list[str]
    golden: KernelGolden | None
    """None for a kernel that the script launches by other means."""


class ModelProfile(BaseModel):
    format: Literal[1] = 1
    script: str
    platform: str
    estimated_us: float
    kernels: list[RankedKernel]
    """The longest first."""


def rank_kernels(
    script: Path, launches: Sequence[Launch], calls: Sequence[ModelLaunch]
) -> ModelProfile:
    total, by_launch = sum(x.estimated_us for x in launches), {id(x.launch): x for x in calls}
    kernels = []
    for name, own in _by_name(launches).items():
        traced = [by_launch[id(x)] for x in own if id(x) in by_launch]
        origins = [*dict.fromkeys(x for call in traced for x in call.origins if x)]
        longest = by_launch.get(id(own[0]))
        time = sum(x.estimated_us for x in own)
        kernel = RankedKernel(
            name=name,
            launches=len(own),
            estimated_us=time,
            share=time / total,
            limit_us=sum(x.limit_us for x in own),
            bottleneck=_at_users_lines(longest) if longest else own[0].bottleneck,
            modules=_by_work(origins, longest) if longest else [],
            lines=[*dict.fromkeys(str(x.location) for x in origins if x.location)],
            ops=[*dict.fromkeys(x.op for x in origins)],
            golden=_golden_of(traced) if traced else None,
        )
        kernels.append(kernel)
    kernels.sort(key=lambda kernel: -kernel.estimated_us)
    platform = launches[0].chip.name
    return ModelProfile(script=str(script), platform=platform, estimated_us=total, kernels=kernels)


def save_profile(profile: ModelProfile, launches: Sequence[Launch], folder: Path) -> None:
    longest = {name: own[0] for name, own in _by_name(launches).items()}
    page = render(
        "model_report.html.j2",
        profile=profile,
        folder=shlex.quote(str(folder)),
        sources={name: launch.source for name, launch in longest.items()},
        pictures={name: [timeline_svg(x), roofline_svg(x)] for name, x in longest.items()},
    )
    write_atomically(folder / PROFILE_FILE, profile.model_dump_json(indent=2).encode())
    write_atomically(folder / REPORT_FILE, page.encode("utf-8", "replace"))


def _by_name(launches: Sequence[Launch]) -> dict[str, list[Launch]]:
    """Each kernel's launches, the longest first."""
    groups = defaultdict(list)
    for launch in sorted(launches, key=lambda launch: -launch.estimated_us):
        groups[launch.name.removesuffix("_kernel")].append(launch)
    return groups


def _module_of(origin: OpOrigin) -> str:
    """An op outside all modules goes by its line."""
    place = origin.module or origin.module_type or (origin.location and origin.location.short)
    return f"{place} (backward)" if place and origin.is_gradient else place or ""


def _by_work(origins: Sequence[OpOrigin], call: ModelLaunch) -> list[str]:
    """Their modules, the busiest in `call` first, and then layer by layer."""
    cycles: Counter[str] = Counter()
    for use in call.launch.lines:
        if (cited := _citation_in(call).match(use.place)) and (origin := _origin_at(call, cited)):
            cycles[re.sub(r"\d+", "", _module_of(origin))] += use.cycles

    def key(module: str) -> tuple[int, str]:
        return -cycles[re.sub(r"\d+", "", module)], re.sub(r"\d+", lambda x: x[0].zfill(9), module)

    return sorted({*filter(None, map(_module_of, origins))}, key=key)


def _at_users_lines(call: ModelLaunch) -> str:
    def line(cited: re.Match[str]) -> str:
        if not (origin := _origin_at(call, cited)):
            return "its loads and stores"
        return f"{origin.op} at {origin.location.short}" if origin.location else origin.op

    return _citation_in(call).sub(line, call.launch.bottleneck)


def _citation_in(call: ModelLaunch) -> re.Pattern[str]:
    """How the estimate cites a line of the kernel's golden."""
    return re.compile(rf"{call.golden.name}\.py:(\d+)(?:: .*?(?= \(\d+%\)))?")


def _origin_at(call: ModelLaunch, cited: re.Match[str]) -> OpOrigin | None:
    return dict(enumerate(call.origins)).get(call.golden.statement_at(int(cited[1])))


def _golden_of(calls: Sequence[ModelLaunch]) -> KernelGolden:
    """For the longest launch. Its dynamic sizes stay so, if an operand has them as axes."""
    golden, numbers, fixed = calls[0].golden, calls[0].numbers, calls[0].fixed
    measures = {
        size: f"{operand.name}.shape[{axis}]"
        for operand in reversed(golden.operands)
        for axis, size in enumerate(golden.shape_sources(operand, fixed))
        if size in numbers
    }
    floats = {name: x for name, x in numbers.items() if type(x) is float and name not in fixed}
    values = {name: x for name, x in numbers.items() if name not in measures | floats}
    values |= {name: x for name, x in fixed.items() if x in measures}
    alike = [
        call
        for call in calls
        if all(call.numbers[name] == call.numbers.get(x, x) for name, x in values.items())
    ]
    cases = [*dict.fromkeys(",".join(f"{n}={x.numbers[n]}" for n in measures) for x in alike)]
    cases = cases[: _MOST_CASES - 1] + cases[_MOST_CASES - 1 :][-1:]
    bound = measures | {name: str(x) for name, x in values.items()}
    lines = zip(golden.body, calls[0].origins, strict=True)
    cited = replace(golden, body=tuple(line + _comment(origin) for line, origin in lines))
    return KernelGolden(
        source=cited.text(f"{golden.stem}_golden", bound),
        inputs=[
            f"{x.name}={str(x.dtype).removeprefix('torch.')}"
            f"[{','.join(golden.shape_sources(x, values))}]"
            for x in golden.operands
        ],
        sizes=cases if measures else [],
        scalars=[f"{name}={x!r}" for name, x in floats.items()],
        ranges=[
            f"{x.name}={ends[0]},{ends[1]}"
            for x in golden.operands
            if (ends := _range_of(x.name, str(x.dtype), alike))
        ],
    )


def _comment(origin: OpOrigin | None) -> str:
    place = origin and origin.location and origin.location.short
    return f"  # {place}" if place and place.isprintable() else ""


def _range_of(name: str, dtype: str, calls: Sequence[ModelLaunch]) -> tuple[float, float] | None:
    """Indices stay inside every case's axes, and a variance or a logarithm keeps its sign."""
    seen = [call.ranges[name] for call in calls if name in call.ranges]
    if not seen or "bool" in dtype or not all(map(math.isfinite, sum(seen, ()))):
        return None
    low = min(low for low, _ in seen)
    if "int" in dtype:
        return min(int(low), 0), int(min(high for _, high in seen))
    high = max(high for _, high in seen)
    if low > 0 or (high < 0 and low > -_LARGEST_ORDINARY):
        return min(low / 2, low * 2), max(high / 2, high * 2)
    return None
