"""`pypto.Tensor`: a handle that can be made to denote one value after another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from pypto.error import FeError
from pypto.frontend.capture import active_capture, current_capture
from pypto.frontend.contents import Computed, Contents, InMemory, Merged, same_memory
from pypto.frontend.enums import CachePolicy, TileOpFormat
from pypto.frontend.slots import Slot, SlotState, Variables, serials
from pypto.frontend.symbolic import Element, SymbolicScalar, from_scalar, is_scalar, to_scalar
from pypto.graph import ir, scalars
from pypto.graph.dtypes import BOOL, F32, I8, I32, Array, DataType


class HandleSlot(Slot):
    """What a handle denotes. Every open loop and branch that is younger hears of a change."""

    def __init__(self, contents: Contents, name: str, serial: int) -> None:
        super().__init__(name or "local", contents.scope)
        self.value, self.serial = contents, serial

    def restore(self, state: SlotState) -> None:
        if state.differs(self.state):
            for watch in current_capture().part(Variables).watches:
                if watch.serial > self.serial:
                    watch.before.setdefault(self, self.state)
        super().restore(state)


class Handles(list["Tensor"]):
    """Those made in the recording form, in order."""


OPS: dict[str, Callable[..., Any]] = {}
"""The language's functions, which `frontend.ops` defines in terms of this class."""
HELPERS: dict[str, Callable[..., Any]] = {}


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, Any], Any]:
    def method(self: Tensor, other: Any) -> Any:
        if not isinstance(other, Tensor | Element | float) and not is_scalar(other):
            if name in ("eq", "ne"):
                return NotImplemented
            other = other.item() if hasattr(other, "item") else other
        return OPS[name](*((other, self) if reflected else (self, other)))

    return method


