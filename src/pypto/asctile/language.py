"""Every name of the AscTile language. `docs/asctile.md` is the reference."""

# ruff: noqa: F401
# mypy: implicit-reexport

from pypto.asctile.arithmetic import (
    abs,
    add,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    cast,
    ceil,
    ceildiv,
    cos,
    cosh,
    div,
    equal,
    erf,
    exp,
    exp2,
    floor,
    greater,
    greater_equal,
    left_shift,
    less,
    less_equal,
    log,
    log2,
    maximum,
    minimum,
    mod,
    mul,
    negative,
    not_equal,
    number,
    pow,
    relu,
    right_shift,
    rsqrt,
    sin,
    sinh,
    sqrt,
    sub,
    tan,
    tanh,
    where,
)
from pypto.asctile.control import (
    block_idx,
    block_num,
    mask,
    range,
    static_range,
    sub_block_idx,
    sub_block_num,
)
from pypto.asctile.creation import (
    broadcast_shapes,
    broadcast_tensors,
    broadcast_to,
    concat,
    expand_dims,
    full,
    full_like,
    ravel,
    reshape,
    squeeze,
    transpose,
    zeros,
    zeros_like,
)
from pypto.asctile.debugging import device_assert, device_print, static_assert, static_print
from pypto.asctile.indexing import gather, scatter
from pypto.asctile.inline import inline, inline_vf
from pypto.asctile.kernel import JITFunction, jit
from pypto.asctile.memory import (
    atomic_add,
    atomic_max,
    atomic_min,
    copy,
    copy_in,
    copy_out,
    global_tensor,
    num_tiles,
)
from pypto.asctile.options import KernelType
from pypto.asctile.products import matmul, matmul_acc, zeros_acc
from pypto.asctile.reductions import (
    layer_norm,
    reduce_max,
    reduce_min,
    reduce_prod,
    reduce_sum,
    rms_norm,
    softmax,
)
from pypto.asctile.target import Backend, CompilationArch, Platform, platform_to_arch, set_platform
from pypto.asctile.types import (
    ConstExpr,
    DataType,
    RoundMode,
    TensorLocation,
    bfloat16,
    bool_,
    float16,
    float32,
    float64,
    float_,
    half,
    int8,
    int16,
    int32,
    int64,
    int_,
    uint8,
    uint16,
    uint32,
    uint64,
)
from pypto.asctile.values import GlobalAddress, GlobalTensor, LocalTensor
