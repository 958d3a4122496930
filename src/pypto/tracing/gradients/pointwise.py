"""The derivatives of elementwise ops, in float32. At a kink they are torch's."""

from __future__ import annotations

import math
from collections.abc import Callable

from pypto.graph import ops
from pypto.graph.dtypes import F32
from pypto.graph.ir import Op, Value
from pypto.tracing.tensors import pointwise

Partial = Callable[..., Value]
"""From the result's gradient, the result and the operands, to one operand's gradient."""

STEPS = (ops.floor, ops.ceil, ops.trunc, ops.round, ops.sign, ops.floor_div)
"""Their derivative is 0."""

_ERF_SCALE = 2 / math.sqrt(math.pi)


def _same(g: Value, *_: Value) -> Value:
    return g


def _winning(beats: ops.Elementwise, g: Value, own: Value, other: Value) -> Value:
    """A tie is shared, except with a constant, which is a bound as in `clamp`."""
    if ops.constant_of(other) is None:
        g = ops.where(ops.eq(own, other), g * 0.5, g)
    return ops.where(beats(other, own), 0, g)


def _extreme(beats: ops.Elementwise) -> tuple[Partial, Partial]:
    return (
        lambda g, y, a, b: _winning(beats, g, a, b),
        lambda g, y, a, b: _winning(beats, g, b, a),
    )


def _of_base(g: Value, _: Value, base: Value, exponent: Value) -> Value:
    if (known := ops.constant_of(exponent)) is not None:
        power = pointwise.apply("pow", base, ops.full((), known - 1, F32))
        return g * (power * known) if known else g * 0
    return ops.where(ops.eq(exponent, 0), 0, g * (exponent * ops.pow(base, exponent - 1)))


def _of_exponent(g: Value, y: Value, base: Value, exponent: Value) -> Value:
    is_flat = ops.logical_and(ops.eq(base, 0), ops.ge(exponent, 0))
    return g * ops.where(is_flat, 0, y * ops.log(base))


PARTIALS: dict[Op, tuple[Partial, ...]] = {
    ops.add: (_same, _same),
    ops.sub: (_same, lambda g, *_: -g),
    ops.mul: (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    ops.div: (lambda g, y, a, b: g / b, lambda g, y, a, b: -g * (y / b)),
    ops.maximum: _extreme(ops.gt),
    ops.minimum: _extreme(ops.lt),
    ops.where: (
        _same,
        lambda g, y, chosen, *_: ops.where(chosen, g, 0),
        lambda g, y, chosen, *_: ops.where(chosen, 0, g),
    ),
    ops.pow: (_of_base, _of_exponent),
    ops.hypot: (lambda g, y, a, b: g * (a / y), lambda g, y, a, b: g * (b / y)),
    ops.atan2: (
        lambda g, y, a, b: g * b / (a * a + b * b),
        lambda g, y, a, b: -g * a / (a * a + b * b),
    ),
    ops.copysign: (lambda g, y, a, b: g * (ops.sign(a) * ops.sign(y)), lambda g, *_: g * 0),
    ops.fmod: (_same, lambda g, y, a, b: -g * ops.round((a - y) / b)),
    ops.remainder: (_same, lambda g, y, a, b: -g * ops.floor_div(a, b)),
    ops.neg: (lambda g, y, x: -g,),
    ops.abs: (lambda g, y, x: g * ops.sign(x),),
    ops.relu: (lambda g, y, x: ops.where(ops.le(x, 0), 0, g),),
    ops.reciprocal: (lambda g, y, x: -g * (y * y),),
    ops.sqrt: (lambda g, y, x: g / (y * 2),),
    ops.rsqrt: (lambda g, y, x: g * -0.5 * (y * y * y),),
    ops.cbrt: (lambda g, y, x: g / (y * y * 3),),
    ops.exp: (lambda g, y, x: g * y,),
    ops.exp2: (lambda g, y, x: g * y * math.log(2),),
    ops.expm1: (lambda g, y, x: g * ops.exp(x),),
    ops.log: (lambda g, y, x: g / x,),
    ops.log2: (lambda g, y, x: g / (x * math.log(2)),),
    ops.log10: (lambda g, y, x: g / (x * math.log(10)),),
    ops.log1p: (lambda g, y, x: g / (x + 1),),
    ops.sigmoid: (lambda g, y, x: g * (1 - y) * y,),
    ops.sin: (lambda g, y, x: g * ops.cos(x),),
    ops.cos: (lambda g, y, x: -g * ops.sin(x),),
    ops.tan: (lambda g, y, x: g * (y * y + 1),),
    ops.asin: (lambda g, y, x: g * ops.rsqrt((1 - x) * (x + 1)),),
    ops.acos: (lambda g, y, x: -g * ops.rsqrt((1 - x) * (x + 1)),),
    ops.atan: (lambda g, y, x: g / (x * x + 1),),
    ops.sinh: (lambda g, y, x: g * ops.cosh(x),),
    ops.cosh: (lambda g, y, x: g * ops.sinh(x),),
    ops.tanh: (lambda g, y, x: g * (1 - y * y),),
    ops.asinh: (lambda g, y, x: g / ops.hypot(x, 1),),
    ops.acosh: (lambda g, y, x: g * ops.rsqrt((x - 1) * (x + 1)),),
    ops.atanh: (lambda g, y, x: g / ((1 - x) * (x + 1)),),
    ops.erf: (lambda g, y, x: g * ops.exp(-(x * x)) * _ERF_SCALE,),
    ops.erfc: (lambda g, y, x: g * ops.exp(-(x * x)) * -_ERF_SCALE,),
}
