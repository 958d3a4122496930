"""The samples in asc-devkit's `05_best_practices`, with the durations that its READMEs give."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from measured import Measured
from pypto.chips import find_chip
from pypto.runtime import Workspace, host_api, load_source

CHIPS = {"910B": ("Ascend910B1", 2201, 24), "950": ("Ascend950PR_9589", 3510, 32)}
SIDE = 8192


def halves(count, size=SIDE * SIDE):
    return [np.zeros(size, np.float16) for _ in range(count)]


def add(scenario, cores):
    # The scalar scenario runs on a 256th of the rows here, and its time is divided by as much.
    rows, blocks = SIDE // 256 if scenario == 0 else SIDE, 1 if scenario < 2 else 2 * cores
    length = 4096 if scenario < 3 else 21760 if cores == 32 else 16256 if scenario == 6 else 16384
    return (
        f"add_custom<{rows}, {SIDE}, {blocks}, 1, {length}>",
        blocks,
        halves(3),
        {"SCENARIO": scenario},
    )


def data_copy(scenario, cores):
    memory, number = scenario.split()
    tiles = {
        "UB": [(1, 64), (64, 64), *[(64, 1024)] * 4, (128, 64), (128, 64)],
        "L1": [(64, 64), (64, 256), (64, 256), (64, 1024), (64, 1024), (256, 64), (256, 64)],
    }[memory]
    tile, blocks = tiles[int(number) - 1], cores * (2 if memory == "UB" else 1)
    rows, columns = (256 * cores, 512) if tile[0] > 64 else (12288, 12288)
    columns -= scenario in ("UB 4", "L1 3")
    name = "kernel_data_copy_pad_gm2ub" if memory == "UB" else "kernel_data_copy_gm2l1"
    entry = f"{name}<{rows}, {columns}, {blocks}, {rows // blocks}, {tile[0]}, {tile[1]}>"
    defines = {f"COPY_DST_{memory}": 1, "SCENARIO_NUM": number}
    return entry, blocks, halves(1, rows * columns), defines


def bank_conflict_nd2nz(scenario, cores):
    entry = f"bank_conflict_nd2nz<{SIDE}, {SIDE}, 144, 128, 128, {cores // 4}, 8>"
    return entry, 2 * cores, halves(2), {"SCENARIO": scenario}


def gelu(_, cores, name="gelu_custom"):
    return f"{name}<{SIDE}, {SIDE}, 256, 4096, 8192>", 64, halves(2, 2 * SIDE * SIDE), {}


def matmul(scenario, cores, name="mmad_custom"):
    base_m, step_a, single_n = (128, 8, 1536) if cores == 24 else (256, 4, 1024)
    single_m = 1024 if (scenario, name) == (2, "mmad_custom") else 2048
    sizes = SIDE, SIDE, SIDE, base_m, 64, 256, single_m, SIDE, single_n, step_a, 4
    return f"{name}<{str(sizes)[1:-1]}>", cores, halves(3, 2 * SIDE * SIDE), {}


def quant_group_matmul(scenario, cores):
    base_m, depth = 128 if cores == 24 else 256, 4 if scenario == 2 else 1
    sizes = SIDE, SIDE, 1024, base_m, 256, 128, base_m, 1024, 8, cores, depth
    entry = f"quant_group_matmul_custom<int8_t, int8_t, int32_t, int32_t, {str(sizes)[1:-1]}>"
    x, weight, scale, token_scale, y = halves(5)
    groups, workspace = np.full(8, 1024, np.int64), Workspace(64 << 20)
    return entry, cores, [x, weight, None, groups, scale, token_scale, y, workspace], {}


def scenarios(first, *times):
    return dict(enumerate(times, first))


def copies(to_ub, to_l1):
    both = ("UB", to_ub), ("L1", to_l1)
    return {f"{memory} {n}": time for memory, times in both for n, time in enumerate(times, 1)}


# The sample's file, how its `main` launches it, and the microseconds of each chip's scenarios.
SAMPLES = {
    "add_high_performance": (
        "00_vector_compute/add_high_performance/add.asc",
        add,
        scenarios(0, 1239689.1 / 256, 6909.6, 306.58, 268.5, 264.02, 187.68, 184.52),
        scenarios(0, 1228475.4 / 256, 8924.02, 310.49, 251.68, 247.67, 182.04),
    ),
    "bank_conflict_nd2nz": (
        "04_memory_access/bank_conflict_nd2nz/bank_conflict_nd2nz.asc",
        bank_conflict_nd2nz,
        scenarios(1, 151.42, 144.0),
        scenarios(1, 141.69, 140.4),
    ),
    "data_copy": (
        "04_memory_access/data_copy/data_copy.asc",
        data_copy,
        copies(
            [564.84, 233.54, 215.82, 275.3, 828.06, 365.74, 539.42, 328.88],
            [300.7, 230.24, 438.76, 899.34, 414.96, 278.56, 221.34],
        ),
        copies(
            [884.06, 208.64, 188.52, 192.07, 741.58, 354.95, 342.29, 335.64],
            [245.1, 190.52, 206.61, 732.81, 390.35, 369.99, 187.35],
        ),
    ),
    "gelu_eltwise": (
        "02_reg_compute/gelu_eltwise_high_performance/gelu_eltwise.asc",
        partial(gelu, name="gelu_eltwise_custom"),
        {},
        scenarios(1, 324.86, 324.04),
    ),
    "gelu_high_performance": (
        "02_reg_compute/gelu_high_performance/gelu.asc",
        gelu,
        {},
        scenarios(0, 351.53, 348.87),
    ),
    "matmul_basic_api": (
        "01_matrix_compute/matmul_basic_api_high_performance/mmad.asc",
        matmul,
        scenarios(1, 4121.16, 4081.64),
        scenarios(1, 2572.05, 2574.49),
    ),
    "matmul_gelu": (
        "03_fusion_compute/matmul_gelu_high_performance/mmad_gelu.asc",
        partial(matmul, name="mmad_vector_custom"),
        scenarios(1, 4236.94),
        scenarios(1, 2606.91, 2573.58),
    ),
    "quant_group_matmul": (
        "03_fusion_compute/quant_group_matmul_high_performance/quant_group_matmul_custom.asc",
        quant_group_matmul,
        scenarios(0, 583.51, 353.89, 299.29),
        scenarios(0, 282.72, 224.13, 204.13),
    ),
}


def launch(path, plan, chip, scenario):
    platform, arch, cores = CHIPS[chip]
    entry, blocks, arguments, own = plan(scenario, cores)
    defines = {"NPU_ARCH": arch, f"ARCH_{arch}": 1, **(own or {"SCENARIO_NUM": scenario})}
    flags = host_api.compile_flags(find_chip(platform))
    defines |= dict(flag[2:].partition("=")[::2] for flag in flags if flag.startswith("-D"))
    options = {"defines": defines, "include_dirs": [host_api.FOLDER / "include"]}
    load_source(path, entry, platform, True, ignore=["tensor_size"], **options)[blocks](*arguments)


def rows(checkout: Path) -> Iterator[Measured]:
    folder = checkout / "examples/01_simd_cpp_api/05_best_practices"
    for name, (file, plan, *times) in SAMPLES.items():
        for chip, by_scenario in zip(CHIPS, times, strict=True):
            for scenario, time in by_scenario.items():
                run = partial(launch, folder / file, plan, chip, scenario)
                yield Measured(name, f"scenario {scenario}", chip, time, run)
