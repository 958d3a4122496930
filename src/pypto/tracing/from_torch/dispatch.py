"""Records each ATen op by our rule for it, or else by torch's decomposition of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from pypto.graph.dtypes import BOOL
from pypto.graph.ir import Shape, Value
from pypto.tracing.computation import TensorType
from pypto.tracing.from_torch.compacting import SIZED_BY_DATA, owners_of_repeats
from pypto.tracing.from_torch.complex_numbers import ComplexRules, is_complex_call
from pypto.tracing.from_torch.layouts import MAY_COPY
from pypto.tracing.from_torch.numbers import Numbers
from pypto.tracing.from_torch.rules import RULES, Rule
from pypto.tracing.from_torch.tensors import Tensors, dtype_of
from pypto.tracing.symbols import HostNumber, to_scalar
from pypto.tracing.tensors import layout, pointwise, reads
from pypto.tracing.tensors.constants import constant_array
from pypto.tracing.tensors.handle import Handle, Lens
from pypto.tracing.trace import (
    current_trace,
    data_dependent,
    error,
    random_numbers,
    unsupported,
)

_READS_AN_ELEMENT = ("item", "_local_scalar_dense", "is_nonzero")
_AMPLE = 256
_SHAPED_BY_DATA = ("unique_dim",)


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, numbers: Numbers, tensors: Tensors) -> None:
        super().__init__()
        self.numbers, self.tensors = numbers, tensors
        self._open: list[Any] = []

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = op.overloadpacket.__name__
        if not self.tensors.is_recording or op.namespace in ("prim", "profiler"):
            return op(*args, **kwargs)
        args, kwargs = self._with_symbolic_floats(op, args, kwargs)
        if name in _READS_AN_ELEMENT:
            return self._element(args[0], name)
        if name.startswith(("sym_", "is_")) and name not in RULES:
            return self.tensors.unrecorded(op, *args, **kwargs)
        if is_complex_call(op, args, kwargs):
            return self._by_parts(op, args, kwargs)
        if name in SIZED_BY_DATA or op is torch.ops.aten.repeat_interleave.Tensor:
            return self._sized_by_data(op, args, kwargs)
        rule = RULES.get(name) or RULES.get(_functional_name(name))
        result = self._by_rule(rule, op, args, kwargs) if rule else NotImplemented
        return self._by_decomposition(op, args, kwargs) if result is NotImplemented else result

    def _with_symbolic_floats(self, op: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
        """Torch has fixed each symbol that met a `float` in the schema, as `eps` does. Undo it."""
        fixed = self.numbers.take_specialised()
        if not fixed:
            return args, kwargs
        named = _by_name(op, args, kwargs)
        for number in fixed:
            places = [
                parameter.name
                for parameter in op._schema.arguments
                if str(parameter.type) in ("float", "Optional[float]")
                and isinstance(named[parameter.name], float)
                and named[parameter.name] == number.example
            ]
            if len(places) == 1 and [n.example for n in fixed].count(number.example) == 1:
                named[places[0]] = number
            else:
                number.concrete("an argument of this function")
        positional = [p.name for p in op._schema.arguments if not p.kwarg_only]
        return [named.pop(name) for name in positional], named

    def _element(self, tensor: Any, name: str) -> Any:
        value = self.tensors.value(tensor)
        if (known := constant_array(value)) is not None:
            return bool(known) if name == "is_nonzero" else known.item()
        if name == "is_nonzero" or value.dtype is BOOL:
            raise data_dependent("this condition", "Use it in an `if`, or use `torch.where`")
        if not value.dtype.is_float:
            return self.numbers.extent(reads.needed_as_scalar(value))
        return self.numbers.floating(layout.reshape(value, ()))

    def _sized_by_data(self, op: Any, args: Any, kwargs: Any) -> Any:
        """Torch's fake tensors would make up a length."""
        given = {key: self._convert(x) for key, x in _by_name(op, args, kwargs).items()}
        rule: Callable[..., list[Value]] = owners_of_repeats
        made = SIZED_BY_DATA.get(op.overloadpacket.__name__, rule)(*given.values())
        results = [self.tensors.wrap(Handle(value)) for value in made]
        return results[0] if len(results) == 1 else tuple(results)

    def _by_parts(self, op: Any, args: Any, kwargs: Any) -> Any:
        args, kwargs = tree_map(_settled, (args, kwargs))
        fakes = partial(self.tensors.unrecorded, op, *args, **kwargs)
        with self:
            result = ComplexRules(self.tensors)(op, _by_name(op, args, kwargs), fakes)
        return self._by_decomposition(op, args, kwargs) if result is NotImplemented else result

    def _convert(self, argument: Any) -> Any:
        if isinstance(argument, torch.Tensor):
            return self.tensors.value(argument)
        if isinstance(argument, list | tuple):
            return [self._convert(item) for item in argument]
        if isinstance(argument, torch.dtype):
            return dtype_of(argument)
        return self.numbers.from_torch(argument)

    def _by_rule(self, rule: Rule, op: Any, args: Any, kwargs: Any) -> Any:
        named = _by_name(op, args, kwargs)
        outs = [p.name for p in op._schema.arguments if p.is_out]
        given = {key: self._convert(value) for key, value in named.items() if key not in outs}
        if rule.applies and not rule.applies(given):
            return NotImplemented
        plain_args, plain_kwargs = tree_map(_example_of_float, (args, kwargs))
        is_shaped = True
        try:
            result = self.tensors.unrecorded(op, *plain_args, **plain_kwargs)
        except RuntimeError as cause:
            result, is_shaped = self._typed_alone(op, plain_args, plain_kwargs, given, cause), False
        if op is torch.ops.aten.div.Tensor and not result.is_floating_point():
            # The fake tensors of torch 2.6 take the quotient of two integers for an integer.
            result = self.tensors.unrecorded(result.to, torch.get_default_dtype())
        fakes = [leaf for leaf in tree_leaves(result) if leaf is not None]
        first = next(iter(named.values()))
        is_in_place = op.overloadpacket.__name__ not in RULES
        made = rule(given, lambda: dtype_of(fakes[0].dtype), lambda: self._promoted(named))
        name = op.overloadpacket.__name__
        items = made if isinstance(made, list) else [made]
        is_from_float64 = torch.float64 in [getattr(x, "dtype", None) for x in tree_leaves(args)]
        is_narrow = any(x.dtype.is_floating_point and x.dtype != torch.float64 for x in fakes)
        is_float64 = torch.float64 in [x.dtype for x in fakes[:1]] or (
            is_from_float64 and not is_narrow
        )
        for fake, item in zip(tree_leaves(result), items, strict=False):
            if fake is None or item is None:
                continue
            if rule.along_axis and not fake.ndim:
                item = layout.reshape(item, ())
            elif is_shaped and fake.ndim and isinstance(item, Value) and not item.rank:
                item = layout.broadcast_to(item, self._shape_of(fake))
            if is_from_float64 and fake.dtype == torch.float32 and item is given.get("self"):
                item = current_trace().narrowed(given["self"])
            if not is_shaped:
                return self._unshaped_result(item, fake, first if is_in_place else None, is_float64)
            if isinstance(item, Lens):
                self._bind_view(fake, first, replace(item, needs_order=name in MAY_COPY))
            elif is_in_place or outs:
                self._store(fake, item, resizes=bool(outs))
            elif fake is not first:
                self.tensors.bind(fake, Handle(pointwise.cast(item, dtype_of(fake.dtype))))
        current_trace().settle(is_float64)
        return result

    def _typed_alone(
        self, op: Any, args: Any, kwargs: Any, given: dict[str, Any], cause: RuntimeError
    ) -> Any:
        """Torch compares lengths from data by their examples. Then it gets simpler shapes."""

        def evened(x: Any, late: int, other: int | None) -> Any:
            if not isinstance(x, torch.Tensor):
                return x
            shape, trace = self.tensors.handle(x).value.shape, current_trace()
            return x.new_empty(
                [late if trace.is_run_time(n) else other or trace.example(n) for n in shape]
            )

        shapes = [x.shape for x in tree_leaves(given) if isinstance(x, Value)]
        is_plain = len(op._schema.returns) == 1 and not op.is_view and "out" not in kwargs
        if is_plain and any(current_trace().is_run_time(*shape) for shape in shapes):
            for late, other in ((_AMPLE, None), (1, 1)):
                simpler = partial(evened, late=late, other=other)
                with suppress(RuntimeError, IndexError):
                    operands, options = self.tensors.unrecorded(tree_map, simpler, (args, kwargs))
                    return self.tensors.unrecorded(op, *operands, **options)
        raise error(
            f"torch's {op.overloadpacket.__name__} refuses tensors of shapes "
            f"{', '.join(str(list(x)) for x in shapes)}: {self.numbers.in_our_words(str(cause))}"
        ) from cause

    def _unshaped_result(self, value: Value, like: Any, target: Any, is_float64: bool) -> Any:
        if target is None:
            target = self.tensors.wrap(
                Handle(pointwise.cast(value, dtype_of(like.dtype))), like.dtype
            )
        else:
            self._store(target, value, resizes=False)
        current_trace().settle(is_float64)
        return target

    def _shape_of(self, fake: Any) -> Shape:
        return tuple(to_scalar(self.numbers.from_torch(extent)) for extent in fake.shape)

    def _promoted(self, named: dict[str, Any]) -> Any:
        left, right = list(named.values())[:2]
        return dtype_of(self.tensors.unrecorded(torch.result_type, left, right))

    def _bind_view(self, fake: Any, base: Any, lens: Lens) -> None:
        """Torch's own strides tell whether a reshape copies."""
        handle = self.tensors.handle(base)
        if StorageWeakRef(fake.untyped_storage()) == StorageWeakRef(base.untyped_storage()):
            self.tensors.bind(fake, handle.view(lens))
        else:
            self.tensors.bind(fake, Handle(lens.read(handle.value)))

    def _store(self, target: Any, value: Value, resizes: bool) -> None:
        handle, value = self.tensors.handle(target), pointwise.cast(value, dtype_of(target.dtype))
        if resizes and value.shape != handle.value.shape:
            self.tensors.bind(target, Handle(value))
        else:
            handle.assign(layout.broadcast_to(value, handle.value.shape))

    def _by_decomposition(self, op: Any, args: Any, kwargs: Any) -> Any:
        name = op.overloadpacket.__name__
        if name.lstrip("_").startswith(_SHAPED_BY_DATA):
            raise data_dependent(f"the shape of {name}", "Keep the shape with `torch.where`")
        is_composite = op._can_decompose()
        if torch.Tag.nondeterministic_seeded in op.tags and not is_composite:
            return self._random(op, args, kwargs)
        if op not in self._open and (op in decomposition_table or is_composite):
            decompose = decomposition_table.get(op, op.decompose)
            convert = self._symbolic if op in decomposition_table else _settled
            args, kwargs = tree_map(convert, (args, kwargs))
            with self._inside(op):
                result = decompose(*args, **kwargs)
            self.numbers.settle()
            if result is not NotImplemented:
                return result
        if (functional := _functional_twin(op)) is not None:
            outs = [kwargs.pop(p.name) for p in op._schema.arguments if p.is_out]
            results = tree_leaves(self.__torch_dispatch__(functional, (), args, kwargs))
            for target, result in zip(outs or args[:1], results, strict=True):
                if outs:
                    self.tensors.unrecorded(target.resize_, result.shape)
                self._store(target, self.tensors.value(result), resizes=bool(outs))
            return tuple(outs) if len(outs) > 1 else (outs or args)[0]
        raise unsupported(f"torch's {(self._open or [op])[0].overloadpacket.__name__}")

    def _symbolic(self, argument: Any) -> Any:
        return self.numbers.to_torch(argument, as_operand=False)

    @contextmanager
    def _inside(self, op: Any) -> Iterator[None]:
        self._open.append(op)
        try:
            with self:
                yield
        finally:
            self._open.pop()

    def _random(self, op: Any, args: Any, kwargs: Any) -> Any:
        """An error only if a result needs it: `nn.Linear` draws weights that get replaced."""
        result, trace = self.tensors.unrecorded(op, *args, **kwargs), current_trace()
        for fake in tree_leaves(result):
            value = trace.load("random", TensorType(self._shape_of(fake), dtype_of(fake.dtype)))
            trace.refuse_if_used(value, random_numbers(f"torch's {op.overloadpacket.__name__}"))
            if args and fake is args[0]:
                self.tensors.handle(fake).assign(value)
            else:
                self.tensors.bind(fake, Handle(value))
        return result


def _by_name(op: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    return {
        parameter.name: args[at]
        if at < len(args)
        else kwargs.get(parameter.name, parameter.default_value)
        for at, parameter in enumerate(op._schema.arguments)
    }


def _example_of_float(argument: Any) -> Any:
    return float(argument.example) if isinstance(argument, HostNumber) else argument


def _settled(argument: Any) -> Any:
    if isinstance(argument, HostNumber):
        return float(argument.concrete("an argument of this function"))
    return argument


def _functional_name(name: str) -> str:
    return "__" + name[3:] if name.startswith("__i") else name.removesuffix("_")


def _functional_twin(op: Any) -> Any:
    """`add` for `add_` and for `add.out`."""
    if not op._schema.is_mutable:
        return None
    packet = getattr(torch.ops.aten, _functional_name(op.overloadpacket.__name__), None)
    wanted = _signature(op)
    overloads = [getattr(packet, name) for name in packet.overloads()] if packet else []
    return next(
        (o for o in overloads if not o._schema.is_mutable and _signature(o) == wanted), None
    )


def _signature(op: Any) -> list[str]:
    return [str(parameter.type) for parameter in op._schema.arguments if not parameter.is_out]
