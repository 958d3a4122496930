"""How long a user waits, with every check on. Each figure is the best of a few fresh processes."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
TRIES = 3

Row = tuple[str, str, str, bool | None]


def seconds(action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def vector_calls() -> list[float]:
    import pypto

    rows = pypto.Tensor([pypto.DYNAMIC, 256], pypto.DT_FP32)

    @pypto.jit
    def softmax(x: rows, y: rows):
        for i in pypto.loop(pypto.ceildiv(x.shape[0], 16)):
            y[i * 16 :, :] = pypto.softmax(x[i * 16 : i * 16 + 16], -1)

    x, y = np.ones((2, 4, 256), np.float32)
    first = seconds(lambda: softmax(x, y))
    return [first, seconds(lambda: [softmax(x, y) for _ in range(1000)]) / 1000]


def attention_call(file: str) -> list[float]:
    wrapper, q = runpy.run_path(file)["attention_wrapper"], np.ones((1, 4, 128, 64), np.float16)
    return [seconds(lambda: wrapper(q, q, q))]


def chain_call(length: str) -> list[float]:
    import pypto

    @pypto.jit
    def chain(x: pypto.Tensor(), y: pypto.Tensor(), steps):
        for step in range(steps):
            x = pypto.maximum(x * 0.5 + float(step), -3.0)
            x = x - pypto.amax(x, -1, True)
        y[:] = x

    x, y = np.ones((2, 64, 256), np.float32)
    chain(x, y, 1)  # loads the compiler
    return [seconds(lambda: chain(x, y, int(length) // 5))]


class Machine:
    """A cache that holds the model's library, and kernels only when asked to."""

    def __init__(self, scratch: Path) -> None:
        self.cache = scratch / "cache"
        self.run(sys.executable, __file__, "vector_calls")

    def run(self, *command: object) -> str:
        environment = {**os.environ, "PYPTO_CACHE_DIR": str(self.cache)}
        words = list(map(str, command))
        return subprocess.run(
            words, env=environment, check=True, capture_output=True
        ).stdout.decode()

    def forget_kernels(self) -> None:
        for folder in self.cache.glob("*/kernels"):
            shutil.rmtree(folder)

    def best(self, function: str, *args: object, cold: bool = True) -> list[float]:
        runs = []
        for _ in range(TRIES):
            if cold:
                self.forget_kernels()
            runs.append(json.loads(self.run(sys.executable, __file__, function, *args)))
        return [min(column) for column in zip(*runs, strict=True)]

    def build(self, design: str, out: Path) -> float:
        return seconds(
            lambda: self.run("pypto", "build", HERE.parent / "designs" / design, "--out", out)
        )


def row(what: str, measured: float, target: float, unit: str) -> Row:
    scale = {"s": 1, "x": 1, "ms": 1e3, "us": 1e6}[unit]
    return what, f"{measured * scale:.3g} {unit}", f"{target * scale:g} {unit}", measured <= target


def rows() -> list[Row]:
    import model_speed

    timer = "import time; t = time.perf_counter(); import pypto; print(time.perf_counter() - t)"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        machine = Machine(scratch)
        first, warm = machine.best("vector_calls")
        hit, _ = machine.best("vector_calls", cold=False)
        importing = min(float(machine.run(sys.executable, "-c", timer)) for _ in range(TRIES))
        machine.build("attention", scratch / "attention")
        (attention,) = machine.best("attention_call", scratch / "attention" / "attention_impl.py")
        (short,), (long,) = (machine.best("chain_call", length) for length in (50, 500))
        machine.forget_kernels()
        build, rebuild = (machine.build("batch_matmul_maxsum", scratch / "example") for _ in "12")
    return [
        *model_speed.rows(),
        row("First call of a new vector kernel", first, 0.5, "s"),
        row("First call of attention", attention, 2, "s"),
        row("Cache hit in a new process", hit, 0.05, "ms"),
        row("Warm call", warm, 200e-6, "us"),
        row("`import pypto`, NumPy included", importing, 0.35, "s"),
        row("`pypto build` of the example", build, 3, "s"),
        row("The same with nothing changed", rebuild, 1, "s"),
        row("Compile time, 500 ops against 50", long / short, 15, "x"),
    ]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
