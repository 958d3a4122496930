"""Rules for the source as a whole. `lint-imports` checks its layers."""

import ast
import graphlib
import re
from collections import defaultdict
from pathlib import Path

import grimp

SOURCE = Path(__file__).parents[2] / "src"
SAME_IDEA = {
    "DataType",  # AscTile's own spelling of each, under the name that its programs use
    "_Versioned",  # the part of a stored file that names its format
}


def modules(package=""):
    return {path: path.read_text("utf-8") for path in (SOURCE / package).rglob("*.py")}


def test_no_module_imports_itself_by_any_route():
    """Imports inside functions count, and so do those for annotations."""
    graph = grimp.build_graph("pypto", "orchestrator", "pypto_cli", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len([*graphlib.TopologicalSorter(imports).static_order()]) > 400


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path, text in modules().items():
        for node in ast.parse(text).body:
            if isinstance(node, ast.ClassDef):
                places[node.name].append(path)
    assert {name for name, paths in places.items() if len(paths) > 1} == SAME_IDEA


def test_the_orchestrator_asks_no_chip_for_a_memory_size():
    field = re.compile(r"chip\w*(?:\(.*\))?\.(?:ub|l1|l0[abc]|l2\w*)\b")
    assert [path.name for path, text in modules("orchestrator").items() if field.search(text)] == []
