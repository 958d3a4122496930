"""Gradients while a golden is traced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from orchestrator.backward.forward import Forward
from pypto.tracing.conversion import is_torch_tensor
from pypto.tracing.gradients.sweep import gradients_of
from pypto.tracing.observer import current_observer
from pypto.tracing.regions import Library
from pypto.tracing.trace import current_trace


def by_tracing(forward: Forward, gradients: Sequence[Any]) -> list[Any]:
    """Differentiates the values that the call adds to the trace, or asks for one with autograd."""
    trace, library = current_trace(), cast(Library, current_observer())
    inputs, outputs = [*forward.inputs.values()], forward.outputs(forward.copies())
    # Torch's own rules come first, but they see no loop of the kernel and no length from data.
    if is_torch_tensor(inputs[0]) and not (trace.run_time or trace.loops.autograd_refusal):
        trace.loops.is_autograd_optional = True
        trace.loops.need_autograd()
    if trace.detour:
        raise trace.loops.autograd_refusal or trace.detour
    sides = [[library.handle_of(x).value for x in side] for side in (outputs, gradients, inputs)]
    return [*map(library.tensor_like, inputs, gradients_of(*sides))]
