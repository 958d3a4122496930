"""The path to a device against CANN's documents, on the stand-ins."""

import ctypes
import os
import subprocess

import mskl
import numpy as np
import pytest

import asctile as at
import pypto
from pypto.asctile.target import Platform, Target, platform_to_arch
from pypto.chips import find_chip
from pypto.runtime import toolchain
from pypto.runtime.device import DeviceError, open_device
from pypto.runtime.device.acl import load_acl
from pypto.runtime.device.chip import selected
from pypto.runtime.device.memory import Allocations
from support.cann.fixtures import cann, machine_without_cann  # noqa: F401
from support.commands import cli

# ruff: noqa: F811

REJECTED = 107000
UNSUPPORTED = 200006
SMI_950 = """\
+--------------------------------------------------------------------------------------+
| npu-smi 25.7.0                    Version: 25.7.0                                    |
+--------+-------------+--------------+------------------------------------------------+
| NPU ID | Name        | Health       | Power(W)     Temp(C)     Hugepages-Usage(page) |
|        |             | Bus-Id       | NPU Util(%)  Memory-Usage(MB)  HBM-Usage(MB)   |
+========+=============+==============+================================================+
| 0      | Ascend950PR | OK           | 240.5        58          0     / 0             |
|        |             | 0000:51:00.0 | 0            0    / 0    20480/ 114688         |
+========+=============+==============+================================================+
| 1      | Ascend950PR | OK           | 201.0        47          0     / 0             |
|        |             | NA           | 0            0           4900  / 114688        |
+========+=============+==============+================================================+
+----------------+--------------+-----------------------+------------------------------+
| NPU ID         | Process id   | Process name          | Process memory(MB)           |
+================+==============+=======================+==============================+
| 0              | 41234        | python                | 15500                        |
+================+==============+=======================+==============================+
"""


@pypto.jit(runtime_options={"run_mode": pypto.RunMode.NPU})
def twice(x: pypto.Tensor([64], pypto.DT_FP32), out: pypto.Tensor([64], pypto.DT_FP32)):
    out[:] = x + x


@pytest.fixture(scope="module")
def exports():
    return {}


@pytest.fixture
def export(cann, exports, tmp_path_factory, monkeypatch):
    """Of y = x + x, for the default chip and the device."""
    if not exports:
        monkeypatch.chdir(folder := tmp_path_factory.mktemp("export"))
        (folder / "twice.py").write_text("def twice(x):\n    return x + x\n")
        cli("new", "twice.py", "--input", "x=float32[64]", "--out", "design")
        cli("export", "design", "--build", "build", "--out", "op", "--backend", "npu")
        exports["twice"] = folder / "op"
    return exports["twice"]


def run_from_c(export, device, x):
    """The status of `TwiceRun`, and the result."""
    library = export / "libtwice.so"
    if not library.exists():
        options = ["-shared", "-fPIC", "--npu-arch=dav-2201", "-o", library]
        subprocess.run(["bisheng", export / "kernel.o", *options], check=True)
    plan = ctypes.create_string_buffer(4096)

    class Tensor(ctypes.Structure):
        _fields_ = (("dtype", ctypes.c_char_p), ("rank", ctypes.c_int), ("n", ctypes.c_int64 * 16))

    given = ctypes.byref(Tensor(b"float32", 1, x.shape))
    assert ctypes.CDLL(str(export / "liboptiling.so")).TwiceTiling(given, None, 0, plan) == 0
    y = np.zeros_like(x)
    with selected(device) as (acl, _), Allocations(acl) as scope:
        stream = ctypes.c_void_p(scope.make("aclrtCreateStream", "aclrtDestroyStream"))
        tensors = (ctypes.c_void_p * 2)(*(scope.allocate(x.nbytes) for _ in range(2)))
        acl.aclrtMemcpy(tensors[0], x.nbytes, x.ctypes.data, x.nbytes, 1)
        status = ctypes.CDLL(str(library)).TwiceRun(plan, stream, tensors)
        acl.aclrtMemcpy(y.ctypes.data, y.nbytes, tensors[1], y.nbytes, 2)
    return status, y


def test_a_rejected_launch_raises_and_an_earlier_error_does_not(cann, monkeypatch):
    x, out = np.ones(64, np.float32), np.zeros(64, np.float32)
    monkeypatch.setenv("STAND_IN_FAIL", f"launch 1 {REJECTED}")
    with pytest.raises(DeviceError, match=f"the launch failed with {REJECTED}"):
        twice(x, out)
    assert not out.any()
    with pytest.raises(DeviceError):
        load_acl().aclrtFree(8)
    twice(x, out)
    assert (out == 2).all()


