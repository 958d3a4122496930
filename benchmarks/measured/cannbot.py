"""The Ascend C kernels of BobbyWeng/cannbot-ascendc-vs-pypto, timed in a loop on a 910B.

Each is taken from the commit that recorded its time, and launched as its host program does.
"""

import csv
import json
import math
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from measured import Measured
from pypto.runtime import load_source

CHIP, CLOCK_MHZ, CORES, TILE = "Ascend910B3", 1650, 20, 8192
LEFT_OUT = ("matmul",)  # it would time our Matmul, not the vendor's


def by_tiles(shape):
    count = math.prod(shape)
    tiles = math.ceil(count / TILE)
    each = math.ceil(tiles / CORES) * TILE
    blocks = math.ceil(count / each)
    return blocks, struct.pack("IQQQ", blocks, count, each, count - each * (blocks - 1))


def by_rows(shape):
    return CORES, struct.pack("IQI4x", CORES, math.prod(shape[:-1]), 384)


def row_shares(shape):
    rows = math.prod(shape[:-1])
    blocks = max(CORES, math.ceil(rows / 255))
    each = math.ceil(rows / blocks)
    return blocks, each, rows - each * (blocks - 1), shape[-1], shape[-1]


def softmax(shape):
    shares = row_shares(shape)
    return shares[0], struct.pack("IIIIf", *shares)


def layernorm(shape):
    blocks, *rest = row_shares(shape)
    return blocks, struct.pack("IQIIIff4x", blocks, math.prod(shape), *rest, 1e-5)


def transpose(shape):
    return CORES, struct.pack("IQIIII", CORES, *shape, 32, 32)


TILINGS = {"expand": by_rows, "reduce_sum": by_rows} | {
    function.__name__: function for function in (softmax, layernorm, transpose)
}


def git(repository, *words):
    return subprocess.check_output(["git", "-C", repository, *words], text=True).strip()


@cache
def kernel_of(repository, operator, commit):
    with tempfile.TemporaryDirectory() as folder:
        for name in (f"{operator}_tiling.h", f"{operator}_kernel.asc"):
            path = f"{commit}:operators/{operator}/ascendc/src/{name}"
            Path(folder, name).write_text(git(repository, "show", path))
        kernel = load_source(Path(folder, name), platform=CHIP, auto_sync=True)
    kernel.chip = replace(kernel.chip, clock_mhz=CLOCK_MHZ)
    return kernel


def launch(repository, row):
    operator, shape = row["op"], json.loads(row["input_shapes"])[0]
    commit = git(repository, "log", "-1", "--format=%h", "2da58fc", "--", row["source"])
    kernel = kernel_of(repository, operator, commit)
    blocks, tiling = TILINGS.get(operator, by_tiles)(shape)
    largest = math.prod(shape) * (384 if operator == "expand" else 1)
    kernel[blocks](*(np.zeros(largest, np.float16) for _ in kernel.parameters[1:]), tiling)


def rows(repository: Path, table: Path) -> Iterator[Measured]:
    for row in csv.DictReader(table.read_text().splitlines()):
        is_usable = "doubtful" not in row["flags"] and row["op"] not in LEFT_OUT
        if row["implementation"] == "ascendc" and is_usable:
            case = f"batch {json.loads(row['input_shapes'])[0][0]}"
            run = partial(launch, repository, row)
            yield Measured(row["op"], case, "910B", float(row["mean_us"]), run, warm_l2=True)
