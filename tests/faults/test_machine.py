"""Damaged caches, and what an estimate is called."""

import os
import shutil
import subprocess
import sys

import pytest

from pypto.runtime import toolchain
from pypto.runtime.cache import ensure
from support.commands import cli

USES_EVERY_CACHE = """
import numpy as np
import asctile as at
import pypto
from orchestrator.building.output.rendering import _environment

Vector = pypto.Tensor([64], pypto.DT_FP32)

@pypto.jit
def twice(x: Vector, out: Vector):
    out[:] = x + x

@at.jit
def square(x: at.GlobalAddress):
    tensor = at.global_tensor(x, [64])
    tile = at.copy_in(tensor, [0], [64])
    at.copy_out(tile * tile, tensor, [0])

out = np.zeros(64, np.float32)
twice(np.full(64, 1.5, np.float32), out)
square[1](out)
_environment().get_template("test.py.j2")
print(out[0])
"""


def test_damaged_kernels_and_templates_are_compiled_again(tmp_path):
    library = toolchain.build_library()
    cache = tmp_path / "cache"
    (models := cache / library.parent.relative_to(library.parents[2])).mkdir(parents=True)
    for file in library.parent.glob(f"{library.name}*"):
        shutil.copy(file, models)
    (tmp_path / "script.py").write_text(USES_EVERY_CACHE)

    def run():
        variables = os.environ | {"PYPTO_CACHE_DIR": str(cache)}
        return subprocess.check_output([sys.executable, tmp_path / "script.py"], env=variables)

    assert run().split() == [b"9.0"]
    files = [x for x in cache.rglob("*") if x.is_file() and x.parent != models]
    built = [x for x in files if x.suffix not in (".lock", ".crc")]
    assert [x.suffix for x in built].count(".so") == 2 and len(built) >= 4
    for file in built:
        os.truncate(file, 5000 if file.suffix == ".so" else 30)
    assert run().split() == [b"9.0"]


@pytest.mark.parametrize("damaged", [b"", b"mach", b"machine\0\0\0\0\0"])
def test_any_damaged_entry_is_built_again_and_a_sound_one_is_not(tmp_path, damaged):
    path, builds = tmp_path / "library.so", []

    def build(output):
        builds.append(output.write_bytes(b"machine code"))

    ensure(path, build).write_bytes(damaged)
    for _ in range(2):
        assert ensure(path, build).read_bytes() == b"machine code" and len(builds) == 2


def test_a_quantised_matmul_is_estimated_for_int8(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "qmm.py").write_text(
        "import numpy as np\n\n"
        "def qmm(x, w, scale):\n"
        "    return (x.astype(np.int32) @ w.astype(np.int32)).astype(np.float32) * scale\n"
    )
    inputs = ["x=int8[32,64]", "w=int8[64,32]", "scale=float32[32]"]
    cli("new", "qmm.py", *(f"--input={x}" for x in inputs), "--out", "design")
    report = cli("build", "design", "--out", "build", "--json")
    assert report["phases"][-1]["estimate"]["case"].startswith("int8, ")
