// Softmax over float rows whose length is a multiple of 64, up to 4096. Static style, double-buffered.
#include "kernel_operator.h"
using namespace AscendC;

constexpr uint32_t MAX_COLUMNS = 4096;

template <bool sum>
__aicore__ inline void ReduceRow(const LocalTensor<float>& spread, const LocalTensor<float>& row,
                                 const LocalTensor<float>& work, uint32_t columns)
{
    const uint8_t repeats = columns / 64;
    const BinaryRepeatParams onto(1, 1, 1, 0, 8, 0);
    DataCopy(work, row, 64);
    PipeBarrier<PIPE_V>();
    if (sum) Add(work, row[64], work, 64, repeats - 1, onto);
    else Max(work, row[64], work, 64, repeats - 1, onto);
    PipeBarrier<PIPE_V>();
    if (sum) WholeReduceSum(work[64], work, 64, 1, 1, 1, 8);
    else WholeReduceMax(work[64], work, 64, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    PipeBarrier<PIPE_V>();
    Brcb(spread, work[64], 1, BrcbRepeatParams(1, 8));
    PipeBarrier<PIPE_V>();
}

extern "C" __global__ __vector__ void softmax(GM_ADDR x, GM_ADDR y, uint32_t rows, uint32_t columns)
{
    InitSocState();
    GlobalTensor<float> in, out;
    in.SetGlobalBuffer((__gm__ float*)x);
    out.SetGlobalBuffer((__gm__ float*)y);
    LocalMemAllocator<Hardware::UB> ub;
    LocalTensor<float> slots = ub.Alloc<float>(2 * MAX_COLUMNS);
    LocalTensor<float> work = ub.Alloc<float>(128), spread = ub.Alloc<float>(64);
    const BinaryRepeatParams broadcast(1, 1, 0, 8, 8, 0);
    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID0);
    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
    int slot = 0;
    for (uint64_t r = GetBlockIdx(); r < rows; r += GetBlockNum(), slot ^= 1) {
        LocalTensor<float> row = slots[slot * MAX_COLUMNS];
        WaitFlag<HardEvent::MTE3_MTE2>(slot);
        DataCopy(row, in[r * columns], columns);
        SetFlag<HardEvent::MTE2_V>(slot);
        WaitFlag<HardEvent::MTE2_V>(slot);
        PipeBarrier<PIPE_V>();
        ReduceRow<false>(spread, row, work, columns);
        Sub(row, row, spread, 64, columns / 64, broadcast);
        PipeBarrier<PIPE_V>();
        Exp(row, row, columns);
        PipeBarrier<PIPE_V>();
        ReduceRow<true>(spread, row, work, columns);
        Div(row, row, spread, 64, columns / 64, broadcast);
        SetFlag<HardEvent::V_MTE3>(slot);
        WaitFlag<HardEvent::V_MTE3>(slot);
        DataCopy(out[r * columns], row, columns);
        SetFlag<HardEvent::MTE3_MTE2>(slot);
    }
    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID0);
    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
    PipeBarrier<PIPE_ALL>();
}
