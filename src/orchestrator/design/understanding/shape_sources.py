"""The inputs that a part of the golden needs only for their shape, as in `np.arange(len(x))`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from pypto.graph import scalars
from pypto.graph.ir import Value
from pypto.graph.scalars import Expr, Var
from pypto.tracing.computation import Computation


def shape_sources(
    computation: Computation,
    values: Collection[Value],
    taken: Collection[str],
    narrow: Collection[str] = (),
) -> list[str]:
    """With these beside the inputs `taken`, each axis that `values` depend on can be measured.

    Those in `narrow` may come with axes of size 1, so they measure nothing.
    """
    wanted = {axis for value in values for axis in _axes_in([value.shape, *value.attrs.values()])}
    for scalar in (scalar for scalar in computation.host_scalars if scalar.value in values):
        names = compile(scalar.expression, "<scalar>", "eval").co_names
        wanted |= {axis for name, axis in computation.axes.items() if name in names}
    shapes = {p.name: p.value.shape for p in computation.parameters if p.value}
    wanted |= scalars.variables_of(
        *(n for name in narrow if name in taken for n in shapes.get(name, ()))
    )
    shapes = {name: shape for name, shape in shapes.items() if name not in narrow}
    sources = [name for name in shapes if name in taken]
    count = len(sources)
    for name, shape in shapes.items():
        missing = wanted - _measured([extent for each in sources for extent in shapes[each]])
        if name not in sources and missing & scalars.variables_of(*shape):
            sources.append(name)
    return sources[count:]


def _measured(extents: list[Any]) -> set[Var]:
    """An extent gives its one unknown axis; `B * S` alone gives neither."""
    known: set[Var] = set()
    while more := [x for e in extents if len(x := scalars.variables_of(e) - known) == 1]:
        known.update(*more)
    return known


def _axes_in(items: Iterable[Any]) -> Iterator[Var]:
    for item in items:
        if isinstance(item, Expr):
            yield from item.variables
        elif isinstance(item, tuple | list):
            yield from _axes_in(item)
