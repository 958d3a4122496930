"""What checking indices adds to the estimate, against the same file compiled without its checks."""

import runpy
import tempfile
from pathlib import Path
from unittest import mock

import torch
from kernels import Operator, Row

import pypto


def estimate(path: Path, arguments: tuple) -> float:
    wrapper = runpy.run_path(str(path))[path.stem.replace("_impl", "_wrapper")]
    with pypto.profile(trace_limit=0) as profile:
        wrapper(*arguments)
    return profile.estimated_us


def compared(what: str, operator: Operator, table: torch.Tensor, count: int, end: int) -> Row:
    (path,) = operator.out.glob("*_impl.py")
    arguments = table, torch.randint(end, (count,), generator=torch.Generator().manual_seed(0))
    checked = estimate(path, arguments)
    with (
        mock.patch("pypto.frontend.ops.indexed.index_failure", return_value=None),
        mock.patch("pypto.check", lambda *_: None),
    ):
        unchecked = estimate(path, arguments)
    added = checked / unchecked - 1
    return what, f"{checked:.1f} us against {unchecked:.1f}: {added:+.1%}", "5%", added <= 0.05


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        inputs = "table=float16[32000,1024]", "ids=int64[T]"
        embedding = Operator(scratch, "embedding", *inputs, size="T=4096")
        loss = Operator(scratch, "loss", "logits=float32[T,100]", "target=int64[T]", size="T=4096")
        half = torch.zeros(32000, 1024, dtype=torch.float16)
        return [
            compared("Embedding, 4096 of 32000 x 1024 float16", embedding, half, 4096, 32000),
            compared(
                "Cross entropy, 256 x 32000 float16",
                Operator(scratch, "cross_entropy"),
                half.view(-1, 32000)[:256],
                256,
                32000,
            ),
            compared("Cross entropy, 4096 x 100 float32", loss, torch.zeros(4096, 100), 4096, 100),
        ]
