"""Finds the files of a design set, in any of the layouts that people use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.text import mentions, name_key

STATE_FILE = ".orchestrator_state.json"
TUNED_PLAN = "tuned_plan.json"

_SUBFOLDERS = ("docs", "doc", "spec", "design", "eval", "golden", "goldens", "tests", "test", "src")
_GOLDEN = r"^(?!\.)(?!.*_module\d+_golden)(.*_)?golden(_cpu|_.*)?\.py$"


@dataclass(frozen=True)
class DesignFiles:
    folder: Path
    spec: Path
    design: Path
    interfaces: Path | None
    goldens: tuple[Path, ...]
    """Candidates, of which the operator's name picks one."""

    def files(self) -> list[str]:
        """As absolute paths. A set with other files may be understood otherwise."""
        paths = (self.spec, self.design, self.interfaces, *self.goldens)
        return [str(path.resolve()) for path in paths if path]

    def golden_for(self, names: Sequence[str]) -> Path | None:
        keys = {name_key(f"{name}_golden{suffix}") for name in names for suffix in ("", "_cpu")}
        named = [path for path in self.goldens if name_key(path.stem) in keys]
        own = [path for path in self.goldens if path.is_relative_to(self.folder)]
        own = [path for path in own if path in named or not _is_test(path)]
        plain = [path for path in own if path.stem.lower().endswith("_golden")]
        return _only([path for path in named if path in own] or named or plain or own, "golden")


def find_layout(path: Path) -> DesignFiles:
    """`path` is the set's folder, or a document in it."""
    if not path.exists():
        raise DesignError(
            Problem.MISSING, f"{path} does not exist; name a folder that holds SPEC.md"
        )
    folder = path if path.is_dir() else path.parent
    if folder.name.lower() in _SUBFOLDERS and not any(_matching(_files(folder), _GOLDEN)):
        beside = (
            [] if path.is_dir() and len(_documents(_files(folder))) == 0 else _files(folder.parent)
        )
        if len(_documents(beside)) == 2 and any(_matching(beside, _GOLDEN)):
            folder = folder.parent
    files = _files(folder)
    spec, design = (
        _only(_matching(files, rf"^{name}\.md$") or _matching(files, rf"[_-]{name}\.md$"), name)
        for name in ("SPEC", "DESIGN")
    )
    if spec is None or design is None:
        name = "DESIGN" if spec else "SPEC"
        raise DesignError(
            Problem.MISSING,
            f"{folder / name}.md is missing. Write it, or let `pypto new` write the documents "
            "from a golden",
        )
    interfaces = _only(_matching(files, r"^module_interfaces\.ya?ml$"), "module_interfaces.yaml")
    goldens = _matching(files, _GOLDEN)
    if all(map(_is_test, goldens)):
        goldens += _goldens_in_test_tree(folder)
    return DesignFiles(folder, spec, design, interfaces, tuple(goldens))


def _is_test(path: Path) -> bool:
    """Unless the operator's own name starts so."""
    return path.name.lower().startswith("test_")


def _documents(files: Sequence[Path]) -> list[Path]:
    return _matching(files, r"^(spec|design)\.md$")


def _files(folder: Path, depth: int = 2) -> list[Path]:
    entries = sorted(folder.iterdir())
    files = [entry for entry in entries if entry.is_file()]
    for entry in entries:
        is_known = entry.name.lower() in _SUBFOLDERS or (depth == 1 and entry.is_dir())
        if depth and is_known and entry.is_dir() and not (entry / STATE_FILE).exists():
            files += _files(entry, depth - 1)
    return files


def _matching(files: Sequence[Path], pattern: str) -> list[Path]:
    return [file for file in files if mentions(pattern, file.name) and file.name[0] != "."]


def _goldens_in_test_tree(folder: Path) -> Iterator[Path]:
    """A repository may keep its documents in one tree and its goldens under `tests/`."""
    for ancestor in list(folder.resolve().parents)[:4]:
        if (tests := ancestor / "tests").is_dir():
            if not folder.resolve().is_relative_to(tests):
                for file in _matching(sorted(tests.rglob("*golden*.py")), _GOLDEN):
                    beside = list(file.parent.iterdir())
                    if not _documents(beside) and file.with_name(STATE_FILE) not in beside:
                        yield file
            return


def _only(paths: Sequence[Path], what: str) -> Path | None:
    if any(path.read_bytes().split() != paths[0].read_bytes().split() for path in paths[1:]):
        raise DesignError(
            Problem.AMBIGUOUS,
            f"{' and '.join(map(str, paths))} could each be the {what}, and they differ; keep one",
        )
    return paths[0] if paths else None
