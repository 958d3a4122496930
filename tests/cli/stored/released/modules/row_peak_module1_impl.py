"""row_peak_module1 in PyPTO, generated from its design documents.

Module 1: move
"""

import numpy as np

import pypto

# What the kernel was generated for: each tensor's dtype, and any argument that changes the math.
VARIANTS = [
    {"x": "float32"},
]


# Layer G: arguments


def _require(condition, message):
    if not condition:
        raise ValueError(message)


def _require_shape(name, tensor, shape):
    found = tuple(tensor.shape)
    _require(found == shape, f"{name} must have shape {list(shape)}, not {list(found)}")


def _prepare_input(name, tensor, rank):
    """Gives the kernel a contiguous tensor, which is a copy only if need be."""
    _require(isinstance(tensor, np.ndarray | np.generic), f"{name} must be a NumPy array")
    _require(tensor.ndim == rank, f"{name} must have {rank} axes, not {tensor.ndim}")
    return np.require(tensor, requirements=["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def _find_variant(**arguments):
    given = {
        name: str(value.dtype) if isinstance(value, np.ndarray) else value
        for name, value in arguments.items()
    }
    _require(given in VARIANTS, f"{given} is not supported; use one of {VARIANTS}")
    return VARIANTS.index(given)


# Layer H: steps


def pypto_move(x, shift, c_valid):
    """Module 1, move: Shift every element.

    x: up to [16, 64] float32
    shift: [1, 1] float32
    """
    pypto.set_vec_tile_shapes(1, 64)
    moved = x + x - pypto.expand_clone(shift, [1, 64], valid_shape=[1, c_valid])  # [16, 64]
    return moved


# Layer I: loops


@pypto.frontend.function
def _row_peak_module1_kernel_impl(x, scalars, moved):
    """Walks over the blocks, and hands each to the steps above."""
    R = x.shape[0]
    C = x.shape[1]
    pypto.set_vec_tile_shapes(1, 8)
    shift = pypto.view(scalars, [1, 1], [0, 0])  # [1, 1]
    for r_idx in pypto.loop(pypto.ceildiv(R, 16), name="LOOP_R", idx_name="r_idx"):
        r_valid = (R - r_idx * 16).min(16)
        for c_idx in pypto.loop(pypto.ceildiv(C, 64), name="LOOP_C", idx_name="c_idx"):
            c_valid = (C - c_idx * 64).min(64)
            x_block = pypto.view(
                x, [16, 64], [r_idx * 16, c_idx * 64], valid_shape=[r_valid, c_valid]
            )  # [16, 64]
            moved_block = pypto_move(x_block, shift, c_valid)  # [16, 64]
            pypto.assemble(moved_block, [r_idx * 16, c_idx * 64], moved)


# Layer J: entry


@pypto.frontend.jit
def row_peak_module1_kernel_npu(
    x: pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC], pypto.DT_FP32),
    scalars: pypto.Tensor([1, 1], pypto.DT_FP32),
    moved: pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC], pypto.DT_FP32),
):
    _row_peak_module1_kernel_impl(x, scalars, moved)


# Layer K: wrapper


def row_peak_module1_wrapper(x, shift=0.5):
    """Checks the arguments, and returns moved.

    x: [R, C]
    moved: [R, C]
    """
    x = _prepare_input("x", x, 2)
    _find_variant(x=x)
    R = x.shape[0]
    C = x.shape[1]
    _require_shape("x", x, (R, C))
    scalars = np.array([[shift]], dtype=np.float32)
    moved = np.empty((R, C), dtype=np.float32)
    row_peak_module1_kernel_npu(x, scalars, moved)
    return moved
