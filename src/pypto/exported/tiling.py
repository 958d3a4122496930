"""msKL's `tiling_func`."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pypto.chips import find_chip
from pypto.error import FeError
from pypto.exported.library import TensorDescription, TilingLibrary
from pypto.exported.manifest import Carried, ExportedTensor, Manifest, read_carried, require_carried
from pypto.graph.dtypes import Array

SYSTEM_WORKSPACE_BYTES = 78_643_200
"""What msKL adds to every request, for the vendor's libraries."""

_DTYPE_NAMES = {
    "float": "float32",
    "fp32": "float32",
    "half": "float16",
    "fp16": "float16",
    "bf16": "bfloat16",
    "int": "int32",
}
_ROW_MAJOR = ("ND", "NCHW", "NHWC", "NCDHW", "NDHWC", "NCL")

Info = Mapping[str, Any] | None


@dataclass(frozen=True)
class TilingOutput:
    blockdim: int
    tiling_key: int
    tiling_data: Array
    workspace_size: int
    workspace: Array = field(repr=False)
    outputs: list[TensorDescription]
    """The dtype and shape that each output must have."""


latest_blockdims: dict[str, int] = {}
"""By op type."""


def tiling_func(
    op_type: str,
    inputs: Sequence[Any] | None = None,
    outputs: Sequence[Any] | None = None,
    lib_path: str | os.PathLike[str] | None = None,
    inputs_info: Sequence[Info] | None = None,
    outputs_info: Sequence[Info] | None = None,
    attr: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    soc_version: str | None = None,
) -> TilingOutput:
    """Runs the operator's host tiling function. An info's shape and dtype override its tensor's."""
    library = TilingLibrary(_find_library(op_type, lib_path))
    manifest = library.manifest
    if soc_version is not None:
        _check_chip(manifest, soc_version)
    plan = library.plan(_types(manifest.inputs, inputs, inputs_info, "inputs"), _attributes(attr))
    given = _types(manifest.outputs, outputs, outputs_info, "outputs")
    for tensor, found, wanted in zip(manifest.outputs, given, plan.outputs, strict=True):
        if found and (found.dtype, math.prod(found.shape)) != (
            wanted.dtype,
            math.prod(wanted.shape),
        ):
            raise FeError(
                f"{op_type}: {tensor.name} must be {wanted.dtype}{list(wanted.shape)}, "
                f"not {found.dtype}{list(found.shape)}"
            )
    latest_blockdims[op_type] = plan.blocks
    size = plan.workspace_bytes + SYSTEM_WORKSPACE_BYTES
    data = np.frombuffer(plan.data, np.uint8).copy()
    return TilingOutput(
        plan.blocks, plan.tiling_key, data, size, np.zeros(size, np.uint8), plan.outputs
    )


def _find_library(op_type: str, lib_path: str | os.PathLike[str] | None) -> Carried:
    """Deployed operators come first, as in msKL."""
    for folder in filter(None, os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(os.pathsep)):
        path = Path(folder, "liboptiling.so")
        carried = read_carried(path) if path.is_file() else None
        if carried and carried.manifest.op_type == op_type:
            return carried
    if lib_path is None:
        raise FeError(
            f"{op_type} is not deployed: pass lib_path=, or put the folder of its export in "
            "ASCEND_CUSTOM_OPP_PATH"
        )
    carried = require_carried(Path(lib_path), "tiling")
    if carried.manifest.op_type != op_type:
        raise FeError(f"{lib_path} has the op type {carried.manifest.op_type}, not {op_type}")
    return carried


def _check_chip(manifest: Manifest, soc_version: str) -> None:
    planned, asked = find_chip(manifest.platform), find_chip(soc_version)
    if planned.arch != asked.arch or planned.cube_cores > asked.cube_cores:
        raise FeError(
            f"{manifest.op_type} was exported for {planned.name}, and cannot run on {asked.name}; "
            f"export it with --platform {asked.name}"
        )


def one_for_each(declared: Sequence[ExportedTensor], given: Sequence[Any], what: str) -> list[Any]:
    """Slots past the end are unused, as None marks."""
    if any(item is not None for item in given[len(declared) :]):
        raise FeError(f"the {what} are {', '.join(x.name for x in declared)}, but got {len(given)}")
    return [*given, *[None] * len(declared)][: len(declared)]


def _types(
    declared: Sequence[ExportedTensor],
    tensors: Sequence[Any] | None,
    infos: Sequence[Info] | None,
    what: str,
) -> list[TensorDescription | None]:
    if not all(isinstance(items, list | tuple | None) for items in (tensors, infos)):
        raise FeError(f"{what} and {what}_info must be lists")
    lists = [one_for_each(declared, items or [], what) for items in (tensors, infos)]
    return [_type(x.name, tensor, info) for x, tensor, info in zip(declared, *lists, strict=True)]


def _type(name: str, tensor: Any, info: Info) -> TensorDescription | None:
    if tensor is None and not info:
        return None
    if isinstance(tensor, list | tuple) or not isinstance(info, Mapping | None):
        raise FeError(f"{name} is one tensor, not a list")
    info = info or {}
    if str(info.get("format", "ND")).upper() not in _ROW_MAJOR:
        raise FeError(f"{name} must have the format ND, not {info['format']}")
    try:
        shape, dtype = (info[x] if x in info else getattr(tensor, x) for x in ("shape", "dtype"))
        shape = tuple(map(operator.index, shape))
    except (AttributeError, TypeError):
        raise FeError(
            f"{name} needs a tensor, or an info with a `shape` of ints and a `dtype`"
        ) from None
    dtype = dtype_name(np.dtype(dtype) if isinstance(dtype, type) else dtype)
    return TensorDescription(_DTYPE_NAMES.get(dtype, dtype), shape)


def dtype_name(dtype: object) -> str:
    return str(dtype).lower().removeprefix("torch.")


def _attributes(attr: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None) -> Mapping[str, Any]:
    if attr is None or isinstance(attr, Mapping):
        return attr or {}
    try:
        return {entry["name"]: entry["value"] for entry in attr}
    except (KeyError, TypeError):
        raise FeError("attr is a dict, or a list of dicts with `name` and `value`") from None
