"""Arithmetic on blocks, within upstream's limits on broadcasts, casts and scalar operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

from orchestrator.generator.layout import Block, LayoutCalls, constant, dim, layout_for
from orchestrator.generator.program import Call, Code, Constant, Tensor
from orchestrator.generator.regions import Region, sizes, wide_axes
from pypto.graph.dtypes import BF16, BOOL, F16, F32, I8, I16, I32, I64, U8, DataType
from pypto.graph.ops import CastMode
from pypto.graph.scalars import Expr, Scalar

_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_COMMUTATIVE = ("add", "mul", "maximum", "minimum", "eq", "ne")
_TAKES_SCALAR = (*_COMMUTATIVE, *_MIRRORED, "sub", "div", "pow")
_FLOAT32_ONLY = ("sigmoid", "sin", "cos", "eq", "ne", *_MIRRORED)
_CASTABLE = (F32, F16, BF16, I64, I32, I16, I8, U8)


class Calls(LayoutCalls):
    def iota(self, region: Region) -> Block:
        (span,) = region
        count = self.call("arange", [span.size], ((span.size,), (span.size,)), I32)
        block = Block(count, region, (span.size,))
        block = Block(self.arranged(block, (None, 0)), region, block.extents)
        if span.offset == 0:
            return block
        return self.elementwise("add", [block, constant(span.offset, I32, region)], I32)

    def elementwise(self, function: str, operands: Sequence[Block], dtype: DataType) -> Block:
        """The operands' regions are the result's."""
        if function in _FLOAT32_ONLY and operands[0].dtype in (F16, BF16):
            wide = [self.cast(operand, F32) for operand in operands]
            result = self.elementwise(function, wide, BOOL if dtype is BOOL else F32)
            return self.cast(result, dtype)
        if len(operands) == 2 and _is_number(operands[0]) and not _is_number(operands[1]):
            if function in _COMMUTATIVE or function in _MIRRORED:
                return self.elementwise(_MIRRORED.get(function, function), operands[::-1], dtype)
            if function == "div" and operands[0].data == Constant(1.0, dtype):
                return self.elementwise("reciprocal", operands[1:], dtype)
            if function == "sub" and dtype.is_float:
                negated = self.elementwise("neg", operands[1:], dtype)
                return self.elementwise("add", [negated, operands[0]], dtype)
        inline = [
            place > 0 and _is_number(operand) and (function in _TAKES_SCALAR or function == "where")
            for place, operand in enumerate(operands)
        ]
        region = operands[0].region
        extents = tuple(map(max, zip(*(operand.extents for operand in operands), strict=True)))
        layout = layout_for(extents, operands)
        args: list[Any] = []
        shared: list[int] = []
        for operand, is_inline in zip(operands, inline, strict=True):
            if is_inline:
                args.append(_scalar_operand(function, operand))
                continue
            # Only one axis may broadcast in a call. The rest are expanded beforehand.
            missing = [at for at in wide_axes(extents) if operand.extents[at] == 1]
            shared = shared or sorted(missing, key=lambda at: region[at].valid == extents[at])[:1]
            wanted = [1 if at in shared and at in missing else n for at, n in enumerate(extents)]
            args.append(self.stretched(operand, wanted, layout))
        box = Block(operands[0].data, region, extents).box(layout)
        return Block(self.call(function, args, box, dtype), region, extents)

    def cast(
        self,
        block: Block,
        dtype: DataType,
        mode: CastMode = CastMode.CAST_NONE,
        saturate: bool = False,
    ) -> Block:
        """Goes by way of other types where the chip has no direct cast, rounding only once."""
        source, region = block.dtype, block.region
        if source is dtype and mode is CastMode.CAST_NONE:
            return block
        if dtype is F32 and isinstance(block.data, Constant) and is_exact(block.data.number):
            return Block(Constant(float(block.data.number), F32), region, block.extents)
        if dtype is BOOL:
            block = self.cast(block, F32)
            return self.elementwise("ne", [block, constant(0, F32, region)], BOOL)
        if source is BOOL:
            one, zero = (constant(n, F32, region) for n in (1, 0))
            return self.cast(self.elementwise("where", [block, one, zero], F32), dtype)
        route = _route(source, dtype)
        # The cast that loses something is the first from a float to an integer, or else the last.
        rounding = route.index(I32) if source.is_float and I32 in route else len(route) - 1
        for step, target in enumerate(route):
            if block.dtype is I32 and dtype.size == 1 and source.is_integer and not saturate:
                # float16 would lose the low bits, which are the ones to keep.
                block = self.elementwise("bitwise_and", [block, constant(255, I32, region)], I32)
            elif block.dtype is I32 and dtype.size == 1 and saturate:
                for function, limit in (("maximum", dtype.lowest), ("minimum", dtype.highest)):
                    block = self.elementwise(function, [block, constant(limit, I32, region)], I32)
            keywords = {}
            if step == rounding and mode is not CastMode.CAST_NONE:
                keywords["mode"] = Code(f"pypto.CastMode.{mode.name}")
            if saturate and target.is_integer:
                keywords["satmode"] = Code("pypto.SaturationMode.ON")
            operand = self.arranged(block, layout_for(block.extents, [block]))
            box = operand.shape, operand.valid
            tensor = self.call("cast", [operand, target], box, target, "vector", **keywords)
            block = Block(tensor, region, block.extents)
        return block

    def bitcast(self, block: Block, dtype: DataType) -> Block:
        operand = self.arranged(block, layout_for(block.extents, [block]))
        keywords = {"dtype": dtype}
        view = Tensor(operand.shape, operand.valid, dtype)
        return Block(
            self.record(Call(view, "view", (operand,), keywords)), block.region, block.extents
        )

    def reduce(self, function: str, block: Block, axis: int, region: Region) -> Block:
        extents = tuple(1 if at == axis else n for at, n in enumerate(block.extents))
        result = Block(block.data, region, extents)
        if block.region[axis].size == 1:
            return result
        wide = tuple(block.region[at].size if at == axis else n for at, n in enumerate(extents))
        layout = layout_for(wide)
        args = [self.stretched(block, wide, layout), dim(layout.index(axis), layout)]
        tensor = self.call(function, args, result.box(layout), block.dtype, keepdim=True)
        return Block(tensor, region, extents)

    def matmul(
        self,
        left: Block,
        right: Block,
        dtype: DataType,
        region: Region,
        producer: Callable[[Tensor], Call | None],
    ) -> Block:
        batch = wide_axes(sizes(region[:-2]))
        args, flags = [], {}
        for flag, block in (("a_trans", left), ("b_trans", right)):
            rank = len(block.region)
            lead = rank - len(region)
            layout = [*(at + lead if at + lead >= 0 else None for at in batch), rank - 2, rank - 1]
            operand = self.dense(block, layout)
            made_by = producer(operand)
            if made_by and _swaps_matrix(made_by):
                operand, flags[flag] = made_by.operands[0], True
            args.append(operand)
        result = Block(args[0], region, sizes(region))
        box = result.box([*batch, len(region) - 2, len(region) - 1])
        tensor = self.call("matmul", [*args, dtype], box, dtype, "cube", **flags)
        return Block(tensor, region, result.extents)


def is_exact(number: object) -> TypeGuard[float]:
    """Whether every float type holds it."""
    return isinstance(number, int | float) and F16.convert(number) == BF16.convert(number) == number


def _is_number(block: Block) -> bool:
    data = block.data
    return (
        isinstance(data, Constant) and not isinstance(data.number, Expr) and data.dtype is not BOOL
    )


def _scalar_operand(function: str, block: Block) -> Constant | Call:
    """`where` takes a bare number for float32, and comparisons take one for a float."""
    assert isinstance(block.data, Constant)
    is_typed = block.dtype is not F32 and function in ("where", "eq", "ne", *_MIRRORED)
    return Call(None, "Element", (block.dtype, block.data)) if is_typed else block.data


def _route(source: DataType, target: DataType) -> list[DataType]:
    """Direct casts that lead to `target`. 16-bit floats go alike, so one kernel serves both."""
    if source not in _CASTABLE or target not in _CASTABLE or source is target:
        return [target]
    if source.size == 1:
        return [F16] if target is F16 else [F16, *_route(F16, target)]
    if target.size == 1:
        return [*(_route(source, I32) if source is not I32 else []), F16, target]
    if F32 in (source, target):
        return [target]
    if target.is_float or source is I16 or (source.is_float and target is I64):
        return [F32, *_route(F32, target)]
    return [target] if I32 in (source, target) else [I32, target]


def _swaps_matrix(call: Call) -> bool:
    assert call.result is not None
    before: Sequence[Scalar] = call.operands[0].shape if call.operands else ()
    if call.function == "transpose":
        return call.args[1:] == (len(before) - 2, len(before) - 1)
    is_vector = len(before) == 2 and 1 in before
    return call.function == "reshape" and is_vector and call.result.shape == (*before[::-1],)
