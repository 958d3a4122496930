"""Calls, scalars and dtypes as Python expressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from orchestrator.generator.program import Call, Code, Constant, Tensor
from orchestrator.generator.text import real
from orchestrator.generator.variants import Family
from pypto.graph import scalars
from pypto.graph.dtypes import DataType
from pypto.graph.notation import Binding, Notation
from pypto.graph.scalars import Expr, Scalar

Text = tuple[str, Binding]

_INFIX = {
    "add": ("+", Binding.SUM),
    "sub": ("-", Binding.SUM),
    "mul": ("*", Binding.PRODUCT),
    "div": ("/", Binding.PRODUCT),
}


def bound(text: Text, within: Binding) -> str:
    return text[0] if text[1] >= within else f"({text[0]})"


class KernelNotation(Notation):
    """Scalars as a kernel writes them. `named` gives the variable that holds one, if any does."""

    def __init__(self, named: Callable[[Scalar], str | None]) -> None:
        self.named = named

    def spell(self, scalar: Scalar) -> Text:
        name = self.named(scalar) if isinstance(scalar, Expr) else None
        return (name, Binding.ATOM) if name else super().spell(scalar)

    def call(self, call: scalars.Call) -> Text:
        if call.function in ("and", "or"):
            sign = " & " if call.function == "and" else " | "
            return sign.join(self.format(arg, Binding.ATOM) for arg in call.args), Binding.LOGIC
        return super().call(call)

    def extreme(self, function: str, args: tuple[Scalar, ...]) -> str:
        first, *others = args  # constants come last
        calls = "".join(f".{function}({self.format(other)})" for other in others)
        return self.format(first, Binding.ATOM) + calls


class Speller:
    """`tensor` and `dtype` spell what has a name in the function that is being written."""

    def __init__(
        self,
        family: Family,
        notation: KernelNotation,
        tensor: Callable[[Tensor], Text],
        dtype: Callable[[DataType], str],
    ) -> None:
        self.family, self.notation, self.tensor, self.dtype = family, notation, tensor, dtype

    def call(self, call: Call) -> Text:
        if call.function in _INFIX:
            sign, binding = _INFIX[call.function]
            left, right = map(self.argument, call.args)
            right_text = bound(right, Binding(binding + 1))
            return f"{bound(left, binding)} {sign} {right_text}", binding
        if call.function == "neg":
            return f"-{bound(self.argument(call.args[0]), Binding.ATOM)}", Binding.PRODUCT
        args = [self.argument(arg)[0] for arg in call.args]
        args += [f"{key}={self.argument(arg)[0]}" for key, arg in call.keywords.items()]
        indices = "[1]" if call.function == "topk" else ""
        return f"pypto.{call.function}({', '.join(args)}){indices}", Binding.ATOM

    def argument(self, arg: Any) -> Text:
        match arg:
            case Tensor():
                return self.tensor(arg)
            case Call():
                return self.call(arg)
            case Code(text):
                return text, Binding.ATOM
            case Constant(Expr() as scalar):
                return self.notation.spell(scalar)
            case Constant(number, dtype) if dtype.is_float and not isinstance(number, Expr):
                return real(self.family.literal(number, dtype)), Binding.ATOM
            case Constant(number, dtype) if not isinstance(number, Expr):
                return str(dtype.convert(number)), Binding.ATOM
            case DataType():
                is_generic = arg in self.family.generic
                return self.dtype(arg) if is_generic else f"pypto.{arg.name}", Binding.ATOM
            case tuple():
                return f"[{', '.join(self.argument(item)[0] for item in arg)}]", Binding.ATOM
            case bool():
                return str(arg), Binding.ATOM
        return self.notation.spell(arg)
