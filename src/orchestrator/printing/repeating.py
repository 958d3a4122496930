"""The statements with which a wrapper repeats an input that comes with axes of size 1."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.printing.host import Host
from orchestrator.printing.text import INDENT, sequence


def repeat_statements(host: Host, name: str) -> Iterator[str]:
    """They need the axes, and come before the input is prepared."""
    shape = host.tensors[name].shape
    narrow = [
        host.shape(
            tuple(
                n if is_full else 1
                for n, is_full in zip(shape[len(shape) - len(form) :], form, strict=True)
            )
        )
        for form in host.phase.narrow_shapes[name]
    ]
    yield f'if {host.builtin("getattr")}({name}, "shape", None) in {sequence(narrow)}:'
    yield f"{INDENT}{name} = {host.library}.broadcast_to({name}, {host.shape(shape)})"
