"""Finds the YAML in a Markdown document, wherever it stands."""

from __future__ import annotations

import re
from collections.abc import Iterator

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.spelling import near_miss
from orchestrator.design.documents.text import name_key
from orchestrator.design.documents.yaml_tree import Node, parse_yaml
from pypto.source import Location

AXES_KEYS = ("dynamic_axes", "axes_list", "dynamic_axis")
RANGE_KEYS = ("dynamic_axes_ranges", "axes_ranges", "dynamic_axis_ranges")
CASE_KEYS = ("p0_shapes", "p0_cases")
DTYPE_KEYS = ("supported_dtypes", "supported_dtype")
TOLERANCE_KEYS = ("tolerance", "tolerances")
DEFAULT_KEYS = ("default_params", "default_parameters")
VALUE_RANGE_KEYS = ("input_ranges", "value_ranges", "value_range", "input_range")

_CONTRACT_KEYS = (*AXES_KEYS, *RANGE_KEYS, *CASE_KEYS, *DTYPE_KEYS, *TOLERANCE_KEYS, *DEFAULT_KEYS)
_OTHER_CASES = re.compile(
    r"(p\d|test|perf|performance|bench|benchmark|typical|extra|other|more|input|required|mustpass"
    r"|target|verify|verification)?(shapes|cases|testcases|configs)|p\d(sizes|dims|inputs|tests)?"
    r"|(test|input)shape|testsizes"
)
_OPENER = re.compile(r"\s*(-{3,}|—+)\s*")
_CLOSER = re.compile(r" ?(-{3,}|—+|\.{3})\s*")
_FENCE = re.compile(r"\s*(```+|~~~+)\s*([^`]*)$")
_KEY = re.compile(r"(\w[\w-]*(?: \w+)?) *[:：]")
_INSIDE = re.compile(r"\s|$|[-#\]}]|" + _KEY.pattern)


def lists_cases(key: str) -> bool:
    """Of `p0_shapes`, and of keys such as `p1_shapes` and `test_cases`."""
    return _OTHER_CASES.fullmatch(name_key(key)) is not None


def split_front_matter(source: str, file: str, *, reads_fences: bool) -> tuple[list[Node], str]:
    """The mappings, and the text with blank lines in their place."""
    lines = source.split("\n")
    blocks = []
    for start, end in list(_blocks(lines, file, reads_fences)):
        inside = ["" if _CLOSER.fullmatch(line) else line for line in lines[start:end]]
        blocks.append(_mapping(inside, file, start + 1))
        for at in range(start, end):
            lines[at] = ""
    return blocks, "\n".join(lines)


def _is_contract(line: str) -> bool:
    if not (match := _KEY.match(line.lstrip())):
        return False
    key = name_key(match[1])
    known = ("op_name", "schema_version", *_CONTRACT_KEYS)
    return key in map(name_key, known) or near_miss(key, _CONTRACT_KEYS) is not None


