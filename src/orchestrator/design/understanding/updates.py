"""Documents may list an argument that the golden updates among their outputs, or not."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pypto.tracing.computation import Computation


def updates_among(listed: Sequence[str], computation: Computation) -> dict[int, str]:
    """For the outputs in `listed` that the golden does not return, the argument that each is."""
    surplus, found = len(listed) - len(computation.outputs), dict[int, str]()
    free = sorted(computation.updates, key=lambda x: computation.updates[x] in computation.outputs)

    def words(name: str) -> str:
        return f"_{'_'.join(re.findall(r'[a-z0-9]+', name.lower()))}_"

    # By the same name, then by one such as `state_out`, and last by their order.
    for is_match in (str.__eq__, str.__contains__):
        for argument in list(free):
            places = [
                at
                for at, name in enumerate(listed)
                if at not in found and is_match(words(name), words(argument))
            ]
            if places and len(found) < surplus:
                found[places[-1]] = argument
                free.remove(argument)
    unnamed = [at for at in range(len(listed)) if at not in found][len(computation.outputs) :]
    return found | dict(zip(unnamed, free, strict=False))
