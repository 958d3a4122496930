"""Runs one kernel on the CPU model, then on an NPU if this machine has one."""

import numpy as np

import pypto
from pypto.error import MachineError
from pypto.runtime.device import device_times

Vector = pypto.Tensor([pypto.DYNAMIC], pypto.DT_FP32)
settings = {"run_mode": pypto.RunMode.SIM}


@pypto.jit(runtime_options=settings)
def square(x: Vector, out: Vector):
    for start in pypto.loop(0, x.shape[0], 4096):
        block = x[start : start + 4096]
        out[start:] = block * block


def main():
    x = np.random.default_rng(0).standard_normal(100_000, np.float32)
    on_model, on_device = np.zeros_like(x), np.zeros_like(x)
    with pypto.profile() as profile:
        square(x, on_model)
    np.testing.assert_array_equal(on_model, x * x)
    print(f"CPU model: estimated {profile.estimated_us:.1f} µs")

    settings["run_mode"] = pypto.RunMode.NPU
    try:
        with device_times() as times:
            square(x, on_device)
    except MachineError as error:
        print(f"Not run on a device: {error}")
        return
    np.testing.assert_array_equal(on_device, x * x)
    for microseconds in times:
        print(f"Device: measured {microseconds:.1f} µs")


if __name__ == "__main__":
    main()
