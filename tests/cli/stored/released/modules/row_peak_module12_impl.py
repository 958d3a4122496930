"""row_peak_module12 in PyPTO, generated from its design documents.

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


def pypto_reduce_accumulate(moved, amax_shares):
    """Module 2, reduce: Take each row's maximum.

    moved: up to [16, 64] float32
    amax_shares: up to [16, 1] float32
    """
    pypto.set_vec_tile_shapes(1, 32)
    amax_shares_next = pypto.maximum(amax_shares, pypto.amax(moved, -1, keepdim=True))  # [16, 1]
    return amax_shares_next


def pypto_reduce_peak(amax_shares, gain):
    """Module 2, reduce: Take each row's maximum.

    amax_shares: up to [16, 48] float32
    gain: [1, 1] float32
    """
    pypto.set_vec_tile_shapes(1, 32)
    peak = pypto.amax(amax_shares, -1, keepdim=True) * gain  # [16, 1]
    return peak


# Layer I: loops


@pypto.frontend.function
def _row_peak_module12_kernel_impl(x, gain, scalars, peak):
    """Walks over the blocks, and hands each to the steps above."""
    R = x.shape[0]
    C = x.shape[1]
    amax_shares_workspace = pypto.tensor([R, 48], pypto.DT_FP32, "amax_shares_workspace")  # [R, 48]
    gain_2d = pypto.reshape(gain, [1, 1], inplace=True)  # [1, 1]
    pypto.set_vec_tile_shapes(1, 8)
    shift = pypto.view(scalars, [1, 1], [0, 0])  # [1, 1]
    for r_idx in pypto.loop(pypto.ceildiv(R, 16), name="LOOP_R", idx_name="r_idx"):
        r_valid = (R - r_idx * 16).min(16)
        for j_idx in pypto.loop(48, name="LOOP_J", idx_name="j_idx"):
            amax_shares = pypto.tensor([16, 1], pypto.DT_FP32, "amax_shares")  # [16, 1]
            c_share = pypto.ceildiv(C, 3072).max(1)
            for c_idx in pypto.loop(
                c_share, name="LOOP_C", idx_name="c_idx", submit_before_loop=True
            ):
                c_valid = (C - j_idx * c_share * 64 - c_idx * 64).min(64).max(0)
                if pypto.is_loop_begin(c_idx):
                    amax_shares[:] = pypto.full(
                        [16, 1], float("-inf"), pypto.DT_FP32, valid_shape=[r_valid, 1]
                    )  # [16, 1]
                x_block = pypto.view(
                    x,
                    [16, 64],
                    [r_idx * 16, j_idx * c_share * 64 + c_idx * 64],
                    valid_shape=[r_valid, c_valid],
                )  # [16, 64]
                moved = pypto_move(x_block, shift, c_valid)  # [16, 64]
                amax_shares[:] = pypto_reduce_accumulate(moved, amax_shares)  # [16, 1]
            pypto.assemble(amax_shares, [r_idx * 16, j_idx], amax_shares_workspace)
    gain_block = pypto.view(gain_2d, [1, 1], [0, 0])  # [1, 1]
    for r_idx_2 in pypto.loop(
        pypto.ceildiv(R, 16), name="LOOP_R_2", idx_name="r_idx_2", submit_before_loop=True
    ):
        r_valid_2 = (R - r_idx_2 * 16).min(16)
        amax_shares_2 = pypto.view(
            amax_shares_workspace, [16, 48], [r_idx_2 * 16, 0], valid_shape=[r_valid_2, 48]
        )  # [16, 48]
        peak_block = pypto_reduce_peak(amax_shares_2, gain_block)  # [16, 1]
        peak_1d = pypto.reshape(peak_block, [16], valid_shape=[r_valid_2])  # [16]
        pypto.set_vec_tile_shapes(16)
        pypto.assemble(peak_1d, [r_idx_2 * 16], peak)


# Layer J: entry


@pypto.frontend.jit
def row_peak_module12_kernel_npu(
    x: pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC], pypto.DT_FP32),
    gain: pypto.Tensor([1], pypto.DT_FP32),
    scalars: pypto.Tensor([1, 1], pypto.DT_FP32),
    peak: pypto.Tensor([pypto.DYNAMIC], pypto.DT_FP32),
):
    _row_peak_module12_kernel_impl(x, gain, scalars, peak)


# Layer K: wrapper


def row_peak_module12_wrapper(x, gain, shift=0.5):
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
    row_peak_module12_kernel_npu(x, gain, scalars, peak)
    return peak
