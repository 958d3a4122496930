"""Scalar expressions as text. Each target language overrides what it spells differently."""

from __future__ import annotations

from enum import IntEnum

from pypto.graph.scalars import Call, Expr, Monomial, Scalar, Var, product, terms_of


class Binding(IntEnum):
    """How tightly a piece of text holds together."""

    LOGIC = 0
    COMPARISON = 1
    SUM = 2
    PRODUCT = 3
    ATOM = 4


class Notation:
    """Python's spelling."""

    operators = {"div": "//", "mod": "%", "and": "and", "or": "or"}  # noqa: RUF012

    def name(self, variable: Var) -> str:
        return variable.name

    def format(self, scalar: Scalar, within: Binding = Binding.LOGIC) -> str:
        text, binding = self.spell(scalar)
        return text if binding >= within else f"({text})"

    def spell(self, scalar: Scalar) -> tuple[str, Binding]:
        if not isinstance(scalar, Expr):
            return str(scalar), Binding.ATOM if scalar >= 0 else Binding.SUM
        if isinstance(scalar, Var):
            return self.name(scalar), Binding.ATOM
        if isinstance(scalar, Call):
            return self.call(scalar)
        (atoms, factor), *others = sorted(scalar.terms, key=lambda term: term[1] < 0)
        text = ("-" if factor < 0 else "") + self._term(atoms, abs(factor))
        for atoms, sign in others:
            text += f" {'-' if sign < 0 else '+'} {self._term(atoms, abs(sign))}"
        return text, Binding.SUM if others or factor < 0 else Binding.PRODUCT

    def call(self, call: Call) -> tuple[str, Binding]:
        function, args = call.function, call.args
        if function in ("min", "max"):
            return self.extreme(function, args), Binding.ATOM
        if function in ("div", "mod"):
            left, right = self.format(args[0], Binding.PRODUCT), self.format(args[1], Binding.ATOM)
            return f"{left} {self.operators[function]} {right}", Binding.PRODUCT
        if function in ("and", "or"):
            parts = (self.format(arg, Binding.COMPARISON) for arg in args)
            return f" {self.operators[function]} ".join(parts), Binding.LOGIC
        return self._comparison(function, args[0]), Binding.COMPARISON

    def extreme(self, function: str, args: tuple[Scalar, ...]) -> str:
        return f"{function}({', '.join(map(self.format, args))})"

    def _comparison(self, function: str, difference: Scalar) -> str:
        left: Scalar = sum(f * product(atoms) for atoms, f in terms_of(difference) if f > 0)
        right = left - difference
        sign = {"ge0": ">=", "eq0": "==", "ne0": "!="}[function]
        if sign == ">=" and ((), 1) in terms_of(right):
            sign, right = ">", right - 1
        if not isinstance(left, Expr):
            left, right, sign = right, left, sign.replace(">", "<")
        return f"{self.format(left, Binding.SUM)} {sign} {self.format(right, Binding.SUM)}"

    def _term(self, atoms: Monomial, factor: int) -> str:
        first = [self.format(atom, Binding.PRODUCT) for atom in atoms[:1]]
        rest = [self.format(atom, Binding.ATOM) for atom in atoms[1:]]
        return " * ".join(first + rest + ([str(factor)] if factor != 1 or not atoms else []))


Expr.spell = Notation().format
