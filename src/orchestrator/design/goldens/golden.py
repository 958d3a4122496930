"""A golden: the user's own statement of an operator's math."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from orchestrator.design.goldens.importer import Importer
from orchestrator.design.goldens.records import as_fields, taking_fields
from pypto.error import FeError
from pypto.source import Location
from pypto.tracing.conversion import as_arrays
from pypto.tracing.function import Traceable, as_user_code, definition_of


@dataclass(frozen=True)
class InputCase:
    name: str
    arguments: dict[str, Any]
    """By parameter name, with tensors as NumPy arrays."""


@dataclass(frozen=True)
class Golden(Traceable):
    path: Path
    importer: Importer
    namespace: Mapping[str, Any] = field(default_factory=dict)

    def environment(self) -> AbstractContextManager[object]:
        return self.importer.active()

    @property
    def helpers(self) -> tuple[Path, ...]:
        """The user's other files that the golden has imported."""
        return tuple(path for path in self.importer.sources if path != self.path)

    @property
    def input_maker(self) -> Callable[..., Any] | None:
        """`_make_inputs`, unless it needs more than a device, and so is the file's own affair."""
        maker: Any = self.namespace.get("_make_inputs")
        if not inspect.isfunction(maker) and not isinstance(maker, functools.partial):
            return None
        return maker if takes_device(maker) or not _required(maker) else None

    def make_inputs(self) -> list[InputCase]:
        """The cases of the golden's `_make_inputs`, if it has one. Random draws are seeded."""
        if (maker := self.input_maker) is None:
            return []
        place = definition_of(maker) or self.location
        with as_user_code(place), self.importer.active():
            _seed_generators()
            device = sys.modules["torch"].device("cpu") if self.library == "torch" else "cpu"
            made = maker(device) if takes_device(maker) else maker()
            made = [*made] if isinstance(made, Iterator) else made
        try:
            bound = made_cases(self.function, made)
        except (AttributeError, TypeError, ValueError) as error:
            raise FeError(
                f"_make_inputs must return (args, kwargs) for {self.name}, or a list of "
                f"(case name, args, kwargs): {error}",
                place,
            ) from error
        with as_user_code(place), self.importer.active():
            return [InputCase(str(name), as_arrays(arguments)) for name, arguments in bound]


def made_cases(function: Callable[..., Any], made: Any) -> list[tuple[str, dict[str, Any]]]:
    """What `_make_inputs` has returned, as each case's name and its arguments by theirs."""
    match made:
        case (tuple() | list() as args, dict() as kwargs):
            made = [("default", args, kwargs)]
    written = inspect.signature(inspect.unwrap(function))
    return [
        (name, as_fields(function, written.bind(*args, **kwargs).arguments))
        for name, args, kwargs in made
    ]


def load_golden(path: Path, op_name: str | None = None, entry: str = "") -> Golden:
    """Runs the top level of the file at `path`. Its entry point is `entry`, if it has that."""
    path = Path(path).absolute()
    top = Location(str(path), 1)
    if not path.is_file():
        raise FeError(f"there is no golden at {path}")
    importer = Importer(path.parent)
    with as_user_code(top), importer.active():
        namespace = vars(importer.load(path))
    is_named = inspect.isfunction(namespace.get(entry))
    name = entry if is_named else _entry_point(namespace, op_name, top)
    function = taking_fields(namespace[name])
    library = _library(function, importer)
    source = importer.sources[path]
    location = definition_of(function) or top
    for key, parameter in inspect.signature(function).parameters.items():
        if type(parameter.default) is int and abs(parameter.default) > sys.float_info.max:
            raise FeError(f"the default of {key} is too large even for a float64", location)
    return Golden(name, function, library, location, source, path, importer, namespace)


@contextmanager
def golden_imports(directory: Path) -> Iterator[None]:
    """Inside it, `import <op>_golden` finds the file in `directory`, and needs no `torch_npu`."""
    with Importer(Path(directory).absolute()).active():
        yield


def _entry_point(namespace: dict[str, Any], op_name: str | None, top: Location) -> str:
    functions = {
        name: inspect.unwrap(value)
        for name, value in namespace.items()
        if inspect.isfunction(value) and not name.startswith("_")
        if inspect.isfunction(inspect.unwrap(value))
    }
    own = [name for name, function in functions.items() if function.__globals__ is namespace]
    op, stem = (op_name or "").lower(), Path(top.file).stem.lower()
    preferences = (
        [name for name in functions if name.lower() == f"{op}_golden"],
        [name for name in functions if name.lower() == stem],
        [name for name in own if name.endswith("_golden")],
        [name for name in own if name.endswith("_golden_cpu")],
        [name for name in own if name.replace("_", "").lower() == op.replace("_", "")],
        [name for name in own if name != "main" and not name.startswith(("test", "get_input"))],
    )
    candidates = next((names for names in preferences if names), [])
    if len(candidates) != 1:
        found = f"It could be any of {', '.join(candidates)}" if candidates else "There is none"
        raise FeError(
            f"which function is the golden? {found}; name it {op_name or '<op>'}_golden",
            top,
        )
    return candidates[0]


def _library(function: Callable[..., Any], importer: Importer) -> Literal["numpy", "torch"]:
    """A NumPy golden's file may import torch to check itself, so the entry point speaks first."""
    annotations = str(inspect.get_annotations(function))
    if "Tensor" in annotations or "torch" in inspect.unwrap(function).__code__.co_names:
        return "torch"
    if "ndarray" in annotations.lower():
        return "numpy"
    imported = (value for module in importer.modules.values() for value in vars(module).values())
    origins = (
        x.__name__ if inspect.ismodule(x) else getattr(x, "__module__", "") for x in imported
    )
    return "torch" if any(str(name).partition(".")[0] == "torch" for name in origins) else "numpy"


def _required(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [p.name for p in named if p.default is p.empty]


def takes_device(maker: Callable[..., Any]) -> bool:
    first = next(iter(inspect.signature(maker).parameters), "")
    return "dev" in first.lower() and _required(maker) in ([], [first])


def _seed_generators() -> None:
    for library, seed in (("random", "seed"), ("numpy.random", "seed"), ("torch", "manual_seed")):
        if library in sys.modules:
            getattr(sys.modules[library], seed)(0)
