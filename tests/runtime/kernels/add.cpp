// z = x + y in half, in tiles of `tile` elements with `depth` buffers each. Static style.
#include "kernel_operator.h"
using namespace AscendC;

extern "C" __global__ __vector__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint64_t count, uint32_t tile, int depth)
{
    InitSocState();
    GlobalTensor<half> left, right, result;
    left.SetGlobalBuffer((__gm__ half*)x);
    right.SetGlobalBuffer((__gm__ half*)y);
    result.SetGlobalBuffer((__gm__ half*)z);
    LocalMemAllocator<Hardware::UB> ub;
    LocalTensor<half> lefts = ub.Alloc<half>(depth * tile), rights = ub.Alloc<half>(depth * tile);
    LocalTensor<half> sums = ub.Alloc<half>(depth * tile);
    for (int slot = 0; slot < depth; ++slot) {
        SetFlag<HardEvent::V_MTE2>(slot);
        SetFlag<HardEvent::MTE3_V>(slot);
    }
    int slot = 0;
    for (uint64_t start = GetBlockIdx() * tile; start < count; start += GetBlockNum() * tile, slot = (slot + 1) % depth) {
        const uint32_t length = count - start < tile ? count - start : tile;
        WaitFlag<HardEvent::V_MTE2>(slot);
        DataCopy(lefts[slot * tile], left[start], length);
        DataCopy(rights[slot * tile], right[start], length);
        SetFlag<HardEvent::MTE2_V>(slot);
        WaitFlag<HardEvent::MTE2_V>(slot);
        WaitFlag<HardEvent::MTE3_V>(slot);
        Add(sums[slot * tile], lefts[slot * tile], rights[slot * tile], length);
        SetFlag<HardEvent::V_MTE2>(slot);
        SetFlag<HardEvent::V_MTE3>(slot);
        WaitFlag<HardEvent::V_MTE3>(slot);
        DataCopy(result[start], sums[slot * tile], length);
        SetFlag<HardEvent::MTE3_V>(slot);
    }
    for (int slot = 0; slot < depth; ++slot) {
        WaitFlag<HardEvent::V_MTE2>(slot);
        WaitFlag<HardEvent::MTE3_V>(slot);
    }
    PipeBarrier<PIPE_ALL>();
}
