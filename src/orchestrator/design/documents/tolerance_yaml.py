"""The tolerances of front matter, and of the cases in it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from orchestrator.design.documents import dtype_names
from orchestrator.design.documents.dtype_names import dtypes_in
from orchestrator.design.documents.facts import Tolerance
from orchestrator.design.documents.front_matter import DEFAULT_KEYS, TOLERANCE_KEYS, lists_cases
from orchestrator.design.documents.markdown import Document
from orchestrator.design.documents.spec_cases import case_entries, case_listings
from orchestrator.design.documents.text import mentions, name_key
from orchestrator.design.documents.tolerance_text import (
    FOR_ALL,
    amount_of,
    key_for,
    tolerance_in_text,
)
from orchestrator.design.documents.yaml_tree import Node


def tolerance_in(node: Node) -> Tolerance | None:
    """From a mapping with `atol` and `rtol`, of which a missing one is 0, or from text."""
    if not isinstance(node.value, dict):
        if isinstance(node.value, int | float):
            both = amount_of(node.text(), node.label, node.location)
            return Tolerance(atol=both, rtol=both, location=node.location)
        return tolerance_in_text(node.flat_text(), node.location)
    for key, value in node.value.items():
        if key[:1].isdecimal() and value.value is None:
            raise node.error(f"has a comma within a number, before `{key}`; write it as in 0.001")
    parts = (
        node.get("atol", "atol_abs", "abs", "absolute"),
        node.get("rtol", "atol_rel", "rel", "relative"),
    )
    if not (first := parts[0] or parts[1]):
        kind = node.get("type", "mode")
        return tolerance_in_text(kind.flat_text(), node.location) if kind else None
    atol, rtol = (amount_of(n.flat_text(), n.label, n.location) if n else 0.0 for n in parts)
    return Tolerance(atol=atol, rtol=rtol, location=first.location)


def in_front_matter(document: Document) -> Iterator[tuple[str, Tolerance]]:
    for node in document.stated(*TOLERANCE_KEYS):
        found = list(_in_node(node))
        if not found and node.value != {} and not mentions("standard|default", node.flat_text()):
            raise node.error("gives no atol or rtol; write it as {atol: 1e-3, rtol: 1e-3}")
        yield from found
    for block in document.blocks:
        own = {key: node for key, node in block.entries().items() if mentions("^[ar]tol", key)}
        yield from _in_node(Node(own, block.location))
        for key, node in block.entries().items():
            is_read = key in own or lists_cases(key) or name_key(key) in TOLERANCE_KEYS
            has_limits = isinstance(node.value, str) or mentions(r"[ar]tol\w*: ", node.flat_text())
            if has_limits and not is_read and mentions("precision|accuracy|tolerance", key):
                dtypes = dtypes_in(key.replace("_", " "))
                yield from _in_node(node, dtype=next(iter(dtypes), ""))


def in_cases(document: Document, inputs: Collection[str]) -> Iterator[tuple[str, Tolerance]]:
    """An operator such as isclose has an `atol` of its own."""
    defaults = document.front_matter.get(*DEFAULT_KEYS)
    own = {*inputs, *(defaults.value if defaults and isinstance(defaults.value, dict) else ())}
    for listing, _ in case_listings(document):
        for case in (x for x in case_entries(listing, inputs) if isinstance(x.value, dict)):
            entries = {key: node for key, node in case.entries().items() if key not in own}
            dtypes = dtypes_in(entries["dtype"].flat_text()) if "dtype" in entries else ()
            limits = {key: node for key, node in entries.items() if key in ("atol", "rtol")}
            node = entries.get("tolerance") or Node(limits, case.location)
            yield from _in_node(node, dtype=next(iter(dtypes), ""))


def _in_node(node: Node, output: str = "", dtype: str = "") -> Iterator[tuple[str, Tolerance]]:
    if isinstance(node.value, list) and all(isinstance(x.value, dict) for x in node.value):
        yield from (pair for item in node.value for pair in _in_node(item, output, dtype))
        return
    if not isinstance(node.value, dict):
        if tolerance := tolerance_in(node):
            yield key_for(output, dtype), tolerance
        return
    node.refuse_misspelt("atol", "rtol", "rel")
    output = named.text() if (named := node.get("output", "name")) else output
    dtypes = dtypes_in(typed.flat_text()) if (typed := node.get("dtype")) else ()
    if tolerance := tolerance_in(node):
        yield from ((key_for(output, each), tolerance) for each in dtypes or [dtype])
    halves: dict[str, dict[str, Node]] = {}
    for name, child in node.value.items():
        words = name.replace("_", " ")
        dtype_names.refuse_misspelt(name, child.location)
        inner = dtypes_in(name) or (dtypes_in(words) if mentions("[ar]tol", name) else ())
        if mentions(r"\b(m[ae]re|rmse)\b", words) and child.value is not None:
            raise child.error(
                "needs a benchmark device to compare with; give atol and rtol instead"
            )
        if half := re.search("[ar]tol", name.lower()):
            for each in inner:
                halves.setdefault(each, {})[half[0]] = child
            if not inner and name.lower() not in ("atol", "rtol", "atol_abs", "atol_rel"):
                raise child.error("is for no dtype; nest it, as in {y: {atol: 1e-3, rtol: 1e-3}}")
        elif not mentions("^(abs|absolute|rel|relative|output|name|dtype)$", name) or isinstance(
            child.value, dict
        ):
            is_for_all = inner or mentions(f"^({FOR_ALL})$", name)
            is_remark = isinstance(child.value, bool) or mentions("note|desc|reason|source", name)
            for each in [] if is_remark else inner or [dtype]:
                found = list(_in_node(child, output if is_for_all else name, each))
                if not found and (inner or isinstance(child.value, list)):
                    raise child.error("gives no atol or rtol; write it as {atol: 1e-3, rtol: 1e-3}")
                yield from found
    for each, entries in halves.items():
        yield from _in_node(Node(entries, node.location), output, each)
