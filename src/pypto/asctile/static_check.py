"""What can be said of a kernel script without running it."""

from __future__ import annotations

import ast
import difflib
import importlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumMeta
from pathlib import Path
from types import ModuleType
from typing import Any

from pypto.asctile.kernel import jit
from pypto.asctile.options import Options
from pypto.error import FeError
from pypto.source import Location

_PACKAGES = ("asc", "asc2", "asctile", "pypto")
_UNKNOWN = object()


class Script:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.tree = ast.parse(path.read_bytes(), str(path))
        except (SyntaxError, ValueError) as error:
            where = Location(str(path), getattr(error, "lineno", None) or 1)
            raise FeError(f"this is not Python: {getattr(error, 'msg', error)}", where) from None
        self.nodes = list(ast.walk(self.tree))

    def mentions(self, text: str) -> bool:
        return any(isinstance(node, ast.Constant) and node.value == text for node in self.nodes)

    @property
    def is_for_pytest(self) -> bool:
        names = (getattr(node, "name", "") for node in self.tree.body)
        return not self.mentions("__main__") and any(n.lower().startswith("test") for n in names)

    @property
    def kernels(self) -> list[str]:
        return [
            node.name
            for node in self.nodes
            if isinstance(node, ast.FunctionDef)
            if any(ast.unparse(getattr(x, "func", x)).endswith("jit") for x in node.decorator_list)
        ]

    def problems(self) -> list[FeError]:
        """Names that the language lacks, calls that do not fit, and bad jit options."""
        checker = _Checker()
        found = [
            FeError(message, Location(str(self.path), getattr(node, "lineno", 1)))
            for node in sorted(
                self.nodes, key=lambda x: not isinstance(x, ast.Import | ast.ImportFrom)
            )
            for message in checker.check(node)
        ]
        return sorted(found, key=lambda problem: problem.location.line if problem.location else 0)


class _Checker:
    """Imports only our own packages, never the script's."""

    def __init__(self) -> None:
        self.imported: dict[str, Any] = {}

    def check(self, node: ast.AST) -> Iterator[str]:
        match node:
            case ast.Import(aliases):
                for alias in aliases:
                    yield from self._import(alias.name, alias.asname)
            case ast.ImportFrom(str(module), aliases, 0):
                for alias in (alias for alias in aliases if alias.name != "*"):
                    yield from self._import(f"{module}.{alias.name}", alias.asname or alias.name)
            case ast.Attribute(owner, name, ast.Load()):
                parent = self._meaning(owner)
                if isinstance(parent, ModuleType | EnumMeta) and not hasattr(parent, name):
                    close = difflib.get_close_matches(name, dir(parent), 1)
                    yield f"there is no {ast.unparse(node)}" + "".join(
                        f"; did you mean {x}?" for x in close
                    )
            case ast.Call():
                yield from self._call(node)

    def _import(self, path: str, name: str | None) -> Iterator[str]:
        package, (parent, _, last) = path.partition(".")[0], path.rpartition(".")
        if package not in _PACKAGES:
            return
        try:
            found = getattr(importlib.import_module(parent), last, None) if parent else None
            found = importlib.import_module(path) if found is None else found
        except ImportError:
            yield f"{path} is not available"
        else:
            self.imported[name or package] = found if name else importlib.import_module(package)

    def _meaning(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(self._meaning(node.value), node.attr, _UNKNOWN)
        return self.imported.get(node.id, _UNKNOWN) if isinstance(node, ast.Name) else _UNKNOWN

    def _call(self, call: ast.Call) -> Iterator[str]:
        function, keywords = (
            self._meaning(call.func),
            {k.arg: k.value for k in call.keywords if k.arg},
        )
        is_plain = len(keywords) == len(call.keywords)
        if not inspect.isfunction(function) or not is_plain or ast.Starred in map(type, call.args):
            return
        try:
            inspect.signature(function).bind(*call.args, **keywords)
            if function is jit:
                Options().changed({name: self._value(node) for name, node in keywords.items()})
        except FeError as error:
            yield error.cause
        except TypeError as error:
            yield f"{ast.unparse(call.func)}: {error}"

    def _value(self, node: ast.expr) -> Any:
        """None, the default, if only running the script would tell."""
        with suppress(ValueError):
            return ast.literal_eval(node)
        found = self._meaning(node)
        return None if found is _UNKNOWN else found
