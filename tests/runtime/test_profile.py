"""The timing model, and what it writes."""

import csv
import json
import pickle
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from runtime.kit import KERNELS, launch, normal, zeros

import pypto
from pypto.runtime import Workspace, load_source
from pypto.runtime.exports import write_profile
from pypto.runtime.pictures import roofline_svg, timeline_svg
from support.designs import DESIGNS
from support.designs import pypto as command


def estimate(name, blocks, *arguments, entry=None, **options):
    kernel = load_source(KERNELS / f"{name}.cpp", entry, platform="Ascend910B1")
    with pypto.profile(**options) as found:
        kernel[blocks](*arguments)
    [record] = found.launches
    assert record.limit_us <= record.estimated_us
    return record


def add(count, blocks, tile, depth, **options):
    x, y, z = (np.empty(count, np.float16) for _ in range(3))
    return estimate("add", blocks, x, y, z, count, tile, depth, arithmetic=False, **options)


def of_body(body, kind="__vector__", blocks=1, **tensors):
    with pypto.profile(warm_l2=True) as found:
        launch(
            "LocalTensor<float> t(TPosition::VECCALC, 0, 16384);" + body, kind, blocks, **tensors
        )
    return found.launches[0]


@pytest.mark.parametrize(
    ("blocks", "tile", "depth", "device_us"),
    [(1, 4096, 1, 6910), (48, 4096, 1, 307), (48, 16384, 1, 269), (48, 16384, 2, 264)],
)
def test_adds_are_near_the_manuals_device_times(blocks, tile, depth, device_us):
    record = add(8192**2, blocks, tile, depth)
    assert record.estimated_us == pytest.approx(device_us, rel=0.15)
    assert (record.gm_bytes_read, record.gm_bytes_written) == (4 * 8192**2, 2 * 8192**2)
    assert ("1 of 48 cores" if blocks == 1 else "device memory") in record.bottleneck
    assert "add.cpp:" in record.bottleneck


def test_the_matmul_is_near_the_manuals_device_time():
    a, b, c = (np.empty(8192**2, np.float16) for _ in range(3))
    record = estimate("matmul", 24, a, b, c, 8192, 8192, 8192, arithmetic=False)
    assert record.estimated_us == pytest.approx(4082, rel=0.15)
    assert record.cube_operations == 2 * 8192**3


@pytest.mark.parametrize(
    ("entry", "blocks", "tile", "slices", "passes", "device_us"),
    [
        ("to_ub", 48, (1, 64), 1, 1, 565),
        ("to_ub", 48, (64, 64), 1, 1, 234),
        ("to_ub", 48, (64, 1024), 1, 4, 828),  # too large for L2
        ("to_ub", 48, (64, 1024), 4, 4, 366),  # each slice fits
        ("to_l1", 24, (64, 64), 1, 1, 301),
        ("to_l1", 24, (64, 1024), 4, 4, 415),
    ],
)
def test_loads_are_near_the_manuals_device_times(entry, blocks, tile, slices, passes, device_us):
    arguments = np.empty(12288**2, np.float16), 12288, *tile, slices, passes
    record = estimate("load", blocks, *arguments, entry=entry, arithmetic=False)
    assert record.estimated_us == pytest.approx(device_us, rel=0.15)


def test_overlap_and_a_warm_l2_save_time():
    single, double = (add(1 << 20, 1, 4096, depth).estimated_us for depth in (1, 2))
    assert add(1 << 20, 1, 4096, 2, warm_l2=True).estimated_us < double < single


def test_skipping_the_arithmetic_changes_no_estimate_and_no_output():
    x, y = normal((64, 512)), zeros((64, 512))
    skipped = estimate("softmax", 8, x, y, 64, 512, arithmetic=False)
    assert not y.any()
    assert estimate("softmax", 8, x, y, 64, 512).summary() == skipped.summary()


def test_an_estimate_that_may_depend_on_skipped_data_says_so():
    body = "LocalTensor<float> t(TPosition::VECCALC, 0, 8); DataCopy(t, x, 8); ALL; t.GetValue(0);"
    with pypto.profile(arithmetic=False) as found:
        launch(body, x=zeros(8))
    assert found.launches[0].notes


def test_short_rows_cost_more_than_their_bytes():
    copy = "DataCopyPad(t, x, DataCopyExtParams({}, 0, 0), DataCopyPadExtParams<float>());"
    whole = of_body(copy.format("1, 65536, 0"), x=zeros(1 << 18))
    scattered = of_body(copy.format("2048, 32, 480"), x=zeros(1 << 18))
    assert whole.gm_bytes_read == scattered.gm_bytes_read and scattered.cycles > 3 * whole.cycles


