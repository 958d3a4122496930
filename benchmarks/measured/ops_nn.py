"""Six of the vendor's kernels in hicann/ops-nn, with cann-bench's times for them on a 910B2."""

import csv
import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import ml_dtypes  # noqa: F401  # gives NumPy the name bfloat16
import mskl
import numpy as np

from measured import Measured

F32 = np.float32


def like(x, dtype=None):
    return np.empty(x.shape, dtype or x.dtype)


def add_rms_norm_dynamic_quant(x1, x2, gamma, epsilon=1e-6):
    scales = [np.empty(x1.shape[:-1], F32) for _ in "12"]
    outputs = [like(x1, np.int8), like(x1, np.int8), like(x1), *scales]
    return [x1, x2, gamma, None, None, None], outputs, {"epsilon": epsilon}


def dynamic_quant(x):
    return [x, None, None], [like(x, np.int8), np.empty(x.shape[:-1], F32)], {}


def foreach_norm(x, scalar):
    return [x, np.array([scalar], F32)], [[np.empty(1, item.dtype) for item in x]], {}


def group_norm(x, gamma, beta, num_groups, epsilon=1e-5):
    moments = [np.empty((len(x), num_groups), x.dtype) for _ in "12"]
    attributes = {"num_groups": num_groups, "eps": epsilon, "activate_silu": False}
    return [x, gamma, beta], [like(x), *moments], attributes


def rms_norm(x, gamma, epsilon=1e-6):
    return [x, gamma], [like(x), np.empty((*x.shape[:-1], 1), F32)], {"epsilon": epsilon}


def swi_glu(x, dim=-1):
    return [x], [like(np.split(x, 2, dim)[0])], {"dim": dim}


CALLS = {
    "AddRmsNormDynamicQuant": add_rms_norm_dynamic_quant,
    "DynamicQuant": dynamic_quant,
    "ForeachNorm": foreach_norm,
    "GroupNormSilu": group_norm,
    "RmsNorm": rms_norm,
    "SwiGlu": swi_glu,
}


def zeros(shape, dtype):
    if shape and isinstance(shape[0], list):
        return [zeros(each, dtype) for each in shape]
    return np.zeros(shape, dtype)


@cache
def loaded(binary):
    return mskl.get_kernel_from_binary(binary)


def launch(folder, op_type, row):
    [binary] = folder.glob(f"*/out/{op_type}.o")
    tensors = map(zeros, json.loads(row["input_shapes"]), json.loads(row["dtypes"]))
    inputs, outputs, attributes = CALLS[op_type](*tensors, **json.loads(row["attrs"]))
    library = binary.with_name("liboptiling.so")
    tiling = mskl.tiling_func(op_type, inputs, outputs, library, attr=attributes)
    loaded(binary)(*inputs, *outputs, tiling.workspace, tiling.tiling_data)


def rows(folder: Path, table: Path) -> Iterator[Measured]:
    for row in csv.DictReader(table.read_text().splitlines()):
        op_type = row["baseline_kernels"].removesuffix("*1")
        if op_type in CALLS and row["baseline_kind"].startswith("measured"):
            time, run = float(row["measured_baseline_us"]), partial(launch, folder, op_type, row)
            yield Measured(row["op"], f"case {row['case']}", "910B", time, run)
