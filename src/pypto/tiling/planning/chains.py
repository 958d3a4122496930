"""Sums of matmuls, which one accumulator of the cube adds up on the way."""

from __future__ import annotations

from collections import Counter

from pypto.graph import ir, ops
from pypto.graph.dtypes import BF16, F16, F32
from pypto.graph.ir import Value
from pypto.graph.rewriter import Rewriter

_MOST_OPERANDS = 18


def chain_products(graph: ir.Graph) -> ir.Graph:
    """`graph` is legal."""
    return _Chainer(graph).run() if sum(x.op is ops.matmul for x in graph.values) > 1 else graph


class _Chainer(Rewriter):
    def __init__(self, graph: ir.Graph) -> None:
        super().__init__(graph)
        self.uses = Counter(x for each in ir.walk(graph.body) for x in ir.operands_of(each))
        self.open: dict[Value, tuple[Value, ir.Block]] = {}
        """For each value that only one op needs, the product that it is, and where."""

    def visit(self, statement: ir.Statement) -> None:
        if not isinstance(statement, Value):
            super().visit(statement)
            return
        product = self._extended(statement)
        if product and product.op is ops.matmul_chain:
            self.replacements[statement] = product
        else:
            super().visit(statement)
            product = product or self.replacements[statement]
        if self.uses[statement] == 1 and _is_plain_product(product):
            self.open[statement] = product, self.block

    def _extended(self, value: Value) -> Value | None:
        found = (self.open.get(operand) for operand in value.inputs)
        products = [x for x, block in filter(None, found) if block is self.block]
        if not products or any((x.shape, x.valid) != (value.shape, value.valid) for x in products):
            return None
        first, operands = products[0], [operand for x in products for operand in x.inputs]
        if value.op is ops.add and any(ops.constant_of(x) == 0 for x in value.inputs):
            return first  # as an unrolled loop begins
        is_sum = value.op is ops.add and len(products) == 2 and len(operands) <= _MOST_OPERANDS
        is_rounded = value.op is ops.cast and value.attrs["mode"] is ops.CastMode.CAST_RINT
        is_narrowed = is_rounded and value.dtype in (F16, BF16) and first.op is ops.matmul_chain
        if not (is_sum or is_narrowed) or len({x.dtype for x in operands}) > 1:
            return None
        self.hints = first.hints
        chain = ops.matmul_chain.record(operands, value.dtype, value.shape, value.valid)
        chain.name = value.name or first.name
        return chain


def _is_plain_product(value: Value) -> bool:
    is_product = value.op in (ops.matmul, ops.matmul_chain) and "formats" not in value.attrs
    return is_product and value.dtype is F32 and all(x.rank == 2 for x in value.inputs)
