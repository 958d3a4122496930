"""Platforms, caches, dumps, pasted code, and the way to a device."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import asc2
import asctile as at
from asc.runtime import config
from pypto.asctile import language
from pypto.error import MachineError
from support.kernels import random
from support.tiles import whole, write

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "asctile.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/asctile/*.py")), ids=lambda p: p.stem)
def test_example(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert "agrees with NumPy" in capsys.readouterr().out


def test_the_manual_runs_and_names_every_call(tmp_path):
    (script := tmp_path / "manual.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.S))
    )
    assert isinstance(runpy.run_path(str(script))["row_norms"], at.JITFunction)
    names = {name for name in [*vars(language), *vars(asc2)] if not name.startswith("_")}
    assert names - set(re.findall(r"\w+", MANUAL)) == set()


def scaler():
    @at.jit
    def scale(x, out, size, factor, tile: at.ConstExpr = 64):
        x, out = at.global_tensor(x, [size]), at.global_tensor(out, [size])
        for start in range(at.block_idx() * tile, size, at.block_num() * tile):
            at.copy_out(at.copy_in(x, [start], [tile]) * factor, out, [start])

    return scale


def assert_scales(kernel, size=300, cores=2, **keywords):
    x, out = random(size), np.zeros(size, np.float32)
    kernel[cores](x, out, size, 3.0, **keywords)
    np.testing.assert_array_equal(out, x * 3)
    return kernel.get_compiled()


def test_what_recompiles():
    scale = scaler()
    with pytest.raises(RuntimeError, match="has not been launched"):
        scale.get_kernel_source()
    first = assert_scales(scale)
    assert assert_scales(scale, size=0, cores=100) is assert_scales(scale, cores=(0, None)) is first
    assert assert_scales(scale, always_compile=True) is not assert_scales(
        scale, always_compile=True
    )
    assert "tiles of 32" in scale.get_kernel_source(random(8), random(8), 8, 1.0, 32)
    assert "extents->size" not in scale.get_kernel_source(
        random(8), random(8), at.ConstExpr(8), 1.0
    )


def test_torch_tensors_and_scalars():
    torch = pytest.importorskip("torch")
    x, out = torch.randn(50, dtype=torch.bfloat16), torch.empty(5, 10, dtype=torch.bfloat16)
    factor = torch.tensor(0.1, dtype=torch.bfloat16)
    scaler()[1](x, out, torch.tensor(50), factor)
    assert torch.equal(out.flatten(), x * factor)


@pytest.mark.parametrize(
    ("platform", "planned"),
    [
        (None, "Ascend910B1"),
        ("Ascend910B4-1", "Ascend910B4-1"),
        (config.Platform.Ascend910_9382, "Ascend910_9382"),
        ("Ascend910_9589", "Ascend910_9589"),
    ],
)
def test_platforms(platform, planned):
    config.set_platform(config.Backend.Model, platform)
    assert scaler().get_compiled(random(8), random(8), 8, 1.0).platform == planned


def test_dumps_caches_and_dry_runs(tmp_path, monkeypatch):
    scale = scaler()
    monkeypatch.setenv("PYASC_HOME", str(tmp_path))
    assert_scales(scale)
    (built,) = tmp_path.glob(".pyasc/cache/**/*.so")
    monkeypatch.setenv("PYASC_DUMP_PATH", str(dump := tmp_path / "dump"))
    assert_scales(scale)
    assert {x.name for x in dump.iterdir()} == {"graph.txt", "plan.txt", "ascendc.cpp", "binary.o"}
    assert (dump / "ascendc.cpp").read_text() == scale.get_kernel_source()
    assert (dump / "binary.o").read_bytes() == built.read_bytes()

    monkeypatch.setenv("PYASC_CACHE_DIR", str(tmp_path / "chosen"))
    monkeypatch.setenv("PYASC_DRY_RUN", "1")
    scaler()[1](random(8), out := np.zeros(8, np.float32), 8, 1.0)
    assert not out.any() and len(list(tmp_path.glob("chosen/**/*.so"))) == 1


@pytest.mark.parametrize("work", ["vector", "cube", "both"])
def test_a_generated_body_runs_when_pasted_back(work):
    @at.jit
    def kernel(x, out, rows, factor, body: at.ConstExpr):
        if body:
            at.inline(body)
            return
        tile = at.copy_in(at.global_tensor(x, [rows, 16]), [at.block_idx() * 16, 0], [16, 16])
        tile = tile if work == "vector" else tile @ whole(x, [16, 16])
        tile = tile if work == "cube" else tile * factor
        at.copy_out(tile, at.global_tensor(out, [rows, 16]), [at.block_idx() * 16, 0])

    x, generated, pasted = random(40, 16), *np.zeros((2, 40, 16), np.float32)
    kernel[3](x, generated, 40, 1.5, None)
    body = kernel.get_kernel_source().partition("tiling)\n{")[2].rpartition("}")[0]
    kernel[3](x, pasted, 40, 1.5, body)
    assert "from inline Ascend C" in kernel.get_kernel_source()
    exact = (x if work == "vector" else x @ x[:16]) * (1 if work == "cube" else 1.5)
    np.testing.assert_allclose(generated, exact, atol=1e-5)
    np.testing.assert_array_equal(pasted, generated)


def test_inline_code_inside_python_control_flow():
    @at.jit
    def kernel(out, size, factor):
        at.inline("__aicore__ inline int Twice(int n) { return 2 * n; }", before_function=True)
        at.inline("int size = $0;  // costs $9\nauto out = $1;", [size, out + 1])
        step = 1
        while step < size:
            if step != 4:
                at.inline(f"out[{step}] = Twice($0) * $1 * $2 + size;", [step, factor, 0.5])
            step *= 2

    kernel[1](out := np.zeros(11, np.float32), 10, 3.0)
    assert out.tolist() == [0, 0, 13, 16, 0, 0, 0, 0, 0, 34, 0]


def test_inline_code_is_not_mixed_with_tiles():
    @at.jit
    def kernel(x):
        at.inline("int unused;")
        write(whole(x, [8]), x)

    with pytest.raises(RuntimeError, match="cannot be mixed"):
        kernel[1](random(8))


def test_a_missing_device_is_never_replaced_by_the_model(monkeypatch):
    with pytest.raises(MachineError):
        at.set_platform("NPU")
    at.set_platform("NPU", "Ascend910B2", check=False)
    with pytest.raises(MachineError):
        assert_scales(scaler())
    monkeypatch.setenv("PYPTO_RUN_MODE", "sim")
    assert_scales(scaler())


def test_a_device_is_checked_against_the_platform_or_chooses_it(cann):
    with pytest.raises(ValueError, match=r"Ascend910B2 was asked for.*Ascend910B4"):
        at.set_platform("NPU", "Ascend910B2", device_id=2)
    at.set_platform("NPU", device_id=2)
    assert assert_scales(scaler()).platform == "Ascend910B4"
    assert cann.calls("aclrtSynchronizeStream") == 1
