"""The calls of libascendcl.so that we use, with their errors as exceptions."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_float, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from pypto.error import MachineError, PyptoRtError
from pypto.runtime.device.toolkit import USE_THE_MODEL, require_toolkit

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
HUGE_PAGES_FIRST = 0
CUBE_CORES, VECTOR_CORES = 102, 201
THIS_THREAD = 0
_ALREADY_STARTED = 100002

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "aclInit": (c_char_p,),
    "aclFinalize": (),
    "aclrtGetDeviceCount": (POINTER(c_uint32),),
    "aclrtSetDevice": (c_int32,),
    "aclrtResetDevice": (c_int32,),
    "aclrtGetDeviceInfo": (c_uint32, c_int, POINTER(c_int64)),
    "aclrtGetLastError": (c_int,),
    "aclrtCreateStream": (POINTER(c_void_p),),
    "aclrtDestroyStream": (c_void_p,),
    "aclrtSynchronizeStream": (c_void_p,),
    "aclrtSynchronizeStreamWithTimeout": (c_void_p, c_int32),
    "aclrtMalloc": (POINTER(c_void_p), c_size_t, c_int),
    "aclrtFree": (c_void_p,),
    "aclrtMemcpy": (c_void_p, c_size_t, c_void_p, c_size_t, c_int),
    "aclrtCreateEvent": (POINTER(c_void_p),),
    "aclrtDestroyEvent": (c_void_p,),
    "aclrtRecordEvent": (c_void_p, c_void_p),
    "aclrtEventElapsedTime": (POINTER(c_float), c_void_p, c_void_p),
}
_ON_THE_MODEL = "with PYPTO_RUN_MODE=sim the CPU model may name the line"
_MEANINGS = {
    100000: "an argument is invalid",
    107000: "an argument is invalid",
    107001: "there is no device with that id",
    107002: "this thread has no device set",
    207001: "the device is out of memory",
    507014: f"an AI core timed out; {_ON_THE_MODEL}",
    507015: f"an AI core raised an exception; {_ON_THE_MODEL}",
    507034: f"a vector core timed out; {_ON_THE_MODEL}",
    507035: f"a vector core raised an exception; {_ON_THE_MODEL}",
    507046: "the stream timed out",
}


class DeviceError(PyptoRtError):
    """ACL refused `call` with `status`. A kernel's fault shows at the wait for its stream."""

    def __init__(self, call: str, status: int, detail: str = "") -> None:
        meaning = f": {_MEANINGS[status]}" if status in _MEANINGS else ""
        super().__init__(f"{call} failed with {status}{meaning}\n{detail}".strip())
        self.call, self.status, self.detail = call, status, detail

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.call, self.status, self.detail)


class Acl:
    """`acl.aclrtFree(pointer)` is the C call, and raises `DeviceError` if that fails."""

    def __init__(self, path: Path) -> None:
        try:
            self._library = library = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
            for name, parameters in _SIGNATURES.items():
                function = getattr(library, name)
                function.argtypes, function.errcheck = parameters, self._check
            library.aclrtGetSocName.restype = library.aclGetRecentErrMsg.restype = c_char_p
        except (OSError, AttributeError) as error:
            raise MachineError(
                f"cannot use {path}: {error}. It takes CANN 8.5 or later and the NPU driver; "
                f"without them, {USE_THE_MODEL}"
            ) from None
        self.is_ours = True
        """False if another library, such as torch_npu, started ACL and so will stop it."""
        try:
            self.aclInit(None)
        except DeviceError as error:
            if error.status != _ALREADY_STARTED:
                raise MachineError(f"ACL does not start, so {USE_THE_MODEL}: {error}") from None
            self.is_ours = False

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(self._library, name)
        return function

    def _check(self, status: int, function: Any, _: object) -> None:
        if status:
            detail = self._library.aclGetRecentErrMsg() or b""
            raise DeviceError(function.__name__, status, detail.decode(errors="replace"))

    def create(self, call: str, *arguments: Any) -> int:
        """The handle or address that `call` returns through its first parameter."""
        handle = c_void_p()
        getattr(self, call)(handle, *arguments)
        return handle.value or 0


def load_acl() -> Acl:
    toolkit = require_toolkit()
    if toolkit.acl is None:
        raise toolkit.lacks("lib64/libascendcl.so")
    return _started(toolkit.acl)


_started = cache(Acl)
