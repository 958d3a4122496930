"""A golden put together from the `formula` of each module."""

from __future__ import annotations

import ast
import builtins
import inspect
import keyword
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.design.goldens.golden import Golden
from orchestrator.design.goldens.importer import Importer
from pypto.error import FeError
from pypto.source import Location
from pypto.tracing.instrument import changed_names, compile_instrumented, execute
from pypto.tracing.observer import current_observer

_IMPORTS = {"math": "import math", "ml_dtypes": "import ml_dtypes", "np": "import numpy as np"}

Origin = tuple[int | None, str]
"""The module that made a tensor, or None for a primary input, and its name there."""


@dataclass(frozen=True)
class Formula:
    module: int
    text: str
    inputs: Mapping[str, int | None]
    """For each name, the module that it comes from; None for a primary input."""
    outputs: Sequence[str]
    location: Location
    """Where `text` starts."""

    def error(self, message: str, line: int = 1) -> FeError:
        location = Location(self.location.file, self.location.line + line - 1)
        return FeError(f"formula of module {self.module}: {message}", location)


def formula_golden(
    op_name: str,
    parameters: Sequence[str],
    formulas: Sequence[Formula],
    outputs: Sequence[tuple[int, str]],
    defaults: Mapping[str, Any] | None = None,
) -> Golden:
    """Each module's output is also reported as the variable `<module>:<name>`."""
    definitions = [_definition(formula) for formula in formulas]
    signature = _signature(parameters, defaults or {}, formulas[0])
    name = f"{op_name}_golden"
    source = _source(name, signature, formulas, definitions, outputs)
    steps = [_compile(*pair) for pair in zip(formulas, definitions, strict=True)]

    def function(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        known: dict[Origin, Any] = {(None, key): value for key, value in bound.arguments.items()}
        for formula, step in zip(formulas, steps, strict=True):
            results = step(*(known[origin, key] for key, origin in formula.inputs.items()))
            for key, result in zip(formula.outputs, results, strict=True):
                known[formula.module, key] = result
                current_observer().bound(f"{formula.module}:{key}", result)
        return known[outputs[0]] if len(outputs) == 1 else tuple(known[key] for key in outputs)

    vars(function)["__signature__"] = signature
    location = formulas[0].location
    path = Path(location.file)
    return Golden(name, function, "numpy", location, source, path, Importer(path.parent))


def _signature(
    names: Sequence[str], defaults: Mapping[str, Any], first: Formula
) -> inspect.Signature:
    _check_identifiers(names, first)
    kind: Any = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters: list[inspect.Parameter] = []
    for name in names:
        if name not in defaults and any(other.name in defaults for other in parameters):
            kind = inspect.Parameter.KEYWORD_ONLY
        default = defaults.get(name, inspect.Parameter.empty)
        parameters.append(inspect.Parameter(name, kind, default=default))
    return inspect.Signature(parameters)


def _check_identifiers(names: Sequence[str], formula: Formula) -> None:
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise formula.error(f"{name!r} cannot be a Python variable; rename it")


def _definition(formula: Formula) -> ast.FunctionDef:
    """`def _module_<k>(<inputs>): <formula>; return <outputs>`, with the formula's line numbers."""
    _check_identifiers([*formula.inputs, *formula.outputs], formula)
    try:
        statements = ast.parse(textwrap.dedent(formula.text)).body
    except SyntaxError as error:
        message = f"{error.msg}; write NumPy assignments such as `y = np.exp(x)`"
        raise formula.error(message, error.lineno or 1) from error
    defined, changed = set(formula.inputs), set[str]()
    for statement in statements:
        targets = _checked_targets(statement, defined, formula)
        in_place = isinstance(statement, ast.AugAssign)
        for target in targets:
            defined.update(changed_names(target))
            if in_place or isinstance(target, ast.Subscript):
                changed.update(changed_names(target))
    if missing := [name for name in formula.outputs if name not in defined]:
        raise formula.error(f"nothing is assigned to the output {missing[0]}")
    # Other modules must not see what this one does to its inputs.
    copies = "".join(f"{name} = np.copy({name}); " for name in formula.inputs if name in changed)
    header = f"def _module_{formula.module}({', '.join(formula.inputs)})"
    (definition,) = ast.parse(f"{header}: {copies}return {', '.join(formula.outputs)},").body
    assert isinstance(definition, ast.FunctionDef)
    definition.body[-1:-1] = statements
    return definition


def _checked_targets(statement: ast.stmt, defined: set[str], formula: Formula) -> list[ast.expr]:
    if not isinstance(statement, ast.Assign | ast.AugAssign):
        raise formula.error("only assignments such as `y = np.exp(x)` fit here", statement.lineno)
    nodes = list(ast.walk(statement))
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}.union(
        *(changed_names(node.target) for node in nodes if isinstance(node, ast.comprehension))
    )
    known = defined | local | set(_IMPORTS) | set(vars(builtins))
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id not in known:
            raise formula.error(
                f"{node.id} is neither assigned before nor an input ({', '.join(formula.inputs)}); "
                "write functions as `np.exp` and extents as `x.shape[0]`",
                node.lineno,
            )
    return statement.targets if isinstance(statement, ast.Assign) else [statement.target]


def _compile(formula: Formula, definition: ast.FunctionDef) -> Callable[..., Any]:
    tree = ast.parse("; ".join(_IMPORTS.values()))
    tree.body.append(ast.increment_lineno(definition, formula.location.line - 1))
    namespace: dict[str, Any] = {}
    execute(compile_instrumented(tree, formula.location.file), namespace)
    step: Callable[..., Any] = namespace[definition.name]
    return step


def _source(
    name: str,
    signature: inspect.Signature,
    formulas: Sequence[Formula],
    definitions: Sequence[ast.FunctionDef],
    outputs: Sequence[tuple[int, str]],
) -> str:
    variables: dict[Origin, str] = {(None, key): key for key in signature.parameters}
    lines = [f"def {name}{signature}:"]
    for formula, definition in zip(formulas, definitions, strict=True):
        arguments = ", ".join(variables[origin, key] for key, origin in formula.inputs.items())
        for key in formula.outputs:
            taken = key in variables.values()
            variables[formula.module, key] = f"{key}_{formula.module}" if taken else key
        results = ", ".join(variables[formula.module, key] for key in formula.outputs)
        lines.append(f"    [{results}] = {definition.name}({arguments})")
    lines.append(f"    return {', '.join(variables[key] for key in outputs)}")
    used = {n.id for d in definitions for n in ast.walk(d) if isinstance(n, ast.Name)}
    imports = "\n".join(line for alias, line in _IMPORTS.items() if alias in used)
    parts = [imports, *map(ast.unparse, definitions), "\n".join(lines)]
    return "\n\n\n".join(filter(None, parts)) + "\n"
