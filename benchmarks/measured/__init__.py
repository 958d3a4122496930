"""Other people's kernels, each with the time that they measured for it on a device."""

from collections.abc import Callable
from typing import NamedTuple


class Measured(NamedTuple):
    operator: str
    case: str
    chip: str
    microseconds: float
    launch: Callable[[], None]
    warm_l2: bool = False
