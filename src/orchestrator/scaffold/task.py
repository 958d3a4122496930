"""One case of a cann-bench task folder, as a request."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, Field, ValidationError

from orchestrator.documents.text import read_text
from orchestrator.errors import DesignError, Problem
from orchestrator.scaffold.request import Input, Request, bad_argument, chip_dtype
from pypto.source import Location


class _Named(BaseModel):
    name: str
    type: str = ""


class _Operator(BaseModel):
    description: str = ""
    inputs: list[_Named]
    attrs: list[_Named] | None = None


class _Proto(BaseModel):
    operator: _Operator


class _Case(BaseModel):
    case_id: int
    input_shape: list[Any]
    dtype: str | list[Any]
    attrs: dict[str, Any] | None = None
    value_range: list[Any] | None = None


class _Cases(BaseModel):
    cases: list[_Case] = Field(min_length=1)


def from_task(folder: Path, number: int | None) -> Request:
    """Without `number`, the first case."""
    operator = _read(folder / "proto.yaml", _Proto).operator
    cases = _read(folder / "cases.yaml", _Cases).cases
    case = next((case for case in cases if number in (None, case.case_id)), None)
    if case is None:
        known = ", ".join(str(case.case_id) for case in cases)
        raise bad_argument(f"{folder} has no case {number}; it has {known}")
    count = len(case.input_shape)
    dtypes = _for_each([case.dtype] if isinstance(case.dtype, str) else case.dtype, count)
    bounds = case.value_range or [None]
    bounds = _for_each([bounds] if isinstance(bounds[0], int | float | str) else bounds, count)
    inputs, ranges = {}, {}
    for entry, shape, dtype, ends in zip(
        operator.inputs, case.input_shape, dtypes, bounds, strict=False
    ):
        if shape is None:
            continue
        if not all(isinstance(extent, int) for extent in shape):
            raise bad_argument(f"`{entry.name}` is a list of tensors, which is not supported")
        inputs[entry.name] = Input(tuple(map(str, shape)), (chip_dtype(dtype, entry.name),))
        if ends and all(isinstance(end, int | float) and math.isfinite(end) for end in ends):
            ranges[entry.name] = ends[0], ends[1]
    floats = [attr.name for attr in operator.attrs or [] if attr.type.lower() == "float"]
    scalars = {
        name: float(value) if name in floats and value is not None else value
        for name, value in (case.attrs or {}).items()
    }
    name = folder.resolve().name
    return Request(folder / "golden.py", name, inputs, [], scalars, ranges, operator.description)


def _for_each(items: list[Any], count: int) -> list[Any]:
    return items * count if len(items) == 1 else items + [None] * count


def _read(path: Path, model: Any) -> Any:
    if not path.is_file():
        raise DesignError(
            Problem.MISSING,
            f"{path} is missing. Give a golden's .py file, or a cann-bench task folder",
        )
    try:
        return model.model_validate(yaml.safe_load(read_text(path)))
    except (yaml.YAMLError, ValidationError) as error:
        mark = getattr(error, "problem_mark", None)
        location = Location(str(path), mark.line + 1 if mark else 1)
        raise DesignError(Problem.BAD_YAML, str(error), location) from None
