"""Instruments a function that is already defined, with the helpers that it calls."""

from __future__ import annotations

import copy
from types import CodeType, FunctionType
from typing import Any

from pypto.frontend.locations import OUR_FILES
from pypto.frontend.rewrite import definitions_in, is_library, nested_code, read_source
from pypto.tracing.instrument import instrumented_function


def instrumented(function: Any, done: dict[FunctionType, FunctionType] | None = None) -> Any:
    """A copy that sees today's globals. What has no source, or is a library's, stays as it is."""
    done = {} if done is None else done
    if not isinstance(function, FunctionType) or is_library(function.__module__):
        return function
    if function in done:
        return done[function]
    code = function.__code__
    found = definitions_in(read_source(function)).get((code.co_name, code.co_firstlineno), [])
    if len(found) != 1 or code.co_filename.startswith(OUR_FILES):
        return function
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    namespace = function.__globals__ | {name: cell.cell_contents for name, cell in cells}
    result = done[function] = instrumented_function(copy.deepcopy(found[0]), function, namespace)
    for name in _names_in(code) & namespace.keys():
        namespace[name] = instrumented(namespace[name], done)
    return result


def _names_in(code: CodeType) -> set[str]:
    return {name for x in (code, *nested_code(code)) for name in (*x.co_names, *x.co_freevars)}
