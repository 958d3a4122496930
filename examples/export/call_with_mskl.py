"""Exports a design, and calls the two binaries as msKL does."""

import subprocess
import sys
import tempfile
from pathlib import Path

import mskpp
import numpy as np

import pypto

DESIGN = Path(__file__).absolute().parents[2] / "designs" / "add_rms_norm"


def call(folder):
    generator = np.random.default_rng(0)
    x, residual = generator.standard_normal((2, 37, 4096)).astype(np.float16)
    gamma = np.ones(4096, np.float16)
    inputs, outputs = [x, residual, gamma], [np.empty_like(x), np.empty_like(x)]

    tiling = mskpp.tiling_func(
        op_type="AddRmsNorm",
        inputs=inputs,
        outputs=outputs,
        attr={"eps": 1e-3},
        lib_path=folder / "liboptiling.so",
    )
    kernel = mskpp.get_kernel_from_binary(folder / "kernel.o")
    with pypto.profile() as profile:
        kernel(*inputs, *outputs, tiling.workspace, tiling.tiling_data)

    total = x.astype(np.float32) + residual
    expected = total / np.sqrt(np.mean(total**2, -1, keepdims=True) + 1e-3)
    np.testing.assert_allclose(outputs[0], expected, rtol=1e-3, atol=1e-3)
    print(f"Agrees with NumPy on {tiling.blockdim} blocks; estimated {profile.estimated_us:.1f} µs")


def main():
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pypto_cli", "export", DESIGN, "--out", "export"]
        subprocess.run(command, cwd=folder, check=True)
        call(Path(folder, "export"))


if __name__ == "__main__":
    main()
