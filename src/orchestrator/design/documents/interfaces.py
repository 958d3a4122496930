"""module_interfaces.yaml: the modules and their wiring, under upstream's six rules."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from orchestrator.base import limits
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import dtype_names, notation
from orchestrator.design.documents.facts import (
    Direction,
    Fact,
    ListedCase,
    Record,
    TensorEntry,
    Tolerance,
)
from orchestrator.design.documents.spec import declared_names
from orchestrator.design.documents.spec_cases import read_listed, within_limit
from orchestrator.design.documents.text import fold_punctuation, mentions, read_document
from orchestrator.design.documents.tolerance_yaml import tolerance_in
from orchestrator.design.documents.yaml_tree import Node, parse_yaml
from pypto.source import Location

SCHEMA_VERSION = 1


class Wire(Record):
    name: str
    module: int | None
    """The module that makes it, or None for a primary input."""
    location: Location


class ModuleEntry(Record):
    id: int
    name: str
    description: str
    inputs: list[Wire]
    outputs: list[TensorEntry]
    formula: Fact[str] | None
    location: Location


class Interfaces(Record):
    op: Fact[str] | None
    primary_inputs: list[TensorEntry]
    modules: list[ModuleEntry]
    final_outputs: list[Wire]
    tolerance: Tolerance | None
    seeds: list[int]
    cases: list[ListedCase]
    location: Location

    def declaration(self, wire: Wire) -> TensorEntry:
        entries = self.modules[wire.module - 1].outputs if wire.module else self.primary_inputs
        return next(entry for entry in entries if entry.name == wire.name)


def read_interfaces(path: Path) -> Interfaces:
    root = parse_yaml(read_document(path), str(path))
    version = root.get("schema_version")
    if version and isinstance(version.value, int | float) and version.value >= SCHEMA_VERSION + 1:
        raise version.error(f"is {version.value}; this release reads version {SCHEMA_VERSION}")
    modules = _non_empty(root, "modules")
    if len(modules) > limits.MODULES:
        message = f"there are {len(modules)} modules and the limit is {limits.MODULES}; merge some"
        raise DesignError(Problem.LIMIT, message, modules[limits.MODULES].location)
    composition = root.get("composition_verification") or Node(None, root.location)
    root.refuse_misspelt("composition_verification")
    composition.refuse_misspelt("shapes", "seeds", "atol", "rtol")
    primary_inputs = [_tensor(node, "input") for node in _non_empty(root, "primary_inputs")]
    listings = composition.all("shapes", "cases", "p0_shapes")
    cases = (case for node in listings for case in _cases(node, primary_inputs))
    seeds, op = composition.get("seeds"), root.get("op", "op_name")
    interfaces = Interfaces(
        op=Fact(value=op.text(), location=op.location) if op else None,
        primary_inputs=primary_inputs,
        modules=[_module(node, position) for position, node in enumerate(modules, 1)],
        final_outputs=[_wire(node) for node in _non_empty(root, "final_outputs")],
        tolerance=tolerance_in(Node(composition.entries(), composition.location)),
        seeds=_seeds(seeds) if seeds else [],
        cases=within_limit(cases),
        location=root.location,
    )
    _check_wiring(interfaces)
    return interfaces


def _non_empty(parent: Node, key: str) -> list[Node]:
    node = parent.require(key)
    if not node.items():
        raise node.error("is empty; it needs at least one entry")
    if len(node.items()) > limits.TENSORS:
        message = f"{node.label} has more than {limits.TENSORS} entries; list fewer"
        raise DesignError(Problem.LIMIT, message, node.location)
    return node.items()


def _seeds(node: Node) -> list[int]:
    items = node.value if isinstance(node.value, list) else [node]
    if not all(item.flat_text().isdecimal() for item in items):
        raise node.error("must be whole numbers, as in [0, 1]")
    if len(items) > limits.SEEDS:
        message = f"there are {len(items)} seeds and the limit is {limits.SEEDS}; list fewer"
        raise DesignError(Problem.LIMIT, message, node.location)
    return [int(item.flat_text()) for item in items]


def _cases(node: Node, inputs: list[TensorEntry]) -> Iterator[ListedCase]:
    """A skeleton has TODO for a case, or for its sizes."""
    names = declared_names(inputs)
    for case in read_listed(node, names):
        if not mentions(r"\b(todo|tbd)\b", " ".join(map(str, case.named.values()))):
            yield case


def _broken(rule: int, message: str, location: Location) -> DesignError:
    return DesignError(Problem.WIRING, f"rule{rule}: {message}", location)


def _name(node: Node) -> str:
    name = fold_punctuation(node.require("name").text()).strip()
    if not name.isidentifier():
        raise node.require("name").error(f"is {name!r}; use letters, digits and underscores")
    return name


def _tensor(node: Node, direction: Direction) -> TensorEntry:
    node.refuse_misspelt("shape", "dtype")
    name, shape_node, dtype_node = _name(node), node.get("shape"), node.get("dtype")
    shape, dtypes, spare = None, tuple[str, ...](), tuple[str, ...]()
    shape_text = shape_node.flat_text().strip() if shape_node else "TODO"
    is_scalar = notation.is_scalar_word(shape_text.strip("[]"))
    if shape_node and not is_scalar and not mentions(r"^\W*(todo|tbd)\W*$", shape_text):
        if re.search(r"(?<!/)/(?!/)", shape_text):
            message = f"the shape of `{name}` divides with `/`; write `//`"
            raise _broken(5, message, shape_node.location)
        if [len(inside) + 2 for _, inside in notation.bracketed(shape_text)] == [len(shape_text)]:
            shape_text = shape_text[1:-1]
        try:
            shape = notation.parse_extents(shape_text)
        except ValueError as error:
            message = f"the shape of `{name}`: {error}. Use integers, names, brackets and + - * //"
            raise _broken(5, message, shape_node.location) from None
    if dtype_node and not mentions(r"^(todo|tbd|str)$", text := dtype_node.flat_text()):
        if not (dtypes := dtype_names.dtypes_in(text)):
            message = f"`{text}` is not a dtype; write float32, float16, bfloat16, int32, bool, ..."
            raise _broken(6, message, dtype_node.location)
        dtype_names.refuse_misspelt(text, dtype_node.location, is_list=True)
        spare = tuple(name for name in dtype_names.in_brackets(text) if name != dtypes[0])
        is_scalar |= not shape and text in ("int", "float")
    return TensorEntry(
        name=name,
        location=node.location,
        direction=direction,
        shape=shape,
        dtypes=dtypes,
        spare_dtypes=spare,
        product=notation.as_product(f"[{shape_text}]"),
        is_scalar=is_scalar,
    )


def _wire(node: Node) -> Wire:
    name, source = _name(node), node.require("source")
    if not (match := re.fullmatch(r"primary|(?:module|phase)_?(\d+)", source.flat_text().lower())):
        raise source.error(f"is `{source.flat_text()}`; write `primary` or `module_<id>`")
    return Wire(name=name, module=int(match[1]) if match[1] else None, location=node.location)


def _module(node: Node, position: int) -> ModuleEntry:
    if (identifier := node.require("id")).flat_text().lstrip("Mm") != str(position):
        raise DesignError(
            Problem.WIRING,
            f"module ids must run 1, 2, 3 in order; write {position} here",
            identifier.location,
        )
    name, description, inputs = node.get("name"), node.get("description"), node.get("inputs")
    return ModuleEntry(
        id=position,
        name=name.text() if name else f"module{position}",
        description=description.text().strip() if description else "",
        inputs=[_wire(item) for item in inputs.items()] if inputs else [],
        outputs=[_tensor(item, "output") for item in _non_empty(node, "outputs")],
        formula=_formula(node.get("formula")),
        location=node.location,
    )


def _formula(node: Node | None) -> Fact[str] | None:
    if node is None:
        return None
    lines = node.value if isinstance(node.value, list) and node.value else [node]
    start = Location(node.location.file, lines[0].location.line + lines[0].is_block_text)
    return Fact(value=fold_punctuation("\n".join(line.text() for line in lines)), location=start)


def _check_wiring(interfaces: Interfaces) -> None:
    def check_made(rule: int, wire: Wire, last: int, otherwise: str) -> None:
        if wire.module is None or not 1 <= wire.module <= last:
            raise _broken(rule, otherwise, wire.location)
        names = [entry.name for entry in interfaces.modules[wire.module - 1].outputs]
        if wire.name not in names:
            message = f"module_{wire.module} has no output `{wire.name}`; it has {', '.join(names)}"
            raise _broken(rule, message, wire.location)

    for entries in (interfaces.primary_inputs, *(module.outputs for module in interfaces.modules)):
        for position, entry in enumerate(entries):
            if entry.name in (earlier.name for earlier in entries[:position]):
                raise _broken(4, f"`{entry.name}` is listed twice; rename one", entry.location)
    primary = [entry.name for entry in interfaces.primary_inputs]
    for module in interfaces.modules:
        for wire in module.inputs:
            if wire.module is not None:
                message = (
                    f"module {module.id} takes `{wire.name}` from module_{wire.module}; "
                    "the source must be an earlier module"
                )
                check_made(2, wire, module.id - 1, message)
            elif wire.name not in primary:
                message = f"`{wire.name}` is not in primary_inputs, which has {', '.join(primary)}"
                raise _broken(1, message, wire.location)
    count = len(interfaces.modules)
    for wire in interfaces.final_outputs:
        message = f"the source of `{wire.name}` must be one of module_1 to module_{count}"
        check_made(3, wire, count, message)
