"""Compiled kernels on disk, so that a new process need not load the compiler at all."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, fields
from functools import cache, partial
from pathlib import Path
from typing import Any

from pypto.chips import Chip
from pypto.compiled import CompiledKernel, StageSummary
from pypto.graph import ir, scalars
from pypto.graph.fingerprint import fingerprint
from pypto.graph.scalars import Call, Expr, Scalar, Var
from pypto.runtime.cache import cache_path, digest, ensure

_COMPILER = ("chips", "graph", "tiling", "lower")


def compile_cached(graph: ir.Graph, chip: Chip) -> CompiledKernel:
    def compile_into(path: Path) -> None:
        from pypto.compiler import compile_graph

        path.write_text(json.dumps(kernel_to_plain(compile_graph(graph, chip))), "utf-8")

    key = digest(compiler_version(), repr(chip), fingerprint(graph))
    path = ensure(cache_path("kernels", key).with_suffix(".json"), compile_into)
    return kernel_from_plain(json.loads(path.read_bytes()), graph.extents)


@cache
def compiler_version(*more_folders: str) -> str:
    """From the files themselves, since two installs from a repository may share a number."""
    root = Path(__file__).parent
    files = [*root.glob("*.py")]
    for folder, _, names in (x for name in _COMPILER + more_folders for x in os.walk(root / name)):
        files += [Path(folder, name) for name in names if not name.endswith(".pyc")]
    return digest(*(file.read_text("utf-8") for file in sorted(files)))


def scalar_to_plain(scalar: Scalar, extents: tuple[Var, ...]) -> Any:
    plain = partial(scalar_to_plain, extents=extents)
    if isinstance(scalar, Var):
        return ["extent", extents.index(scalar)]
    if isinstance(scalar, Call):
        return [scalar.function, *map(plain, scalar.args)]
    if isinstance(scalar, Expr):
        return ["sum", *(["product", f, *map(plain, atoms)] for atoms, f in scalar.terms)]
    return scalar


def scalar_from_plain(plain: Any, extents: tuple[Var, ...]) -> Scalar:
    if isinstance(plain, int):
        return plain
    kind, *args = plain
    if kind == "extent":
        return extents[int(args[0])]
    parts = [scalar_from_plain(arg, extents) for arg in args]
    if kind == "sum":
        return sum(parts)
    return scalars.product(parts) if kind == "product" else Call(kind, *parts)


def kernel_to_plain(kernel: CompiledKernel) -> dict[str, Any]:
    plain = partial(scalar_to_plain, extents=kernel.extents)
    return {field.name: getattr(kernel, field.name) for field in fields(kernel)} | {
        "extents": None,
        "blocks": plain(kernel.blocks),
        "workspace_bytes": plain(kernel.workspace_bytes),
        "stages": [asdict(stage) for stage in kernel.stages],
        "failures": [(failure.error, failure.message) for failure in kernel.failures],
        "requirements": [(plain(condition), text) for condition, text in kernel.requirements],
    }


def kernel_from_plain(stored: dict[str, Any], extents: tuple[Var, ...]) -> CompiledKernel:
    scalar = partial(scalar_from_plain, extents=extents)

    def frozen(record: dict[str, Any]) -> dict[str, Any]:
        return {key: tuple(x) if isinstance(x, list) else x for key, x in record.items()}

    restored: dict[str, Any] = {
        "extents": extents,
        "blocks": scalar(stored["blocks"]),
        "workspace_bytes": scalar(stored["workspace_bytes"]),
        "stages": tuple(StageSummary(**frozen(stage)) for stage in stored["stages"]),
        "failures": tuple(ir.Failure(*failure) for failure in stored["failures"]),
        "requirements": tuple((scalar(plain), text) for plain, text in stored["requirements"]),
    }
    return CompiledKernel(**(frozen(stored) | restored))
