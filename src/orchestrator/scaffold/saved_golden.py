"""The golden's text as a design set keeps it: unchanged, and followed by whatever it lacks."""

from __future__ import annotations

from orchestrator.scaffold.request import Request
from orchestrator.scaffold.templates import render
from orchestrator.tracing import Golden
from orchestrator.tracing.literals import python_source


def saved_golden(request: Request, golden: Golden) -> str:
    entry = f"{request.name}_golden"
    if golden.name == entry:
        return golden.source
    declared: list[str] = []
    passed: list[str] = []
    for name, parameter in golden.signature.parameters.items():
        value = request.scalars.get(name, parameter.default)
        default = None if value is parameter.empty else python_source(value)
        if default is None and value is not parameter.empty:
            continue
        follows_default = default is None and any("=" in earlier for earlier in declared)
        if "*" not in declared and (follows_default or parameter.kind is parameter.KEYWORD_ONLY):
            declared.append("*")
        declared.append(f"{name}={default}" if default else name)
        passed.append(name if parameter.kind is parameter.POSITIONAL_ONLY else f"{name}={name}")
    header = " ".join(declared)
    imports = {"math.": "math", "np.": "numpy as np", "ml_dtypes.": "ml_dtypes"}
    return golden.source.rstrip() + render(
        "golden_entry.py.j2",
        imports=[module for prefix, module in imports.items() if prefix in header],
        entry=entry,
        original=golden.name,
        declared=declared,
        passed=passed,
        request=request,
        repairs_inputs="get_input" in golden.namespace and "_make_inputs" not in golden.namespace,
    )
