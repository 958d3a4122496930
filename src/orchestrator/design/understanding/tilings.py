"""Gives each module the blocks and tile shapes that DESIGN.md asks for it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from orchestrator.design.documents.design import TileHint
from orchestrator.design.documents.facts import Note, WrittenShape
from orchestrator.design.documents.text import mentions, name_key
from orchestrator.design.understanding.patterns import show
from orchestrator.printing.phase import Module
from pypto.graph import ops
from pypto.graph.ir import CubeTiles
from pypto.tiling.schedule import Tiling

_LONG_NAMES = {"batch": "b", "seq": "s", "row": "m", "rows": "m", "token": "t", "tokens": "t"}


def tilings_for(
    modules: Sequence[Module],
    hints: Sequence[TileHint],
    axes: Mapping[str, str],
    shapes: Sequence[WrittenShape],
    notes: list[Note],
) -> list[Tiling]:
    """`axes` maps each spelling of a dynamic axis to its name; `shapes` are the inputs'."""
    owners = [_owners(hint, modules) for hint in hints]
    tilings = []
    for module in modules:
        own = [hint for hint, ids in zip(hints, owners, strict=True) if module.id in ids]
        shared = [hint for hint, ids in zip(hints, owners, strict=True) if not ids]
        # The sort is stable, so among equals the first in the document wins.
        ranked = [h for group in (own, shared) for h in sorted(group, key=lambda h: -h.weight)]
        blocks: dict[str, int] = {}
        for hint in ranked:
            blocks |= {a: size for a, size in _blocks(hint, axes, shapes) if a not in blocks}
        has_matmul = any(value.op is ops.matmul for value in module.values)
        vector = _first(ranked, own, "vector", notes)
        cube = _first(ranked, own, "cube", notes) if has_matmul else None
        used = cube or vector or next((h for h in ranked if any(_blocks(h, axes, shapes))), None)
        tilings.append(
            Tiling(
                blocks,
                vector.sizes if vector else None,
                CubeTiles(*zip(cube.sizes[::2], cube.sizes[1::2], strict=True)) if cube else None,
                used.location if used else None,
            )
        )
    return tilings


def _owners(hint: TileHint, modules: Sequence[Module]) -> list[int]:
    for text in hint.context if len(modules) > 1 else ():
        words = {name_key(word) for word in re.findall(r"\w+", text, re.ASCII)} | {name_key(text)}
        words |= {word.removeprefix("pypto") for word in words}
        owners = [
            module.id
            for module in modules
            if name_key(module.name) in words
            or mentions(rf"(\bmodule|模块|\bphase|\bM)[ _]?M?{module.id}\b|^{module.id}$", text)
        ]
        if owners:
            return owners
    return []


def _first(
    ranked: list[TileHint], own: list[TileHint], kind: str, notes: list[Note]
) -> TileHint | None:
    candidates = [hint for hint in ranked if hint.kind == kind]
    if not candidates:
        return None
    first = candidates[0]
    for other in candidates:
        is_rival = (other.weight, other in own) == (first.weight, first in own)
        if is_rival and other.sizes != first.sizes and len(other.sizes) == len(first.sizes):
            text = (
                f"the {kind} tile {show(other.sizes)} is passed over for {show(first.sizes)} on "
                f"line {first.location.line}; name the module beside each, or mark one as final"
            )
            notes.append(Note(text=text, location=other.location))
    return first


def _blocks(
    hint: TileHint, axes: Mapping[str, str], shapes: Sequence[WrittenShape]
) -> Iterator[tuple[str, int]]:
    def axis_named(spelling: str) -> str | None:
        for candidate in (name_key(spelling), _LONG_NAMES.get(spelling.lower())):
            if matches := [axis for name, axis in axes.items() if name_key(name) == candidate]:
                return axes.get(spelling, matches[0])
        return None

    named = [axis for spelling in hint.axes if (axis := axis_named(spelling))]
    if hint.kind == "block" and named and hint.sizes[0] > 0:
        yield named[0], hint.sizes[0]
    elif hint.kind == "block shape":
        for shape in shapes:
            if len(shape) == len(hint.sizes) and set(named) <= set(shape):
                for extent, size in zip(shape, hint.sizes, strict=True):
                    if size and extent in (named or axes.values()):
                        yield extent, size
                return
