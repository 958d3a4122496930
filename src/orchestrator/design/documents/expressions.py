"""Arithmetic as documents write it. Nothing here runs a document's text as code."""

from __future__ import annotations

import ast
import keyword
import math
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from orchestrator.base import limits
from orchestrator.design.documents.text import fold_punctuation
from pypto.graph import scalars
from pypto.graph.scalars import Scalar

NAME = r"(?<![A-Za-z0-9_.])[A-Za-z_][A-Za-z0-9_]*"

_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_CONSTANTS = {
    "INT32_MAX": limits.LARGEST_EXTENT,
    "INT_MAX": limits.LARGEST_EXTENT,
    "INT64_MAX": 2**63 - 1,
    "inf": math.inf,
    "pi": math.pi,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": math.sqrt,
    "log": math.log,
    "exp": math.exp,
    "ceil": math.ceil,
    "floor": math.floor,
    "min": min,
    "max": max,
}


def _power(base: Any, exponent: Any) -> Any:
    if abs(exponent) > 64 or abs(base) > 2**64:
        raise ValueError("the power is too large")
    return base**exponent if exponent == int(exponent) else math.pow(base, exponent)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: lambda operand: operand,
}


@lru_cache(maxsize=4096)
def normalise(text: str) -> str:
    """`N²+2N` as `N ** 2 + 2 * N`. Raises ValueError if it is not arithmetic."""
    text = fold_punctuation(text).strip()
    if len(text) > limits.EXPRESSION_LENGTH:
        raise ValueError(f"it is longer than {limits.EXPRESSION_LENGTH} characters")
    text = re.sub(r"[⁰¹²³⁴-⁹⁻]+", lambda m: f"**{m[0].translate(_SUPERSCRIPTS)}", text)
    text = re.sub(r"[×·]", "*", text).replace("^", "**").replace("∞", "inf")
    text = re.sub(r"√\s*(\w+)", r"sqrt(\1)", text).replace("√", "sqrt")
    text = re.sub(r"\b(?:math|np|torch)\.", "", text)
    text = re.sub(r"(?<![\w.])(\d+)(?![eE][-+]?\d)(?=[A-Za-z(])", r"\1*", text)
    text = re.sub(NAME, lambda m: f"{m[0]}_" if keyword.iskeyword(m[0]) else m[0], text)
    return ast.unparse(_parse(text))


@lru_cache(maxsize=4096)
def _parse(text: str) -> ast.expr:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python remarks on prose such as `1or 2`
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, MemoryError):
        raise ValueError("it is not arithmetic on numbers and names") from None
    for node in ast.walk(tree):
        match node:
            case ast.Constant(value=int() | float()) | ast.Name() | ast.Load():
                pass
            case ast.BinOp() | ast.UnaryOp():
                pass
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in FUNCTIONS:
                pass
            case _ if type(node) not in _OPERATORS:
                raise ValueError("it is not arithmetic on numbers and names")
    return tree


def names_in(expression: str) -> list[str]:
    """In order of appearance."""
    return [] if expression == "..." else list(_names_in(expression))


@lru_cache(maxsize=4096)
def _names_in(expression: str) -> tuple[str, ...]:
    nodes = list(ast.walk(_parse(expression)))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
    ordered = (node.id for node in sorted(names, key=lambda node: node.col_offset))
    return tuple(name for name in dict.fromkeys(ordered) if name not in _CONSTANTS)


def evaluate(expression: str, values: Mapping[str, Any] | None = None) -> Any:
    """Raises ValueError for a name without a value, and for arithmetic that has no result."""
    given = values or {}

    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name) if isinstance(
                number := given.get(name, _CONSTANTS.get(name)), int | float
            ):
                return number
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](value_of(left), value_of(right))
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](value_of(operand))
            case ast.Call(func=ast.Name(id=name), args=args):
                return FUNCTIONS[name](*map(value_of, args))
        raise ValueError(f"`{ast.unparse(node)}` has no value")

    try:
        number = value_of(_parse(expression))
        float(number)  # an integer beyond any float is of no use to a kernel
        return number
    except (ArithmeticError, TypeError) as error:
        raise ValueError(str(error)) from None


def symbol_in(text: str) -> str | None:
    """`B`, or `B * S` for `B×S`: what a row or a column may give sizes for."""
    try:
        expression = normalise(text)
    except ValueError:
        return None
    return expression if names_in(expression) and re.fullmatch(r"[\w *+/]+", expression) else None


def number_in(text: str, values: Mapping[str, Any] | None = None) -> int | float | None:
    """The value of `text` as written in a document, if it has one."""
    try:
        number: int | float = evaluate(normalise(text), values)
    except ValueError:
        return None
    return number


def to_scalar(expression: str, symbols: Mapping[str, Scalar]) -> Scalar:
    """An extent in the graph's algebra. Raises ValueError if it is no integer expression."""

    def scalar_of(node: ast.expr) -> Scalar:
        match node:
            case ast.Constant(value=int(value)):
                return value
            case ast.Name(id=name) if name in symbols:
                return symbols[name]
            case ast.BinOp(left, ast.Div() | ast.FloorDiv(), right) if scalar_of(right) != 0:
                return scalars.divide(scalar_of(left), scalar_of(right))
            case ast.BinOp(left, ast.Pow(), ast.Constant(value=int(power))) if 0 <= power <= 32:
                return scalars.product([scalar_of(left)] * power)
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() as op, right):
                result: Scalar = _OPERATORS[type(op)](scalar_of(left), scalar_of(right))
                return result
            case ast.UnaryOp(ast.USub(), operand):
                return -scalar_of(operand)
            case ast.Call(func=ast.Name(id="ceil"), args=[ast.BinOp(left, ast.Div(), right)]):
                return scalars.ceil_divide(scalar_of(left), scalar_of(right))
            case ast.Call(func=ast.Name(id="floor"), args=[argument]):
                return scalar_of(argument)
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, *_] as args):
                return scalars.FUNCTIONS[name](*map(scalar_of, args))
        raise ValueError(f"`{ast.unparse(node)}` is not an integer extent")

    return scalar_of(_parse(expression))


def rename(expression: str, names: Mapping[str, str]) -> str:
    return re.sub(NAME, lambda match: names.get(match[0], match[0]), expression)
