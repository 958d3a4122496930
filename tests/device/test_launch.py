import ctypes
import pickle
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import pypto
from pypto.error import FeError, MachineError, PyptoRtError
from pypto.runtime import load_text
from pypto.runtime.device import DeviceError, DeviceKernel, Npu, device_times, open_device, toolkit
from pypto.runtime.device.acl import load_acl
from pypto.runtime.device.chip import selected
from pypto.runtime.device.memory import Allocations, HostSpan
from pypto.runtime.executable import Executable
from support.cann import LAUNCH_US

Vector = pypto.Tensor([pypto.DYNAMIC], pypto.DT_FP32)
ON_NPU = {"run_mode": pypto.RunMode.NPU}


def add_body(x: Vector, y: Vector, out: Vector):
    for start in pypto.loop(0, x.shape[0], 1024):
        out[start:] = x[start : start + 1024] + y[start : start + 1024]


add = pypto.jit(add_body, runtime_options=ON_NPU)

SCALE = """
#include "kernel_operator.h"
using namespace AscendC;
struct Shape { int32_t count; int32_t first; };
extern "C" __global__ __vector__ void scale(__gm__ float* x, float by, Shape shape, GM_ADDR unused)
{
    GlobalTensor<float> memory;
    memory.SetGlobalBuffer(x + shape.first);
    LocalTensor<float> tile(TPosition::VECCALC, 0, 64);
    DataCopy(tile, memory, shape.count);
    PipeBarrier<PIPE_ALL>();
    Muls(tile, tile, by, shape.count);
    PipeBarrier<PIPE_ALL>();
    DataCopy(memory, tile, shape.count);
    PipeBarrier<PIPE_ALL>();
}
"""


def vectors(length=3001):
    x, y = np.random.default_rng(0).standard_normal((2, length), np.float32)
    return x, y, np.full(length, 7, np.float32)


def test_host_arrays_are_copied_and_only_outputs_come_back(cann):
    x, y, out = vectors()
    with pypto.profile() as on_the_model:
        add(x, y, out)
    np.testing.assert_array_equal(out, x + y)
    assert (cann.calls("launch"), on_the_model.launches) == (1, [])
    assert cann.calls("aclrtMemcpy") == 4 + 1  # three tensors and the tiling go up


def test_a_new_extent_compiles_nothing(cann):
    add(*vectors(5))
    before = len(cann.commands)
    for length in (0, 1, 2049):
        x, y, out = vectors(length)
        add(x, y, out)
        np.testing.assert_array_equal(out, x + y)
    assert len(cann.commands) == before


def test_overlapping_arguments_overlap_on_the_device(cann):
    @pypto.jit(runtime_options=ON_NPU)
    def chain(first: pypto.Tensor([64], pypto.DT_FP32), later: pypto.Tensor([16], pypto.DT_FP32)):
        first[:] = first + 1.0
        later[:] = later * 2.0

    memory = np.arange(80, dtype=np.float32)
    expected = memory.copy()
    expected[:64] += 1
    expected[56:72] *= 2
    chain(memory[:64], memory[56:72])
    np.testing.assert_array_equal(memory, expected)


def test_a_mixed_kernel_with_a_workspace_equals_the_model(cann, monkeypatch):
    @pypto.jit
    def dense(a: pypto.Tensor(), b: pypto.Tensor(), out: pypto.Tensor()):
        out[:] = pypto.relu(pypto.matmul(a, b, pypto.DT_FP32)) + 1.0

    a, b = np.random.default_rng(1).standard_normal((2, 48, 48)).astype(np.float16)
    on_model, on_device = np.empty((2, 48, 48), np.float32)
    dense(a, b, on_model)
    assert cann.calls("launch") == 0
    monkeypatch.setenv("PYPTO_RUN_MODE", "npu")
    dense(a, b, on_device)
    assert cann.calls("launch") == 1 and "__mix__" in dense.get_kernel_source()
    np.testing.assert_array_equal(on_device, on_model)


def test_torch_compile_launches_on_the_device(cann, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setenv("PYPTO_RUN_MODE", "npu")
    x = torch.arange(6.0)
    assert torch.equal(torch.compile(lambda x: x.mul_(2) + 1, backend="pypto")(x), x + 1)
    assert cann.calls("launch") == 1 and x[5] == 10


def test_each_chip_gets_its_own_architecture(cann, monkeypatch):
    x, y, out = vectors()
    add(x, y, out)
    monkeypatch.setenv("PYPTO_PLATFORM", "Ascend950PR_9599")
    compiled = add.get_compiled(x, y, out)
    Executable(compiled).run([y, y, out], [len(x)] * 3, Npu(3, options=("-O3",)))
    np.testing.assert_array_equal(out, y + y)
    assert {"--npu-arch=dav-3510", "-O3"} <= set(cann.commands[-1])
    assert any("--npu-arch=dav-2201" in command for command in cann.commands[:-1])


@pytest.mark.parametrize(
    ("device", "advice"),
    [
        (2, "Ascend910B4 with 20 cube .* PYPTO_PLATFORM=Ascend910B4,"),
        (3, "PYPTO_PLATFORM=Ascend950PR_9599"),
        (4, "Ascend310P3 .* is not supported"),
        (9, "no device 9; the ids are 0 to 6"),
    ],
)
def test_the_chip_is_checked_against_the_plan(cann, device, advice):
    arrays = vectors()
    with pytest.raises(MachineError, match=advice):
        Executable(add.get_compiled(*arrays)).run(arrays, [3001] * 3, Npu(device))
    assert cann.calls("aclrtMalloc") == 0


@pytest.mark.parametrize(
    ("call", "occasion", "status", "meaning"),
    [
        ("aclrtMalloc", 3, 207001, "out of memory"),
        ("aclrtMemcpy", 2, 107000, "argument is invalid"),
        ("aclrtCreateStream", 1, 123456, "with 123456\n"),
        ("aclrtSynchronizeStream", 1, 507034, "vector core timed out"),
    ],
)
def test_errors_are_decoded_and_memory_is_freed(cann, monkeypatch, call, occasion, status, meaning):
    x, y, out = vectors()
    monkeypatch.setenv("STAND_IN_FAIL", f"{call} {occasion} {status}")
    with pytest.raises(DeviceError, match=meaning) as raised:
        add(x, y, out)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.call, error.status, error.detail) == (call, status, "stand-in: told to fail")
    assert cann.held == 0 and (out == 7).all()


