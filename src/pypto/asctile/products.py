"""Matrix products and their accumulators."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pypto.asctile import types
from pypto.asctile.errors import TileError, TileTypeError
from pypto.asctile.operands import shape_of, tile_of
from pypto.asctile.padding import padded, without_padding
from pypto.asctile.types import TensorLocation, element_type
from pypto.asctile.values import LocalTensor
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, ops
from pypto.graph.dtypes import F32, I8, I32, DataType

_L0A, _L0B, _L0C = TensorLocation.L0A, TensorLocation.L0B, TensorLocation.L0C


def _product(a: LocalTensor, b: LocalTensor, hf32: bool) -> ir.Value:
    """`hf32` only permits a loss of precision, and none is taken."""
    for tile, side, wrong in ((a, "left", _L0B), (b, "right", _L0A)):
        if tile_of(tile, f"the {side} operand").rank != 2:
            raise TileError(f"a matmul takes 2-D tiles, but its {side} operand is {tile!r}")
        if tile.location in (wrong, TensorLocation.BT):
            raise TileError(f"the {side} operand of a matmul cannot be in {tile.location.name}")
    if a.element is not b.element or a.element not in ops.matmul.results:
        raise TileTypeError(
            "a matmul takes two tiles of float16, bfloat16, float32 or int8, "
            f"not {a.dtype} and {b.dtype}"
        )
    if hf32 and a.element is not F32:
        raise TileTypeError(f"hf32 needs float32 operands, not {a.dtype}")
    dtype = I32 if a.element is I8 else F32
    product = ops.matmul(without_padding(a.value, 0), without_padding(b.value, 0), dtype)
    (m, k), n = a.shape, b.shape[1]
    product.hints = replace(product.hints, cube_tiles=ir.CubeTiles((m, m), (k, k), (n, n)))
    return padded(product, ops.full((), 0, dtype))


def _bias(bias: LocalTensor, columns: Any, dtype: DataType) -> ir.Value:
    if tile_of(bias, "bias").shape != (columns,):
        raise TileError(f"the bias needs shape [{columns}], not {list(bias.shape)}")
    return ops.cast(bias.value, dtype)


def matmul(
    input: LocalTensor, other: LocalTensor, bias: LocalTensor | None = None, *, hf32: bool = False
) -> LocalTensor:
    product = _product(input, other, hf32)
    if bias is not None:
        product += _bias(bias, product.shape[1], product.dtype)
    return LocalTensor.of(product, _L0C)


def zeros_acc(
    shape: Any, dtype: types.DataType = types.float32, *, bias: LocalTensor | None = None
) -> LocalTensor:
    extents, element = shape_of(shape), element_type(dtype)
    if len(extents) != 2 or element not in (F32, I32):
        raise TileTypeError(f"an accumulator is 2-D float32 or int32, not {dtype}{list(extents)}")
    if bias is None:
        return LocalTensor.of(ops.full(extents, 0, element), _L0C)
    return LocalTensor.of(ops.expand(_bias(bias, extents[1], element), extents), _L0C)


def matmul_acc(acc: LocalTensor, a: LocalTensor, b: LocalTensor, *, hf32: bool = False) -> None:
    """Adds `a @ b` to `acc`, in place."""
    if tile_of(acc, "acc").location is not _L0C:
        raise TileError(f"the accumulator comes first, and from zeros_acc or matmul; got {acc!r}")
    product = _product(a, b, hf32)
    if (product.shape, product.dtype) != (acc.shape, acc.element):
        found = f"{types.DataType(product.dtype)}{list(product.shape)}"
        raise TileError(f"a product of {found} cannot be added to {acc!r}")
    acc.handle.move(Tensor.of(LocalTensor.of(acc.value + product, _L0C).value))
