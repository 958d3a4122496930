"""Reads proto.yaml and cases.yaml."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter, ValidationError

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.notation import refuse_too_large
from orchestrator.design.documents.text import read_document
from orchestrator.design.documents.yaml_tree import parse_yaml
from pypto.source import Location

PROTO, CASES, GOLDEN = "proto.yaml", "cases.yaml", "golden.py"
_FLOAT_RANGE, _INTEGER_RANGE = (0.0, 1.0), (0, 100)


@dataclass(frozen=True)
class Uniform:
    """A random tensor. Ends that are NaN or infinite ask for such values among the rest."""

    shape: tuple[int, ...]
    dtype: str
    low: float
    high: float
    deviation: tuple[float, float] | None = None
    """If set, the elements are normal instead, round a mean between the ends."""


Given = Uniform | list[Uniform] | None


@dataclass(frozen=True)
class TaskCase:
    number: int
    inputs: dict[str, Given]
    attributes: dict[str, Any]

    @property
    def tensors(self) -> list[Uniform]:
        lists = ([x] if isinstance(x, Uniform) else x or [] for x in self.inputs.values())
        return [tensor for tensors in lists for tensor in tensors]

    @property
    def patience(self) -> float:
        """How many of the usual time limits a run of it may take."""
        return 10 * (1 + self.elements / 1e6)

    @property
    def elements(self) -> int:
        return sum(math.prod(tensor.shape) for tensor in self.tensors)


class IndexGather(BaseModel):
    """Indices are right if they select the right values, so ties may fall either way."""

    input: str
    dim_attr: str
    value_output: str | None = None
    value_reduce: Literal["amax", "amin"] | None = None


class TaskOutput(BaseModel):
    name: str
    dtype: str | list[Any] | None = None
    compare: bool = True
    index_gather: IndexGather | bool | None = None
    """A mere `true` names nothing to gather from, and so asks for no check."""


class _Named(BaseModel):
    name: str
    type: str = ""
    dtype: str | list[Any] | None = None


class _Operator(BaseModel):
    description: str = ""
    signature: str = Field("", alias="schema")
    inputs: list[_Named]
    attrs: list[_Named] | None = None
    outputs: list[TaskOutput] = []
    precision_thresholds: dict[str, float] | None = None


class _Proto(BaseModel):
    operator: _Operator


class _Case(BaseModel):
    case_id: int
    input_shape: list[list[NonNegativeInt] | list[list[NonNegativeInt]] | None]
    dtype: str | Annotated[list[str | list[str] | None], Field(min_length=1)]
    attrs: dict[str, Any] | None = None
    value_range: list[Any] | None = None


class _Cases(BaseModel):
    cases: list[_Case] = Field(min_length=1)


_Model = TypeVar("_Model", bound=BaseModel)
_RANGE: TypeAdapter[tuple[int | float, int | float]] = TypeAdapter(tuple[int | float, int | float])


@dataclass(frozen=True)
class BenchTask:
    folder: Path
    name: str
    description: str
    outputs: list[TaskOutput]
    thresholds: dict[str, float]
    """By dtype: for floats the limit of the mean relative error, for integers of the absolute."""
    cases: list[TaskCase]
    function: str = ""
    """The golden, if the operator's schema names it."""
    leading_dtypes: str | list[Any] | None = None
    """Those that the first input may have."""

    def declared_dtype(self, output: TaskOutput, leading: str) -> str | None:
        """Where the first input is `leading`, if the prototype leaves no choice."""
        choices = [output.dtype] if isinstance(output.dtype, str) else output.dtype or []
        if len(choices) == 1:
            return str(choices[0])
        return leading if choices == self.leading_dtypes and leading in choices else None

    def case(self, number: int | None) -> TaskCase:
        """Without `number`, the first."""
        for case in self.cases:
            if number in (None, case.number):
                return case
        known = ", ".join(str(case.number) for case in self.cases)
        message = f"{self.folder} has no case {number}; it has {known}"
        raise DesignError(Problem.BAD_ARGUMENT, message)


def find_tasks(folder: Path) -> list[Path]:
    """`folder` itself if it is a task, else the tasks at any depth below it."""
    if (folder / PROTO).is_file():
        return [folder]
    if found := sorted(path.parent for path in folder.rglob(PROTO)):
        return found
    message = f"{folder} is no task folder and holds none; a task has {PROTO}, {CASES} and {GOLDEN}"
    raise DesignError(Problem.MISSING, message)


