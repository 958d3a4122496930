"""row_peak in PyPTO, generated from its design documents.

Module 1: move
Module 2: reduce
"""

import numpy as np

import pypto

# What the kernel was generated for: each tensor's dtype, and any argument that changes the math.
VARIANTS = [
    {"x": "float32", "gain": "float32"},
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


# Layer H: steps that were edited by hand


def pypto_move(x, shift, c_valid):
    """Module 1, move: Shift every element.

    x: up to [16, 64] float32
    shift: [1, 1] float32
    """
    pypto.set_vec_tile_shapes(1, 64)
    moved = x + x - pypto.expand_clone(shift, [1, 64], valid_shape=[1, c_valid])  # [16, 64]
    return moved


# Layer H: steps


def pypto_reduce_accumulate(moved, moved_max):
    """Module 2, reduce: Take each row's maximum.

    moved: up to [1, 1024] float32
    moved_max: [1, 1] float32
    """
    pypto.set_vec_tile_shapes(1, 1024)
    moved_max_next = pypto.maximum(moved_max, pypto.amax(moved, -1, keepdim=True))  # [1, 1]
    return moved_max_next


def pypto_reduce_peak(moved_max, gain):
    """Module 2, reduce: Take each row's maximum.

    moved_max: [1, 1] float32
    gain: [1, 1] float32
    """
    pypto.set_vec_tile_shapes(1, 8)
    peak = moved_max * gain  # [1, 1]
    return peak


# Layer I: loops


@pypto.frontend.function
def _row_peak_kernel_impl(x, gain, scalars, peak):
    """Walks over the blocks, and hands each to the steps above."""
    R = x.shape[0]
    C = x.shape[1]
    moved_workspace = pypto.tensor([R, C], pypto.DT_FP32, "moved_workspace")  # [R, C]
    gain_2d = pypto.reshape(gain, [1, 1], inplace=True)  # [1, 1]
    pypto.set_vec_tile_shapes(1, 8)
    shift = pypto.view(scalars, [1, 1], [0, 0])  # [1, 1]
    for r_idx in pypto.loop(pypto.ceildiv(R, 16), name="LOOP_R", idx_name="r_idx"):
        r_valid = (R - r_idx * 16).min(16)
        for c_idx in pypto.loop(pypto.ceildiv(C, 64), name="LOOP_C", idx_name="c_idx"):
            c_valid = (C - c_idx * 64).min(64)
            x_block = pypto.view(
                x, [16, 64], [r_idx * 16, c_idx * 64], valid_shape=[r_valid, c_valid]
            )  # [16, 64]
            moved = pypto_move(x_block, shift, c_valid)  # [16, 64]
            pypto.assemble(moved, [r_idx * 16, c_idx * 64], moved_workspace)
    gain_block = pypto.view(gain_2d, [1, 1], [0, 0])  # [1, 1]
    for r_idx_2 in pypto.loop(R, name="LOOP_R_2", idx_name="r_idx_2", submit_before_loop=True):
        moved_max = pypto.tensor([1, 1], pypto.DT_FP32, "moved_max")  # [1, 1]
        for c_idx_2 in pypto.loop(
            pypto.ceildiv(C, 1024).max(1),
            name="LOOP_C_2",
            idx_name="c_idx_2",
            submit_before_loop=True,
        ):
            c_valid_2 = (C - c_idx_2 * 1024).min(1024)
            if pypto.is_loop_begin(c_idx_2):
                moved_max[:] = pypto.full([1, 1], float("-inf"), pypto.DT_FP32)  # [1, 1]
            moved_2 = pypto.view(
                moved_workspace, [1, 1024], [r_idx_2, c_idx_2 * 1024], valid_shape=[1, c_valid_2]
            )  # [1, 1024]
            moved_max[:] = pypto_reduce_accumulate(moved_2, moved_max)  # [1, 1]
        peak_block = pypto_reduce_peak(moved_max, gain_block)  # [1, 1]
        peak_1d = pypto.reshape(peak_block, [1])  # [1]
        pypto.set_vec_tile_shapes(8)
        pypto.assemble(peak_1d, [r_idx_2], peak)


# Layer J: entry


@pypto.frontend.jit
def row_peak_kernel_npu(
    x: pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC], pypto.DT_FP32),
    gain: pypto.Tensor([1], pypto.DT_FP32),
    scalars: pypto.Tensor([1, 1], pypto.DT_FP32),
    peak: pypto.Tensor([pypto.DYNAMIC], pypto.DT_FP32),
):
    _row_peak_kernel_impl(x, gain, scalars, peak)


# Layer K: wrapper


def row_peak_wrapper(x, gain, shift=0.5):
    """Checks the arguments, and returns peak.

    x: [R, C]
    gain: [1]
    peak: [R]
    """
    x = _prepare_input("x", x, 2)
    gain = _prepare_input("gain", gain, 1)
    _find_variant(x=x, gain=gain)
    R = x.shape[0]
    C = x.shape[1]
    _require_shape("x", x, (R, C))
    _require_shape("gain", gain, (1,))
    scalars = np.array([[shift]], dtype=np.float32)
    peak = np.empty((R,), dtype=np.float32)
    row_peak_kernel_npu(x, gain, scalars, peak)
    return peak
