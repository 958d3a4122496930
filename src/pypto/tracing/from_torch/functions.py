"""The calls that we answer before torch does: sizes, subscripts and reads of elements."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from pypto.error import FeError
from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, DataType
from pypto.graph.ir import Value
from pypto.tracing import collected
from pypto.tracing.from_numpy.array import TracedArray
from pypto.tracing.from_torch import autograd
from pypto.tracing.from_torch.arrays import as_fake_tensor, as_traced_array
from pypto.tracing.from_torch.layouts import Layouts
from pypto.tracing.from_torch.numbers import Numbers
from pypto.tracing.from_torch.python_numbers import ARITHMETIC, FLOOR_DIVISIONS, PythonNumbers
from pypto.tracing.from_torch.recurrent import recurrent_layers
from pypto.tracing.from_torch.tensors import Tensors, dtype_of
from pypto.tracing.observer import current_observer
from pypto.tracing.regions import Library, Lost
from pypto.tracing.symbols import (
    Size,
    SizeComparison,
    Symbol,
    example_of,
    keep_floats,
    size,
    to_scalar,
)
from pypto.tracing.tensors import creation, indexing, layout, pointwise, reads
from pypto.tracing.tensors.constants import constant_array
from pypto.tracing.tensors.handle import Handle, slicing
from pypto.tracing.tensors.repeats import repeat_by
from pypto.tracing.trace import current_trace, unsupported


class Shape(tuple[Any, ...]):
    """A `torch.Size` that can hold our symbols."""

    def numel(self) -> Any:
        return size(scalars.product(map(to_scalar, self)))


class Functions(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, numbers: Numbers, tensors: Tensors) -> None:
        super().__init__()
        self.numbers, self.tensors = numbers, tensors
        self.layouts = Layouts(tensors)
        self.python_numbers = PythonNumbers(tensors)
        tensor = torch.Tensor
        self._answers: dict[Any, Callable[..., Any]] = {
            tensor.shape.__get__: self._size,
            tensor.size: self._size,
            tensor.numel: self._count,
            torch.numel: self._count,
            tensor.__len__: lambda x: layout.static(to_scalar(self._size(x, 0)), "this `len`"),
            tensor.__getitem__: self._read,
            tensor.__setitem__: self._write,
            tensor.item: self.item,
            **dict.fromkeys((torch.masked_select, tensor.masked_select), self._masked_select),
            **dict.fromkeys((torch.equal, tensor.equal), lambda a, b: self.item((a == b).all())),
            **dict.fromkeys((torch.allclose, tensor.allclose), self._all_close),
            **dict.fromkeys((torch.repeat_interleave, tensor.repeat_interleave), self._repeat),
            **dict.fromkeys((torch.split, tensor.split), self._split),
            tensor.tolist: self.tolist,
            tensor.numpy: self._numpy,
            tensor.__array__: self._elements,
            tensor.__format__: lambda *_: "tensor(...)",
            tensor.__deepcopy__: lambda x, _: self.call(torch.clone, x),
            tensor.data.__set__: self._set_data,
        }
        self._recurrent = recurrent_layers(tensors)
        """Autograd cannot see into these loops."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if current_trace().loops.traces_numpy:
            args, kwargs = tree_map(self._as_tensor, (args, kwargs))
        self.layouts.hear(function, args)
        autograd.hear_call(function)
        if function in self._recurrent and not _is_differentiated(args):
            return self._recurrent[function](*args, **(kwargs or {}))
        if function in self._answers:
            return self._answers[function](*args, **(kwargs or {}))
        return self.call(function, *args, **(kwargs or {}))

    def _as_tensor(self, operand: Any) -> Any:
        is_array = isinstance(operand, TracedArray)
        return as_fake_tensor(self.tensors, operand) if is_array else operand

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Calls torch with its own kind of symbols."""
        if function is torch.from_numpy and isinstance(args[0], TracedArray):
            return self._as_tensor(args[0])
        name = getattr(function, "__name__", "").strip("_")
        as_operand = name in ARITHMETIC and any(
            isinstance(arg, torch.Tensor) and (arg.is_floating_point() or arg.is_complex())
            for arg in (*args, getattr(function, "__self__", None))
        )
        given = tree_leaves((args, kwargs, getattr(function, "__self__", None)))
        if not any(map(_is_floating, given)):
            keep_floats(given)
        is_python = self.python_numbers.are_combined(name, args)
        args = self._for_torch(self.python_numbers.compared_exactly(name, args), as_operand)
        kwargs = {key: self._for_torch(value, as_operand) for key, value in kwargs.items()}
        result = function(*args, **kwargs)
        self.numbers.settle()
        if is_python:
            result = self.python_numbers.refined(result) if name in FLOOR_DIVISIONS else result
            self.python_numbers.add(result)
        if isinstance(result, torch.Size):
            return self._shape(map(to_scalar, map(self.numbers.from_torch, result)))
        return self.numbers.from_torch(result)

    def _for_torch(self, argument: Any, as_operand: bool = False) -> Any:
        if type(argument) in (tuple, list, Shape):
            items = [self._for_torch(item, as_operand) for item in argument]
            return items if isinstance(argument, list) else tuple(items)
        if isinstance(argument, slice):
            return slice(*self._for_torch((argument.start, argument.stop, argument.step)))
        if isinstance(argument, torch.Tensor) and not isinstance(argument, FakeTensor):
            if argument.dtype.is_complex:
                return self.tensors.complex_of(self.tensors.parts(argument), argument)
            return self.tensors.wrap(self.tensors.handle(argument), argument.dtype)
        return self.numbers.to_torch(argument, as_operand)

    @staticmethod
    def _shape(extents: Any) -> Any:
        sizes = Shape(map(size, extents))
        return sizes if any(isinstance(extent, Size) for extent in sizes) else torch.Size(sizes)

    def _size(self, tensor: Any, dim: Any = None) -> Any:
        is_fake = isinstance(tensor, FakeTensor)
        value = self.tensors.value(self.tensors.real_part(tensor)) if is_fake else None
        shape = self._shape(value.shape) if value else tensor.shape
        return shape if dim is None else shape[dim]

    def _count(self, tensor: Any) -> Any:
        return Shape(self._size(tensor)).numel()

    def _split(self, tensor: Any, split_size: Any, dim: int = 0) -> Any:
        """torch wants to see the sizes add up, which only the kernel can for those in a tensor."""
        trace, sizes = current_trace(), split_size if isinstance(split_size, list | tuple) else ()
        if not trace.is_run_time(*map(to_scalar, sizes)):
            return self.call(torch.Tensor.split, tensor, split_size, dim)
        cuts = list(itertools.accumulate(sizes, initial=0))
        holds = [scalars.greater_equal(to_scalar(count), 0) for count in sizes]
        holds.append(scalars.equal(to_scalar(cuts[-1]), self.tensors.value(tensor).shape[dim]))
        trace.insist(scalars.logical_and(*holds), "the sizes must add up to the axis")
        before = (slice(None),) * (dim % tensor.ndim)
        return tuple(self._read(tensor, (*before, slice(*x))) for x in itertools.pairwise(cuts))

    def _set_data(self, tensor: Any, data: Any) -> None:
        self.tensors.unrecorded(setattr, tensor, "data", data)
        self.tensors.bind(tensor, self.tensors.handle(data))

    def attend(
        self,
        query: Any,
        key: Any,
        value: Any,
        attn_mask: Any = None,
        dropout_p: Any = 0.0,
        is_causal: Any = False,
        **options: Any,
    ) -> Any:
        """`is_causal=length > 1` serves decoding as well, so both outcomes must hold."""
        if isinstance(is_causal, SizeComparison) and attn_mask is None:
            rows, columns = (self.tensors.value(x).shape[-2] for x in (query, key))
            if is_causal.expr in (scalars.greater(columns, 1), scalars.not_equal(columns, 1)):
                is_causal = True  # a single key is visible either way
            else:
                lead = (1 - is_causal.expr) * columns
                visible = creation.diagonal_mask(rows, columns, lead, ops.le)
                attn_mask, is_causal = self.tensors.wrap(Handle(visible)), False
        attention = torch.nn.functional.scaled_dot_product_attention
        return self.call(attention, query, key, value, attn_mask, dropout_p, is_causal, **options)

    def item(self, tensor: Any) -> Any:
        return self.number(layout.reshape(self.tensors.value(tensor), ()))

    def number(self, value: Value) -> Any:
        """A rank-0 tensor promotes as a Python number does, so one can stand for the other."""
        if (known := constant_array(value)) is not None:
            return known.item()
        if value.dtype.is_integer and (read := reads.scalar_of(value)) is not None:
            return size(read)
        if value.dtype.is_float:
            autograd.note_detour("a Python float that is read from a tensor")
        number = self.tensors.wrap(Handle(read_value := pointwise.widened(value)))
        self.python_numbers.add(number, read_value)
        return number

    def tolist(self, tensor: Any) -> Any:
        if (known := constant_array(self.tensors.value(tensor))) is not None:
            return known.tolist()
        return collected.listed(self.tensors.value(tensor), _library())

    def _numpy(self, tensor: Any, **_: Any) -> Any:
        is_traced = current_trace().loops.traces_numpy
        return as_traced_array(self.tensors, tensor) if is_traced else self._elements(tensor)

    def _elements(self, tensor: Any, *_: Any, **__: Any) -> Any:
        loops = current_trace().loops
        if (known := constant_array(self.tensors.value(tensor))) is None:
            if loops.traces_numpy:
                raise unsupported("handing a tensor to this function or to a constant array")
            loops.traces_numpy = loops.changed = True
            raise FeError("the golden must be traced again")
        return known.astype(np.float64) if tensor.dtype == torch.float64 else known

    def make_tensor(self, original: Any, data: Any, dtype: Any = None, **options: Any) -> Any:
        """`torch.tensor`, which would fix the symbols in `data`."""
        data = self._as_tensor(data)
        if isinstance(data, torch.Tensor):
            return data.to(dtype or data.dtype, copy=original is torch.tensor)
        if collected.runs_in(data):
            tensor = self.tensors.wrap(Handle(collected.as_tensor(data, _library())))
            return tensor.to(dtype or tensor.dtype)
        if isinstance(data, list | tuple) and data and not _is_plain(data):
            return torch.stack([self.make_tensor(original, item, dtype) for item in data])
        if isinstance(data, Lost):
            data.refuse()
        if not isinstance(data, Symbol):
            return original(data, dtype=dtype, **options)
        keep_floats([] if dtype else [data])
        dtype = dtype or original(example_of(data)).dtype
        return self.tensors.wrap(Handle(creation.number(data, dtype_of(dtype))), dtype)

    # Subscripts

    def _read(self, tensor: Any, key: Any) -> Any:
        if tensor.requires_grad or tensor.dtype.is_complex:
            return self.call(operator.getitem, tensor, key)
        plain, advanced = self._split_key(key)
        view = self.tensors.handle(tensor).view(slicing(plain))
        if not indexing.gives_view(advanced):
            return self.tensors.wrap(Handle(indexing.read(view.value, advanced)), tensor.dtype)
        if advanced:
            view, plain = view.view(slicing(advanced)), indexing.parse_key(key, self._index)
        is_run_time = bool(advanced or current_trace().trips or current_trace().root.steps)
        key = self._for_torch(tuple(map(_anywhere if is_run_time else _as_symbols, plain)))
        fake = self.tensors.unrecorded(operator.getitem, self._for_torch(tensor), key)
        if is_run_time:  # torch would work out other terms for the same extents
            sizes = self.tensors.sizes(view.value)
            strides = self.tensors.unrecorded(fake.stride)
            fake = self.tensors.unrecorded(torch.empty_strided, sizes, strides, dtype=tensor.dtype)
        return self.tensors.bind(fake, view)

    def _all_close(self, *args: Any, **kwargs: Any) -> Any:
        return self.item(self.call(torch.isclose, *args, **kwargs).all())

    def _masked_select(self, tensor: Any, mask: Any) -> Any:
        return self._read(*torch.broadcast_tensors(tensor, mask))

    def _repeat(
        self, input: Any, repeats: Any = None, dim: Any = None, *, output_size: Any = None
    ) -> Any:
        """Torch's fake tensors would make up a length for counts that are a tensor."""
        if repeats is None:
            input, repeats = self.call(torch.arange, self._count(input), dtype=input.dtype), input
        if not isinstance(repeats, torch.Tensor):
            return self.call(torch.repeat_interleave, input, repeats, dim)
        if _is_differentiated(input):
            source = input.flatten() if dim is None else input
            places = self.call(torch.arange, self._size(source, dim or 0))
            return source.index_select(
                dim or 0, self._repeat(places, repeats, output_size=output_size)
            )
        value, counts = self.tensors.value(input), self.tensors.value(repeats)
        value = layout.reshape(value, [-1]) if dim is None else value
        length = None if output_size is None else to_scalar(self.numbers.from_torch(output_size))
        result = repeat_by(value, layout.normalise_axis(dim or 0, value.rank), counts, length)
        return self.tensors.wrap(Handle(result), input.dtype)

    def _write(self, tensor: Any, key: Any, new: Any) -> None:
        if tensor.dtype.is_complex or tensor.requires_grad or getattr(new, "requires_grad", False):
            return self.call(operator.setitem, tensor, key, new)  # type: ignore[no-any-return]
        plain, advanced = self._split_key(key)
        handle, value = self.tensors.handle(tensor), self._value(new, dtype_of(tensor.dtype))
        if advanced:
            return handle.view(slicing(plain)).write(advanced, value)
        return handle.write(plain, value)

    def _value(self, operand: Any, dtype: DataType) -> Value:
        if isinstance(operand, torch.Tensor):
            return pointwise.cast(self.tensors.value(operand), dtype)
        return creation.number(operand, dtype)

    def _split_key(self, key: Any) -> tuple[list[indexing.Item], list[indexing.Item]]:
        """Unlike NumPy, torch is done with the integers before it turns to the tensors."""
        items = indexing.parse_key(key, self._index)
        if not any(isinstance(item, Value) for item in items):
            return items, []
        plain: list[indexing.Item] = []
        advanced: list[indexing.Item] = []
        for item in items:
            if isinstance(item, Value):
                plain += [indexing.EVERYTHING] * (item.rank if item.dtype is BOOL else 1)
                advanced.append(item)
                continue
            plain.append(item)
            if item is None or item is ... or isinstance(item, slice):
                advanced.append(... if item is ... else indexing.EVERYTHING)
        return plain, advanced

    def _index(self, item: Any) -> Value | None:
        if isinstance(item, list | tuple | range | np.ndarray | TracedArray):
            item = self.make_tensor(
                torch.as_tensor, list(item) if isinstance(item, range) else item
            )
        return self.tensors.value(item) if isinstance(item, torch.Tensor) else None


def _library() -> Library:
    return cast(Library, current_observer())


def _is_differentiated(arguments: Any) -> bool:
    """Whether autograd is recording what becomes of one of these."""
    tensors = (x for x in tree_leaves(arguments) if isinstance(x, torch.Tensor))
    return current_trace().loops.uses_autograd and any(x.requires_grad for x in tensors)


def _is_floating(argument: Any) -> bool:
    dtype = argument.dtype if isinstance(argument, torch.Tensor) else argument
    return isinstance(dtype, torch.dtype) and dtype.is_floating_point


def _is_plain(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return all(map(_is_plain, data))
    return not isinstance(data, Symbol | torch.Tensor | TracedArray | Lost)


def _as_symbols(item: Any) -> Any:
    if isinstance(item, slice):
        return slice(size(item.start), size(item.stop), item.step)
    return size(item)


def _anywhere(item: Any) -> Any:
    """An item that leaves the same strides."""
    if isinstance(item, slice):
        return slice(None, None, item.step)
    return item if item is None or item is ... else 0