def test_unaligned_rows_and_partly_filled_blocks_cost_more():
    body = """DataCopyPad(t, x[p.GetValue(0)], DataCopyExtParams(64, 512, 512, 0, 0), {}); ALL;
        DataCopyPad(x, t, DataCopyExtParams(64, p.GetValue(1), 0, 0, 0));"""
    aligned, shifted, ragged = (
        of_body(body, x=zeros(1 << 15), p=np.int32(p)).cycles for p in ([0, 32], [8, 32], [0, 28])
    )
    assert shifted > 1.3 * aligned and ragged > 3 * aligned


def test_atomics_cost_more_than_stores_and_cores_queue_for_one_address():
    body = """Duplicate(t, 1.0f, 8); ALL; if (p.GetValue(0)) SetAtomicAdd<float>();
        for (int i = 0; i < 20; ++i, PipeBarrier<PIPE_MTE3>())
            DataCopy(x[GetBlockIdx() * p.GetValue(1)], t, 8);"""
    stored, added, contended = (
        of_body(body, blocks=48, x=zeros(1 << 13), p=np.int32(p))
        for p in ([0, 128], [1, 128], [1, 0])
    )
    assert added.l2_busy_cycles > 1.9 * stored.l2_busy_cycles
    assert contended.cycles > 5 * added.cycles


def test_scalar_code_between_calls_is_charged_to_its_line():
    body = """uint32_t h = 1; for (int i = 0, n = p.GetValue(0); i < n; ++i) h = h * 31 + i;
        t.SetValue(0, h % 7);"""
    none, some, more = (of_body(body, p=np.int32([n])) for n in (0, 10_000, 20_000))
    assert 10_000 < some.cycles - none.cycles == pytest.approx(more.cycles - some.cycles, abs=2)
    assert "scalar pipe" in more.bottleneck and "SetValue" in more.bottleneck
    # What the model's own headers do is no part of the kernel.
    sliced = of_body("t[8][8][8][8].SetValue(0, 1.0f);")
    assert sliced.cycles == of_body("t.SetValue(32, 1.0f);").cycles


def test_bank_conflicts_follow_the_manuals_examples():
    body = """const auto at = [&](int i) {
            return LocalTensor<float>(TPosition::VECCALC, p.GetValue(i), 16384); };
        Duplicate(at(0), 1.0f, 16384); Duplicate(at(1), 1.0f, 4096); ALL;
        Add(at(2), at(0), at(1), 64, 16, BinaryRepeatParams(1, p.GetValue(3), 1, 8, 8, 8));"""

    def cycles(*placement):
        lines = of_body(body, p=np.int32(placement)).lines
        return next(use.cycles for use in lines if use.instruction == "Add")

    free = cycles(0, 0x10100, 0x20000, 1)
    assert cycles(0, 0x10100, 0x4000, 1) == free  # the write is held back a repeat
    assert cycles(0, 0x10000, 0x20000, 1) == free + 16  # two reads of one group
    assert cycles(0, 0x10100, 0x4020, 1) == free + 16  # a read and a write of one bank
    assert cycles(0, 0x10100, 0x20000, 16) == free + 7 * 16  # all eight blocks in one group


def test_waste_does_not_raise_the_limit():
    body = """for (int i = 0; i < p.GetValue(0); ++i) {
            DataCopy(t, x, 16384); ALL; Exp(t, t, 16384); ALL;
            DataCopy(w.ReinterpretCast<float>(), t, 16384); ALL; DataCopy(y, t, 16384); ALL; }"""
    tensors = {"x": zeros(16384), "y": zeros(16384), "w": Workspace(65536)}
    lean, wasteful = (of_body(body, **tensors, p=np.int32([n])) for n in (1, 200))
    assert lean.limit_us == wasteful.limit_us and lean.needed_bytes_written == 65536
    assert lean.shortfall is None and "times the limit" in wasteful.shortfall


def test_the_limit_of_a_compiled_kernel_has_its_graphs_arithmetic():
    rows = pypto.Tensor([pypto.DYNAMIC, 64], pypto.DT_FP32)

    @pypto.jit
    def kernel(x: rows, w: pypto.Tensor(), y: rows):
        for start in pypto.loop(0, x.shape[0], 32):
            product = pypto.matmul(x[start : start + 32], pypto.exp(w[:, :]), pypto.DT_FP32)
            y[start:] = product * 2.0

    with pypto.profile() as found:
        kernel(normal((100, 64)), normal((64, 64)), zeros((100, 64)))
    [record] = found.launches
    work = record.needed_work
    assert (work.vector_bytes, work.transcendental_elements) == (4 * 100 * 64, 64 * 64)
    assert work.multiply_adds == {32: 100 * 64 * 64}
    assert 0 < record.least_us["vector"] < record.work_us("vector")


