"""A golden: the user's own statement of an operator's math."""

from __future__ import annotations

import functools
import inspect
import io
import numbers
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from orchestrator import worker
from orchestrator.tracing.goldens.conversion import as_arrays, is_torch_tensor
from orchestrator.tracing.goldens.frames import location_of
from orchestrator.tracing.goldens.importer import Importer
from orchestrator.tracing.goldens.lists import Lists, grouped, lists_among
from orchestrator.tracing.goldens.records import as_fields, taking_fields
from pypto.error import FeError, MachineError, PyptoError, PyptoGeneralError
from pypto.source import Location

_DEEPEST_NESTING = 16


@dataclass(frozen=True)
class InputCase:
    name: str
    arguments: dict[str, Any]
    """By parameter name, with tensors as NumPy arrays."""


@dataclass(frozen=True)
class Golden:
    path: Path
    name: str
    function: Callable[..., Any]
    library: Literal["numpy", "torch"]
    location: Location
    source: str
    importer: Importer
    namespace: Mapping[str, Any] = field(default_factory=dict)
    lists: Lists = field(default_factory=dict)

    @property
    def declared(self) -> inspect.Signature:
        """Without `*args` and `**kwargs`, which we never fill."""
        signature = inspect.signature(self.function)
        parameters = signature.parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return signature.replace(parameters=named)

    @property
    def signature(self) -> inspect.Signature:
        """As declared, but with the items of each list of tensors in its place."""
        if not self.lists:
            return self.declared
        parameters, kind = [], inspect.Parameter.KEYWORD_ONLY
        for name, parameter in self.declared.parameters.items():
            items = [
                inspect.Parameter(x, kind, annotation="Tensor") for x in self.lists.get(name, ())
            ]
            parameters += items or [parameter.replace(kind=kind)]
        return inspect.Signature(parameters)

    def taking(self, names: Collection[str]) -> Golden:
        """With a list for each parameter whose items are among `names`."""
        return replace(self, lists=lists_among(names, self.declared.parameters))

    @property
    def helpers(self) -> tuple[Path, ...]:
        """The user's other files that the golden has imported."""
        return tuple(path for path in self.importer.sources if path != self.path)

    def complete(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """`arguments` in the signature's order, with defaults for the rest."""
        parameters = self.signature.parameters
        if unknown := [name for name in arguments if name not in parameters]:
            raise FeError(
                f"{self.name} has no parameter {unknown[0]}; it takes {', '.join(parameters)}",
                self.location,
            )
        completed = {name: arguments.get(name, p.default) for name, p in parameters.items()}
        for name, value in completed.items():
            if value is inspect.Parameter.empty:
                raise FeError(
                    f"nothing gives a value for the parameter {name}; list it among the SPEC's "
                    "inputs or its default_params, or give it a default",
                    self.location,
                )
        return completed

    def call(self, arguments: Mapping[str, Any]) -> Any:
        declared, completed = self.declared, self.taking(arguments).complete(arguments)
        bound = inspect.BoundArguments(declared, grouped(completed, declared.parameters))
        return self.run(self.function, *bound.args, **bound.kwargs)

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls one of the functions of the golden's file."""
        with _as_user_code(self.importer, self.location):
            return function(*args, **kwargs)

    def results(self, returned: Any) -> list[Any]:
        """What the golden returned, as a flat list. One that only writes may return None."""
        return [] if returned is None else self._flattened(returned)

    def _flattened(self, returned: Any, depth: int = 0) -> list[Any]:
        if isinstance(returned, tuple | list) and returned and depth < _DEEPEST_NESTING:
            return [item for part in returned for item in self._flattened(part, depth + 1)]
        if isinstance(returned, int) and not -(2**63) <= returned < 2**63:
            raise FeError(f"{self.name} returns an integer beyond 64 bits", self.location)
        is_array = hasattr(type(returned), "__array_ufunc__") or is_torch_tensor(returned)
        if isinstance(returned, type) or not (
            is_array or isinstance(returned, numbers.Number | np.generic | range)
        ):
            raise FeError(
                f"{self.name} returns {'None' if returned is None else type(returned).__name__}; "
                "return a tensor or a tuple of tensors",
                self.location,
            )
        return [returned]

    @property
    def input_maker(self) -> Callable[..., Any] | None:
        """`_make_inputs`, unless it needs more than a device, and so is the file's own affair."""
        maker: Any = self.namespace.get("_make_inputs")
        if not inspect.isfunction(maker) and not isinstance(maker, functools.partial):
            return None
        return maker if _takes_device(maker) or not _required(maker) else None

    def make_inputs(self) -> list[InputCase]:
        """The cases of the golden's `_make_inputs`, if it has one. Random draws are seeded."""
        if (maker := self.input_maker) is None:
            return []
        place = _definition(maker) or self.location
        with _as_user_code(self.importer, place):
            _seed_generators()
            device = sys.modules["torch"].device("cpu") if self.library == "torch" else "cpu"
            made = maker(device) if _takes_device(maker) else maker()
            made = [*made] if isinstance(made, Iterator) else made
        match made:
            case (tuple() | list() as args, dict() as kwargs):
                made = [("default", args, kwargs)]
        written = inspect.signature(inspect.unwrap(self.function))
        try:
            bound = [
                (name, as_fields(self.function, written.bind(*args, **kwargs).arguments))
                for name, args, kwargs in made
            ]
        except (AttributeError, TypeError, ValueError) as error:
            raise FeError(
                f"_make_inputs must return (args, kwargs) for {self.name}, or a list of "
                f"(case name, args, kwargs): {error}",
                place,
            ) from error
        with _as_user_code(self.importer, place):
            return [InputCase(str(name), as_arrays(arguments)) for name, arguments in bound]


def load_golden(path: Path, op_name: str | None = None) -> Golden:
    """Runs the top level of the file at `path`, and finds its entry point."""
    path = Path(path).absolute()
    top = Location(str(path), 1)
    if not path.is_file():
        raise FeError(f"there is no golden at {path}")
    importer = Importer(path.parent)
    with _as_user_code(importer, top):
        namespace = vars(importer.load(path))
    name = _entry_point(namespace, op_name, top)
    function = taking_fields(namespace[name])
    library = _library(function, importer)
    source = importer.sources[path]
    location = _definition(function) or top
    for key, parameter in inspect.signature(function).parameters.items():
        if type(parameter.default) is int and abs(parameter.default) > sys.float_info.max:
            raise FeError(f"the default of {key} is too large even for a float64", location)
    return Golden(path, name, function, library, location, source, importer, namespace)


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


def _takes_device(maker: Callable[..., Any]) -> bool:
    first = next(iter(inspect.signature(maker).parameters), "")
    return "dev" in first.lower() and _required(maker) in ([], [first])


def _definition(function: Callable[..., Any]) -> Location | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code and Location(code.co_filename, code.co_firstlineno)


def _seed_generators() -> None:
    for library, seed in (("random", "seed"), ("numpy.random", "seed"), ("torch", "manual_seed")):
        if library in sys.modules:
            getattr(sys.modules[library], seed)(0)


@contextmanager
def _as_user_code(importer: Importer, fallback: Location) -> Iterator[None]:
    """Silences the golden's prints, and pins whatever it raises on its own line."""
    try:
        with importer.active(), redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", "replace")):
            yield
    except PyptoError as error:
        if isinstance(error, PyptoGeneralError) and error.location is None:
            error.location = location_of(error) or fallback
        raise
    except SystemExit as error:
        message = 'the golden exits; move that under `if __name__ == "__main__":`'
        raise FeError(message, location_of(error) or fallback) from error
    except BaseException as error:
        # A worker ignores Ctrl-C, so there an interrupt is the golden's own.
        if isinstance(error, KeyboardInterrupt) and not worker.is_child():
            raise
        location = location_of(error) or fallback
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            message = "this golden needs torch. In the checkout, run: pip install '.[torch]'"
            raise MachineError(message, location) from error
        detail = ""
        with suppress(Exception):  # its `__str__` is the golden's code too
            detail = error.msg if isinstance(error, SyntaxError) else str(error)
        raise FeError(f"the golden raised {type(error).__name__}: {detail}", location) from error
