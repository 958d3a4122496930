"""Wraps a few lines of Ascend C in a kernel."""

from pathlib import Path

import numpy as np
import pytest

from pypto.runtime import KernelFault, Workspace, load_text

A2, A5 = "Ascend910B2", "Ascend950PR_9599"
KERNELS = Path(__file__).with_name("kernels")
_PRELUDE = """#include "kernel_operator.h"
using namespace AscendC;
#define FLAG(event) SetFlag<HardEvent::event>(EVENT_ID0), WaitFlag<HardEvent::event>(EVENT_ID0)
#define ALL PipeBarrier<PIPE_ALL>()
"""


def c_type(value):
    if isinstance(value, Workspace):
        return "float"
    name = value.dtype.name
    return {"float32": "float", "float16": "half"}.get(name, f"{name}_t")


def source(body, tensors, kind="__vector__"):
    """Each tensor is a GlobalTensor of its name."""
    parameters = ", ".join(f"GM_ADDR {name}_" for name in tensors)
    views = "".join(
        f"GlobalTensor<{c_type(v)}> {n}; {n}.SetGlobalBuffer((__gm__ {c_type(v)}*){n}_);\n"
        for n, v in tensors.items()
    )
    return f'{_PRELUDE}extern "C" __global__ {kind} void test({parameters}) {{\n{views}{body}\n}}\n'


def launch(body, kind="__vector__", blocks=1, options=None, platform=A2, **tensors):
    kernel = load_text(source(body, tensors, kind), platform=platform, **(options or {}))
    kernel[blocks](*tensors.values())


def on_chip(body, platform=A2, options=None, **arrays):
    """Each array is a LocalTensor of its name during `body`, and is stored back afterwards."""
    before, after = ["LocalMemAllocator<Hardware::UB> ub;"], []
    for name, array in arrays.items():
        element, rows = c_type(array), f"DataCopyExtParams(1, {array.nbytes}, 0, 0, 0)"
        before.append(f"auto {name} = ub.Alloc<{element}>({array.size});")
        before.append(f"DataCopyPad({name}, g{name}, {rows}, DataCopyPadExtParams<{element}>());")
        after.append(f"DataCopyPad(g{name}, {name}, {rows});")
    text = "\n".join([*before, "ALL;", body, "ALL;", *after])
    launch(text, platform=platform, options=options, **{f"g{n}": a for n, a in arrays.items()})


def fault(run, *args, **kwargs):
    with pytest.raises(KernelFault) as caught:
        run(*args, **kwargs)
    return caught.value


def normal(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def zeros(shape, dtype=np.float32):
    return np.zeros(shape, dtype)
