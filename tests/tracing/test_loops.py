"""Python loops that become loops of the kernel, with what their trips read and hand on."""

import numpy as np
import pytest
from printing.kit import Operator

from pypto.error import FeError
from pypto.graph.scalars import Var, ceil_divide, clamp, minimum
from pypto.tiling.schedule import Schedule

SCAN = """h = torch.zeros_like(x[:, 0])
ys = []
for t in range(x.shape[1]):
    h = a * h + x[:, t]
    ys.append(h.sum(-1))
return torch.stack(ys, 1), h"""

ROLLED = {
    "a scan": ("x: f32[3, N, 20], a: f32[20]", SCAN, "torch"),
    "rows in place": (
        "x: f32[N, 40]",
        "y = np.zeros_like(x)\nfor b in range(len(x)):\n    y[b] = x[b] * b - x[b].max()\nreturn y",
        "numpy",
    ),
    "backwards": (
        "x: f32[4, N]",
        "y = x.clone()\nfor i in range(x.shape[1] - 2, -1, -1):\n"
        "    y[:, i] += 0.5 * y[:, i + 1]\nreturn y",
        "torch",
    ),
    "a first trip that differs": (
        "x: f32[N, 8]",
        "total, h = 0.0, None\nfor row in x:\n    h = row if h is None else h * 0.5 + row\n"
        "    total = total + h\n    h = h + 0\nreturn total",
        "numpy",
    ),
    "chunks": (
        "x: f32[N, 8]",
        "y, s = torch.empty_like(x), torch.zeros(8)\nfor at in range(0, len(x), 16):\n"
        "    part = x[at:at + 16]\n    y[at:at + 16] = part + s\n    s = s + part.sum(0)\nreturn y",
        "torch",
    ),
    "nested": (
        "x: f32[N, N, 8]",
        "y = np.zeros((len(x), len(x)), np.float32)\nfor i in range(len(x)):\n"
        "    for j in range(i + 1):\n        y[i, j] = x[j, i].sum()\nreturn y",
        "numpy",
    ),
    "a counter": (
        "x: f32[N, 8]",
        "y, at = np.zeros((2 * len(x), 8), np.float32), 0\nfor i, row in enumerate(x):\n"
        "    y[at] = row\n    at += 1 + i % 2\nreturn y",
        "numpy",
    ),
}


@pytest.mark.parametrize("name", ROLLED)
def test_a_loop_over_a_dynamic_axis(tmp_path, name):
    operator = Operator(tmp_path, *ROLLED[name]).build(on_model=True)
    operator.agrees({"N": 1}, {"N": 2}, {"N": 19})


def test_a_long_recurrence_prints_no_more_than_a_short_one(tmp_path):
    long, short = (
        Operator(tmp_path, f"x: f32[3, {n}, 20], a: f32[20]", SCAN, "torch") for n in (4096, 16)
    )
    assert len(long.build().source) < len(short.build().source)


SEGMENTS = """y = torch.zeros(len(lens), 16)
for b in range(len(lens)):
    n = int(lens[b])
    if n == 0:
        continue
    weights = torch.softmax(x[b, :n] @ q[b], 0)
    y[b] = weights @ x[b, :n]
return y"""
RAGGED = """y = np.zeros_like(x)
for b in range(len(lens) - 1):
    start, end = lens[b], lens[b + 1]
    y[start:end] = x[start:end] - x[start:end].sum(0)
return y"""
PAGES = """y = torch.zeros(len(lens), 16)
for b in range(3):
    n = lens[b].item()
    pages = []
    for at in range((n + 7) // 8):
        pages.append(x[table[b, at]])
    y[b] = torch.cat(pages)[:n].sum(0)
return y"""


@pytest.mark.parametrize("dtype", ["i32", "i64"])
def test_lengths_from_a_tensor(tmp_path, dtype):
    inputs = f"x: f32[B, 70, 16], q: f32[B, 16], lens: {dtype}[B]"
    operator = Operator(tmp_path, inputs, SEGMENTS, "torch").build(on_model=True)
    for lens in ([70, 0, 1, 33], [0, 0, 0, 0], [500, -3, 2, 64]):
        operator.agrees({"B": 4}, lens=np.array(lens, f"int{dtype[1:]}"))


def test_offsets_from_a_tensor(tmp_path):
    operator = Operator(tmp_path, "x: f32[N, 24], lens: i32[B]", RAGGED).build(on_model=True)
    for offsets in ([0, 5, 5, 40], [3, 90, 10, 30]):
        operator.agrees({"N": 40, "B": 4}, lens=np.int32(offsets))