def test_blocks_beyond_the_cores_wait_their_turn():
    work = "for (int i = 0; i < 9; ++i, PipeBarrier<PIPE_V>()) Exp(t, t, 16384);"
    one, full, over = (of_body(work, blocks=blocks).cycles for blocks in (1, 48, 49))
    assert 9 * 16384 / 32 < one == full == pytest.approx(over / 2, abs=1)


def test_a_barrier_holds_everyone_for_the_slowest():
    work = "if (GetBlockIdx() == {}) Exp(t, t, 16384);"
    together = of_body(work.format(0) + work.format(3) + "SyncAll<false>();", "__mix__(1, 2)", 2)
    in_turn = of_body(work.format(0) + "SyncAll<false>();" + work.format(3), "__mix__(1, 2)", 2)
    assert in_turn.cycles - together.cycles == pytest.approx(16384 / 32, rel=0.1)


def test_profiles_nest_and_count_the_workspace():
    with pypto.profile() as outer:
        inner = of_body("", w=Workspace(4096))
    assert outer.launches == [inner] and inner.workspace_bytes == 4096
    assert "launch" in inner.bottleneck


def test_the_files_agree_with_the_record(tmp_path):
    record = pickle.loads(pickle.dumps(add(1 << 18, 4, 4096, 2)))
    write_profile(record, tmp_path)

    def table(name):
        return list(csv.DictReader((tmp_path / name).read_text().splitlines()))

    assert float(table("OpBasicInfo.csv")[0]["Task Duration(us)"]) == pytest.approx(
        record.estimated_us
    )
    assert sum(float(row["GM_to_UB_datas(KB)"]) for row in table("Memory.csv")) == 1024
    assert all(0.5 < float(row["aiv_mte2_ratio"]) <= 1 for row in table("PipeUtilization.csv"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = sorted((e["pid"], e["tid"], e["ts"], e["dur"]) for e in events if e["ph"] == "X")
    assert len(spans) == 4 * 64
    assert all(a[2] + a[3] <= b[2] + 1e-9 for a, b in pairwise(spans) if a[:2] == b[:2])


def test_pictures_keep_names_as_text():
    record = add(1 << 18, 4, 4096, 2)
    object.__setattr__(record, "name", "add<half>&</svg>")
    for picture, mark in ((timeline_svg, "rect"), (roofline_svg, "circle")):
        root = ElementTree.fromstring(picture(record))
        assert record.name in root.find("{*}title").text and root.findall(f"{{*}}{mark}")
        ElementTree.fromstring(picture(of_body("")))


def test_the_command_takes_ascend_c(tmp_path):
    arguments = [KERNELS / "add.cpp", *["float16[64,1024]"] * 3, 65536, 4096, 2, "--blocks", 4]
    [launch] = command("profile", *arguments, "--json", "--save", tmp_path).report["launches"]
    assert launch["gm_bytes_written"] == 131072 and (tmp_path / "0_add" / "trace.json").exists()
    arguments[1] = "float16[8]"
    assert "out_of_bounds" in command("profile", *arguments, status=1).stderr
    arguments[1] = "floaty[8]"
    assert "floaty" in command("profile", *arguments, status=2).stderr


def test_the_command_takes_a_script(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"""import sys, numpy as np, pypto.runtime
x = np.ones((2, 128), "f4")
pypto.runtime.load_source({str(KERNELS / "softmax.cpp")!r})[2](x, x.copy(), int(sys.argv[1]), 128)
""")
    assert "Estimates for Ascend910B2" in command("profile", script, 2).stdout
    assert "script.py:3" in command("profile", script, status=2).stderr


def test_the_command_takes_a_design(tmp_path):
    arguments = ["profile", DESIGNS / "softmax", "--out", tmp_path, "--no-arithmetic", "--json"]
    [listed] = command(*arguments).report["launches"]
    assert listed["limit_us"] <= listed["estimated_us"]
    [small] = command(*arguments, "--size", "R=2, C=64").report["launches"]
    assert small["gm_bytes_written"] == 2 * 64 * 4
    assert "no such axis" in command(*arguments, "--size", "Q=1", status=2).stderr
