"""Imports a golden and the user's files that it imports, apart from every other golden's."""

from __future__ import annotations

import ast
import importlib.util
import linecache
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from orchestrator.tracing.goldens.devices import NPU_MANAGEMENT, NpuManagement, OntoCpu
from orchestrator.tracing.goldens.instrument import compile_instrumented, execute
from pypto.error import FeError
from pypto.source import Location


class Importer(MetaPathFinder, Loader):
    def __init__(self, directory: Path) -> None:
        self.directories = [str(directory)]
        self.modules: dict[str, ModuleType] = {}
        self.sources: dict[Path, str] = {}
        self._outside_path: list[str] = []

    @contextmanager
    def active(self) -> Iterator[None]:
        self._outside_path = sys.path[:]
        sys.path[:0] = self.directories
        sys.meta_path.insert(0, self)
        hidden = {name: sys.modules[name] for name in self.modules if name in sys.modules}
        sys.modules.update(self.modules)
        try:
            yield
        finally:
            self.directories = self._user_directories()
            sys.path[:] = self._outside_path
            sys.meta_path.remove(self)
            for name in self.modules:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)

    def load(self, path: Path) -> ModuleType:
        name = f"_golden_{path.stem}"
        spec = ModuleSpec(name, self, origin=str(path))
        spec.has_location = True
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        self.exec_module(module)
        return module

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package == "torch_npu" or (path is None and _is_implementation(name)):
            return ModuleSpec(name, self, is_package=True)
        directories = self._user_directories()
        if path is not None:
            inside = tuple(str(Path(directory, package)) for directory in directories)
            directories = [entry for entry in path if entry.startswith(inside)]
        spec = PathFinder.find_spec(name, directories)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        self.modules[module.__name__] = module
        if getattr(module, "__file__", None) is None:
            _furnish_stand_in(module)
            return
        path = Path(str(module.__file__))
        source = self.sources[path] = _read_source(path)
        linecache.checkcache(str(path))
        tree = ast.parse(source, str(path))
        if _imports_torch(tree):
            tree = OntoCpu().visit(tree)
            vars(module)[NPU_MANAGEMENT] = NpuManagement()
        execute(compile_instrumented(tree, str(path)), vars(module))

    def _user_directories(self) -> list[str]:
        added = [str(entry) for entry in sys.path if entry not in self._outside_path]
        return list(dict.fromkeys(self.directories + added))


def _is_implementation(name: str) -> bool:
    """A golden may import its kernel to test itself, before that has even been written."""
    if not name.endswith("_impl"):
        return False
    spec = PathFinder.find_spec(name)
    return not (spec and spec.origin) or b"pypto" in Path(spec.origin).read_bytes()


def _read_source(path: Path) -> str:
    """As text that can be saved again in UTF-8, whatever encoding the file declared."""
    try:
        source = importlib.util.decode_source(path.read_bytes())
    except (SyntaxError, UnicodeDecodeError) as error:
        message = f"{path.name} is not in UTF-8 ({error}); save it in that encoding"
        raise FeError(message, Location(str(path), 1)) from None
    return re.sub(r"\A((?:.*\n)??[ \t]*#.*?coding[:=][ \t]*)[-\w.]+", r"\1utf-8", source)


def _imports_torch(tree: ast.Module) -> bool:
    names = [
        alias.name if isinstance(node, ast.Import) else node.module or ""
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    return any(name.partition(".")[0] in ("torch", "torch_npu") for name in names)


def _furnish_stand_in(module: ModuleType) -> None:
    def attribute(name: str) -> Any:
        def refuse(*_: Any, **__: Any) -> NoReturn:
            raise NotImplementedError(
                f"{module.__name__}.{name} cannot be part of a golden; "
                "write its math in plain torch or NumPy"
            )

        if name.startswith("__"):
            raise AttributeError(name)
        return NpuManagement() if name == "npu" else refuse

    vars(module)["__getattr__"] = attribute