def test_an_export_reports_a_rejected_launch(cann, export, monkeypatch):
    x, y = np.ones(64, np.float32), np.zeros(64, np.float32)
    monkeypatch.setenv("STAND_IN_FAIL", f"launch 1 {REJECTED}")
    assert run_from_c(export, 0, x)[0] == REJECTED
    status, result = run_from_c(export, 0, x)
    assert status == 0 and (result == 2).all()

    monkeypatch.setenv("STAND_IN_FAIL", f"launch 3 {REJECTED}")
    tiling = mskl.tiling_func("Twice", inputs=[x], lib_path=export / "liboptiling.so")
    with pytest.raises(DeviceError, match="the launch failed"):
        mskl.get_kernel_from_binary(export / "kernel.o")(x, y, tiling.workspace, tiling.tiling_data)


def test_an_export_refuses_a_device_with_fewer_cores(cann, export, capfd):
    assert run_from_c(export, 2, np.ones(64, np.float32))[0] == UNSUPPORTED
    assert cann.calls("launch") == 0
    assert "24 cube and 48 vector cores, and device 2 has 20 and 40" in capfd.readouterr().err


def barrier_between_stages():
    Matrix = pypto.Tensor([512, 512], pypto.DT_FP32)

    @pypto.jit
    def kernel(x: Matrix, out: Matrix):
        out[:] = pypto.matmul(x + x, x, pypto.DT_FP32)

    return kernel.get_compiled(*np.zeros((2, 512, 512), np.float32)).source


def barrier_in_pasted_code():
    @at.jit
    def kernel(x: at.GlobalAddress):
        at.inline("AscendC::SyncAll();")

    return kernel.get_compiled(np.zeros(8, np.float32)).source


@pytest.mark.parametrize("emit", [barrier_between_stages, barrier_in_pasted_code])
def test_a_barrier_over_all_cores_asks_for_batch_mode_where_cann_has_it(emit, tmp_path):
    source = emit()
    (tmp_path / "kernel_operator.h").touch()

    def preprocessed(*macros):
        command = [*toolchain.compiler(), "-E", "-P", "-xc++", f"-I{tmp_path}", *macros, "-"]
        return subprocess.check_output(command, input=source, text=True)

    assert "SyncAll" in source
    assert "__schedmode__(1)" in preprocessed("-DASC_DEVKIT_MAJOR=9")
    assert "batch_1" in preprocessed("-D__schedmode__(mode)=batch_##mode")
    assert "__schedmode__" not in preprocessed("-DASC_DEVKIT_MAJOR=8")
    assert "__schedmode__" not in twice.get_compiled(*np.zeros((2, 64), np.float32)).source


@pytest.mark.parametrize(("device", "platform"), [(5, "Ascend950PR_957b"), (6, "Ascend950PR_9589")])
def test_a_950_with_fewer_than_36_cube_cores_has_a_platform(cann, device, platform):
    assert open_device(device).platform() == platform


def test_every_asctile_platform_is_a_chip():
    for platform in Platform:
        chip = find_chip(platform.value)
        assert Target(platform=platform).chip() is chip
        assert chip.arch == {"c220": 2201, "c310": 3510}[platform_to_arch(platform).value]
    names = "910_9362", "910_9391", "950PR_9579", "910_9589", "950PR_950z"
    assert [find_chip(f"Ascend{name}").cube_cores for name in names] == [20, 24, 28, 32, 4]


def test_doctor_reads_the_950s_table_and_asks_the_board_for_its_part(tmp_path, monkeypatch):
    (tmp_path / "table").write_text(SMI_950)
    (tmp_path / "npu-smi").write_text(
        f'#!/bin/sh\n[ "$*" = info ] && exec cat "{tmp_path}/table"\n'
        '[ "$*" = "info -t board -i 1" ] && printf "NPU Name : 957b\\nChip Name : Ascend950PR\\n"\n'
    )
    (tmp_path / "npu-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    said = " ".join(cli("doctor").split())
    assert "20480 of 114688 MB in use, processes: 1" in said
    assert "NPU 1 is idle" in said and "export PYPTO_PLATFORM=Ascend950PR_957b" in said
