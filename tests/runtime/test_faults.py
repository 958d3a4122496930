"""Each fault beside its clean twin: `«faulty|clean»` marks where the two differ."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runtime.kit import A2, A5, fault, launch, normal, source, zeros

from pypto.runtime import KernelFault, Workspace, load_text

TENSORS = """LocalTensor<float> a(TPosition::VECCALC, 0, 256), b(TPosition::VECCALC, 1024, 256);
LocalTensor<uint8_t> bits(TPosition::VECCALC, 2048, 32); const int64_t id = GetBlockIdx();
"""
LOAD = "DataCopy(a, x, 256); ALL;"
VECTORS, GROUP = "__mix__(0, 1)", "__mix__(1, 2)"
MASKS = "auto m = bits.ReinterpretCast<uint16_t>();"

# Name: body, and optionally the kernel's type and its blocks.
TWINS = {
    "race": {
        "read after write": "DataCopy(a, x, 64); «|FLAG(MTE2_V);» Abs(b, a, 64);",
        "write after read": LOAD + "Abs(b, a, 64); «|FLAG(V_MTE2);» DataCopy(a, x, 64);",
        "write after write": "Duplicate(a, 1.0f, 64); «|FLAG(V_MTE2);» DataCopy(a, x, 64);",
        "wrong direction": "DataCopy(a, x, 64); «FLAG(V_MTE2)|FLAG(MTE2_V)»; Abs(b, a, 64);",
        "set too early": "«SetFlag<HardEvent::MTE2_V>(0);|» DataCopy(a, x, 64);"
        "«|SetFlag<HardEvent::MTE2_V>(0);» WaitFlag<HardEvent::MTE2_V>(0); Abs(b, a, 64);",
        "through a third pipe": "DataCopy(a, x, 64); FLAG(MTE2_V); "
        "«|FLAG(V_MTE3);» DataCopy(y, a, 64);",
        "within V": LOAD + "Abs(b, a, 64); «|PipeBarrier<PIPE_V>();» Abs(b, b, 64);",
        "within MTE2": "DataCopy(a, x, 64); «|PipeBarrier<PIPE_MTE2>();» DataCopy(a[56], x, 8);",
        "within MTE3": LOAD + "DataCopy(y, a, 64); "
        "«|PipeBarrier<PIPE_MTE3>();» DataCopy(y[63], a, 8);",
        "interleaved rows": "Duplicate(a, 1.0f, 8, 8, 1, 2); "
        "Duplicate(a[«16|8»], 1.0f, 8, 8, 1, 2);",
        "one element": LOAD + "WholeReduceSum(b, a, 64, 1, 1, 1, 8); "
        "WholeReduceSum(b[«0|1»], a, 64, 1, 1, 1, 8);",
        "scalar read": "DataCopy(a, x, 64); «|FLAG(MTE2_S);» a.GetValue(3);",
        "scalar write": "a.SetValue(0, 1.0f); «|FLAG(S_V);» Abs(b, a, 1);",
        "store then load": LOAD + "DataCopy(y, a, 64); «|FLAG(MTE3_MTE2);» DataCopy(b, y, 64);",
        "long ago": LOAD + "Abs(b, a, 8); «|FLAG(V_MTE3);» for (int i = 0; i < 3000; ++i) {"
        "PipeBarrier<PIPE_V>(); Abs(b[8], a[i % 16 * 8], 8); } DataCopy(y, b, 8);",
        "between cores": (LOAD + "DataCopy(y[id * «63|64»], a, 64);", "__vector__", 2),
        "columns between cores": (
            LOAD + "DataCopyPad(y[id * 3], a, DataCopyExtParams(8, «16|12», 0, «32|36», 0));",
            "__vector__",
            4,
        ),
        "no barrier": (
            LOAD + "DataCopy(w[id * 64], a, 64); «|SyncAll();» DataCopy(b, w[(3 - id) * 64], 64);",
            VECTORS,
            4,
        ),
        "reuse after a barrier": (
            LOAD + "for (int i = 0; i < 40; ++i) { DataCopy(w[id * 8], a, 8); SyncAll();"
            "DataCopy(b, w, 32); «if (i != 37)|» SyncAll(); ALL; }",
            VECTORS,
            4,
        ),
        "signal on the wrong pipe": (
            LOAD + "DataCopy(y[id * 64], a, 64); CrossCoreSetFlag<0, «PIPE_V|PIPE_MTE3»>(1);"
            "CrossCoreWaitFlag(1); DataCopy(b, y[(1 - id) * 64], 64);",
            VECTORS,
            2,
        ),
        "another group": (
            "if ASCEND_IS_AIV {" + LOAD + "DataCopy(y[id * 64], a, 64); "
            "CrossCoreSetFlag<2, PIPE_MTE3>(0); }"
            "else { CrossCoreWaitFlag(0); DataCopy(LocalTensor<float>(TPosition::A1, 0, 128),"
            "y[«(1 - id)|id» * 128], 128); }",
            GROUP,
            2,
        ),
        "the cube is not in SyncAll": (
            LOAD + "DataCopy(y[id * 64], a, 64); SyncAll<«true|false»>();"
            "if ASCEND_IS_AIC DataCopy(LocalTensor<float>(TPosition::A1, 0, 256), y, 256);",
            GROUP,
            2,
        ),
        "the sibling": (
            "if ASCEND_IS_AIV {" + LOAD + "DataCopy(y[id * 64], a, 64);"
            "«|CrossCoreSetFlag<1, PIPE_MTE3>(0); "
            "CrossCoreWaitFlag(0);» DataCopy(b, y[(id ^ 1) * 64], 64); }",
            GROUP,
            1,
        ),
        "plain beside atomic": (
            LOAD + "«if (id)|» SetAtomicAdd<float>(); DataCopy(y, a, 64); SetAtomicNone();",
            "__vector__",
            3,
        ),
        "a shared cache line": ("y.SetValue(id * «1|16», 1.0f);", "__vector__", 2),
        "a stale cache line": LOAD + "y.GetValue(0); DataCopy(y, a, 8); ALL;"
        "«|DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(y);» y.GetValue(0);",
        "a dirty cache line": "y.SetValue(0, 1.0f);"
        "«|DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(y);» ALL; "
        "DataCopy(a, y, 8);",
    },
    "out_of_bounds": {
        "argument": "DataCopy(a, x[«993|992»], 32);",
        "before an argument": "DataCopy(a, x[id - «1|0»], 32);",
        "workspace": LOAD + "DataCopy(w[«1000|992»], a, 32);",
        "scalar": "x.GetValue(«1024|1023»);",
        "tensor": "Duplicate(a, 1.0f, «257|256»);",
        "strides": "Duplicate(a, 1.0f, 64, 2, 1, «25|24»);",
        "UB": "LocalTensor<float> t(TPosition::VECCALC, «196608|196576», 8);",
        "L1": ("LocalTensor<half> t(TPosition::A1, «524288|524256», 16);", "__cube__"),
        "L0A": ("LocalTensor<half> t(TPosition::A2, 0, «32784|32768»);", "__cube__"),
        "L0B": (
            "InitConstValue(LocalTensor<half>(TPosition::B2, 0, 512), "
            "InitConstValueParams<half>(«3|2», 1, 0, 0));",
            "__cube__",
        ),
        "L0C": ("LocalTensor<float> t(TPosition::CO1, 0, «32776|32768»);", "__cube__"),
        "gather": LOAD + "auto o = b.ReinterpretCast<uint32_t>(); Duplicate(o, «1024u|1020u», 8); "
        "ALL; Gather(b[8], a, o, 0, 8);",
        "raw pointer": "y.SetValue(0, *(«(float*)8|(__gm__ float*)x_»));",
    },
    "misaligned": {
        "tensor": "LocalTensor<float> t(TPosition::VECCALC, «16|32», 8);",
        "vector": "Duplicate(a[«4|8»], 1.0f, 8);",
        "copy": "DataCopy(a[«1|8»], x[1], 8);",
        "GM": "x.SetGlobalBuffer((__gm__ float*)(x_ + «2|4»)); DataCopy(a, x, 8);",
        "pairs": LOAD + "WholeReduceMax(b[«1|2»], a, 64, 1, 1, 1, 8);",
        "L0A": (
            "LoadData(LocalTensor<half>(TPosition::A2, «32|512», 256), "
            "LocalTensor<half>(TPosition::A1, 32, 256),"
            "LoadData2DParams(0, 1, 1, 0, 0, false, 0));",
            "__cube__",
        ),
    },
    "uninitialized": {
        "stored": "Duplicate(a, 1.0f, «63|64»); ALL; DataCopy(y, a, 64);",
        "scalar": "Duplicate(a, 1.0f, 3); ALL; a.GetValue(«3|2»);",
        "junk lanes": "DataCopy(a, x, 8); ALL; Exp(b, a, 64); ALL; DataCopy(y, b, «16|8»);",
        "reduced": "DataCopy(a, x, 8); ALL; WholeReduceSum(b, a, «9|8», 1, 1, 1, 8); ALL; "
        "b.GetValue(0);",
        "times zero": "«|DataCopy(a, x, 8); ALL;» Muls(b, a, 0.0f, 8); ALL; DataCopy(y, b, 8);",
        "accumulator": LOAD + "«|Duplicate(b, 0.0f, 8); ALL;» Axpy(b, a, 2.0f, 8); ALL; "
        "DataCopy(y, b, 8);",
        "padding": "DataCopyPad(a, x, DataCopyExtParams(1, 20, 0, 0, 0), "
        "DataCopyPadExtParams<float>(true, 0, «0|3», 0));"
        "ALL; DataCopy(y, a, 8);",
        "workspace": "«|Duplicate(a, 1.0f, 8); ALL;» DataCopy(w, a, 64); ALL; DataCopy(b, w, 64); "
        "ALL; DataCopy(y, b, 8);",
        "workspace scalar": LOAD + "DataCopy(w, a, 8); ALL; w.GetValue(«8|7»);",
        "compared": "Duplicate(a, 1.0f, 3); Duplicate(b, 2.0f, 64); ALL; "
        "CompareScalar(bits, a, 0.0f, CMPMODE::GT, 64); ALL;"
        "Select(b, bits, b, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64); ALL; b.GetValue(«3|2»);",
        "selected": MASKS + "Duplicate(m, uint16_t(«1|0»), 16); ALL;"
        "Select(b, bits, a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 8); ALL; DataCopy(y, b, 8);",
        "masked off": MASKS + "auto k = a.ReinterpretCast<uint16_t>(); "
        "Duplicate(k, uint16_t(«4|0»), 16); ALL;"
        "And(m, m, k, 16); ALL; m.GetValue(0);",
        "cast": "auto h = b.ReinterpretCast<half>(); Duplicate(a, 1.0f, 5); ALL; "
        "Cast(h, a, RoundMode::CAST_NONE, 64);"
        "ALL; h.GetValue(«5|4»);",
        "Select's scratch area": "LocalTensor<float> t(TPosition::VECCALC, «188416|188384», 8); "
        "Duplicate(t, 1.0f, 8); ALL;"
        "Select(b, bits, a, a, SELMODE::VSEL_TENSOR_TENSOR_MODE, 8); ALL; DataCopy(y, t, 8);",
    },
    "deadlock": {
        "never set": "SetFlag<HardEvent::V_S>(1); WaitFlag<HardEvent::V_S>(«2|1»);",
        "a core leaves": ("«if (id != 2)|» SyncAll();", VECTORS, 4),
        "an idle vector core": (
            "if ASCEND_IS_AIC CrossCoreWaitFlag(3); "
            "else «if (id == 0)|» CrossCoreSetFlag<2, PIPE_MTE3>(3);",
            GROUP,
        ),
        "no EnQue": "TPipe p; TQue<TPosition::VECIN, 1> q; p.InitBuffer(q, 1, 32); "
        "auto t = q.AllocTensor<float>();"
        "«|q.EnQue(t);» q.FreeTensor(q.DeQue<float>());",
        "no FreeTensor": "TPipe p; TQue<TPosition::VECIN, 1> q; p.InitBuffer(q, 1, 32); "
        "auto t = q.AllocTensor<float>();"
        "«|q.FreeTensor(t);» q.AllocTensor<float>();",
    },
    "flag": {
        "set twice": "SetFlag<HardEvent::V_S>(0); "
        "«SetFlag<HardEvent::V_S>(0);|» WaitFlag<HardEvent::V_S>(0);",
        "left set": "SetFlag<HardEvent::V_S>(0); «|WaitFlag<HardEvent::V_S>(0);»",
        "cross-core left set": (
            "if ASCEND_IS_AIC CrossCoreSetFlag<2, PIPE_FIX>(0); «|else CrossCoreWaitFlag(0);»",
            GROUP,
        ),
        "counter overflow": (
            "for (int i = 0; i < «16|15»; ++i) if ASCEND_IS_AIC CrossCoreSetFlag<2, PIPE_FIX>(0); "
            "else CrossCoreWaitFlag(0);",
            GROUP,
        ),
    },
    "bad_argument": {
        "mask": "Duplicate(a, 1.0f, «65|64», 1, 1, 8);",
        "rows": "DataCopy(a, x, DataCopyParams(«4096|4», 1, 0, 0));",
        "padding": "DataCopyPad(a, x, DataCopyExtParams(1, 4, 0, 0, 0), "
        "DataCopyPadExtParams<float>(true, 0, «9|8», 0));",
        "dtype": "auto t = a.ReinterpretCast<«int32_t|float»>(); Div(t, t, t, 8);",
        "event id": "SetFlag<HardEvent::V_S>(«8|5»); WaitFlag<HardEvent::V_S>(5);",
        "partial overlap": "Abs(a[«8|64»], a, 64);",
        "reading an earlier repeat": "Abs(«a[64], a|a, a[64]», 128);",
        "accumulating on the first source": "Add(a, «a, b|b, a», 64, 2, "
        "BinaryRepeatParams(1, 1, 1, 0, «0, 8|8, 0»));",
        "widening in place": "Cast(«a|b», a.ReinterpretCast<half>(), RoundMode::CAST_NONE, 64);",
        "scalar barrier": "PipeBarrier<«PIPE_S|PIPE_V»>();",
        "wrong memory": "Duplicate(LocalTensor<float>(TPosition::«A1|VECIN», 0, 8), 1.0f, 8);",
        "division by zero": "y.SetValue(0, int(8 / (id + «0|1»)));",
        "assertion": 'ascendc_assert(id == «1|0», "");',
    },
}  # fmt: skip


def run_twin(case, clean, **options):
    body, *launch_as = (case,) if isinstance(case, str) else case
    body = re.sub("«(.*?)\\|(.*?)»", lambda choice: choice[1 + clean], body)
    launch(TENSORS + body, *launch_as, x=normal(1024), y=zeros(1024), w=Workspace(4096), **options)


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in TWINS for name in TWINS[kind]])
def test_twins(kind, name):
    run_twin(TWINS[kind][name], clean=True)
    found = fault(run_twin, TWINS[kind][name], clean=False)
    assert found.kind == kind, found
    assert re.search(r"ai[cv]\d", str(found))


@pytest.mark.parametrize("name", list(TWINS["race"])[:14])
def test_auto_sync_adds_only_vector_barriers_and_scalar_flags(name):
    options = {"clean": False, "options": {"auto_sync": True}}
    if name in ("within V", "interleaved rows", "one element", "scalar read", "scalar write"):
        run_twin(TWINS["race"][name], **options)
    else:
        assert fault(run_twin, TWINS["race"][name], **options).kind == "race"


def test_the_950_orders_vector_calls_itself():
    run_twin(TWINS["race"]["within V"], clean=False, platform=A5)


def test_on_the_950_a_cross_core_wait_holds_only_its_pipe():
    body = (
        LOAD
        + """DataCopy(y[id * 64], a, 64); CrossCoreSetFlag<0, PIPE_MTE3>(1);
        CrossCoreWaitFlag<0, PIPE_V>(1); DataCopy(b, y[(1 - id) * 64], 64);"""
    )
    run_twin((body, VECTORS, 2), clean=False, platform=A2)
    assert fault(run_twin, (body, VECTORS, 2), clean=False, platform=A5).kind == "race"


@pytest.mark.parametrize(
    ("ignored", "case"),
    [
        ("race", TWINS["race"]["between cores"]),
        ("uninitialized", TWINS["uninitialized"]["stored"]),
        ("tensor_size", TWINS["out_of_bounds"]["tensor"]),
        ("kernel_type", ("SyncAll();", "__vector__", 2)),
    ],
)
def test_a_check_can_be_ignored(ignored, case):
    fault(run_twin, case, clean=False)
    run_twin(case, clean=False, options={"ignore": [ignored]})


def test_a_barrier_over_more_blocks_than_cores_hangs():
    launch("SyncAll();", VECTORS, 48)
    assert fault(launch, "SyncAll();", VECTORS, 49).kind == "deadlock"


def test_a_deadlock_lists_who_waits_for_what():
    text = str(fault(run_twin, ("if (id != 2) CrossCoreWaitFlag(7);", VECTORS, 6), clean=False))
    assert "aiv0-aiv1, aiv3-aiv5: CrossCoreWaitFlag waits for flag 7" in text
    assert "aiv2: finished" in text


def test_polling_global_memory_is_a_race_and_not_a_hang():
    body = """if (id) y.SetValue(0, 1.0f);
        else do DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(y);
        while (!y.GetValue(0));"""
    assert fault(run_twin, (body, "__vector__", 2), clean=False).kind == "race"


def test_a_race_names_both_lines_and_their_python_lines():
    body = """LocalTensor<float> a(TPosition::VECCALC, 0, 64);
        // norm.py:12: t = x[:64]
        DataCopy(a, x, 64);
        // norm.py:13: t = abs(t)
        Abs(a, a, 64);"""
    found = pickle.loads(pickle.dumps(fault(launch, body, x=zeros(64))))
    lines = source(body, {"x": zeros(64)}).split("\n")
    assert [lines[party.line - 1].strip() for party in found.parties] == [
        "DataCopy(a, x, 64);",
        "Abs(a, a, 64);",
    ]
    assert [party.origin for party in found.parties] == [
        "norm.py:12: t = x[:64]",
        "norm.py:13: t = abs(t)",
    ]
    assert f"ascendc.cpp:{found.parties[0].line}" in str(found) and "MTE2_V" in str(found)


def test_verdicts_and_atomics_do_not_depend_on_threads(monkeypatch):
    x, outcomes = normal((48, 16384)), set()
    body = """LocalTensor<float> a(TPosition::VECCALC, 0, 16384);
        DataCopy(a, x[GetBlockIdx() * 16384], 16384); ALL;
        «|SetAtomicAdd<float>();» DataCopy(y, a, 16384);"""
    for threads in "1", "2", "7", "7":
        monkeypatch.setenv("PYPTO_NUM_THREADS", threads)
        y = zeros(16384)
        outcomes.add(str(fault(launch, re.sub("«.*»", "", body), blocks=48, x=x, y=y.copy())))
        launch(re.sub("[«|»]", "", body), blocks=48, x=x, y=y)
        np.testing.assert_array_equal(y, np.add.accumulate(x)[-1])
    assert len(outcomes) == 1


def test_stack_overflow_is_a_fault():
    text = """#include "kernel_operator.h"
        __aicore__ int Down(int n) { return Down(n + 1) + 1; }
        __global__ __vector__ void deep() { Down(0); }"""
    assert fault(load_text(text)[3]).kind == "out_of_bounds"


_ROWS = st.tuples(
    *(st.integers(*span) for span in [(0, 300), (1, 6), (1, 5), (0, 12), (1, 200), (1, 70)])
)


@settings(max_examples=300)
@given(_ROWS, _ROWS)
def test_races_between_strided_stores_are_exact(first, second):
    """Two cores each store a series of tiles; long series are merged in the checker's records."""
    body = """LocalTensor<uint8_t> t(TPosition::VECCALC, 0, 256);
        Duplicate(t.ReinterpretCast<float>(), 0.0f, 64); ALL;
        const __gm__ int32_t* p = (__gm__ int32_t*)plan_ + 6 * GetBlockIdx();
        for (int i = 0; i < p[4]; ++i, PipeBarrier<PIPE_MTE3>())
            DataCopyPad(y[p[0] + i * p[5] * 16], t, DataCopyExtParams(p[1], p[2], 0, p[3], 0));"""
    touched = [
        {
            start + tile * step * 16 + row * (length + gap) + byte
            for tile in range(tiles)
            for row in range(rows)
            for byte in range(length)
        }
        for start, rows, length, gap, tiles, step in (first, second)
    ]
    try:
        launch(body, blocks=2, y=zeros(1 << 18, np.uint8), plan=np.array([first, second], np.int32))
    except KernelFault as found:
        assert found.kind == "race" and touched[0] & touched[1]
    else:
        assert not touched[0] & touched[1]