def _blocks(lines: list[str], file: str, reads_fences: bool) -> Iterator[tuple[int, int]]:
    """Each from its opening line to past its closing one."""
    first = next((at for at, line in enumerate(lines) if line.strip()), 0)
    at, is_found = first, False
    margin = len(lines[first]) - len(lines[first].lstrip())
    if margin and _OPENER.fullmatch(lines[first]):  # pasted with its indentation
        for number, line in enumerate(lines[first:], first):
            lines[number] = line[:margin].lstrip() + line[margin:]
            if number > first and _CLOSER.fullmatch(lines[number]):
                break
    while at < len(lines):
        line, start = lines[at], at
        at += 1
        if fence := _FENCE.match(line):
            while at < len(lines) and not lines[at].lstrip().startswith(fence[1]):
                at += 1
            inside = lines[start + 1 : at]
            is_yaml = re.fullmatch(r"(ya?ml|front-? ?matter)?\s*", fence[2], re.IGNORECASE)
            is_mapping = all(_INSIDE.match(x) for x in inside) and any(
                _is_contract(x) for x in inside if _KEY.match(x)
            )
            if reads_fences and is_yaml and is_mapping and not is_found:
                is_found = True
                yield start + 1, at
            at += 1
        elif _OPENER.fullmatch(line) or (not is_found and _starts_bare(line)):
            while at < len(lines) and not _CLOSER.fullmatch(lines[at]):
                if start != first and not _INSIDE.match(lines[at]):
                    break
                at += 1
            inside, is_opened = lines[start:at], _OPENER.fullmatch(line)
            is_closed = at < len(lines) and _CLOSER.fullmatch(lines[at])
            keys = [x for x in inside if _KEY.match(x.lstrip())]
            is_top = start == first and is_opened and any(map(_KEY.match, inside))
            if is_closed and (is_top or (keys and sum(map(_is_contract, keys)) > is_found)):
                at, is_found = at + 1, True
                yield start, at
            elif is_opened and not is_found and _opens_mapping(inside[1:], start == first):
                message = "the front matter is never closed; end it with a line of `---`"
                raise DesignError(Problem.BAD_YAML, message, Location(file, start + 1))
            elif not is_opened and sum(map(_is_contract, keys)) > 1:
                message = "these keys are front matter; put a line of `---` above and below them"
                raise DesignError(Problem.BAD_YAML, message, Location(file, start + 1))
            elif not is_closed:
                at = start + 1 if start == first or is_opened else at


def _starts_bare(line: str) -> bool:
    """Front matter that has lost its first `---`. A capital or a lone word begins prose."""
    return bool(re.match(r"[a-z0-9]+_\w+ *[:：]", line)) and _is_contract(line)


def _opens_mapping(lines: list[str], is_first: bool) -> bool:
    line = next((line for line in lines if line.strip()), "")
    return bool(_KEY.match(line.lstrip())) if is_first else _starts_bare(line)


def _mapping(lines: list[str], file: str, first_line: int) -> Node:
    lines = ["" if _OPENER.fullmatch(line) else line for line in lines]
    try:
        root = parse_yaml("\n".join(lines), file, first_line)
        root.entries()
        return root
    except DesignError as error:
        starts = [at for at, line in enumerate(lines) if _KEY.match(line)]
        above = "\n".join(lines[: starts[0]] if starts else lines)
        if error.problem is not Problem.BAD_YAML or re.search(r"^ *[^#\s]", above, re.MULTILINE):
            raise
    # Upstream takes one `key: value` at a time, so prose such as `perf_target: >= 2x` occurs.
    entries: dict[str, Node] = {}
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        entry, location = "\n".join(lines[start:end]), Location(file, first_line + start)
        try:
            found = parse_yaml(entry, file, location.line).entries()
        except DesignError as error:
            if sum(map(entry.count, "[{(")) != sum(map(entry.count, "]})")):
                raise
            key = re.split("[:：]", entry)[0].strip()
            found = {key: Node(error, location, f"`{key}`")}
        for key, node in found.items():
            if (earlier := entries.setdefault(key, node)).plain() != node.plain():
                message = f"`{key}` is also given on line {earlier.location.line}; keep one of them"
                raise DesignError(Problem.AMBIGUOUS, message, location)
    return Node(entries, Location(file, first_line + starts[0]))


def refuse_stray_keys(block: Node) -> None:
    """A key that is misspelt, or indented under another, would be read by nothing."""
    known = (*_CONTRACT_KEYS, *VALUE_RANGE_KEYS, "atol", "rtol", "precision", "non_finite_outputs")
    block.refuse_misspelt(*known, *(key for key in block.entries() if lists_cases(key)))
    missing = [keys for keys in (CASE_KEYS, DTYPE_KEYS, TOLERANCE_KEYS) if not block.get(*keys)]
    for parent, node in block.entries().items():
        for keys in missing if isinstance(node.value, dict) and not lists_cases(parent) else []:
            if (inner := node.get(*keys)) and re.search(r"\d", inner.flat_text()):
                raise inner.error(f"is indented under `{parent}`; move it to the top level")
