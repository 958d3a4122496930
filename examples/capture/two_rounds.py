"""Captures two versions of a kernel as rounds, and compares them, as you would from a shell."""

import subprocess
import sys
import tempfile
from pathlib import Path

OPERATOR = """
import numpy as np
import pypto

Vector = pypto.Tensor([pypto.DYNAMIC], pypto.DT_FP32)

@pypto.jit
def _cube(x: Vector, out: Vector):
    for start in pypto.loop(0, x.shape[0], {block}):
        block = x[start : start + {block}]
        out[start:] = {formula}

x = np.ones(1 << 18, np.float32)
_cube(x, np.empty_like(x))
"""
ROUNDS = [
    {"block": 64, "formula": "pypto.exp(pypto.log(block) * 3.0)"},
    {"block": 4096, "formula": "block * block * block"},
]


def pypto(*arguments, folder):
    print("$ pypto", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "pypto_cli", *arguments], cwd=folder, check=True)


def main():
    with tempfile.TemporaryDirectory() as folder:
        for number, choices in enumerate(ROUNDS):
            Path(folder, "cube.py").write_text(OPERATOR.format(**choices))
            pypto(
                "capture",
                "--operator-file",
                "cube.py",
                "--round",
                f"opt-round-{number}",
                folder=folder,
            )
        pypto("diff", "opt-round-0", "opt-round-1", folder=folder)


if __name__ == "__main__":
    main()
