"""The golden's text as a design set keeps it: unchanged, and followed by whatever it lacks."""

from __future__ import annotations

from orchestrator.design.goldens.golden import Golden
from orchestrator.tasks.binding import tensor_names
from orchestrator.tasks.folder import Given, Uniform
from orchestrator.tasks.inputs import gate_range
from orchestrator.workflow.scaffold.request import Request
from orchestrator.workflow.scaffold.templates import render
from pypto.tracing.literals import python_source


def saved_golden(request: Request, golden: Golden, returns_tuple: bool) -> str:
    entry = f"{request.name}_golden"
    has_maker = "get_input" in golden.namespace and "_make_inputs" not in golden.namespace
    case = request.case if has_maker else None
    if golden.name == entry and not case:
        return golden.source
    declared: list[str] = []
    passed: list[str] = []
    for name, parameter in golden.declared.parameters.items():
        value = request.scalars.get(name, parameter.default)
        # The benchmark may pass by position a tensor that follows an attribute.
        if request.task and value is parameter.empty and any("=" in x for x in declared):
            value = None
        default = None if value is parameter.empty else python_source(value)
        if default is None and value is not parameter.empty:
            continue
        follows_default = default is None and any("=" in earlier for earlier in declared)
        if "*" not in declared and (follows_default or parameter.kind is parameter.KEYWORD_ONLY):
            declared.append("*")
        declared.append(f"{name}={default}" if default else name)
        passed.append(name if parameter.kind is parameter.POSITIONAL_ONLY else f"{name}={name}")
    names = tensor_names(case, golden) if case else []
    attributes = {name: python_source(x) for name, x in case.attributes.items()} if case else {}
    modules = {"math.": "math", "np.": "numpy as np", "ml_dtypes.": "ml_dtypes"}
    imports = [module for prefix, module in modules.items() if prefix in " ".join(declared)]
    if request.narrowed or any("=torch." in x for x in declared):
        imports.append("torch")
    return golden.source.rstrip() + render(
        "golden_entry.py.j2",
        imports=imports,
        entry=entry,
        original=golden.name,
        declared=declared,
        passed=passed,
        narrowed=request.narrowed,
        returns_tuple=returns_tuple,
        tensors={name: _finite(given) for name, given in case.inputs.items()} if case else {},
        attributes=attributes,
        names=names if case and names != [*case.inputs] else None,
        library=golden.library,
    )


def _finite(given: Given) -> str:
    if isinstance(given, Uniform):
        return f"Uniform{(given.shape, given.dtype, *gate_range(given))}"
    return f"[{', '.join(map(_finite, given))}]" if given else "None"
