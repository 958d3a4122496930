"""Selects the instructions for elementwise ops on tiles that may broadcast along either axis."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pypto.error import InternalError
from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import F16, F32, I16, I32, U8, U16, DataType, Number
from pypto.graph.scalars import Expr, Scalar
from pypto.lower import vector
from pypto.lower.builder import Code
from pypto.lower.program import BLOCK, REPEAT, Local, Pipe, Tile, Typed, u32
from pypto.lower.vector import Matrix, Strided

_BITWISE = ("And", "Or", "Not")
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq"}


@dataclass(frozen=True)
class Spanned:
    """Which of a tile's two axes a value varies along."""

    rows: bool
    columns: bool

    def __or__(self, other: Spanned) -> Spanned:
        return Spanned(self.rows or other.rows, self.columns or other.columns)


POINT = Spanned(False, False)


@dataclass(frozen=True)
class Geometry:
    """The tiles of one stage. A value that varies along rows alone is packed into one row."""

    most_rows: int
    most_columns: int
    grain: int
    """Pitches are multiples of this, so that they are whole blocks for all types alike."""
    rows: Scalar
    columns: Scalar
    """The part in use, at least 1 x 1."""
    full_rows: int
    """There is room for so many rows of the full length, and for more if they are short."""
    packed_pitch: Scalar | None = None

    def shape(self, span: Spanned) -> tuple[int, int]:
        length = self.most_columns if span.columns else self.most_rows if span.rows else 1
        rows = self.most_rows if span.rows and span.columns else 1
        return rows, math.ceil(length / self.grain) * self.grain

    def room(self, span: Spanned) -> int:
        return self.shape(span)[1] * (self.full_rows if span.rows and span.columns else 1)

    def matrix(self, at: Local, span: Spanned) -> Matrix:
        packed = self.packed_pitch if span.rows and span.columns else None
        return Matrix(at, *self.shape(span), packed)

    def count(self, span: Spanned) -> Scalar:
        if span.rows and span.columns:
            pitch = self.shape(span)[1] if self.packed_pitch is None else self.packed_pitch
            return self.rows * pitch
        return self.columns if span.columns else self.rows if span.rows else 1

    def rows_in(self, span: Spanned) -> Scalar:
        return self.rows if span.rows and span.columns else 1


@dataclass(frozen=True)
class Held:
    """A value in UB."""

    matrix: Matrix
    span: Spanned
    fills_block: bool = False
    """It is one number, in every lane of its first block."""


@dataclass(frozen=True)
class Splat:
    """A value that is the same everywhere, and needs no room until a call wants a tensor."""

    fill: Number | Expr
    dtype: DataType
    span = POINT


Operand = Held | Splat


