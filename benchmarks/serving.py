"""The serving designs at full size: what they move and compute, against what their data needs."""

import itertools
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from estimates import HERE, PLATFORM
from kernels import Row

import pypto
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from orchestrator.workflow.bench.estimating import generated_wrapper


def launched(name: str, *arguments: torch.Tensor, page: int = 16):
    with tempfile.TemporaryDirectory() as folder:
        design = shutil.copytree(HERE.parent / "designs" / name, Path(folder) / name)
        for file, old, new in [
            ("SPEC.md", "S: 16", f"S: {page}"),
            (f"{name}_golden.py", "48, 16, 8", f"48, {page}, 8"),
        ]:
            (design / file).write_text((design / file).read_text().replace(old, new))
        wrapper = generated_wrapper(understand(read_design_set(design)), Path(folder), PLATFORM)
        with pypto.profile(trace_limit=0) as profile:
            wrapper(*arguments)
    return profile.launches[0]


def paged(page: int, is_shuffled: bool = False) -> Iterator[Row]:
    lengths, pages = torch.linspace(1, 4096, 32).int(), 32 * 4096 // page
    generator = torch.Generator().manual_seed(0)
    table = torch.randperm(pages, generator=generator).int().reshape(32, -1)
    lengths = lengths[torch.randperm(32, generator=generator)] if is_shuffled else lengths
    q, caches = torch.zeros(32, 8, 4, 128).half(), torch.zeros(2, pages, page, 8, 128).half()
    launch = launched("paged_decode_attention", q, *caches, table, lengths, page=page)
    live, what = int(lengths.sum()) * 2 * 8 * 128 * 2, f"Paged attention, pages of {page}"
    what += ", shuffled" * is_shuffled
    read = launch.gm_bytes_read / live
    yield f"{what}: bytes read", f"{read:.2f}x the live keys and values", "1.1x", read <= 1.1
    time, needed = launch.estimated_us, live / launch.chip.timing.memory_gb_per_s / 1000
    measured = f"{time:.0f} us against {needed:.0f} for those bytes: {time / needed:.2f}x"
    yield f"{what}: time", measured, "1.5x", time <= 1.5 * needed


def cache_write() -> Row:
    caches = torch.empty(2, 16384, 16, 8, 128, dtype=torch.half)
    rows, slots = torch.ones(2, 16, 8, 128).half(), torch.arange(16) * 16001
    launch = launched("kv_cache_write", *caches, *rows, slots)
    moved = (launch.gm_bytes_read + launch.gm_bytes_written) >> 10
    return "16 tokens into caches of 1 GiB", f"{moved} KiB moved", "1,024 KiB", moved < 1024


def grouped() -> Row:
    x, weights = torch.zeros(4096, 256).bfloat16(), torch.zeros(8, 256, 512).bfloat16()
    ends = torch.tensor([0, 1500, 1501, 2000, 2700, 2700, 4000, 4096])
    share = launched("grouped_matmul", x, weights, ends).cube_operations / (2 * x.numel() * 512)
    measured = f"{share:.2f}x one product for each row"
    return "Grouped matmul, 4,096 rows in 8 groups", measured, "1.05x", share <= 1.05


def rows() -> Iterator[Row]:
    for page, is_shuffled in itertools.product((16, 128), (False, True)):
        yield from paged(page, is_shuffled)
    yield cache_write()
    yield grouped()
