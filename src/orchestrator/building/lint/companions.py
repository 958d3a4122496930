"""Rules on golden files and test files. Neither is run."""

from __future__ import annotations

import ast
import importlib.util
import math
import re
from collections.abc import Iterator
from importlib.machinery import PathFinder

from orchestrator.building.lint.context import Context
from orchestrator.building.lint.source import Hit, LintedFile, calls_in, dotted, method_of, walk
from orchestrator.design.documents import expressions
from orchestrator.design.documents.dtype_names import dtypes_in

_COMPARISONS = ("assert_allclose", "detailed_tensor_compare", "assert_close")
_SEEDING = ("manual_seed", "seed", "RandomState", "default_rng", "Case", "make_inputs")


def check_golden(source: LintedFile, context: Context | None) -> Iterator[Hit]:
    guarded = {
        node
        for block in walk(source.tree)
        if isinstance(block, ast.Try | ast.FunctionDef | ast.If)
        for node in walk(block)
    }
    for name, node in source.imports:
        package = name.partition(".")[0]
        if package == "pypto":
            yield Hit("OL15", node.lineno, "the golden imports pypto")
        elif node not in guarded and "sys.path" not in source.text and not _exists(package, source):
            yield Hit("OL11", node.lineno, f"there is no module {package}")
    # A NumPy golden has no device whose transposes the rule guards against.
    is_torch = any(name.partition(".")[0] == "torch" for name, _ in source.imports)
    for attribute in (node for node in walk(source.tree) if isinstance(node, ast.Attribute)):
        is_called = (
            any(call.func is attribute for call in calls_in(source.tree))
            if attribute.attr == "t"
            else False
        )
        if (attribute.attr == "T" or is_called) and (is_torch or "numpy" not in source.text):
            yield Hit(
                "OL15", attribute.lineno, f"`{ast.unparse(attribute)}` transposes by shorthand"
            )


def _exists(package: str, source: LintedFile) -> bool:
    """`torch_npu` is stood in for when a golden is loaded."""
    folders = [str(source.path.parent), str(source.path.absolute().parent.parent)]
    is_local = PathFinder.find_spec(package, folders) is not None
    return package == "torch_npu" or is_local or importlib.util.find_spec(package) is not None


def check_test(source: LintedFile, context: Context | None) -> Iterator[Hit]:
    for entry in source.entries:
        yield Hit("OL17", entry.lineno, f"the test defines the kernel {entry.name}")
    for kind in ("impl", "golden"):
        if not any(re.search(rf"(^|[._]){kind}($|[._])", name) for name, _ in source.imports):
            yield Hit("OL18", 1, f"nothing is imported from <op>_{kind}")
    calls = list(calls_in(source.tree))
    called = {method_of(call) for call in calls}
    if not called & set(_COMPARISONS):
        yield Hit("OL19", 1, "neither assert_allclose nor detailed_tensor_compare is called")
    if not any(method_of(call) in _SEEDING and (call.args or call.keywords) for call in calls):
        yield Hit("OL22", 1, "the inputs are not seeded")
    names = [function.name.lower() for function in source.functions]
    for level in "01":
        if not any(re.search(rf"_l{level}(_|$)|level_?{level}", name) for name in names):
            yield Hit("OL21", 1, f"there is no test at level {level}")
    yield from _devices(source, called)
    if context:
        yield from _coverage(source, context)


def _devices(source: LintedFile, called: set[str]) -> Iterator[Hit]:
    nodes = list(walk(source.tree))
    uses = [
        node.lineno
        for node in nodes
        if (isinstance(node, ast.Attribute) and node.attr == "npu")
        or (isinstance(node, ast.Constant) and re.fullmatch(r"npu(:\d*)?", str(node.value)))
    ]
    uses += [node.lineno for name, node in source.imports if name.startswith("torch_npu")]
    if uses and not ("TILE_FWK_DEVICE_ID" in source.text and "set_device" in called):
        yield Hit(
            "OL20", min(uses), "the test uses a device without choosing it by TILE_FWK_DEVICE_ID"
        )
    conditional = {
        n for block in nodes if isinstance(block, ast.If | ast.IfExp) for n in walk(block)
    }
    for node in nodes:
        if isinstance(node, ast.Assign | ast.keyword) and node not in conditional:
            is_sim = (
                dotted(node.value).endswith("RunMode.SIM")
                or getattr(node.value, "value", None) == "sim"
            )
            if is_sim and re.search("run_mode", ast.unparse(node), re.IGNORECASE):
                yield Hit("OL42", node.lineno, "the simulator is chosen whatever the machine has")


def _coverage(source: LintedFile, context: Context) -> Iterator[Hit]:
    covered = dtypes_in(source.text)
    for dtype in context.dtypes:
        if dtype not in covered:
            yield Hit("OL30", 1, f"no case is {dtype}")
    arithmetic = (n for n in walk(source.tree) if isinstance(n, ast.Constant | ast.BinOp))
    numbers = {expressions.number_in(ast.unparse(node)) for node in arithmetic} - {None}
    for atol, rtol in dict.fromkeys(context.tolerances):
        if not all(
            any(n is not None and math.isclose(n, t) for n in numbers) for t in (atol, rtol)
        ):
            yield Hit("OL32", 1, f"the SPEC's atol {atol:g} and rtol {rtol:g} are not used")
    texts = (node.value for node in walk(source.tree) if isinstance(node, ast.Constant))
    named = " ".join(text for text in texts if isinstance(text, str))
    for sizes in context.p0_sizes:
        if not all(size in numbers or f"{name}={size}" in named for name, size in sizes.items()):
            listed = ", ".join(f"{name}={size}" for name, size in sizes.items())
            yield Hit("OL34", 1, f"no case has the P0 sizes {listed}")
