"""Whether the Python state that a capture could read is still as it was.

The walk starts at a function and follows its globals, cells and defaults, the items of containers,
and each attribute that any code found on the way names. It may find more than was read, which
costs a needless capture at worst. It runs no user code.
"""

from __future__ import annotations

import array
import dis
import gc
import hashlib
import operator
import os
import re
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from itertools import accumulate, repeat
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from pypto.frontend.arguments import is_array
from pypto.frontend.locations import OUR_FILES
from pypto.frontend.rewrite import is_library, nested_code

Reader = Callable[[], Sequence[Any]]

_ABSENT = object()
_ATOMS = frozenset({int, bool, float, complex, str, bytes, range, type(None), object})
_IMMUTABLE = (tuple, frozenset, partial, property)
_INSTALLED = re.compile(r"/(?:site|dist)-packages/([^/]+)")
_HEAP_TYPE = 1 << 9
"""The flag of classes that are made at run time, and so may be changed."""
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_ANY_GLOBAL = frozenset({"globals", "eval", "exec", "__globals__"})
_ANY_ATTRIBUTE = _ANY_GLOBAL | {
    *("getattr", "hasattr", "vars", "dir", "__dict__", "__getattribute__", "attrgetter"),
    *("methodcaller", "asdict", "astuple", "getmembers", "__match_args__"),
}
"""Code that mentions one of these picks names at run time."""
_ALWAYS = frozenset({"__wrapped__", "value"})
"""What we read ourselves: the function of a kernel, and the content of a ConstExpr."""


class Guards:
    def __init__(self, roots: Sequence[object], called: Iterable[str]) -> None:
        """`called` are the files whose functions the capture ran."""
        names, packages = _ALWAYS, {_installed_package(file) for file in called} | {None}
        while (walk := _Walk(roots, names, packages)).names != names:
            names = frozenset(walk.names)
        self._readings = walk.readings

    def hold(self) -> bool:
        for read, then in self._readings:
            now = read()
            if len(now) != len(then):
                return False
            if not all(map(operator.is_, now, then)) and not all(map(_is_same, now, then)):
                return False
        return True


def _is_same(now: Any, then: Any) -> bool:
    """1, 1.0 and True differ, as do 0.0 and -0.0."""
    if now is then or type(now) is not type(then):
        return now is then
    if type(now) is tuple:
        return len(now) == len(then) and all(map(_is_same, now, then))
    if type(now) in (float, complex):
        return repr(now) == repr(then)
    return type(now) in _ATOMS and bool(now == then)


class _Mentions(NamedTuple):
    globals: frozenset[str]
    attributes: frozenset[str]
    modules: frozenset[str]
    """Those that it may import. An empty name is its own module or package."""


@lru_cache(maxsize=4096)
def _mentions(code: CodeType) -> _Mentions:
    steps = [step for part in (code, *nested_code(code)) for step in dis.get_instructions(part)]

    def operands(*opnames: str) -> frozenset[str]:
        return frozenset(step.argval for step in steps if step.opname in opnames)

    patterns = {"__match_args__"} if operands("MATCH_CLASS") else set()
    names, attributes = operands("LOAD_GLOBAL", "LOAD_NAME"), operands(*_ATTRIBUTE_LOADS)
    modules = operands("IMPORT_NAME")
    if (names | attributes) & {"modules", "import_module", "__import__"}:
        modules |= {x.argval for x in steps if x.opname == "LOAD_CONST" and type(x.argval) is str}
        modules |= {""}
    return _Mentions(names, attributes | patterns, modules)


