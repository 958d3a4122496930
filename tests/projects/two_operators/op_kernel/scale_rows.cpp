#include "kernel_operator.h"
using namespace AscendC;

#if ORIG_DTYPE_X == DT_FLOAT16
static_assert(sizeof(DTYPE_BIAS) == 2);
#else
static_assert(sizeof(DTYPE_Y) == 4);
#endif

template <bool hasBias> __aicore__ inline void Run(GM_ADDR x, GM_ADDR bias, GM_ADDR y, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    GlobalTensor<DTYPE_X> in, add, out;
    in.SetGlobalBuffer((__gm__ DTYPE_X*)x);
    add.SetGlobalBuffer((__gm__ DTYPE_X*)bias);
    out.SetGlobalBuffer((__gm__ DTYPE_X*)y);
    LocalTensor<DTYPE_X> row(TPosition::VECCALC, 0, data.columns), shift(TPosition::VECCALC, ROW_BYTES, data.columns);
    AscendCUtils::SetMask<float>(64);  // not in the manual, but the vendor's operators use it
    if (hasBias) DataCopy(shift, add, data.columns);
    for (int64_t i = GetBlockIdx(); i < data.rows; i += GetBlockNum()) {
        DataCopy(row, in[i * data.columns], data.columns);
        PipeBarrier<PIPE_ALL>();
        Muls(row, row, DTYPE_X(data.factors.values[i % data.factors.count]), data.columns);
        if (hasBias) Add(row, row, shift, data.columns);  // only the build orders this
        PipeBarrier<PIPE_ALL>();
        DataCopy(out[i * data.columns], row, data.columns);
        PipeBarrier<PIPE_ALL>();
    }
}

extern "C" __global__ __aicore__ void scale_rows(GM_ADDR x, GM_ADDR bias, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    if (TILING_KEY_IS(10)) Run<false>(x, bias, y, tiling);
    else if (TILING_KEY_IS(11)) Run<true>(x, bias, y, tiling);
}

#ifndef ASCENDC_CPU_DEBUG
void launch(uint32_t blocks, void* stream, uint8_t* x) { scale_rows<<<blocks, nullptr, stream>>>(x, x, x, x, x); }
#endif