class Tensor:
    """In an annotation, a parameter's type. In a kernel, a local that is not written yet."""

    __array_ufunc__ = None  # so that a NumPy number on the left defers to us

    def __init__(
        self,
        shape: Sequence[Any] | None = None,
        dtype: DataType | None = None,
        name: str = "",
        format: TileOpFormat | None = None,
        data_ptr: int | None = None,
        device: Any = None,
        ori_shape: Sequence[int] | None = None,
    ) -> None:
        if not isinstance(shape, Sequence | None) or not isinstance(dtype, DataType | None):
            raise FeError(
                "a Tensor takes a list of extents and a dtype such as pypto.DT_FP32, "
                f"got {shape!r} and {dtype!r}"
            )
        self.declared_shape, self.declared_dtype = list(shape or ()), dtype
        self.name, self.format = name, format or TileOpFormat.TILEOP_ND
        self.data_ptr, self.device, self.ori_shape = data_ptr, device, ori_shape
        self.array: Array | None = None
        """The host's data, if it came from `from_torch`."""
        self.id = next(serials)
        self._slot: HandleSlot | None = None
        self._cache_policies: dict[CachePolicy, bool] = {}
        if capture := active_capture():
            self._birth = capture.scope
            if capture.paths is not None:
                capture.part(Handles).append(self)

    def __class_getitem__(cls, parts: Any) -> Tensor:
        fields: dict[str, Any] = {}
        kinds = {Sequence: "shape", DataType: "dtype", TileOpFormat: "format"}
        for part in parts if isinstance(parts, tuple) else (parts,):
            if isinstance(part, str):
                fields["name"] = part
            elif isinstance(part, dict):
                fields |= part
            elif found := [key for kind, key in kinds.items() if isinstance(part, kind)]:
                fields[found[0]] = part
            elif part is not ...:
                raise FeError(f"{part!r} is no shape, dtype or format; write Tensor[[4, 8], dtype]")
        return cls(**fields)

    @classmethod
    def of(cls, contents: Contents | ir.Value) -> Tensor:
        tensor = cls()
        tensor.bind(Computed(contents) if isinstance(contents, ir.Value) else contents)
        return tensor

    def bind(self, contents: Contents) -> None:
        self._slot = HandleSlot(contents, self.name, self.id)

    def _is_bound(self) -> bool:
        return self._slot is not None and self._slot.value.capture is active_capture()

    @property
    def slot(self) -> HandleSlot:
        if not self._is_bound():
            self._become_local()
        assert self._slot
        return self._slot

    def _become_local(self) -> None:
        capture = current_capture()
        birth = vars(self).get("_birth", capture.root)
        if not birth.sees(capture.root):
            raise FeError("this tensor belongs to another kernel")
        if self.array is not None and capture.paths is None:
            raise FeError("a kernel cannot reach host data; pass it as a tensor argument")
        if not all(map(is_scalar, self.declared_shape)):
            raise FeError(f"a local tensor needs integer extents, got {self.declared_shape}")
        with capture.visiting(birth):
            shape = [to_scalar(extent) for extent in self.declared_shape] or [1]
            if any(scalars.at_least(-1, extent) for extent in shape):
                raise FeError(f"a local tensor cannot have the shape {shape}")
            buffer = capture.new_buffer(self.name, shape, self.declared_dtype or F32, birth)
            self.bind(InMemory(buffer))

    @property
    def contents(self) -> Contents:
        contents: Contents = self.slot.value
        return contents

    @property
    def is_parameter(self) -> bool:
        return self.contents.is_parameter

    def suggest_name(self, name: str) -> None:
        self.name = self.name or name
        if self._slot and self._is_bound():
            self._slot.name = name if self._slot.name == "local" else self._slot.name
            self.contents.suggest_name(name)

    def _described(self) -> Contents | None:
        """None if the declaration says what it is. A result outlives its recording."""
        is_known = self._is_bound() or not self.declared_shape
        return self._slot.value if self._slot and is_known else None

    @property
    def shape(self) -> list[Any]:
        known = self._described()
        return [*map(from_scalar, known.shape)] if known else list(self.declared_shape)

    @property
    def valid_shape(self) -> list[SymbolicScalar]:
        return [SymbolicScalar(extent) for extent in self.contents.valid]

    @property
    def dtype(self) -> DataType:
        known = self._described()
        return known.dtype if known else self.declared_dtype or F32

    @property
    def dim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"Tensor({self.shape}, {self.dtype.name}, {self.name!r})"

    def move(self, other: Tensor) -> None:
        """Makes this handle denote `other`'s value. On a parameter, writes the caller's memory."""
        if not isinstance(other, Tensor):
            raise FeError(
                f"only a tensor can be moved into a tensor, not {other!r}; use pypto.full"
            )
        if self._slot and not isinstance(self._slot.value, Contents):
            # The paths that lead here disagree on the old value, which nobody needs now.
            self._slot.restore(SlotState(Tensor(other.shape, other.dtype).contents, None))
        target, source = self.contents, other.contents
        if isinstance(target, Merged):
            target.check_writable()
        if source is target or source.holds_nothing():
            if not target.is_parameter and source is not target:
                self.slot.restore(SlotState(Tensor(other.shape, other.dtype).contents, None))
        elif not target.is_parameter:
            self.slot.restore(SlotState(Computed(source.read()), self.slot.at_home))
        elif not same_memory(target, source):
            HELPERS["write_whole"](target, source)

    def fill_(self, value: Any) -> Tensor:
        self.move(OPS["full"](self.shape, value, self.dtype))
        return self

    def triu_(self, diagonal: Any = 0) -> Tensor:
        self.move(OPS["triu"](self, diagonal))
        return self

    def tril_(self, diagonal: Any = 0) -> Tensor:
        self.move(OPS["tril"](self, diagonal))
        return self

    def assemble(self, input: Tensor, offsets: Sequence[Any]) -> None:
        OPS["assemble"](input, offsets, self)

    def where(self, condition: Tensor, y: Any) -> Any:
        return OPS["where"](condition, self, y)

    def reshape(self, shape: Any, *, valid_shape: Any = None, inplace: bool = False) -> Any:
        return OPS["reshape"](
            self, shape, valid_shape=None if inplace else valid_shape, inplace=inplace
        )

    def set_cache_policy(self, policy: CachePolicy, value: bool) -> None:
        self._cache_policies[policy] = value

    def get_cache_policy(self, policy: CachePolicy) -> bool:
        return self._cache_policies.get(policy, False)

    def __getattr__(self, name: str) -> Any:
        """Each op is also a method."""
        if name in OPS:
            return partial(OPS[name], self)
        raise AttributeError(f"a pypto.Tensor has no attribute {name!r}")

    def __getitem__(self, key: Any) -> Any:
        return HELPERS["read"](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        HELPERS["write"](self, key, value)

    def __iter__(self) -> NoReturn:
        raise TypeError("a tensor cannot be iterated over; index it inside a pypto.loop")

    def __bool__(self) -> bool:
        if self.dtype is BOOL:
            raise FeError(
                "a tensor of truth values cannot steer control flow; select with pypto.where, or "
                "test one element of an integer tensor, as in `if counts[i] > 0:`"
            )
        return True

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", reflected=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", reflected=True)
    __truediv__ = _operator("div")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = map(_operator, ("eq", "ne"))
    __hash__ = object.__hash__

    def __rtruediv__(self, other: Any) -> Any:
        return OPS["reciprocal"](self) * other

    def __floordiv__(self, other: Any) -> Any:
        return OPS["floor"](self / other)

    def __matmul__(self, other: Tensor) -> Any:
        return OPS["matmul"](self, other, I32 if other.dtype is I8 else other.dtype)

    def __neg__(self) -> Any:
        return OPS["neg"](self)

    def __pos__(self) -> Tensor:
        return self
