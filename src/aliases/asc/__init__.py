"""What tile kernels use of `asc`. Its low-level language is not supported."""

# ruff: noqa: F401

from typing import NoReturn

from asc import runtime
from pypto.asctile.language import (
    ConstExpr,
    DataType,
    GlobalAddress,
    KernelType,
    bfloat16,
    bool_,
    ceildiv,
    float16,
    float32,
    float64,
    float_,
    half,
    inline,
    int8,
    int16,
    int32,
    int64,
    int_,
    jit,
    number,
    static_assert,
    static_range,
    uint8,
    uint16,
    uint32,
    uint64,
)
from pypto.asctile.language import block_idx as get_block_idx
from pypto.asctile.language import block_num as get_block_num
from pypto.asctile.language import sub_block_idx as get_sub_block_idx
from pypto.asctile.language import sub_block_num as get_sub_block_num


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(
        f"asc.{name} is not available: the low-level asc language is not supported. Write the "
        "kernel with asctile, or paste its Ascend C into asc.inline"
    )
