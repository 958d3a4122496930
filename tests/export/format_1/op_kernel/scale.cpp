// scale_kernel_npu for Ascend910B2, generated from PyPTO source
#include "kernel_operator.h"

using namespace AscendC;

struct Extents {
    int64_t x_dim0;
    int64_t out_dim0;
};

__aicore__ inline int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }

extern "C" __global__ __vector__ void scale_kernel_npu(
    GM_ADDR x, GM_ADDR scalars, GM_ADDR out, GM_ADDR workspace, GM_ADDR tiling)
{
    InitSocState();
    const __gm__ Extents* extents = reinterpret_cast<__gm__ Extents*>(tiling);
    const int64_t x_dim0 = extents->x_dim0;
    const int64_t core = GetBlockIdx();
    const int64_t blocks = GetBlockNum();
    GlobalTensor<float> scalars_gm;
    scalars_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(scalars));
    GlobalTensor<float> x_gm;
    x_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(x));
    GlobalTensor<float> out_gm;
    out_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(out));

    uint32_t ub_slot = 0;
    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID2);

    // Stage: what stays the same of scalars, ahead of its loops
    // scale_impl.py:68: by = pypto.view(scalars, [1, 1], [0, 0]) # [1, 1]
    LocalTensor<float> by_ub(TPosition::VECCALC, 33280, 64);
    if ((x_dim0 + 4095) / 4096 > 0) {
        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        LocalTensor<float> by_ub_2(TPosition::VECCALC, ub_slot * 16640, 64);
        DataCopyPad(by_ub_2, scalars_gm, DataCopyExtParams(1, 4, 0, 0, 0), DataCopyPadExtParams<float>());
        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
        DataCopy(by_ub, by_ub_2, 8);
        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        ub_slot ^= 1;
    }
    for (int64_t n_idx = core; n_idx < (x_dim0 + 4095) / 4096; n_idx += blocks) {

        // Stage: out from x, scalars, in tiles of 4096
        const int64_t valid = Least(x_dim0 - n_idx * 4096, 4096);
        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        // scale_impl.py:71: x_block = pypto.view(
        LocalTensor<float> x_block_ub(TPosition::VECCALC, ub_slot * 16640, 4096);
        DataCopyPad(x_block_ub, x_gm[n_idx * 4096], DataCopyExtParams(1, static_cast<uint32_t>(valid * 4), 0, 0, 0),
                    DataCopyPadExtParams<float>());
        // scale_impl.py:55: out = x * by # [1, 4096]
        LocalTensor<float> by_blocks_ub(TPosition::VECCALC, ub_slot * 16640 + 16384, 64);
        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
        PipeBarrier<PIPE_V>();
        Brcb(by_blocks_ub, by_ub, 1, BrcbRepeatParams(1, 8));
        LocalTensor<float> out_ub(TPosition::VECCALC, ub_slot * 16640, 4096);
        PipeBarrier<PIPE_V>();
        Mul(out_ub, x_block_ub, by_blocks_ub, 64, 64, BinaryRepeatParams(1, 1, 0, 8, 8, 0));
        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
        // scale_impl.py:77: pypto.assemble(out_1d, [n_idx * 4096], out)
        DataCopyPad(out_gm[n_idx * 4096], out_ub, DataCopyExtParams(1, static_cast<uint32_t>(valid * 4), 0, 0, 0));
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        ub_slot ^= 1;
    }

    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID2);
    PipeBarrier<PIPE_ALL>();
}
