"""The ops of the language: upstream's spelling and argument rules, over the graph's op table."""

from collections.abc import Callable
from typing import Any

from pypto.frontend.ops import (
    creation,
    elementwise,
    indexed,
    movement,
    products,
    reductions,
    subscripts,  # noqa: F401
)

FUNCTIONS: dict[str, Callable[..., Any]] = elementwise.FUNCTIONS | {
    name: getattr(module, name)
    for module in (creation, indexed, movement, products, reductions)
    for name in module.__all__
}
globals().update(FUNCTIONS)
__all__ = list(FUNCTIONS)
