"""YAML as a tree whose nodes know their line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from orchestrator.base import limits
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.spelling import near_miss
from orchestrator.design.documents.text import fold_punctuation, name_key
from pypto.source import Location

# Not YAML 1.1's rules, by which `1e-3` is a string and an operator named `on` is a boolean.
_WORDS = {"": None, "~": None, "null": None, "none": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9][0-9_]{0,30}(?<!_)")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_LINE = re.compile(r"([\s-]*)(?:(\w+)[ ]*(：|:(?=[\s\[{［｛【]|$)))?(.*)", re.DOTALL)
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')""")
_FREE_TEXT = ("description", "numericalnotes", "formula")


@dataclass(frozen=True)
class Node:
    value: bool | int | float | str | list[Node] | dict[str, Node] | DesignError | None
    """An error stands for an entry that did not parse, and is raised when it is asked for."""
    location: Location
    label: str = "the document"
    is_block_text: bool = False
    written: str = ""
    """For a list of plain values, its text, in which `65,536` is not yet two of them."""
    key_location: Location | None = None

    def error(self, message: str) -> DesignError:
        return DesignError(Problem.BAD_FIELD, f"{self.label} {message}", self.location)

    def entries(self) -> dict[str, Node]:
        if self.value is not None and not isinstance(self.value, dict):
            raise self.error("must be a mapping, written `{key: value, ...}`")
        return self.value or {}

    def items(self) -> list[Node]:
        if self.value is not None and not isinstance(self.value, list):
            raise self.error("must be a list, written `[first, second, ...]`")
        return self.value or []

    def get(self, *spellings: str) -> Node | None:
        """The first of these keys that has a value, whatever its case."""
        return next(self.all(*spellings), None)

    def all(self, *spellings: str) -> Iterator[Node]:
        entries = [(name_key(key), node) for key, node in self.entries().items()]
        for spelling in dict.fromkeys(map(name_key, spellings)):
            for node in (node for key, node in entries if key == spelling):
                if isinstance(node.value, DesignError):
                    raise node.value
                if node.value is not None:
                    yield node

    def refuse_misspelt(self, *known: str) -> None:
        """Other keys are the user's own business."""
        for key, node in self.entries().items():
            if node.value not in (None, [], {}) and (meant := near_miss(key, known)):
                message = f"`{key}` is no key that is read; write `{meant}`"
                raise DesignError(Problem.BAD_FIELD, message, node.key_location or node.location)

    def require(self, *spellings: str) -> Node:
        if node := self.get(*spellings):
            return node
        raise self.error(f"has no `{spellings[0]}`; add it")

    def text(self) -> str:
        if isinstance(self.value, list | dict):
            raise self.error("must be a single value, not a list or mapping")
        return "" if self.value is None else str(self.value)

    def flat_text(self) -> str:
        """Written back on one line, for fields that are a list in one set and text in the next."""
        if isinstance(self.value, list):
            return f"[{', '.join(item.flat_text() for item in self.value)}]"
        if isinstance(self.value, dict):
            return ", ".join(f"{key}: {node.flat_text()}" for key, node in self.value.items())
        return fold_punctuation(str(self.value))

    def plain(self) -> Any:
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return self.value


def parse_yaml(text: str, file: str, first_line: int = 1) -> Node:
    text = "\n".join(map(_fold_structure, text.split("\n")))
    try:
        _check_depth(text, file, first_line)
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, file, first_line) from None
    except yaml.reader.ReaderError as error:
        raise DesignError(
            Problem.BAD_YAML,
            f"bad YAML: it holds the control character {error.character:#04x}; remove that, and "
            "save the file as UTF-8",
            Location(file, first_line + text.count("\n", 0, error.position)),
        ) from None
    if root is None:
        return Node(None, Location(file, first_line))
    return _Converter(text, file, first_line).convert(root, "the document", 0)


def _syntax_error(error: yaml.MarkedYAMLError, file: str, first_line: int) -> DesignError:
    # An unclosed bracket or quote is noticed lines later than where it is to be mended.
    is_unclosed = re.search("flow|quoted|simple key", error.context or "")
    mark = (error.context_mark if is_unclosed else None) or error.problem_mark
    return DesignError(
        Problem.BAD_YAML,
        f"bad YAML: {', '.join(filter(None, [error.context, error.problem]))}. Check the "
        "brackets, indent with spaces, and quote text that holds a colon",
        Location(file, first_line + (mark.line if mark else 0)),
    )