def test_hand_written_kernels_take_scalars_and_structs_and_may_fault(cann):
    model = load_text(SCALE)
    kernel = DeviceKernel(model.source, parameters=model.parameters)
    x = np.ones(32, np.float32)
    kernel[1](x, 2.5, np.array([8, 16], np.int32), None)
    assert x.tolist() == [1] * 16 + [2.5] * 8 + [1] * 8
    with pytest.raises(DeviceError, match="507035: a vector core raised an exception"):
        kernel[1](x, 2.5, np.array([64, 0], np.int32), None)
    with pytest.raises(FeError, match="x points at float32"):
        kernel[1](x.astype(np.float16), 2.5, np.array([8, 0], np.int32), None)


def test_the_compilers_words_reach_the_user(cann):
    with pytest.raises(PyptoRtError, match=r"(?s)bisheng cannot build .*unrecognized .* --fast"):
        Executable(add.get_compiled(*vectors())).kernel(Npu(options=("--fast",)))


def test_launches_are_timed_on_request_and_run_from_any_thread(cann):
    x, y, out = vectors()
    with device_times() as times:
        add(x, y, out)
    assert times == [LAUNCH_US]
    thread = threading.Thread(target=add, args=(y, y, out))
    thread.start()
    thread.join()
    np.testing.assert_array_equal(out, y + y)
    assert cann.calls("aclrtCreateEvent") == 2


def test_torch_npu_tensors_are_used_in_place_on_the_current_stream(cann, monkeypatch):
    torch = pytest.importorskip("torch")

    class NpuTensor(torch.Tensor):
        device = SimpleNamespace(type="npu", index=1)

        def data_ptr(self):
            return self.address

    x, y, out = vectors()
    spans = [HostSpan(a.ctypes.data, a.nbytes, a is out) for a in (x, out)]
    with selected(1) as (acl, _), Allocations(acl) as scope:
        places = scope.upload(spans)
        tensors = [torch.empty(len(x)).as_subclass(NpuTensor) for _ in spans]
        for tensor, span in zip(tensors, spans, strict=True):
            tensor.address = places[span]
        stream = scope.make("aclrtCreateStream", "aclrtDestroyStream")
        npu = SimpleNamespace(
            is_initialized=lambda: True,
            current_device=lambda: 0,
            current_stream={1: SimpleNamespace(npu_stream=stream)}.get,
        )
        monkeypatch.setattr(torch, "npu", npu, raising=False)
        fractal = torch.empty(len(x)).as_subclass(NpuTensor)  # which has no address to read
        torch_npu = SimpleNamespace(
            get_npu_format=lambda tensor: 29 if tensor is fractal else 2,
            npu_format_cast=lambda _, layout: {2: tensors[0]}[layout],
        )
        monkeypatch.setitem(sys.modules, "torch_npu", torch_npu)
        with pytest.raises(FeError, match="in fractals"):
            pypto.jit(add_body)(tensors[0], y, fractal)
        cann.library.stand_in_reset()

        pypto.jit(add_body)(fractal, y, tensors[1])

        assert cann.library.stand_in_stream() == stream
        assert cann.calls("aclrtMemcpy") == 2  # y and the tiling
        assert cann.library.stand_in_device() == 0
        acl.aclrtSetDevice(1)
        scope.download(places)
    np.testing.assert_array_equal(out, x + y)
    monkeypatch.setenv("PYPTO_RUN_MODE", "sim")
    with pytest.raises(FeError, match="cannot read a tensor that is on an NPU"):
        add(tensors[0], y, tensors[1])


@pytest.mark.parametrize("length", [0, 5])
def test_without_cann_nothing_runs(length):
    x, y, out = vectors(length)
    with pytest.raises(MachineError, match=r"needs CANN.*PYPTO_RUN_MODE=sim"):
        pypto.jit(add_body, runtime_options=ON_NPU)(x, y, out)
    assert (out == 7).all()


def test_cann_without_its_environment_or_a_device(cann, monkeypatch):
    monkeypatch.setenv("STAND_IN_DEVICES", "0")
    with pytest.raises(MachineError, match="sees no NPU"):
        add(*vectors())
    monkeypatch.delenv("ASCEND_HOME_PATH")
    monkeypatch.setattr(toolkit, "INSTALL_FOLDERS", [cann.home.parent])
    with pytest.raises(MachineError, match=f"source {cann.home}/set_env.sh"):
        open_device()


def test_the_stand_in_refuses_misuse(cann):
    acl, host = load_acl(), ctypes.create_string_buffer(64)
    with selected(0), Allocations(acl) as scope:
        address = scope.allocate(32)
        for misuse in (
            lambda: acl.aclrtMemcpy(address, 64, host, 64, 1),
            lambda: acl.aclrtMemcpy(address, 32, host, 32, 2),
            lambda: acl.create("aclrtMalloc", 0, 0),
            lambda: acl.aclrtFree(address + 8),
            lambda: acl.aclrtSynchronizeStream(address),
        ):
            with pytest.raises(DeviceError, match="107000"):
                misuse()
