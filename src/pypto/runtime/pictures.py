"""An estimate as SVG, to embed in a page. Text and lines take the page's colour."""

from __future__ import annotations

import math
from html import escape
from itertools import groupby

from pypto.runtime.estimate import Launch

_WIDTH, _LEFT, _RIGHT = 720, 96, 660
_CUBE, _VECTOR, _COPY = "#d9822b", "#2f9e6e", "#3f7fd0"
_COLOURS = {"S": "#8a8f98", "V": _VECTOR, "M": _CUBE, "MTE1": "#9468c9"}


def _svg(title: str, height: int, parts: list[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" role="img" '
        'font-family="sans-serif" font-size="12" fill="currentColor">'
        f"<title>{escape(title)}</title>{''.join(parts)}</svg>"
    )


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def _path(
    points: list[tuple[float, float]], style: str = 'stroke="currentColor" opacity="0.15"'
) -> str:
    pairs = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{pairs}" fill="none" {style}/>'


def timeline_svg(launch: Launch) -> str:
    """A row for each pipe of block 0; the darker, the busier."""
    rows = [
        (core, pipe, shares)
        for core in launch.cores
        for pipe, shares in (core.timeline or {}).items()
        if core.pipes[pipe].instructions
    ]
    bottom = 24 + 20 * len(rows)
    parts = [_text(_WIDTH - 4, 14, "busy", "end")]
    for tick in range(5):
        x = _LEFT + (_RIGHT - _LEFT) * tick / 4
        time = launch.microseconds(launch.cycles * tick / 4)
        parts += [_path([(x, 20), (x, bottom)]), _text(x, bottom + 14, f"{time:.4g}", "middle")]
    for index, (core, pipe, shares) in enumerate(rows):
        y, step, x = 22 + 20 * index, (_RIGHT - _LEFT) / len(shares), float(_LEFT)
        busy = core.pipes[pipe].busy_cycles / max(launch.cycles, 1)
        parts += [_text(_LEFT - 8, y + 12, f"{core.name} {pipe}", "end")]
        parts += [_text(_WIDTH - 4, y + 12, f"{busy:.0%}", "end")]
        for tenths, run in groupby(min(math.ceil(share / 10), 10) for share in shares):
            width = step * len(list(run))
            if tenths:
                parts.append(
                    f'<rect x="{x:.2f}" y="{y}" width="{width:.2f}" height="16" '
                    f'fill="{_COLOURS.get(pipe, _COPY)}" opacity="{tenths / 10}" '
                    'shape-rendering="crispEdges"/>'
                )
            x += width
    caption = "estimated time on block 0 in µs, after the launch cost"
    parts.append(_text((_LEFT + _RIGHT) / 2, bottom + 32, caption, "middle"))
    return _svg(f"Estimated timeline of {launch.name}", bottom + 40, parts)


def roofline_svg(launch: Launch) -> str:
    """Operations per second against operations per byte of global memory, for each unit in use."""
    chip, moved = launch.chip, max(launch.gm_bytes_read + launch.gm_bytes_written, 1)
    # Each unit's peak is for this launch's own mix of instructions. All rates are in 10^9 / s.
    units = [
        (name, colour, count / moved, count / launch.estimated_us / 1000, count / least / 1000)
        for name, colour, count in (
            ("cube", _CUBE, launch.cube_operations),
            ("vector", _VECTOR, launch.vector_operations),
        )
        if count and (least := launch.work_us(name))
    ]
    title = f"Estimated roofline of {launch.name}"
    if not units:
        return _svg(title, 30, [_text(4, 20, "This launch does no arithmetic.")])
    slopes = {"device memory": chip.timing.memory_gb_per_s, "L2": chip.timing.l2_gb_per_s}
    across = [x for _, _, intensity, _, peak in units for x in (intensity, peak / slopes["L2"])]
    up = [y for _, _, _, rate, peak in units for y in (rate, peak)]
    x0, x1 = math.floor(math.log10(min(across))) - 1, math.ceil(math.log10(max(across))) + 1
    y0, y1 = math.floor(math.log10(min(up)) - 0.3), math.ceil(math.log10(max(up)) + 0.1)
    top, bottom = 26, 276

    def at(x: float, y: float) -> tuple[float, float]:
        return (
            _LEFT + (_RIGHT - _LEFT) * (math.log10(x) - x0) / (x1 - x0),
            bottom - (bottom - top) * (math.log10(y) - y0) / (y1 - y0),
        )

    parts = [
        _text(4, 14, "10⁹ operations a second (estimate)"),
        _text(_RIGHT, 14, "slopes: device memory (solid), L2 (dashed)", "end"),
        _text(
            (_LEFT + _RIGHT) / 2, bottom + 34, "operations for each byte of global memory", "middle"
        ),
    ]
    for power in range(x0, x1 + 1):
        x, _ = at(10**power, 1)
        parts += [_path([(x, top), (x, bottom)]), _text(x, bottom + 16, f"{10**power:g}", "middle")]
    for power in range(y0, y1 + 1):
        _, y = at(1, 10**power)
        parts += [
            _path([(_LEFT, y), (_RIGHT, y)]),
            _text(_LEFT - 8, y + 4, f"{10**power:g}", "end"),
        ]
    for name, colour, intensity, rate, peak in units:
        for memory, slope in slopes.items():
            first = max(10**x0, 10**y0 / slope)
            roof = [at(first, first * slope), at(peak / slope, peak), at(10**x1, peak)]
            dashes = ' stroke-dasharray="5 4"' if memory == "L2" else ""
            parts.append(_path(roof, f'stroke="{colour}" stroke-width="2"{dashes}'))
        x, y = at(intensity, rate)
        parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" fill="{colour}"/>')
        parts.append(_text(x + 8, y + 16, f"{name}: {rate / peak:.0%} of its peak"))
    return _svg(title, bottom + 42, parts)