def test_pages_are_looked_up_and_checked(tmp_path):
    inputs = "x: f32[9, 8, 16], table: i32[3, 3], lens: i32[3]"
    operator = Operator(tmp_path, inputs, PAGES, "torch").build(on_model=True)
    table = np.random.default_rng(0).permutation(9).astype(np.int32).reshape(3, 3)
    operator.agrees(table=table, lens=np.int32([24, 1, 9]))
    for given in ({"lens": np.int32([25, 1, 9])}, {"table": table + 5, "lens": np.int32([24] * 3)}):
        with pytest.raises(IndexError, match="out of range"):
            operator.run(operator.arguments({}) | {"table": table} | given)


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize(
    "total",
    [
        "x[b, :n].reshape(n * 16).sum()",
        "(x[b, :n] * lib.arange(n)[:, None]).sum()",
        "(lib.tril(lib.ones((n, n), dtype=x.dtype)) @ x[b, 40 - n : 40]).sum()",
        "(x[b, :n] / n).sum() + x[b, :n].max()",
        "(lib.ones(n, dtype=x.dtype) @ x[b, :n]).sum()",
    ],
)
def test_a_length_is_the_extent_of_its_slice(tmp_path, library, total):
    total = total.replace("lib", "np" if library == "numpy" else "torch")
    total = total.replace("np.arange(n)", "np.arange(n, dtype=np.float32)")
    body = "y = x[:, 0, 0] * 0\nfor b in range(len(x)):\n    n = int(lens[b])\n"
    body += f"    y[b] = {total}\nreturn y"
    operator = Operator(tmp_path, "x: f32[B, 40, 16], lens: i32[B]", body, library)
    operator.build(on_model=True).agrees({"B": 3}, lens=np.int32([40, 1, 17]), error=1e-4)


UNROLLABLE = {
    "changes a dict": "s = {'h': x[0]}\nfor r in x:\n    s['h'] = s['h'] * 0.5 + r\nreturn s['h']",
    "only be stacked": "ys = []\nfor r in x:\n    ys.append(r * 2)\nreturn ys[-1] * len(ys)",
    "stacked or": "ys = []\nfor r in x:\n    ys.append(r * 2)\nreturn np.stack(list(reversed(ys)))",
    "`c` changes": "c, y = 1.0, x[0] * 0\nfor r in x:\n    c *= 0.99\n    y = y + c * r\nreturn y",
    "leaves in `r`": "y = x[0] * 0\nfor r in x:\n    y = y + r\nreturn y * r",
    "in float64": "y = x[0]\nfor r in x:\n    y = y + int(r[0].item() * 10)\nreturn y",
    "float64": "y = np.zeros(8)\nfor r in x:\n    y = y + r\nreturn y.astype(np.float32)",
}


@pytest.mark.parametrize("why", UNROLLABLE)
def test_what_we_cannot_follow_is_unrolled_or_refused(tmp_path, why, monkeypatch):
    with pytest.raises(FeError, match=why):
        Operator(tmp_path, "x: f32[N, 8]", UNROLLABLE[why]).build()
    monkeypatch.setattr("pypto.tracing.loop_watch.LONG_UNROLLED", 0)
    Operator(tmp_path, "x: f32[40, 8]", UNROLLABLE[why]).build().agrees()


def test_a_chunk_is_planned_for_its_full_length():
    length = Var("T", 0)
    chunk, start, end = Var("chunk", 0, ceil_divide(length, 64) - 1), Var("start"), Var("end")
    typical = Schedule(typical_extents={"T": 150}).typical
    assert typical(minimum(length, 64 * chunk + 64) - 64 * chunk) == 64
    assert typical(chunk + 1) == 3
    assert typical(clamp(end - start, 0, length)) == 150


def test_a_length_from_a_python_float_is_pythons_in_a_loop(tmp_path):
    body = """y = torch.zeros_like(ratios)
for b in range(len(ratios)):
    y[b] = x[: int(ratios[b].item() * 100 * scale)].sum()
return y"""
    operator = Operator(tmp_path, "x: f32[100], ratios: f32[N]", body, "torch", scale=0.7).build()
    operator.agrees({"N": 4}, ratios=np.array([0.7, 0.5, 0.1, 0.9], np.float32))
