"""Where an op came from: the user's line, and the module."""

from __future__ import annotations

import inspect
import os
import re
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from pypto.error import FeError
from pypto.frontend.locations import OUR_FILES
from pypto.source import Location
from pypto.torch_backend.operators import name_of

LIBRARY_FILES = (str(Path(torch.__file__).parent) + os.sep, OUR_FILES)
_MOST_CALLERS = 6
_PATH_STEP = re.compile(r"'([^']+)'|\[(\d+)\]|\.([^.,()\[]+)")
_NOT_IN_PATH = ("self", "_modules", "_orig_mod")


@dataclass(frozen=True)
class OpOrigin:
    op: str
    location: Location | None
    module: str = ""
    """Its path, as `named_modules` gives it."""
    module_type: str = ""
    is_gradient: bool = False

    def refusal(self, cause: str) -> FeError:
        """It leads from the op's line to the line that called the compiled function."""
        lines = [x for x in self.location.chain() if _is_users(x.file)] if self.location else []
        if (call := _current_line()) and not {str(x) for x in lines} & {str(call)}:
            lines += [call]
        return FeError(
            f"{self.op} cannot run as Ascend C: {cause}\n"
            f'To let torch run it, compile with options={{"eager": ["{self.op}"]}}',
            _users_line((x.file, x.line) for x in reversed(lines)),
        )


def origin_of(node: Any) -> OpOrigin:
    """An op of a backward graph has the origin of the op whose gradient it is."""
    frames = re.findall(r'^\s*File "(.+)", line (\d+)', node.meta.get("stack_trace") or "", re.M)
    modules = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
    source, kind = [("", ""), *modules.values()][-1]
    steps = ("".join(step) for step in _PATH_STEP.findall(source))
    return OpOrigin(
        name_of(node.target),
        _users_line((file, int(line)) for file, line in frames),
        ".".join(step for step in steps if step not in _NOT_IN_PATH),
        getattr(kind, "__name__", str(kind)),
        node.meta.get("partitioner_tag") == "is_backward",
    )


def current_origin(op: Any) -> OpOrigin:
    """Of an op that Python is calling right now."""
    return OpOrigin(name_of(op), _current_line())


def _current_line() -> Location | None:
    stack = reversed([*traceback.walk_stack(inspect.currentframe())])
    return _users_line((frame.f_code.co_filename, line) for frame, line in stack)


def _is_users(file: str) -> bool:
    return not file.startswith(LIBRARY_FILES) and not file.startswith(("<eval_with_key", "<frozen"))


def _users_line(outermost_first: Iterable[tuple[str, int]]) -> Location | None:
    frames = [*outermost_first]
    own = [(file, line) for file, line in frames if _is_users(file)]
    location = None
    for file, line in (own or frames)[-_MOST_CALLERS:]:
        location = Location(file, line, location)
    return location
