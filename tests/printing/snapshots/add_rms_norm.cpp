// add_rms_norm_kernel_npu for Ascend910B2, generated from PyPTO source
#include "kernel_operator.h"

using namespace AscendC;

struct Extents {
    int64_t x_dim0;
    int64_t residual_dim0;
    int64_t y_dim0;
    int64_t stream_dim0;
};

__aicore__ inline int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }

extern "C" __global__ __vector__ void add_rms_norm_kernel_npu(
    GM_ADDR x, GM_ADDR residual, GM_ADDR gamma, GM_ADDR scalars, GM_ADDR y, GM_ADDR stream, GM_ADDR workspace, GM_ADDR tiling)
{
    InitSocState();
    const __gm__ Extents* extents = reinterpret_cast<__gm__ Extents*>(tiling);
    const int64_t x_dim0 = extents->x_dim0;
    const int64_t residual_dim0 = extents->residual_dim0;
    const int64_t y_dim0 = extents->y_dim0;
    const int64_t stream_dim0 = extents->stream_dim0;
    const int64_t core = GetBlockIdx();
    const int64_t blocks = GetBlockNum();
    GlobalTensor<bfloat16_t> x_gm;
    x_gm.SetGlobalBuffer(reinterpret_cast<__gm__ bfloat16_t*>(x));
    GlobalTensor<bfloat16_t> residual_gm;
    residual_gm.SetGlobalBuffer(reinterpret_cast<__gm__ bfloat16_t*>(residual));
    GlobalTensor<float> scalars_gm;
    scalars_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(scalars));
    GlobalTensor<bfloat16_t> gamma_gm;
    gamma_gm.SetGlobalBuffer(reinterpret_cast<__gm__ bfloat16_t*>(gamma));
    GlobalTensor<bfloat16_t> stream_gm;
    stream_gm.SetGlobalBuffer(reinterpret_cast<__gm__ bfloat16_t*>(stream));
    GlobalTensor<bfloat16_t> y_gm;
    y_gm.SetGlobalBuffer(reinterpret_cast<__gm__ bfloat16_t*>(y));

    uint32_t ub_slot = 0;
    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID2);
    if (x_dim0 * 8192 + residual_dim0 * 8192 + y_dim0 * 8192 + stream_dim0 * 8192 >= 100655101) {
        x_gm.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
        residual_gm.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    }

    // Stage: what stays the same of scalars, gamma, ahead of its loops
    // add_rms_norm_impl.py:95: eps = pypto.view(scalars, [1, 1], [0, 0]) # [1, 1]
    LocalTensor<float> eps_ub(TPosition::VECCALC, 148480, 64);
    LocalTensor<float> cast_ub(TPosition::VECCALC, 148736, 4096);
    if ((x_dim0 + 1) / 2 > 0) {
        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        LocalTensor<float> eps_ub_2(TPosition::VECCALC, ub_slot * 32768, 64);
        DataCopyPad(eps_ub_2, scalars_gm, DataCopyExtParams(1, 4, 0, 0, 0), DataCopyPadExtParams<float>());
        // add_rms_norm_impl.py:94: gamma_block = pypto.view(gamma_2d, [1, 4096], [0, 0]) # [1, 4096]
        LocalTensor<bfloat16_t> gamma_block_ub(TPosition::VECCALC, ub_slot * 32768 + 256, 4096);
        DataCopyPad(gamma_block_ub, gamma_gm, DataCopyExtParams(1, 8192, 0, 0, 0), DataCopyPadExtParams<bfloat16_t>());
        // add_rms_norm_impl.py:81: y = pypto.cast(total / rms * pypto.cast(gamma, pypto.DT_FP32), gamma.dtype) # [2, 4096]
        LocalTensor<float> cast_ub_2(TPosition::VECCALC, ub_slot * 32768 + 8448, 4096);
        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
        Cast(cast_ub_2, gamma_block_ub, RoundMode::CAST_NONE, 4096);
        LocalTensor<float> eps_blocks_ub(TPosition::VECCALC, ub_slot * 32768 + 256, 64);
        PipeBarrier<PIPE_V>();
        Brcb(eps_blocks_ub, eps_ub_2, 1, BrcbRepeatParams(1, 8));
        PipeBarrier<PIPE_V>();
        DataCopy(eps_ub, eps_blocks_ub, 16);
        DataCopy(cast_ub, cast_ub_2, 4096);
        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        ub_slot ^= 1;
    }
    const int64_t share = (x_dim0 + 1) / 2 / blocks;
    const int64_t first = core * share + Least(core, (x_dim0 + 1) / 2 % blocks);
    for (int64_t t_idx = first; t_idx < first + share + ((x_dim0 + 1) / 2 % blocks > core); ++t_idx) {

        // Stage: stream, y from x, residual, scalars, gamma, in tiles of 2 x 4096
        const int64_t valid = Least(x_dim0 - t_idx * 2, 2);
        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        // add_rms_norm_impl.py:98: x_block = pypto.view(x, [2, 4096], [t_idx * 2, 0], valid_shape=[t_valid, 4096]) # [2, 4096]
        LocalTensor<bfloat16_t> x_block_ub(TPosition::VECCALC, ub_slot * 32768, 8192);
        DataCopyPad(x_block_ub, x_gm[t_idx * 8192], DataCopyExtParams(static_cast<uint16_t>(valid), 8192, 0, 0, 0),
                    DataCopyPadExtParams<bfloat16_t>());
        // add_rms_norm_impl.py:99: residual_block = pypto.view(
        LocalTensor<bfloat16_t> residual_block_ub(TPosition::VECCALC, ub_slot * 32768 + 16384, 8192);
        DataCopyPad(residual_block_ub, residual_gm[t_idx * 8192],
                    DataCopyExtParams(static_cast<uint16_t>(valid), 8192, 0, 0, 0), DataCopyPadExtParams<bfloat16_t>());
        // add_rms_norm_impl.py:67: total = pypto.cast(x, pypto.DT_FP32) + pypto.cast(residual, pypto.DT_FP32) # [2, 4096]
        LocalTensor<float> cast_ub_2(TPosition::VECCALC, 65536, 8192);
        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
        PipeBarrier<PIPE_V>();
        Cast(cast_ub_2, x_block_ub, RoundMode::CAST_NONE, static_cast<uint32_t>(valid * 4096));
        LocalTensor<float> cast_ub_3(TPosition::VECCALC, 98560, 8192);
        Cast(cast_ub_3, residual_block_ub, RoundMode::CAST_NONE, static_cast<uint32_t>(valid * 4096));
        LocalTensor<float> total_ub(TPosition::VECCALC, 65536, 8192);
        PipeBarrier<PIPE_V>();
        Add(total_ub, cast_ub_2, cast_ub_3, static_cast<int32_t>(valid * 4096));
        // add_rms_norm_impl.py:68: stream = pypto.cast(total, x.dtype) # [2, 4096]
        LocalTensor<bfloat16_t> stream_ub(TPosition::VECCALC, ub_slot * 32768, 8192);
        PipeBarrier<PIPE_V>();
        Cast(stream_ub, total_ub, RoundMode::CAST_RINT, static_cast<uint32_t>(valid * 4096));
        // add_rms_norm_impl.py:80: rms = pypto.sqrt(pypto.sum(total * total, -1, keepdim=True) / 4096.0 + eps) # [2, 1]
        LocalTensor<float> mul_ub(TPosition::VECCALC, 98304, 8192);
        Mul(mul_ub, total_ub, total_ub, static_cast<int32_t>(valid * 4096));
        LocalTensor<float> sum_ub(TPosition::VECCALC, 131072, 64);
        LocalTensor<float> lanes_ub(TPosition::VECCALC, 131328, 128);
        LocalTensor<float> halved_ub(TPosition::VECCALC, 131840, 4096);
        PipeBarrier<PIPE_V>();
        Add(halved_ub, mul_ub, mul_ub[64], 64, static_cast<uint8_t>(valid * 32),
            BinaryRepeatParams(1, 1, 1, 8, 16, 16));
        LocalTensor<float> halved_ub_2(TPosition::VECCALC, 98304, 2048);
        PipeBarrier<PIPE_V>();
        Add(halved_ub_2, halved_ub, halved_ub[64], 64, static_cast<uint8_t>(valid * 16),
            BinaryRepeatParams(1, 1, 1, 8, 16, 16));
        LocalTensor<float> halved_ub_3(TPosition::VECCALC, 106496, 1024);
        PipeBarrier<PIPE_V>();
        Add(halved_ub_3, halved_ub_2, halved_ub_2[64], 64, static_cast<uint8_t>(valid * 8),
            BinaryRepeatParams(1, 1, 1, 8, 16, 16));
        LocalTensor<float> halved_ub_4(TPosition::VECCALC, 98304, 512);
        PipeBarrier<PIPE_V>();
        Add(halved_ub_4, halved_ub_3, halved_ub_3[64], 64, static_cast<uint8_t>(valid * 4),
            BinaryRepeatParams(1, 1, 1, 8, 16, 16));
        LocalTensor<float> halved_ub_5(TPosition::VECCALC, 100352, 256);
        PipeBarrier<PIPE_V>();
        Add(halved_ub_5, halved_ub_4, halved_ub_4[64], 64, static_cast<uint8_t>(valid * 2),
            BinaryRepeatParams(1, 1, 1, 8, 16, 16));
        PipeBarrier<PIPE_V>();
        Add(lanes_ub, halved_ub_5, halved_ub_5[64], 64, static_cast<uint8_t>(valid),
            BinaryRepeatParams(1, 1, 1, 8, 16, 16));
        PipeBarrier<PIPE_V>();
        WholeReduceSum(sum_ub, lanes_ub, 64, static_cast<int32_t>(valid), 1, 1, 8);
        LocalTensor<float> div_ub(TPosition::VECCALC, 131072, 64);
        PipeBarrier<PIPE_V>();
        Muls(div_ub, sum_ub, 0.00024414062f, static_cast<int32_t>(valid));
        LocalTensor<float> add_ub(TPosition::VECCALC, 131072, 64);
        PipeBarrier<PIPE_V>();
        Add(add_ub, div_ub, eps_ub, 16, 1, BinaryRepeatParams(1, 1, 0, 2, 2, 0));
        LocalTensor<float> rms_ub(TPosition::VECCALC, 131072, 64);
        PipeBarrier<PIPE_V>();
        Sqrt(rms_ub, add_ub, static_cast<int32_t>(valid));
        // add_rms_norm_impl.py:81: y = pypto.cast(total / rms * pypto.cast(gamma, pypto.DT_FP32), gamma.dtype) # [2, 4096]
        LocalTensor<float> rms_blocks_ub(TPosition::VECCALC, 98304, 64);
        PipeBarrier<PIPE_V>();
        Brcb(rms_blocks_ub, rms_ub, static_cast<uint8_t>((valid + 7) / 8), BrcbRepeatParams(1, 8));
        LocalTensor<float> div_ub_2(TPosition::VECCALC, 65536, 8192);
        PipeBarrier<PIPE_V>();
        for (int64_t row = 0; row < valid; ++row) {
            Div(div_ub_2[row * 4096], total_ub[row * 4096], rms_blocks_ub[row * 8], 64, 64,
                BinaryRepeatParams(1, 1, 0, 8, 8, 0));
        }
        LocalTensor<float> mul_ub_2(TPosition::VECCALC, 65536, 8192);
        PipeBarrier<PIPE_V>();
        for (int64_t row = 0; row < valid; ++row) {
            Mul(mul_ub_2[row * 4096], div_ub_2[row * 4096], cast_ub, 64, 64, BinaryRepeatParams(1, 1, 1, 8, 8, 8));
        }
        LocalTensor<bfloat16_t> y_ub(TPosition::VECCALC, ub_slot * 32768 + 16384, 8192);
        PipeBarrier<PIPE_V>();
        Cast(y_ub, mul_ub_2, RoundMode::CAST_RINT, static_cast<uint32_t>(valid * 4096));
        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
        // add_rms_norm_impl.py:104: pypto.assemble(stream_block, [t_idx * 2, 0], stream)
        DataCopyPad(stream_gm[t_idx * 8192], stream_ub, DataCopyExtParams(static_cast<uint16_t>(valid), 8192, 0, 0, 0));
        // add_rms_norm_impl.py:105: pypto.assemble(y_block, [t_idx * 2, 0], y)
        DataCopyPad(y_gm[t_idx * 8192], y_ub, DataCopyExtParams(static_cast<uint16_t>(valid), 8192, 0, 0, 0));
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        ub_slot ^= 1;
    }

    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID2);
    PipeBarrier<PIPE_ALL>();
}
