"""Complex tensors inside a golden. Each stands for two real ones, on which its ops work."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from pypto.tracing.from_torch.tensors import Parts, Tensors
from pypto.tracing.tensors import fourier, layout
from pypto.tracing.tensors.handle import Handle

_FROM_REALS: dict[str, Callable[..., Parts]] = {
    "complex": lambda x, y: Parts(*(part.clone() for part in torch.broadcast_tensors(x, y))),
    "polar": lambda size, angle: Parts(size * angle.cos(), size * angle.sin()),
    "view_as_complex": lambda x: Parts(x.select(-1, 0), x.select(-1, 1)),
}
_MAKERS = (*_FROM_REALS, "fft_r2c", "_fft_r2c")
_ON_EACH_PART = {
    *("_unsafe_view", "fill_", "index_put_", "copy_", "zero_"),
    *("alias", "detach", "clone", "contiguous", "resolve_conj", "reshape", "flatten", "unflatten"),
    *("permute", "transpose", "t", "movedim", "squeeze", "unsqueeze", "expand", "slice", "select"),
    *("narrow", "split", "split_with_sizes", "chunk", "unbind", "index", "index_select", "gather"),
    *("flip", "roll", "repeat", "cat", "stack", "where", "constant_pad_nd", "neg", "add", "sub"),
    *("rsub", "sum", "mean", "cumsum", "zeros", "zeros_like", "new_zeros"),
}
"""These are linear over the reals."""
_OPERANDS = ("self", "other", "value", "values", "src")
_FROM_PARTS: dict[str, Callable[..., Any]] = {
    "real": lambda z: z.real,
    "imag": lambda z: z.imag,
    "abs": lambda z: torch.hypot(*z),
    "angle": lambda z: torch.atan2(z.imag, z.real),
    "view_as_real": lambda z: torch.stack(z, -1),
    "exp": lambda z: _FROM_REALS["polar"](z.real.exp(), z.imag),
    **dict.fromkeys(("conj", "_conj", "conj_physical"), lambda z: Parts(z.real.clone(), -z.imag)),
    "view": lambda z, size: Parts(*(x.reshape(size) for x in z)),
}
_COPIED_VIEWS = ("view_as_real", "conj", "_conj")


def is_complex_call(op: Any, args: Any, kwargs: Any) -> bool:
    return op.overloadpacket.__name__ in _MAKERS or any(
        map(_is_complex, tree_leaves((args, kwargs)))
    )


def _is_complex(argument: Any) -> bool:
    dtype = argument.dtype if isinstance(argument, torch.Tensor) else argument
    return isinstance(argument, complex) or (isinstance(dtype, torch.dtype) and dtype.is_complex)


class ComplexRules:
    """To be called where real ops are recorded."""

    def __init__(self, tensors: Tensors) -> None:
        self.tensors = tensors

    def __call__(self, op: Any, given: dict[str, Any], fakes: Callable[[], Any]) -> Any:
        """`fakes` gives torch's own results. NotImplemented leaves it to torch's decomposition."""
        name, first = op.overloadpacket.__name__, next(iter(given.values()))
        if "out" in given or op is torch.ops.aten.view.dtype or _is_complex(given.get("alpha")):
            return NotImplemented
        if name in ("add_", "sub_", "mul_", "div_"):
            options = {key: x for key, x in given.items() if key != "self"}
            return first.copy_(getattr(first, name[:-1])(**options))
        result = self._result(op, name, given)
        if result is NotImplemented or op._schema.is_mutable:
            return result if result is NotImplemented else first
        for source in self._parts(first) if name in _COPIED_VIEWS else ():
            for copy in tree_leaves(result):
                self.tensors.handle(copy).may_share_with(self.tensors.handle(source))
        return tree_map(self._bound, fakes(), result)

    def _bound(self, fake: Any, result: Any) -> Any:
        if not fake.is_complex():
            return (result.real if isinstance(result, Parts) else result).to(fake.dtype)
        parts = Parts(*(x.to(fake.dtype.to_real()) for x in result))
        return self.tensors.complex_of(parts, fake)

    def _result(self, op: Any, name: str, given: dict[str, Any]) -> Any:
        first, *rest = given.values()
        if name in _ON_EACH_PART and (not op._schema.is_mutable or first.is_complex()):
            return self._on_each_part(op, given)
        if name in _FROM_PARTS:
            return _FROM_PARTS[name](self._parts(first), *rest)
        if name in ("mul", "div", "mm", "bmm", "matmul") and not given.get("rounding_mode"):
            dtype = self.tensors.unrecorded(torch.result_type, first, rest[0]).to_real()
            x, y = (self._parts(operand, dtype) for operand in (first, rest[0]))
            if name == "div":
                return _quotient(x, y)
            return Parts(*fourier.product(x, y, getattr(torch, name)))
        if name in ("_to_copy", "convert_element_type") and given["dtype"] is not torch.bool:
            return Parts(*(x.clone() for x in self._parts(first)))
        if name.lstrip("_") in ("fft_r2c", "fft_c2c", "fft_c2r"):
            return self._fourier(first, given)
        return _FROM_REALS[name](first, *rest) if name in _FROM_REALS else NotImplemented

    def _parts(self, operand: Any, dtype: Any = None) -> Parts:
        """A real operand is taken for a complex one, as torch takes it."""
        if isinstance(operand, torch.Tensor) and operand.is_complex():
            parts = self.tensors.parts(operand)
            return Parts(*(x.to(dtype) for x in parts)) if dtype else parts
        if isinstance(operand, torch.Tensor):
            return Parts(real := operand.to(dtype or operand.dtype), torch.zeros_like(real))
        numbers = (operand.real, operand.imag) if isinstance(operand, complex) else (operand, 0)
        return Parts(*(torch.ones((), dtype=dtype) * x for x in numbers))

    def _on_each_part(self, op: Any, given: dict[str, Any]) -> Any:
        def part(at: int, name: str, argument: Any) -> Any:
            if isinstance(argument, torch.dtype):
                return argument.to_real()
            if name == "tensors":
                return [self._parts(x)[at] for x in argument]
            if name not in _OPERANDS:
                return argument
            if isinstance(argument, torch.Tensor):
                return self._parts(argument)[at]
            if isinstance(argument, complex):
                return (argument.real, argument.imag)[at]
            return 0 if at else argument

        def call(at: int) -> Any:
            named = {name: part(at, name, x) for name, x in given.items()}
            positional = [named.pop(p.name) for p in op._schema.arguments if not p.kwarg_only]
            return op(*positional, **named)

        return tree_map(Parts, call(0), call(1))

    def _fourier(self, x: Any, given: dict[str, Any]) -> Any:
        """Of torch's three primitives. Only the last of the axes can be half a spectrum."""
        sources = self.tensors.parts(x) if x.is_complex() else [x]
        values: list[Any] = [*map(self.tensors.value, sources), None]
        *others, last = given["dim"]
        parts: Any = values[0], values[1]
        length = given.get("last_dim_size")
        is_forward = given.get("forward", length is None)
        for axis in [last, *others] if length is None else others:
            parts = fourier.transform(parts, axis, is_forward)
            if given.get("onesided") and axis == last:
                parts = [layout.narrow(y, axis, 0, y.shape[axis] // 2 + 1) for y in parts]
        parts = parts if length is None else [fourier.from_half(parts, last, int(length))]
        signal = values[0] if length is None else parts[0]
        count = math.prod(signal.shape[axis] for axis in given["dim"])
        scale = count ** (-given.get("normalization", 0) / 2)  # none, by the root, or by the count
        results = [self.tensors.wrap(Handle(y * scale), sources[0].dtype) for y in parts]
        return Parts(*results) if length is None else results[0]


def _quotient(x: Parts, y: Parts) -> Parts:
    """The divisor is scaled first, as its square could overflow. Zero divides each part."""
    scale = torch.maximum(y.real.abs(), y.imag.abs())
    unit = Parts(y.real / scale, -y.imag / scale)
    size = (unit.real * unit.real + unit.imag * unit.imag) * scale
    pairs = zip(x, fourier.product(x, unit, torch.mul), strict=True)
    return Parts(*(torch.where(scale == 0, part / scale, total / size) for part, total in pairs))
