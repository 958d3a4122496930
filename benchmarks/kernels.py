"""Estimated device times of generated kernels on the Ascend910B2 model.

Each operator goes through `pypto build`, gates and all, and its wrapper is then profiled at full
size with the arithmetic skipped.
"""

import re
import runpy
import subprocess
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import torch

import pypto
from pypto.chips import find_chip

PLATFORM = "Ascend910B2"
HERE = Path(__file__).resolve().parent
# Device times in microseconds, from the Ascend C manual.
MANUAL_ADD, MANUAL_MATMUL = 188, 4082 / 8
CUBE_OPERATIONS_PER_CYCLE = 8192

Row = tuple[str, str, str, bool | None]


def pypto_command(*words: object) -> None:
    subprocess.run(["pypto", *map(str, words)], check=True, stdout=subprocess.DEVNULL)


class Operator:
    """Without `inputs`, `name` is a folder in designs/; with them, a file in goldens/."""

    def __init__(self, scratch: Path, name: str, *inputs: str, size: str = "") -> None:
        design, self.out = HERE.parent / "designs" / name, scratch / name
        if inputs:
            design = scratch / f"{name}_design"
            flags = [word for text in inputs for word in ("--input", text)]
            golden = HERE / "goldens" / f"{name}_golden.py"
            pypto_command("new", golden, "--out", design, "--size", size, *flags)
        pypto_command("build", design, "--out", self.out, "--platform", PLATFORM)
        self.wrapper = runpy.run_path(str(self.out / f"{name}_impl.py"))[f"{name}_wrapper"]

    def launch(self, *arguments):
        with pypto.profile(arithmetic=False) as profile:
            results = self.wrapper(*arguments)
        (launch,) = profile.launches
        results = results if isinstance(results, tuple) else (results,)
        return launch, sum(tensor.nbytes for tensor in (*arguments, *results))

    def streaming(self, what: str, *arguments) -> Row:
        launch, compulsory = self.launch(*arguments)
        traffic = (launch.gm_bytes_read + launch.gm_bytes_written) / compulsory
        time = launch.estimated_us / launch.limit_us
        measured = f"traffic {traffic:.3f}x; {launch.estimated_us:.0f} us, {time:.2f}x limit"
        return what, measured, "1.05x; 1.25x", traffic <= 1.05 and time <= 1.25

    def against_manual(self, what: str, manual_us: float, *arguments) -> Row:
        estimate = self.launch(*arguments)[0].estimated_us
        measured = f"{estimate:.0f} us, {estimate / manual_us:.2f}x the manual's {manual_us:.0f} us"
        return what, measured, "1.15x", estimate <= 1.15 * manual_us


def half(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.float16)


def streaming_rows(scratch: Path) -> list[Row]:
    softmax = Operator(scratch, "softmax")
    swiglu = Operator(scratch, "swiglu", "x=float16[T,8192]", size="T=64")
    inputs = "x=float16[T,4096]", "gamma=float32[4096]", "beta=float32[4096]"
    layer_norm = Operator(scratch, "layer_norm", *inputs, size="T=64")
    x, gamma = np.zeros((4096, 4096), ml_dtypes.bfloat16), np.zeros(4096, np.float32)
    quantised = torch.zeros(4096, 4096, dtype=torch.float16), torch.zeros(4096)
    return [
        swiglu.streaming("SwiGLU, 4096 x 8192 float16", half(4096, 8192)),
        layer_norm.streaming("Layer norm, 4096 x 4096 float16", half(4096, 4096), gamma, gamma),
        Operator(scratch, "add_rms_norm").streaming(
            "Add + RMSNorm, 4096 x 4096 bfloat16", x, x.copy(), x[0].copy()
        ),
        *(
            softmax.streaming(
                f"Softmax, {rows} x {columns} float32", np.zeros((rows, columns), "f4")
            )
            for rows, columns in ((131072, 128), (4096, 4096), (512, 32768))
        ),
        Operator(scratch, "dynamic_quant").streaming("Quantise, 4096 x 4096 float16", *quantised),
    ]


def attention_rows(scratch: Path) -> list[Row]:
    inputs = (f"{name}=float16[B,H,S,128]" for name in "qkv")
    # Three heads fill the cores, so the blocks are those of the full size, and the gates are quick.
    attention = Operator(scratch, "attention", *inputs, size="B=1,H=3,S=4096")
    short, full = (attention.launch(*(half(2, 24, n, 128) for _ in "qkv"))[0] for n in (512, 4096))
    chip = find_chip(PLATFORM)
    peak = chip.cube_cores * chip.clock_mhz * CUBE_OPERATIONS_PER_CYCLE
    share = 4 * 2 * 24 * 4096 * 4096 * 128 / full.estimated_us / peak
    sizes = f"{short.workspace_bytes >> 20} MiB at length 512, {full.workspace_bytes >> 20} at 4096"
    return [
        (
            "Attention, workspace of its one launch",
            sizes,
            "no growth",
            full.workspace_bytes <= short.workspace_bytes,
        ),
        (
            "Attention, 2 x 24 x 4096 x 128 float16",
            f"{full.estimated_us:.0f} us, {share:.0%} of cube peak; limit {full.limit_us:.0f} us",
            "40%",
            share >= 0.4,
        ),
    ]


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        add = Operator(scratch, "add", "x=float16[M,8192]", "y=float16[M,8192]", size="M=64")
        inputs = "x=float16[M,4096]", "y=float16[4096,4096]"
        matmul = Operator(scratch, "matmul", *inputs, size="M=256")
        found = [
            *streaming_rows(scratch),
            add.against_manual(
                "Add, 8192 x 8192 float16", MANUAL_ADD, half(8192, 8192), half(8192, 8192)
            ),
            matmul.against_manual(
                "Matmul, 4096^3 float16", MANUAL_MATMUL, half(4096, 4096), half(4096, 4096)
            ),
            *attention_rows(scratch),
        ]
        sources = [path.read_text() for path in scratch.glob("*/ascendc/*.cpp")]
    nested = sum(len(re.findall(r"^ {5,}PipeBarrier<PIPE_ALL>", text, re.M)) for text in sources)
    return [
        *found,
        (f"PIPE_ALL inside a loop, in {len(sources)} kernels", str(nested), "0", nested == 0),
    ]
