"""The design of an operator's gradients. It runs the golden: call it in a worker process."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from orchestrator.design.goldens.golden import takes_device
from orchestrator.workflow.scaffold.documents import Sketch
from orchestrator.workflow.scaffold.draft import Draft, drafted, sketched
from orchestrator.workflow.scaffold.request import Input, Request, bad_argument
from orchestrator.workflow.scaffold.saving import in_users_terms, save
from orchestrator.workflow.scaffold.templates import render
from pypto.error import FeError
from pypto.graph.ir import Value, ancestors
from pypto.tracing.gradients.sweep import has_gradient
from pypto.tracing.literals import python_source

_ANNOTATIONS = {"torch": '"torch.Tensor"', "numpy": '"numpy.ndarray"'}
_IMPORTS = {"math.": "import math", "np.": "import numpy as np", "ml_dtypes.": "import ml_dtypes"}


def backward_draft(request: Request) -> Draft:
    """Its golden is the forward's file, followed by a function that differentiates that."""
    forward = sketched(request)
    results = _floating_results(forward)
    request, files = forward.request, drafted(forward).files
    taken = {*forward.golden.declared.parameters, *request.inputs}
    gradients = dict(zip(_gradient_names(results, taken), results.values(), strict=True))
    floats = [
        x.name for x in forward.computations[0].parameters if x.value and has_gradient(x.value)
    ]
    name, outputs = f"{forward.name}_backward", [*_gradient_names(floats, taken)]
    source = _golden(forward, f"{name}_golden", [*gradients], outputs)
    others = {file: x for file, x in files.items() if not _is_own(file, forward.name)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        save({**others, f"{name}_golden.py": source}, folder)
        backward = replace(
            request,
            golden=folder / f"{name}_golden.py",
            name=name,
            inputs=request.inputs | gradients,
            scalars={key: x for key, x in request.scalars.items() if python_source(x)},
            summary=f"The gradients of {forward.name}.",
            results=tuple(outputs),
            task=None,
            case=None,
        )
        try:
            sketch = sketched(backward)
            _require_dependence(sketch, gradients)
            return drafted(sketch)
        except FeError as error:
            raise in_users_terms(error, request, folder, name) from None


def _is_own(file: str, name: str) -> bool:
    return file in ("SPEC.md", "DESIGN.md", "module_interfaces.yaml", f"{name}_golden.py")


def _floating_results(forward: Sketch) -> dict[str, Input]:
    """As the inputs that their gradients are."""
    first, name = forward.computations[0], forward.golden.name
    if first.updates and first.outputs == [*first.updates.values()] and not first.returned:
        raise bad_argument(f"{name} only writes to its arguments, so it has no backward")
    if not any(x.value and has_gradient(x.value) for x in first.parameters):
        raise bad_argument(f"{name} takes no floating tensor, so it has no backward")
    if first.trims:
        raise bad_argument(f"{name} has no backward, as a result's length depends on the data")
    variants = zip(*(computation.outputs for computation in forward.computations), strict=True)
    results = {
        output: _as_input(values)
        for output, values in zip(forward.outputs, variants, strict=True)
        if has_gradient(values[0])
    }
    if not results:
        raise bad_argument(f"{name} returns no floating tensor, so it has no backward")
    return results


def _as_input(variants: tuple[Value, ...]) -> Input:
    dtypes = tuple(value.dtype for value in variants)
    return Input(tuple(map(str, variants[0].shape)), dtypes if len({*dtypes}) > 1 else dtypes[:1])


def _gradient_names(tensors: Iterable[str], taken: set[str]) -> Iterator[str]:
    for tensor in tensors:
        options = (f"grad_{tensor}{number or ''}" for number in itertools.count())
        taken.add(name := next(option for option in options if option not in taken))
        yield name


def _golden(forward: Sketch, entry: str, gradients: list[str], outputs: list[str]) -> str:
    golden, request = forward.golden, forward.request
    tensors = [x for x in golden.declared.parameters if x in request.inputs or x in golden.lists]
    defaults = {
        name: source
        for name, parameter in golden.declared.parameters.items()
        if name not in tensors
        and (source := python_source(request.scalars.get(name, parameter.default)))
    }
    declared = [f"{name}: {_ANNOTATIONS[golden.library]}" for name in (*tensors, *gradients)]
    imports = [line for prefix, line in _IMPORTS.items() if prefix in " ".join(defaults.values())]
    maker = golden.input_maker
    return render(
        "backward.py.j2",
        source="\n".join([golden.source.rstrip(), *imports]),
        entry=entry,
        forward=golden.name,
        declared=[*declared, *(f"{name}={source}" for name, source in defaults.items())],
        passed=[*tensors, *defaults],
        given=gradients,
        results=outputs,
        maker=maker and ("device" if takes_device(maker) else ""),
    )


def _require_dependence(sketch: Sketch, gradients: Iterable[str]) -> None:
    first = sketch.computations[0]
    given = {x.value for x in first.parameters if x.name in gradients}
    if given.isdisjoint(ancestors(first.outputs)):
        raise bad_argument("no floating result has a derivative, so every gradient would be 0")
