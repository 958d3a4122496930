"""How fast the CPU model runs generated kernels, with every check on, beside its peers.

Each comparison is made in one process, by turns and at equal thread counts, and takes the best
time of each side. Triton and JAX are optional.
"""

import importlib.util
import json
import os
import resource
import subprocess
import sys
import tempfile

import numpy as np
from turnaround import Row, row, seconds

import pypto
from pypto.runtime.toolchain import build_library, thread_count

ROWS, COLUMNS, SIDE = 1024, 4096, 1024
Rows = pypto.Tensor([pypto.DYNAMIC, COLUMNS], pypto.DT_FP32)


@pypto.jit
def softmax(x: Rows, y: Rows):
    for start in pypto.loop(0, x.shape[0], 2):
        y[start:] = pypto.softmax(x[start : start + 2], -1)


@pypto.jit
def matmul(a: pypto.Tensor(), b: pypto.Tensor(), c: pypto.Tensor()):
    c[:] = pypto.matmul(a, b, pypto.DT_FP16)


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def best_by_turns(*actions, tries: int = 15) -> list[float]:
    """A first call of each is not timed: it compiles."""
    runs = [[seconds(action) for action in actions] for _ in range(tries + 1)]
    return [min(column) for column in zip(*runs[1:], strict=True)]


def against_torch() -> list[list[float]]:
    import torch

    torch.set_num_threads(thread_count())
    x = torch.from_numpy(normal(ROWS, COLUMNS))
    ours, theirs = torch.zeros_like(x), torch.zeros_like(x)
    first = best_by_turns(lambda: softmax(x, ours), lambda: torch.softmax(x, -1, out=theirs))
    torch.testing.assert_close(ours, theirs)

    a, b = torch.from_numpy(normal(2, SIDE, SIDE)).half()
    wide_a, wide_b, ours, theirs = a.float(), b.float(), torch.zeros_like(a), torch.zeros(a.shape)
    second = best_by_turns(lambda: matmul(a, b, ours), lambda: torch.mm(wide_a, wide_b, out=theirs))
    torch.testing.assert_close(ours, theirs.half(), rtol=2e-3, atol=1e-3)
    return [first, second]


def against_interpreter(name: str) -> list[float]:
    x = normal(ROWS, COLUMNS)
    ours, results = np.zeros_like(x), []
    peer = importlib.import_module(f"peers.{name}_softmax").softmax
    peer(x)  # JAX compiles for each shape
    times = [*best_by_turns(lambda: softmax(x, ours)), seconds(lambda: results.append(peer(x)))]
    np.testing.assert_allclose(ours, results[0], rtol=1e-5)
    return times


def time_and_memory(rows: str) -> list[float]:
    """The memory is what the process gains from the arrays and the launches together."""
    softmax(*np.ones((2, 2, COLUMNS), np.float32))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    x = normal(int(rows), COLUMNS)
    y = np.ones_like(x)
    (time,) = best_by_turns(lambda: softmax(x, y), tries=5)
    return [time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before]


def library_build() -> float:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PYPTO_CACHE_DIR"] = folder
        return seconds(build_library)


def fresh(function: str, *args: object, **environment: str):
    command = [sys.executable, __file__, function, *map(str, args)]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def ratio_row(what: str, ours: float, theirs: float, target: float) -> Row:
    measured = f"{ours / theirs:.1f} x ({ours * 1e3:.1f} ms against {theirs * 1e3:.1f})"
    return what, measured, f"{target} x", ours <= target * theirs


def interpreter_row(title: str, package: str, peer: str) -> Row:
    what, target = f"Model softmax, times faster than {title}", "at least 20 x"
    if not importlib.util.find_spec(package):
        return what, f"{package} is not installed", target, None
    # Triton's interpreter has one thread, so ours has one.
    threads = {"PYPTO_NUM_THREADS": "1"} if package == "triton" else {}
    ours, theirs = fresh("against_interpreter", peer, **threads)
    measured = f"{theirs / ours:.0f} x ({ours * 1e3:.1f} ms against {theirs * 1e3:.0f})"
    return what, measured, target, theirs >= 20 * ours


def rows() -> list[Row]:
    softmax_times, matmul_times = fresh("against_torch")
    # Both sizes are beyond the host's caches, so that only the model's own growth shows.
    small, large = (fresh("time_and_memory", count) for count in (2 * ROWS, 20 * ROWS))
    return [
        ratio_row("Model, 1024 x 4096 float32 softmax, against torch", *softmax_times, 2),
        interpreter_row("Triton's interpreter", "triton", "triton"),
        interpreter_row("Pallas's interpret mode", "jax", "pallas"),
        ratio_row("Model, 1024^3 float16 matmul, against torch in float32", *matmul_times, 1.5),
        row("One-off build of the model library", fresh("library_build"), 40, "s"),
        row("Model time, ten times the data", large[0] / small[0], 12, "x"),
        row("Model memory, ten times the data", large[1] / small[1], 12, "x"),
    ]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
