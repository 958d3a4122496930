"""The ops of the language: upstream's spelling and argument rules, over the graph's op table."""

from collections.abc import Callable
from typing import Any

from pypto.frontend.ops import (
    creation,
    elementwise,
    indexed,
    layouts,
    movement,
    products,
    quantisation,
    reductions,
    subscripts,  # noqa: F401
    unsupported,
)

FUNCTIONS: dict[str, Callable[..., Any]] = elementwise.FUNCTIONS | {
    name: getattr(module, name)
    for module in (creation, indexed, layouts, movement, products, quantisation, reductions)
    for name in module.__all__
}
FUNCTIONS |= unsupported.FUNCTIONS
globals().update(FUNCTIONS)
__all__ = list(FUNCTIONS)
