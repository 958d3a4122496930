"""Imports a golden and the user's files that it imports, apart from every other golden's."""

from __future__ import annotations

import ast
import importlib.util
import linecache
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NoReturn

from orchestrator.base import worker
from orchestrator.design.goldens.dependencies import Dependencies, unrecorded
from orchestrator.design.goldens.devices import NPU_MANAGEMENT, NpuManagement, OntoCpu
from orchestrator.design.goldens.home import Home
from pypto.error import FeError
from pypto.source import Location
from pypto.tracing.instrument import compile_instrumented, execute

_FILE_NAME = re.compile(r"[^\0\n]{1,1024}\.(?!(?:py|md)$)\w{1,16}")
_IMPORT_MACHINERY = (__name__, "importlib", "_frozen_importlib")


class _SourceLoader(SourceFileLoader):
    """Leaves to Python all but running the module, so that a package's resources are found."""

    def __init__(self, name: str, path: str, importer: Importer) -> None:
        super().__init__(name, path)
        self.importer = importer

    def exec_module(self, module: ModuleType) -> None:
        self.path = self.importer.original(self.path)
        self.importer.exec_module(module)


class Importer(MetaPathFinder, Loader):
    def __init__(self, directory: Path) -> None:
        self.directories = [str(directory)]
        self.modules: dict[str, ModuleType] = {}
        self.sources: dict[Path, str] = {}
        self.dependencies = Dependencies()
        self._directory, self._home = directory, Home.of(directory)
        self._found_elsewhere: set[str] = set()
        self._outside_path: list[str] = []

    def digests(self) -> dict[str, str | None]:
        """Of each path that was read or looked for, apart from `sources`."""
        ours = {str(x) for path in self.sources for x in (path, path.resolve())}
        return {n: digest for n, digest in self.dependencies.digests().items() if n not in ours}

    def data_digests(self) -> dict[str, str | None]:
        """Less the modules that Python's own importers looked for."""
        return {n: digest for n, digest in self.digests().items() if n not in self._found_elsewhere}

    def original(self, file: str) -> str:
        """Where a copied module is to believe that it lies."""
        if self._home.folder and Path(file).is_relative_to(self._directory):
            return str(self._home.folder / Path(file).relative_to(self._directory))
        return file

    @contextmanager
    def active(self) -> Iterator[None]:
        self._outside_path = sys.path[:]
        sys.path[:0] = self.directories
        sys.meta_path.insert(0, self)
        hidden = {name: sys.modules[name] for name in self.modules if name in sys.modules}
        sys.modules.update(self.modules)
        try:
            with self._home.entered(self._directory), self.dependencies.recorded():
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
        loader = _SourceLoader(name, str(path), self)
        spec = ModuleSpec(name, loader, origin=str(path))
        spec.has_location = True
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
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
            self._depend_on_module(name, path, directories)
            return None
        spec.loader = _SourceLoader(name, spec.loader.path, self)
        return spec

    def _depend_on_module(
        self, name: str, path: Sequence[str] | None, directories: list[str]
    ) -> None:
        """It may be the user's on PYTHONPATH, or an optional one that appears later."""
        importing = _importing_frame()
        if importing is None or not worker.is_users(importing.f_code.co_filename):
            return
        with unrecorded():
            if spec := PathFinder.find_spec(name, path):
                files = [spec.origin] if spec.origin else []
            else:
                stem = name.rpartition(".")[2]
                files = [os.path.join(d, f) for d in directories for f in (stem, f"{stem}.py")]
            for file in map(os.path.abspath, files):
                self.dependencies.add_path(file)
                self._found_elsewhere.add(file)

    def _depend_on_files_named(self, tree: ast.Module, folder: Path) -> None:
        """A library in C, such as h5py, opens a file without Python's hearing of it."""
        texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
        for name in sorted(x for x in texts if isinstance(x, str) and _FILE_NAME.fullmatch(x)):
            places = (os.path.join(folder, name.lstrip("/")), os.path.join(folder, name), name)
            for place in filter(os.path.isfile, places):
                self.dependencies.add_named(place)

    def exec_module(self, module: ModuleType) -> None:
        self.modules[module.__name__] = module
        if getattr(module, "__file__", None) is None:
            _furnish_stand_in(module)
            return
        path = Path(str(module.__file__))
        module.__file__ = self.original(str(path))
        with unrecorded():
            source = self.sources[path] = _read_source(path)
            linecache.checkcache(str(path))
            tree = ast.parse(source, str(path))
            self._depend_on_files_named(tree, path.parent)
        if _imports_torch(tree):
            tree = OntoCpu().visit(tree)
            vars(module)[NPU_MANAGEMENT] = NpuManagement()
        execute(compile_instrumented(tree, str(path)), vars(module))

    def _user_directories(self) -> list[str]:
        added = [str(entry) for entry in sys.path if entry not in self._outside_path]
        return list(dict.fromkeys(self.directories + added))


def _importing_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).startswith(_IMPORT_MACHINERY):
        frame = frame.f_back
    return frame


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