def _fold_structure(line: str) -> str:
    """Full-width colons, commas and brackets as YAML's own. Prose keeps its punctuation."""
    match = _LINE.fullmatch(line.replace("\u3000", " ").replace("\u00a0", " "))
    assert match
    indent, key, _, rest = match.groups()
    is_flow = re.match(r"""\s*(&\S+\s+)?[\[{"']""", fold_punctuation(rest))
    if is_flow and name_key(key or "") not in _FREE_TEXT:
        parts = _QUOTED.split(rest)
        parts[::2] = [
            re.sub(r"([{,]\s*\w+):(?=[^\s:])", r"\1: ", fold_punctuation(part.replace("：", ": ")))
            for part in parts[::2]
        ]
        rest = "".join(parts)
    return f"{indent}{key}: {rest.lstrip()}".rstrip() if key else (indent + rest).rstrip()


def _too_deep(location: Location) -> DesignError:
    message = f"the YAML nests more than {limits.YAML_DEPTH} levels deep; flatten it"
    return DesignError(Problem.LIMIT, message, location)


def _too_many(location: Location) -> DesignError:
    message = f"the YAML expands to more than {limits.YAML_NODES:,} values; drop data and aliases"
    return DesignError(Problem.LIMIT, message, location)


def _check_depth(text: str, file: str, first_line: int) -> None:
    """Before composing, which recurses."""
    depth = 0
    for count, event in enumerate(yaml.parse(text, yaml.BaseLoader)):
        if count > 2 * limits.YAML_NODES and event.start_mark:
            raise _too_many(Location(file, first_line + event.start_mark.line))
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.YAML_DEPTH and event.start_mark:
            raise _too_deep(Location(file, first_line + event.start_mark.line))


class _Converter:
    def __init__(self, text: str, file: str, first_line: int) -> None:
        self.text, self.file, self.first_line, self.count = text, file, first_line, 0

    def convert(self, node: yaml.Node, label: str, depth: int) -> Node:
        location = Location(self.file, self.first_line + node.start_mark.line)
        self.count += 1
        if depth > limits.YAML_DEPTH:
            raise _too_deep(location)
        if self.count > limits.YAML_NODES:
            raise _too_many(location)
        if isinstance(node, yaml.SequenceNode):
            items = [self.convert(item, f"an entry of {label}", depth + 1) for item in node.value]
            is_plain = node.flow_style and all(item.id == "scalar" for item in node.value)
            written = self.text[node.start_mark.index : node.end_mark.index] if is_plain else ""
            return Node(items, location, label, written=written)
        if isinstance(node, yaml.MappingNode):
            return Node(self._entries(node, depth + 1), location, label)
        assert isinstance(node, yaml.ScalarNode)
        value = node.value if node.style else resolve(node.value)
        return Node(value, location, label, is_block_text=node.style in ("|", ">"))

    def _entries(self, mapping: yaml.MappingNode, depth: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key_node, value_node in mapping.value:
            key = self.convert(key_node, "a key", depth)
            name = fold_punctuation(key_node.value) if key_node.id == "scalar" else key.flat_text()
            value = self.convert(value_node, f"`{name}`", depth)
            if name == "<<":
                for source in value.value if isinstance(value.value, list) else [value]:
                    merged = source.entries() | merged
            elif name in own and own[name].plain() != value.plain():
                raise DesignError(
                    Problem.AMBIGUOUS,
                    f"`{name}` is also given on line {own[name].location.line}; keep one of them",
                    key.location,
                )
            else:
                own[name] = replace(value, key_location=key.location)
        return merged | own


def resolve(text: str) -> bool | int | float | str | None:
    plain = fold_punctuation(text)
    if plain.lower() in _WORDS:
        return _WORDS[plain.lower()]
    if plain.lower().lstrip("+-") in (".inf", ".nan"):
        return float(plain.replace(".", ""))
    if _INTEGER.fullmatch(plain):
        return int(plain.replace("_", ""))
    return float(plain) if _FLOAT.fullmatch(plain) else text