def read_task(folder: Path) -> BenchTask:
    operator = _read(folder / PROTO, _Proto).operator
    if {"mc2_distributed", "world_size"} & {attribute.name for attribute in operator.attrs or []}:
        message = "this operator communicates among several devices; we compile for one only"
        raise DesignError(Problem.BAD_FIELD, message, Location(str(folder / PROTO), 1))
    cases = []
    for written in _read(folder / CASES, _Cases).cases:
        try:
            cases.append(_case(written, operator))
        except (ValueError, TypeError) as error:
            message = f"case {written.case_id}: {error}"
            raise DesignError(
                Problem.BAD_FIELD, message, Location(str(folder / CASES), 1)
            ) from None
    thresholds = operator.precision_thresholds or {}
    name, function = folder.resolve().name, operator.signature.partition("(")[0].strip()
    leading = operator.inputs[0].dtype if operator.inputs else None
    return BenchTask(
        folder, name, operator.description, operator.outputs, thresholds, cases, function, leading
    )


def _case(written: _Case, operator: _Operator) -> TaskCase:
    if any(shape is not None for shape in written.input_shape[len(operator.inputs) :]):
        raise ValueError(f"it has more shapes than the {len(operator.inputs)} inputs of {PROTO}")
    inputs: dict[str, Given] = dict.fromkeys(entry.name for entry in operator.inputs)
    for at, (name, shape) in enumerate(zip(inputs, written.input_shape, strict=False)):
        dtype, ends = _item(written.dtype, at), _item(written.value_range, at)
        if shape and isinstance(shape[0], list):
            inputs[name] = [
                _uniform(name, each, _item(dtype, k), _item(ends, k))
                for k, each in enumerate(shape)
            ]
        elif shape is not None:
            inputs[name] = _uniform(name, shape, _item(dtype, 0), _item(ends, 0))
    types = {attribute.name: attribute.type.lower() for attribute in operator.attrs or []}
    attributes = {
        name: _as_float(value) if "float" in types.get(name, "") else value
        for name, value in (written.attrs or {}).items()
    }
    return TaskCase(written.case_id, inputs, attributes)


def _item(written: Any, at: int) -> Any:
    """A dtype or a range is given for each tensor, or once for all. The last one repeats."""
    if not isinstance(written, list) or not written or _is_number(written[0]):
        return written
    return written[min(at, len(written) - 1)]


def _is_number(value: Any) -> bool:
    """YAML reads `1e-8`, `inf` and `nan` as text."""
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _uniform(name: str, shape: Any, dtype: str | None, ends: Any) -> Uniform:
    if not dtype:
        raise ValueError(f"`{name}` has a shape but no dtype")
    deviation = None
    try:
        if isinstance(ends, dict) and ends.get("name") == "nd" and ends.keys() >= {"mean", "std"}:
            ends, deviation = ends["mean"], _RANGE.validate_python(ends["std"])
        if ends is None or ends == []:
            ends = _INTEGER_RANGE if "int" in dtype else _FLOAT_RANGE
        both = [*ends, *ends][:2] if isinstance(ends, list | tuple) else [ends, ends]
        low, high = _RANGE.validate_python(both)
    except ValidationError:
        raise ValueError(f"the range of `{name}` is {ends}; write [lowest, highest]") from None
    if low > high:
        raise ValueError(f"the range of `{name}` runs from {low} down to {high}")
    refuse_too_large(max(shape, default=0))
    return Uniform(tuple(shape), dtype, low, high, deviation)


def _as_float(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_float(item) for item in value]
    return None if value is None else float(value)


def _read(path: Path, model: type[_Model]) -> _Model:
    if not path.is_file():
        message = f"{path} is missing; a task folder has {PROTO}, {CASES} and {GOLDEN}"
        raise DesignError(Problem.MISSING, message)
    text = read_document(path)
    try:
        parse_yaml(text, str(path))
    except DesignError as error:
        # The benchmark reads YAML 1.1, so our parser only applies the limits of size and depth.
        if error.problem is Problem.LIMIT:
            raise
    try:
        return model.model_validate(yaml.safe_load(text))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = Location(str(path), mark.line + 1 if mark else 1)
        raise DesignError(Problem.BAD_YAML, str(error), location) from None
    except ValidationError as error:
        first = error.errors()[0]
        message = f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
        raise DesignError(Problem.BAD_FIELD, message, Location(str(path), 1)) from None
    except ValueError as error:  # such as a date that does not exist
        raise DesignError(Problem.BAD_YAML, str(error), Location(str(path), 1)) from None