class _Walk:
    """Follows the attributes in `known`, and gathers in `names` those that it should have."""

    def __init__(
        self, roots: Iterable[object], known: frozenset[str], packages: set[str | None]
    ) -> None:
        self.known, self.names, self.packages = known, set(known), packages
        self.is_reflective = bool(known & _ANY_ATTRIBUTE)
        self.readings: list[tuple[Reader, Sequence[Any]]] = []
        self._waiting = list(roots)
        seen: dict[int, object] = {id(sys.modules): sys.modules}
        while self._waiting:
            value = self._waiting.pop()
            if type(value) not in _ATOMS and id(value) not in seen:
                seen[id(value)] = value
                self._visit(value)

    def _watch(self, read: Reader) -> None:
        self.readings.append((read, values := read()))
        self._waiting += values

    def _watch_keys(self, owner: Any, keys: Iterable[str]) -> None:
        if keys := tuple(keys):
            self._watch(lambda: [*map(owner.get, keys, repeat(_ABSENT))])

    def _watch_namespace(self, namespace: dict[str, Any]) -> None:
        """All of it, but for the modules that it imports, which would lead everywhere."""
        self._watch_keys(namespace, self.known)
        self.readings.append((lambda: [*namespace.values()], [*namespace.values()]))
        self._waiting += [
            value
            for name, value in namespace.items()
            if name[:2] != "__" and not issubclass(type(value), ModuleType)
        ]

    def _is_library(self, namespace: dict[str, Any]) -> bool:
        """A library's own globals are not followed."""
        name, file = namespace.get("__name__"), str(namespace.get("__file__"))
        return _is_ours(name) or is_library(name) or _installed_package(file) not in self.packages

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType:
            self._visit_function(value)
        elif issubclass(kind, ModuleType):
            self._visit_module(value)
        elif issubclass(kind, type):
            self._visit_class(value)
        elif is_array(value):
            self._watch(partial(_array_state, value))
        else:
            self._visit_contents(value)
            self._visit_attributes(value)

    def _visit_function(self, function: FunctionType) -> None:
        code, namespace = function.__code__, function.__globals__
        is_ours = code.co_filename.startswith(OUR_FILES)
        if is_ours or self._is_library(namespace):
            # It may be a decorator's wrapper, or a method that reads the user's object.
            self._waiting += gc.get_referents(*function.__closure__ or ())
            self._waiting += [os.environ] if function is os.getenv else []
            if not is_ours and "." in function.__qualname__:
                self.names |= _mentions(code).attributes - _ANY_ATTRIBUTE
            return
        mentions = _mentions(code)
        reflections = mentions.globals & _ANY_ATTRIBUTE
        self.names |= mentions.attributes | reflections
        self._watch(partial(_function_state, function))
        self._watch_keys(namespace, mentions.globals)
        if (reflections | mentions.attributes) & _ANY_GLOBAL:
            self._watch_namespace(namespace)
        places = ("", *(f"{parent}." for parent in _lineage(str(namespace.get("__name__")))))
        for name in mentions.modules:
            modules = (f"{place}{part}".rstrip(".") for place in places for part in _lineage(name))
            self._watch_keys(sys.modules, modules)

    def _visit_module(self, module: ModuleType) -> None:
        namespace = vars(module)
        if self._is_library(namespace):
            self._watch_keys(namespace, self.known & namespace.keys())
        elif self.is_reflective:
            self._watch_namespace(namespace)
        else:
            self._watch_keys(namespace, self.known | {"__getattr__"})

    def _visit_class(self, kind: type) -> None:
        if not kind.__flags__ & _HEAP_TYPE or _is_ours(kind.__module__):
            return
        namespace = vars(kind)
        methods = {name for name, x in namespace.items() if name[:2] == "__" and callable(x)}
        if isinstance(fallback := namespace.get("__getattr__"), FunctionType):
            # As in torch.nn.Module, which looks in `__dict__["_parameters"]`.
            self.names |= {text for text in fallback.__code__.co_consts if isinstance(text, str)}
        others = namespace.keys() if self.is_reflective else methods
        self._watch_keys(namespace, self.known | others)
        self._waiting += [*kind.__bases__, type(kind)]

    def _visit_contents(self, value: Any) -> None:
        kind = type(value)
        sequence: Any = next((x for x in (list, set, deque) if issubclass(kind, x)), None)
        if sequence:
            self._watch(lambda: [*sequence.__iter__(value)])
        elif issubclass(kind, dict):
            ordered: Any = next(x for x in kind.__mro__ if not x.__flags__ & _HEAP_TYPE)
            self._watch(lambda: [*ordered.__iter__(value), *dict.values(value)])
        elif kind in (bytearray, array.array):
            self._watch(lambda: [bytes(value)])
        elif kind is ContextVar:
            self._watch(lambda: [value.get(_ABSENT)])
        elif issubclass(kind, weakref.ref):
            self._waiting.append(value())
        elif kind in (operator.attrgetter, operator.methodcaller):
            self.names.add(kind.__name__)
        elif kind is SimpleNamespace:
            pass
        elif issubclass(kind, _IMMUTABLE) or not kind.__flags__ & _HEAP_TYPE:
            # Also bound and static methods, mapping proxies and the like.
            self._waiting += gc.get_referents(value)

    def _visit_attributes(self, value: Any) -> None:
        kind: Any = type(value)
        self._waiting.append(kind)
        slots = [
            slot
            for base in kind.__mro__
            if "__slots__" in vars(base)
            for slot in vars(base).values()
            if isinstance(slot, MemberDescriptorType)
        ]
        if slots:
            self._watch(lambda: [_slot_value(slot, value) for slot in slots])
        try:
            attributes = partial(kind.__getattribute__, value, "__dict__")
            present = attributes().keys()
        except AttributeError:
            return
        if _is_ours(kind.__module__):
            self._watch_keys(attributes(), self.known & present)
        elif self.is_reflective:
            self._watch(lambda: [type(value), attributes()])
        else:
            keys = tuple(self.known)
            self._watch(lambda: [type(value), *map(attributes().get, keys, repeat(_ABSENT))])


def _is_ours(module: object) -> bool:
    return str(module).partition(".")[0] == "pypto"


def _installed_package(file: str) -> str | None:
    found = _INSTALLED.search(file)
    return found[1] if found else None


def _lineage(module: str) -> Iterable[str]:
    return accumulate(module.split("."), "{}.{}".format)


def _function_state(function: FunctionType) -> list[Any]:
    cells = gc.get_referents(*function.__closure__ or ())
    return [
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        vars(function),
        *cells,
    ]


def _slot_value(slot: MemberDescriptorType, owner: object) -> Any:
    with suppress(AttributeError):
        return slot.__get__(owner)
    return _ABSENT


def _array_state(value: Any) -> list[Any]:
    layout = [tuple(value.shape), str(value.dtype)]
    if not isinstance(value, np.ndarray):
        torch = sys.modules["torch"]
        if value.device.type != "cpu" or value.layout is not torch.strided or value.is_quantized:
            return [*layout, value._version]
        plain = value.detach().resolve_conj().resolve_neg()
        value = plain.contiguous().view(-1).view(torch.uint8).numpy()
    if value.dtype.hasobject:
        return [*layout, *value.flat]
    data = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
    return [*layout, hashlib.sha256(data.data).digest()]