class Selector:
    """`is_spent` says whether the op at hand is a tile's last reader, and so may reuse it."""

    def __init__(self, code: Code, geometry: Geometry, is_spent: Callable[[Tile], bool]) -> None:
        self.code, self.geometry, self.is_spent = code, geometry, is_spent

    def new(self, name: str, dtype: DataType, span: Spanned, over: Sequence[Operand] = ()) -> Held:
        for old in over:
            if not isinstance(old, Held) or old.span != span or old.matrix.dtype.size != dtype.size:
                continue
            if self.is_spent(old.matrix.at.tile.root):
                at = self.code.take_over(name, dtype, old.matrix.at.tile)
                return Held(self.geometry.matrix(at, span), span)
        at = self.code.tile(name, dtype, self.geometry.room(span))
        return Held(self.geometry.matrix(at, span), span)

    def stretch(self, operand: Operand, span: Spanned) -> Matrix:
        """`operand` written out along all of `span`."""
        if isinstance(operand, Splat):
            result = self.new("constant", operand.dtype, span).matrix
            vector.fill(self.code, result.at, operand.fill, self.geometry.count(span))
            return result
        source = operand.matrix
        if operand.span == span:
            return source
        result = self.new(f"{source.at.tile.name}_wide", source.dtype, span).matrix
        if source.dtype.size == 1:
            wide = self.stretch(Held(vector.widen(self.code, source), operand.span), span)
            vector.cast(
                self.code, result.at, wide.at, ops.CastMode.CAST_RINT, self.geometry.count(span)
            )
        else:
            sources = [self.strided(operand, span)]
            vector.sweep(self.code, "Copy", result, sources, self.geometry.rows_in(span))
        return result

    def compute(self, name: str, value: ir.Value, operands: Sequence[Operand]) -> Operand:
        op, first = value.op, operands[0]
        span = POINT
        for operand in operands:
            span |= operand.span
        if op is ops.copy:
            return first
        if op is ops.bitcast:
            return Held(self.stretch(first, span).reinterpret(value.dtype), span)
        if op is ops.choose:
            return self._choose(name, value, operands, span)
        count = self.geometry.count(span)
        if op in (ops.cast, ops.recode):
            source = self.stretch(first, span)
            result = self.new(name, value.dtype, span, over=operands)
            codes = value.attrs.get("format", U8)
            ends = (
                x.at.reinterpret(codes) if x.dtype is U8 else x.at for x in (result.matrix, source)
            )
            vector.cast(self.code, next(ends), next(ends), value.attrs["mode"], count)
            return result
        instruction = getattr(op, "instruction", None)
        if (
            not instruction
            or value.dtype.value not in self.code.chip.dtypes.vector[instruction.name]
        ):
            raise InternalError(f"no instruction does {op} on {value.dtype.name}", value.location)
        if isinstance(op, ops.Shift):
            return self._with_scalar(name, instruction.name, first, value.attrs["bits"])
        if shortcut := _scalar_form(value, instruction, operands):
            return self._with_scalar(name, *shortcut)
        return self._with_tensors(name, instruction.name, value.dtype, operands, span)

    def _with_scalar(self, name: str, call: str, tensor: Operand, scalar: Number | Expr) -> Held:
        source = self.stretch(tensor, tensor.span)
        result = self.new(name, source.dtype, tensor.span, over=[tensor])
        count = self.geometry.count(tensor.span)
        vector.apply(
            self.code, call, result.matrix.at, source.at, Typed(scalar, source.dtype), count=count
        )
        return result

    def _with_tensors(
        self, name: str, call: str, dtype: DataType, operands: Sequence[Operand], span: Spanned
    ) -> Held:
        seen_as = U16 if call in _BITWISE else dtype
        is_flat = all(operand.span == span for operand in operands)
        sources = [
            vector.dense(self.stretch(x, span)) if is_flat else self.strided(x, span)
            for x in operands
        ]
        sources = [replace(source, at=source.at.reinterpret(seen_as)) for source in sources]
        result = self.new(name, dtype, span, over=operands)
        target = result.matrix.reinterpret(seen_as)
        if is_flat:
            count = self.geometry.count(span) * (dtype.size // seen_as.size)
            vector.apply(
                self.code, call, target.at, *(source.at for source in sources), count=count
            )
        else:
            vector.sweep(self.code, call, target, sources, self.geometry.rows_in(span))
        return result

    def strided(self, operand: Operand, span: Spanned) -> Strided:
        """How an instruction over `span` steps through `operand`."""
        if isinstance(operand, Splat):
            per_block = BLOCK // operand.dtype.size
            block = self.code.tile("constant", operand.dtype, per_block)
            vector.fill(self.code, block, operand.fill, per_block)
            return Strided(block, 0, 0)
        if operand.span == span:
            return vector.dense(operand.matrix)
        if operand.span.columns:
            return Strided(operand.matrix.at, 1, 0)
        if operand.fills_block:
            return Strided(operand.matrix.at, 0, 0)
        capacity = self.geometry.most_rows if operand.span.rows else 1
        blocks = vector.spread(
            self.code, operand.matrix.at, capacity, self.geometry.count(operand.span)
        )
        return Strided(blocks, 0, int(operand.span.rows))

    def _choose(
        self, name: str, value: ir.Value, operands: Sequence[Operand], span: Spanned
    ) -> Held:
        left, right, if_true, if_false = operands
        comparison, tested = value.attrs["comparison"].name, left.span | right.span
        data, other = (if_false, if_true) if _is_zero(if_true) else (if_true, if_false)
        if tested != span and span.rows and span.columns and _is_zero(other):
            # A mask of bits is broadcast for free, where a comparison would be repeated.
            bits = I32 if value.dtype.size == 4 else I16
            arms = (Splat(-1 if arm is data else 0, bits) for arm in (if_true, if_false))
            mask = self._select("keeps", comparison, bits, [left, right, *arms], tested)
            return self._with_tensors(name, "And", value.dtype, [data, mask], span)
        return self._select(name, comparison, value.dtype, operands, span)

    def _select(
        self,
        name: str,
        comparison: str,
        dtype: DataType,
        operands: Sequence[Operand],
        span: Spanned,
    ) -> Held:
        left, right, if_true, if_false = operands
        if isinstance(left, Splat):
            left, right, comparison = right, left, _MIRRORED[comparison]
        count = self.geometry.count(span)
        compared = self.stretch(left, span).at
        limit = self._scalar_or_tensor(right, span, compared.dtype)
        bits = self.code.tile("mask", U8, math.ceil(self.geometry.room(span) / 8))
        # Compare silently skips a partial repeat.
        rounded = u32(scalars.round_up(count, REPEAT // compared.dtype.size))
        call = "CompareScalar" if isinstance(limit, Typed) else "Compare"
        self.code.call(
            Pipe.V, call, bits, compared, limit, f"CMPMODE::{comparison.upper()}", rounded
        )

        seen_as = F32 if dtype.size == 4 else F16
        chosen = self.stretch(if_true, span).at.reinterpret(seen_as)
        other = self._scalar_or_tensor(if_false, span, seen_as)
        mode = f"SELMODE::VSEL_TENSOR_{'SCALAR' if isinstance(other, Typed) else 'TENSOR'}_MODE"
        result = self.new(name, dtype, span, over=[if_true, if_false, left, right])
        target = result.matrix.at.reinterpret(seen_as)
        self.code.call(Pipe.V, "Select", target, bits, chosen, other, mode, u32(count))
        return result

    def _scalar_or_tensor(self, operand: Operand, span: Spanned, dtype: DataType) -> Typed | Local:
        if isinstance(operand, Splat) and vector.is_literal(operand.fill):
            is_zero_bits = operand.fill == 0 and not operand.dtype.is_float
            if operand.dtype is dtype or is_zero_bits:
                return Typed(operand.fill, dtype)
        return self.stretch(operand, span).at.reinterpret(dtype)


def _is_zero(operand: Operand) -> bool:
    """In all its bits."""
    fill = operand.fill if isinstance(operand, Splat) else None
    return isinstance(fill, int | float) and fill == 0 and math.copysign(1, fill) > 0


def _scalar_form(
    value: ir.Value, instruction: ops.Instruction, operands: Sequence[Operand]
) -> tuple[str, Operand, Number | Expr] | None:
    """The call with a scalar second operand that gives exactly the same result, if there is one."""
    if len(operands) != 2:
        return None
    tensor, scalar = operands
    if instruction.commutes and isinstance(tensor, Splat):
        tensor, scalar = scalar, tensor
    if not isinstance(scalar, Splat) or not vector.is_literal(scalar.fill):
        return None
    fill = scalar.fill
    if instruction.with_scalar:
        return instruction.with_scalar, tensor, fill
    if value.op is ops.sub:
        return "Adds", tensor, -fill if isinstance(fill, Expr) else value.dtype.convert(-fill)
    if value.op is ops.div and isinstance(fill, float) and abs(math.frexp(fill)[0]) == 0.5:
        is_exact = value.dtype.convert(1 / fill) == 1 / fill
        return ("Muls", tensor, 1 / fill) if is_exact else None
    return None
