import numpy as np
import pytest

import pypto
from pypto.captures.stats import count

QUEUE_STYLE = """
#include "kernel_operator.h"
#define TILE 100  // elements
constexpr int32_t DEPTH = 2;
using Number = half;
class Op {
    __aicore__ inline void Init(uint32_t length) {
        pipe.InitBuffer(inX, DEPTH, TILE * sizeof(Number));
        pipe.InitBuffer(this->scratch, (uint32_t)(TILE << 1U) * sizeof(float));
        pipe.InitBuffer(outZ, DEPTH, length * sizeof(Number));
        pipe.InitBuffer(left, 1, 1024);
    }
    __aicore__ inline void CopyIn(int i) { AscendC::DataCopy(x, xGm[i], TILE); inX.EnQue(x); }
    __aicore__ inline void Compute() {
        AscendC::LocalTensor<Number> x = inX.template DeQue<Number>();
        // Mul(z, x, x, TILE);
        /* Exp(z, x, TILE); */ printf("Add(");
        if (a < b) AscendC::Add<Number, false>(z, x, x, TILE); else Adds(z, x, one, TILE);
        MyAdd(z); CopyIn(0); pipe_barrier(PIPE_V);
    }
    AscendC::TQue<AscendC::QuePosition::VECIN, DEPTH> inY, inX;
    TQue<TPosition::VECOUT, DEPTH> outZ;
    TQue<TPosition::A1, 1> left;
    TBuf<> scratch;
};
"""
STATIC_STYLE = """
LocalMemAllocator<Hardware::L0A> low;
auto a = low.Alloc<half, 256>();
LocalTensor<float> b = low.Alloc<float>(16 * 16);
for (int i = 0; i < n; ++i) {
    const int turn = i % 3;
    auto c = AscendC::LocalTensor<float>(AscendC::TPosition::VECCALC, 64 + turn * 512, 128);
    LocalTensor<int8_t> d{TPosition::VECIN, 64, 32};
}
"""


def sizes(stats):
    return {buffer.name: (buffer.memory, buffer.bytes) for buffer in stats.buffers}


def test_calls_are_counted_but_not_comments_strings_or_definitions():
    assert count(QUEUE_STYLE).calls == {
        "compute": {"Add": 1, "Adds": 1},
        "transfer": {"CopyIn": 1, "DataCopy": 1},
        "synchronisation": {"DeQue": 1, "EnQue": 1, "pipe_barrier": 1},
    }


def test_queue_buffers_are_rounded_and_run_time_sizes_are_not_guessed():
    stats = count(QUEUE_STYLE)
    assert sizes(stats) == {
        "inX": ("UB", 448),
        "scratch": ("UB", 800),
        "outZ": ("UB", None),
        "left": ("L1", 1024),
    }
    assert (stats.memory_bytes, stats.unknown_in) == ({"L1": 1024, "UB": 1248}, ["UB"])


def test_placed_buffers_share_bytes_and_go_round_their_copies():
    stats = count(STATIC_STYLE)
    assert sizes(stats) == {
        "a": ("L0A", 512),
        "b": ("L0A", 1024),
        "c": ("UB", 512),
        "d": ("UB", 32),
    }
    assert (stats.memory_bytes, stats.unknown_in) == ({"L0A": 1536, "UB": 64 + 3 * 512}, [])


@pytest.mark.parametrize("size", ["A", "1 / 0", "1 << 99999999999 ?", "", "f(", "'x'"])
def test_a_size_that_makes_no_sense_is_unknown(size):
    stats = count(f"constexpr int A = B; constexpr int B = A; pipe.InitBuffer(q, 1, {size});")
    assert [buffer.bytes for buffer in stats.buffers] == [None]


def test_every_call_and_buffer_of_generated_code_is_known():
    @pypto.jit
    def dense(a: pypto.Tensor(), b: pypto.Tensor(), out: pypto.Tensor()):
        out[:] = pypto.exp(pypto.matmul(a, b, pypto.DT_FP32))

    a, out = np.zeros((512, 512), np.float16), np.zeros((512, 512), np.float32)
    source = dense.get_kernel_source(a, a.copy(), out)
    stats = count(source)
    assert stats.calls["compute"].keys() == {"Mmad", "Exp"}
    assert stats.calls["synchronisation"]["SetFlag"] == source.count(" SetFlag<")
    assert len(stats.buffers) == source.count("LocalTensor<") and not stats.unknown_in
    assert stats.memory_bytes.keys() == {"L0A", "L0B", "L0C", "L1", "UB"}
