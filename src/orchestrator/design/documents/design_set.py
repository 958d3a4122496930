"""All the documents of one operator, read but not yet held against the golden."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.base.digests import file_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.design import DesignHints, read_design
from orchestrator.design.documents.facts import Fact, Note
from orchestrator.design.documents.interfaces import Interfaces, read_interfaces
from orchestrator.design.documents.layout import DesignFiles, find_layout
from orchestrator.design.documents.spec import Spec, read_spec
from orchestrator.design.documents.text import fold_punctuation, name_key
from pypto.source import Location


@dataclass(frozen=True)
class DesignSet:
    name: Fact[str]
    """The `<op>` of every file that is written."""
    layout: DesignFiles
    spec: Spec
    design: DesignHints
    interfaces: Interfaces | None
    golden: Path | None
    """None if the modules' formulas stand in for it."""
    notes: list[Note]
    digests: dict[str, str | None]
    """Of each file, by absolute path, taken before it was read."""


def read_design_set(path: Path) -> DesignSet:
    layout = find_layout(path)
    files = filter(None, (layout.spec, layout.design, layout.interfaces))
    digests = {str(file.resolve()): file_digest(file) for file in files}
    interfaces = read_interfaces(layout.interfaces) if layout.interfaces else None
    modules = interfaces.modules if interfaces else []
    in_yaml = [entry for module in modules for entry in module.outputs]
    in_yaml += interfaces.primary_inputs if interfaces else []
    spec = read_spec(layout.spec, in_yaml)
    design = read_design(layout.design, [*spec.tensors, *in_yaml])
    written = [
        name for name in (spec.op_name, design.op_name, interfaces and interfaces.op) if name
    ]
    folder = Fact(value=layout.folder.resolve().name, location=Location(spec.file, 1))
    for name in written:
        if re.search(r"[/\\]|\.\.", fold_punctuation(name.value)):
            _identifier(name)
    golden = layout.golden_for([name.value for name in (*written, folder)])
    name = (written or [folder])[0]
    if golden and (
        stem := re.fullmatch(r"([A-Za-z_]\w*?)_golden(_cpu)?", golden.stem, re.I | re.A)
    ):
        # Upstream pairs `<op>_impl.py` with `<op>_golden.py`, whatever `op_name` says.
        name = Fact(value=stem[1], location=Location(str(golden), 1))
    name = _identifier(name)
    bare = [module for module in modules if module.formula is None]
    if golden is None and (bare or not modules):
        raise DesignError(
            Problem.MISSING,
            f"{layout.folder / name.value}_golden.py is missing. Add it, or give every module in "
            "module_interfaces.yaml a `formula`",
            bare[0].location if len(bare) < len(modules) else None,
        )
    notes = [
        Note(
            text=f"the operator is `{other.value}` here and `{name.value}` in "
            f"{Path(name.location.file).name}; the files are named after `{name.value}`",
            location=other.location,
        )
        for other in written
        if name_key(other.value) != name_key(name.value)
    ]
    if golden and not golden.is_relative_to(layout.folder):
        notes.append(Note(text=f"the golden is {golden}, outside the design's folder"))
    notes += spec.notes + design.notes
    count = design.module_count
    if count and count.value != max(len(modules), 1):
        actual = f"the YAML has {len(modules)}" if modules else "without a YAML there is 1"
        text = f"module_count is {count.value}, but {actual}; write the same number in both"
        notes.append(Note(text=text, location=count.location))
    if golden:
        digests[str(golden.resolve())] = file_digest(golden)
    return DesignSet(name, layout, spec, design, interfaces, golden, notes, digests)


def _identifier(name: Fact[str]) -> Fact[str]:
    text = re.sub(r"[- ]+", "_", fold_punctuation(name.value).strip())
    if not re.fullmatch(r"[A-Za-z_]\w{0,99}", text, re.ASCII):
        raise DesignError(
            Problem.BAD_FIELD,
            f"{name.value!r} cannot name an operator's files and functions; write an `op_name` "
            "of letters, digits and underscores that starts with a letter",
            name.location,
        )
    return Fact(value=text, location=name.location)
