"""Inputs that may come with axes of size 1, which the wrapper repeats to their full shape."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from orchestrator.base import worker
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.cases.distributions import Distributions
from orchestrator.design.cases.inputs import draw
from orchestrator.design.cases.reference import expected_outputs
from orchestrator.design.documents.facts import Note, Sizes, WrittenShape
from orchestrator.design.understanding.binding import Argument
from orchestrator.design.understanding.examples import Example
from orchestrator.design.understanding.operator import Operator, Variant
from orchestrator.design.understanding.patterns import show
from orchestrator.design.understanding.ranks import alike
from orchestrator.design.understanding.sizes import extents_of, modest_extents
from pypto.error import FeError


def allow_broadcasts(operator: Operator) -> None:
    """Only shapes for which the golden gives what it gives for the repeated tensor.

    Each has a case, so the gates run it.
    """
    interface = operator.interface
    for tensor in (t for t in interface.tensors if t.name in interface.patterns.broadcast):
        name, verdicts = tensor.name, dict[WrittenShape, bool]()
        for example in [*interface.examples, *_written_alternatives(operator, tensor)]:
            if (form := _narrow_form(operator, name, example)) is None:
                continue
            is_listed, is_new = any(e is example for e in interface.examples), form not in verdicts
            if is_new:
                verdicts[form] = _is_like_repeating(operator, name, form)
            if verdicts[form]:
                interface.examples += [example] if is_new and not is_listed else []
                continue
            text = f"for `{name}` as {show(form)}, the golden does not just repeat its elements"
            if example.is_required:
                message = f"{text}; describe that shape in a design of its own, or remove the case"
                raise DesignError(Problem.CONTRADICTION, message, example.location)
            interface.examples = [other for other in interface.examples if other is not example]
            text += ", so the wrapper refuses that shape"
            operator.notes.append(Note(text=text, location=example.location))
        if forms := [form for form, is_allowed in verdicts.items() if is_allowed]:
            interface.narrow_shapes[name] = forms


def _small_extents(operator: Operator, variant: Variant) -> dict[str, int]:
    interface = operator.interface
    options = [modest_extents(interface), *(extents_of(interface, e) for e in interface.examples)]
    admitted = (x for x in options if variant.admits(x, interface.scalar_values(x) | variant.flags))
    return next(admitted, options[0])


def _written_alternatives(operator: Operator, tensor: Argument) -> Iterator[Example]:
    """A case for each shape that `[B|1, S|1, D]` stands for."""
    if not (entry := tensor.in_spec):
        return
    extents = _small_extents(operator, operator.variants[0])
    full = operator.interface.shape(tensor.name, extents)
    for count in range(1, len(entry.unit_axes) + 1) if len(entry.shape or ()) == len(full) else ():
        for units in itertools.combinations(entry.unit_axes, count):
            shape = tuple(1 if at in units else size for at, size in enumerate(full))
            yield Example(entry.location, False, {tensor.name: shape}, dict(extents))


def _narrow_form(operator: Operator, name: str, example: Example) -> WrittenShape | None:
    interface = operator.interface
    full = interface.shape(name, extents_of(interface, example))
    if (shape := example.shapes.get(name, full)) == full:
        return None
    pattern = interface.patterns.shapes[name][len(full) - len(shape) :]
    return tuple("1" if size == 1 else extent for size, extent in zip(shape, pattern, strict=True))


def _sizes(form: WrittenShape, full: Sizes) -> Sizes:
    pairs = zip(form, full[len(full) - len(form) :], strict=True)
    return tuple(1 if extent == "1" else size for extent, size in pairs)


def _is_like_repeating(operator: Operator, name: str, form: WrittenShape) -> bool:
    interface, generator = operator.interface, np.random.default_rng(0)
    for variant in (variant for variant in operator.variants if name not in variant.flags):
        if name in variant.computation.updates:
            return False
        extents, tensors = _small_extents(operator, variant), Distributions(interface, variant)
        given = {key: draw(tensors.typical(key, extents), generator) for key in variant.dtypes}
        full = given[name].shape
        narrow = draw(replace(tensors.typical(name, extents), shape=_sizes(form, full)), generator)
        others = interface.scalar_values(extents) | variant.flags
        sources = [(o.variable, o.position) for made in variant.origins for o in made.values()]
        try:
            with worker.limited("the golden", operator.golden.location):
                got, wanted = (
                    expected_outputs(operator.golden, given | {name: tensor} | others, sources)
                    for tensor in (narrow, np.broadcast_to(narrow, full).copy())
                )
        except FeError:
            return False
        if not all(a.shape == b.shape and alike(a, b) for a, b in zip(got, wanted, strict=True)):
            return False
    return True
