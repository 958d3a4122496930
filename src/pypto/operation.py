"""Every op, under upstream's other name for them."""

from typing import TypeVar

from pypto.frontend.ops import *  # noqa: F403

_F = TypeVar("_F")


def op_wrapper(function: _F) -> _F:
    """Upstream unwraps handles for its native layer here. We have none."""
    return function
