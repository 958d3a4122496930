"""What a language model spends its time in: attention, quantised weights and sampling."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from estimates import HERE, PLATFORM
from kernels import CUBE_OPERATIONS_PER_CYCLE, Row

import pypto
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from orchestrator.workflow.bench.estimating import generated_wrapper
from orchestrator.workflow.scaffold.draft import draft
from orchestrator.workflow.scaffold.request import Input, Request
from orchestrator.workflow.scaffold.saving import save
from pypto.graph.dtypes import DataType


def launched(golden: Path, arithmetic: bool = False, **arguments):
    """Of the operator that `pypto new` writes for just these shapes."""
    tensors = {name: x for name, x in arguments.items() if hasattr(x, "shape")}
    inputs = {
        name: Input((*map(str, x.shape),), (DataType(str(x.dtype).removeprefix("torch.")),))
        for name, x in tensors.items()
    }
    scalars = {name: x for name, x in arguments.items() if name not in tensors}
    with tempfile.TemporaryDirectory() as folder:
        design = Path(folder, "design")
        save(draft(Request(golden, inputs=inputs, scalars=scalars)).files, design)
        wrapper = generated_wrapper(understand(read_design_set(design)), Path(folder), PLATFORM)
        with pypto.profile(arithmetic=arithmetic, trace_limit=0) as profile:
            wrapper(**arguments)
    return profile.launches[0]


def attention() -> Iterator[Row]:
    tensors = dict(zip("qkv", torch.zeros(3, 2, 24, 4096, 128, dtype=torch.half), strict=True))
    golden = HERE / "goldens" / "causal_attention_golden.py"
    full, causal = (launched(golden, **tensors, is_causal=flag) for flag in (False, True))
    peak = full.chip.cube_cores * full.chip.clock_mhz * CUBE_OPERATIONS_PER_CYCLE
    share = 4 * tensors["q"].numel() * 4096 / full.estimated_us / peak
    measured = f"{full.estimated_us:.0f} us, {share:.0%} of cube peak"
    yield "Attention, 2 x 24 x 4096 x 128 float16", measured, "55%", share >= 0.55
    ratio = causal.estimated_us / full.estimated_us
    yield "The same, causal", f"{causal.estimated_us:.0f} us, {ratio:.2f}x", "0.6x", ratio <= 0.6


def quantised_weights() -> Row:
    x, weights = torch.zeros(16, 1024).half(), torch.zeros(1024, 1024).half()
    plain = launched(HERE / "goldens" / "matmul_golden.py", x=x.numpy(), y=weights.numpy())
    golden = HERE.parent / "designs" / "w4a16_matmul" / "w4a16_matmul_golden.py"
    packed = launched(golden, x=x, packed=weights[:, :512].byte(), scales=weights[:8])
    ratio = packed.estimated_us / plain.estimated_us
    measured = f"{packed.estimated_us:.1f} us against {plain.estimated_us:.1f}: {ratio:.2f}x"
    return "W4A16 matmul, 16 x 1024 x 1024, against float16", measured, "1.5x", ratio <= 1.5


def sampling() -> Row:
    logits = torch.randn(4, 32000, generator=torch.Generator().manual_seed(0))
    launch = launched(HERE / "goldens" / "sampling_golden.py", arithmetic=True, logits=logits)
    ratio = launch.estimated_us / launch.limit_us
    measured = f"{launch.estimated_us:.0f} us, {ratio:.0f}x its limit"
    return "Top-k and top-p filter, 4 x 32000 float32", measured, "10x", ratio <= 10


def rows() -> Iterator[Row]:
    yield from attention()
    yield quantised_weights()
    yield sampling()
