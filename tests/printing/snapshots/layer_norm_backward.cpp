// layer_norm_backward_kernel_npu for Ascend910B2, generated from PyPTO source
#include "kernel_operator.h"

#if ASC_DEVKIT_MAJOR < 9 && !defined(__schedmode__)
#define __schedmode__(mode)  // this CANN has no batch mode
#endif

using namespace AscendC;

struct Extents {
    int64_t x_dim0;
    int64_t dy_dim0;
    int64_t y_dim0;
    int64_t dx_dim0;
};

__aicore__ inline int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
__aicore__ inline int64_t Most(int64_t a, int64_t b) { return a > b ? a : b; }

extern "C" __global__ __mix__(0, 1) __schedmode__(1) void layer_norm_backward_kernel_npu(
    GM_ADDR x, GM_ADDR gamma, GM_ADDR beta, GM_ADDR dy, GM_ADDR scalars, GM_ADDR y, GM_ADDR dx, GM_ADDR dgamma, GM_ADDR dbeta, GM_ADDR workspace, GM_ADDR tiling)
{
    InitSocState();
    const __gm__ Extents* extents = reinterpret_cast<__gm__ Extents*>(tiling);
    const int64_t x_dim0 = extents->x_dim0;
    const int64_t dy_dim0 = extents->dy_dim0;
    const int64_t y_dim0 = extents->y_dim0;
    const int64_t dx_dim0 = extents->dx_dim0;
    const int64_t core = GetBlockIdx();
    const int64_t blocks = GetBlockNum();
    GlobalTensor<half> x_gm;
    x_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(x));
    GlobalTensor<half> dy_gm;
    dy_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(dy));
    GlobalTensor<float> scalars_gm;
    scalars_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(scalars));
    GlobalTensor<float> gamma_gm;
    gamma_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(gamma));
    GlobalTensor<float> beta_gm;
    beta_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(beta));
    GlobalTensor<half> y_gm;
    y_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(y));
    GlobalTensor<half> dx_gm;
    dx_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(dx));
    GlobalTensor<float> sum_partials_workspace_gm;
    sum_partials_workspace_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(workspace));
    GlobalTensor<float> sum_partials_workspace_2_gm;
    sum_partials_workspace_2_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(workspace + 147456));
    GlobalTensor<float> dgamma_gm;
    dgamma_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(dgamma));
    GlobalTensor<float> dbeta_gm;
    dbeta_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(dbeta));

    uint32_t ub_slot = 0;
    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID2);
    if (x_dim0 * 1536 + dy_dim0 * 1536 + y_dim0 * 1536 + dx_dim0 * 1536 >= 100651005) {
        x_gm.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
        dy_gm.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    }

    // Stage: what stays the same of scalars, gamma, beta, ahead of its loops
    // layer_norm_backward_impl.py:144: eps = pypto.view(scalars, [1, 1], [0, 0]) # [1, 1]
    LocalTensor<float> eps_ub(TPosition::VECCALC, 111104, 64);
    LocalTensor<float> gamma_block_ub(TPosition::VECCALC, 111360, 768);
    LocalTensor<float> beta_block_ub(TPosition::VECCALC, 114432, 768);
    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
    LocalTensor<float> eps_ub_2(TPosition::VECCALC, ub_slot * 24576, 64);
    DataCopyPad(eps_ub_2, scalars_gm, DataCopyExtParams(1, 4, 0, 0, 0), DataCopyPadExtParams<float>());
    // layer_norm_backward_impl.py:142: gamma_block = pypto.view(gamma_2d, [1, 768], [0, 0]) # [1, 768]
    LocalTensor<float> gamma_block_ub_2(TPosition::VECCALC, ub_slot * 24576 + 256, 768);
    DataCopyPad(gamma_block_ub_2, gamma_gm, DataCopyExtParams(1, 3072, 0, 0, 0), DataCopyPadExtParams<float>());
    // layer_norm_backward_impl.py:143: beta_block = pypto.view(beta_2d, [1, 768], [0, 0]) # [1, 768]
    LocalTensor<float> beta_block_ub_2(TPosition::VECCALC, ub_slot * 24576 + 3328, 768);
    DataCopyPad(beta_block_ub_2, beta_gm, DataCopyExtParams(1, 3072, 0, 0, 0), DataCopyPadExtParams<float>());
    LocalTensor<float> eps_blocks_ub(TPosition::VECCALC, ub_slot * 24576 + 6400, 64);
    SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
    WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
    Brcb(eps_blocks_ub, eps_ub_2, 1, BrcbRepeatParams(1, 8));
    PipeBarrier<PIPE_V>();
    DataCopy(eps_ub, eps_blocks_ub, 16);
    DataCopy(gamma_block_ub, gamma_block_ub_2, 768);
    DataCopy(beta_block_ub, beta_block_ub_2, 768);
    SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
    WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
    ub_slot ^= 1;
    for (int64_t i_idx = core; i_idx < 48; i_idx += blocks) {
        // layer_norm_backward_impl.py:150: if pypto.is_loop_begin(t_idx):
        LocalTensor<float> sum_partials_kept_ub(TPosition::VECCALC, 117504, 768);
        LocalTensor<float> sum_partials_2_kept_ub(TPosition::VECCALC, 120576, 768);
        for (int64_t t_idx = 0; t_idx < Most((x_dim0 + 383) / 384, 1); ++t_idx) {
            PipeBarrier<PIPE_V>();
            if (t_idx == 0) {

                // Stage: sum_partials from constants, in tiles of 768
                WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                // layer_norm_backward_impl.py:150: if pypto.is_loop_begin(t_idx):
                LocalTensor<float> constant_ub(TPosition::VECCALC, ub_slot * 24576, 768);
                SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                Duplicate(constant_ub, 0.0f, 768);
                PipeBarrier<PIPE_V>();
                DataCopy(sum_partials_kept_ub, constant_ub, 768);
                SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                ub_slot ^= 1;

                // Stage: sum_partials_2 from constants, in tiles of 768
                WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                // layer_norm_backward_impl.py:150: if pypto.is_loop_begin(t_idx):
                LocalTensor<float> constant_ub_2(TPosition::VECCALC, ub_slot * 24576, 768);
                SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                Duplicate(constant_ub_2, 0.0f, 768);
                PipeBarrier<PIPE_V>();
                DataCopy(sum_partials_2_kept_ub, constant_ub_2, 768);
                SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                ub_slot ^= 1;
            }
            // layer_norm_backward_impl.py:153: x_block = pypto.view(
            LocalTensor<float> mul_kept_ub(TPosition::VECCALC, 123648, 6144);
            LocalTensor<float> grad_kept_ub(TPosition::VECCALC, 148224, 6144);

            // Stage: mul, grad, y, dx from x, scalars, gamma, beta, dy, in tiles of 4 x 768
            const int64_t valid = Most(Least(x_dim0 - i_idx * Most((x_dim0 + 383) / 384, 1) * 8 - t_idx * 8, 8), 0);
            for (int64_t row_tile = 0; row_tile < (valid + 3) / 4; ++row_tile) {
                const int64_t rows = Least(valid - row_tile * 4, 4);
                WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                // layer_norm_backward_impl.py:153: x_block = pypto.view(
                LocalTensor<half> x_block_ub(TPosition::VECCALC, ub_slot * 24576, 3072);
                DataCopyPad(x_block_ub,
                            x_gm[i_idx * Most((x_dim0 + 383) / 384, 1) * 6144 + t_idx * 6144 + row_tile * 3072],
                            DataCopyExtParams(static_cast<uint16_t>(rows), 1536, 0, 0, 0),
                            DataCopyPadExtParams<half>());
                // layer_norm_backward_impl.py:159: dy_block = pypto.view(
                LocalTensor<half> dy_block_ub(TPosition::VECCALC, ub_slot * 24576 + 6144, 3072);
                DataCopyPad(dy_block_ub,
                            dy_gm[i_idx * Most((x_dim0 + 383) / 384, 1) * 6144 + t_idx * 6144 + row_tile * 3072],
                            DataCopyExtParams(static_cast<uint16_t>(rows), 1536, 0, 0, 0),
                            DataCopyPadExtParams<half>());
                // layer_norm_backward_impl.py:72: wide = pypto.cast(x, pypto.DT_FP32) # [8, 768]
                LocalTensor<float> wide_ub(TPosition::VECCALC, 49152, 3072);
                SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                PipeBarrier<PIPE_V>();
                Cast(wide_ub, x_block_ub, RoundMode::CAST_NONE, static_cast<uint32_t>(rows * 768));
                // layer_norm_backward_impl.py:73: centred = wide - pypto.sum(wide, -1, keepdim=True) / 768.0 # [8, 768]
                LocalTensor<float> sum_ub(TPosition::VECCALC, 61440, 64);
                LocalTensor<float> lanes_ub(TPosition::VECCALC, 61696, 256);
                LocalTensor<float> halved_ub(TPosition::VECCALC, 62720, 1536);
                PipeBarrier<PIPE_V>();
                Add(halved_ub, wide_ub, wide_ub[64], 64, static_cast<uint8_t>(rows * 6),
                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                LocalTensor<float> halved_ub_2(TPosition::VECCALC, 68864, 768);
                PipeBarrier<PIPE_V>();
                Add(halved_ub_2, halved_ub, halved_ub[64], 64, static_cast<uint8_t>(rows * 3),
                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                Duplicate(lanes_ub, 0.0f, static_cast<int32_t>(rows * 64));
                for (int64_t chunk = 0; chunk < 3; ++chunk) {
                    PipeBarrier<PIPE_V>();
                    Add(lanes_ub, halved_ub_2[chunk * 64], lanes_ub, 64, static_cast<uint8_t>(rows),
                        BinaryRepeatParams(1, 1, 1, 8, 24, 8));
                }
                PipeBarrier<PIPE_V>();
                WholeReduceSum(sum_ub, lanes_ub, 64, static_cast<int32_t>(rows), 1, 1, 8);
                LocalTensor<float> constant_ub(TPosition::VECCALC, 61696, 64);
                PipeBarrier<PIPE_V>();
                Duplicate(constant_ub, 768.0f, 8);
                LocalTensor<float> div_ub(TPosition::VECCALC, 61440, 64);
                PipeBarrier<PIPE_V>();
                Div(div_ub, sum_ub, constant_ub, 16, 1, BinaryRepeatParams(1, 1, 0, 2, 2, 0));
                LocalTensor<float> div_blocks_ub(TPosition::VECCALC, 61696, 64);
                PipeBarrier<PIPE_V>();
                Brcb(div_blocks_ub, div_ub, static_cast<uint8_t>((rows + 7) / 8), BrcbRepeatParams(1, 8));
                LocalTensor<float> centred_ub(TPosition::VECCALC, 49152, 3072);
                PipeBarrier<PIPE_V>();
                for (int64_t row = 0; row < rows; ++row) {
                    Sub(centred_ub[row * 768], wide_ub[row * 768], div_blocks_ub[row * 8], 64, 12,
                        BinaryRepeatParams(1, 1, 0, 8, 8, 0));
                }
                // layer_norm_backward_impl.py:74: rstd_sum = pypto.sum(centred * centred, -1, keepdim=True) / 768.0 + eps # [8, 1]
                LocalTensor<float> mul_ub(TPosition::VECCALC, 61440, 3072);
                PipeBarrier<PIPE_V>();
                Mul(mul_ub, centred_ub, centred_ub, static_cast<int32_t>(rows * 768));
                LocalTensor<float> sum_ub_2(TPosition::VECCALC, 73728, 64);
                LocalTensor<float> lanes_ub_2(TPosition::VECCALC, 73984, 256);
                LocalTensor<float> halved_ub_3(TPosition::VECCALC, 75008, 1536);
                PipeBarrier<PIPE_V>();
                Add(halved_ub_3, mul_ub, mul_ub[64], 64, static_cast<uint8_t>(rows * 6),
                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                LocalTensor<float> halved_ub_4(TPosition::VECCALC, 61440, 768);
                PipeBarrier<PIPE_V>();
                Add(halved_ub_4, halved_ub_3, halved_ub_3[64], 64, static_cast<uint8_t>(rows * 3),
                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                Duplicate(lanes_ub_2, 0.0f, static_cast<int32_t>(rows * 64));
                for (int64_t chunk = 0; chunk < 3; ++chunk) {
                    PipeBarrier<PIPE_V>();
                    Add(lanes_ub_2, halved_ub_4[chunk * 64], lanes_ub_2, 64, static_cast<uint8_t>(rows),
                        BinaryRepeatParams(1, 1, 1, 8, 24, 8));
                }
                PipeBarrier<PIPE_V>();
                WholeReduceSum(sum_ub_2, lanes_ub_2, 64, static_cast<int32_t>(rows), 1, 1, 8);
                LocalTensor<float> constant_ub_2(TPosition::VECCALC, 61440, 64);
                Duplicate(constant_ub_2, 768.0f, 8);
                LocalTensor<float> div_ub_2(TPosition::VECCALC, 73728, 64);
                PipeBarrier<PIPE_V>();
                Div(div_ub_2, sum_ub_2, constant_ub_2, 16, 1, BinaryRepeatParams(1, 1, 0, 2, 2, 0));
                LocalTensor<float> rstd_sum_ub(TPosition::VECCALC, 73728, 64);
                PipeBarrier<PIPE_V>();
                Add(rstd_sum_ub, div_ub_2, eps_ub, 16, 1, BinaryRepeatParams(1, 1, 0, 2, 2, 0));
                // layer_norm_backward_impl.py:75: rstd = pypto.rsqrt(rstd_sum) # [8, 1]
                LocalTensor<float> sqrt_ub(TPosition::VECCALC, 73728, 64);
                PipeBarrier<PIPE_V>();
                Sqrt(sqrt_ub, rstd_sum_ub, static_cast<int32_t>(rows));
                LocalTensor<float> constant_ub_3(TPosition::VECCALC, 61440, 64);
                Duplicate(constant_ub_3, 1.0f, 8);
                LocalTensor<float> rstd_ub(TPosition::VECCALC, 73728, 64);
                PipeBarrier<PIPE_V>();
                Div(rstd_ub, constant_ub_3, sqrt_ub, 16, 1, BinaryRepeatParams(1, 0, 1, 2, 0, 2));
                // layer_norm_backward_impl.py:76: unit = centred * rstd # [8, 768]
                LocalTensor<float> rstd_blocks_ub(TPosition::VECCALC, 61440, 64);
                PipeBarrier<PIPE_V>();
                Brcb(rstd_blocks_ub, rstd_ub, static_cast<uint8_t>((rows + 7) / 8), BrcbRepeatParams(1, 8));
                LocalTensor<float> unit_ub(TPosition::VECCALC, 49152, 3072);
                PipeBarrier<PIPE_V>();
                for (int64_t row = 0; row < rows; ++row) {
                    Mul(unit_ub[row * 768], centred_ub[row * 768], rstd_blocks_ub[row * 8], 64, 12,
                        BinaryRepeatParams(1, 1, 0, 8, 8, 0));
                }
                // layer_norm_backward_impl.py:77: y = pypto.cast(unit * gamma + beta, x.dtype) # [8, 768]
                LocalTensor<float> mul_ub_2(TPosition::VECCALC, 61440, 3072);
                PipeBarrier<PIPE_V>();
                for (int64_t row = 0; row < rows; ++row) {
                    Mul(mul_ub_2[row * 768], unit_ub[row * 768], gamma_block_ub, 64, 12,
                        BinaryRepeatParams(1, 1, 1, 8, 8, 8));
                }
                LocalTensor<float> add_ub(TPosition::VECCALC, 61440, 3072);
                PipeBarrier<PIPE_V>();
                for (int64_t row = 0; row < rows; ++row) {
                    Add(add_ub[row * 768], mul_ub_2[row * 768], beta_block_ub, 64, 12,
                        BinaryRepeatParams(1, 1, 1, 8, 8, 8));
                }
                LocalTensor<half> y_ub(TPosition::VECCALC, ub_slot * 24576, 3072);
                PipeBarrier<PIPE_V>();
                Cast(y_ub, add_ub, RoundMode::CAST_RINT, static_cast<uint32_t>(rows * 768));
                // layer_norm_backward_impl.py:90: grad = pypto.cast(dy, pypto.DT_FP32) # [8, 768]
                LocalTensor<float> grad_ub(TPosition::VECCALC, 73984, 3072);
                Cast(grad_ub, dy_block_ub, RoundMode::CAST_NONE, static_cast<uint32_t>(rows * 768));
                // layer_norm_backward_impl.py:91: scaled = grad * gamma # [8, 768]
                LocalTensor<float> scaled_ub(TPosition::VECCALC, 86272, 3072);
                PipeBarrier<PIPE_V>();
                for (int64_t row = 0; row < rows; ++row) {
                    Mul(scaled_ub[row * 768], grad_ub[row * 768], gamma_block_ub, 64, 12,
                        BinaryRepeatParams(1, 1, 1, 8, 8, 8));
                }
                // layer_norm_backward_impl.py:92: projection = pypto.sum(scaled * unit, -1, keepdim=True) / 768.0 # [8, 1]
                LocalTensor<float> mul_ub_3(TPosition::VECCALC, 61440, 3072);
                PipeBarrier<PIPE_V>();
                Mul(mul_ub_3, scaled_ub, unit_ub, static_cast<int32_t>(rows * 768));
                LocalTensor<float> sum_ub_3(TPosition::VECCALC, 98560, 64);
                LocalTensor<float> lanes_ub_3(TPosition::VECCALC, 98816, 256);
                LocalTensor<float> halved_ub_5(TPosition::VECCALC, 99840, 1536);
                PipeBarrier<PIPE_V>();
                Add(halved_ub_5, mul_ub_3, mul_ub_3[64], 64, static_cast<uint8_t>(rows * 6),
                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                LocalTensor<float> halved_ub_6(TPosition::VECCALC, 61440, 768);
                PipeBarrier<PIPE_V>();
                Add(halved_ub_6, halved_ub_5, halved_ub_5[64], 64, static_cast<uint8_t>(rows * 3),
                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                Duplicate(lanes_ub_3, 0.0f, static_cast<int32_t>(rows * 64));
                for (int64_t chunk = 0; chunk < 3; ++chunk) {
                    PipeBarrier<PIPE_V>();
                    Add(lanes_ub_3, halved_ub_6[chunk * 64], lanes_ub_3, 64, static_cast<uint8_t>(rows),
                        BinaryRepeatParams(1, 1, 1, 8, 24, 8));
                }
                PipeBarrier<PIPE_V>();
                WholeReduceSum(sum_ub_3, lanes_ub_3, 64, static_cast<int32_t>(rows), 1, 1, 8);
                LocalTensor<float> constant_ub_4(TPosition::VECCALC, 61440, 64);
                Duplicate(constant_ub_4, 768.0f, 8);
                LocalTensor<float> projection_ub(TPosition::VECCALC, 98560, 64);
                PipeBarrier<PIPE_V>();
                Div(projection_ub, sum_ub_3, constant_ub_4, 16, 1, BinaryRepeatParams(1, 1, 0, 2, 2, 0));
                // layer_norm_backward_impl.py:94: scaled - pypto.sum(scaled, -1, keepdim=True) / 768.0 - unit * projection
                LocalTensor<float> sum_ub_4(TPosition::VECCALC, 61440, 64);
                LocalTensor<float> lanes_ub_4(TPosition::VECCALC, 61696, 256);
                LocalTensor<float> halved_ub_7(TPosition::VECCALC, 62720, 1536);
                Add(halved_ub_7, scaled_ub, scaled_ub[64], 64, static_cast<uint8_t>(rows * 6),
                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                LocalTensor<float> halved_ub_8(TPosition::VECCALC, 68864, 768);
                PipeBarrier<PIPE_V>();
                Add(halved_ub_8, halved_ub_7, halved_ub_7[64], 64, static_cast<uint8_t>(rows * 3),
                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                Duplicate(lanes_ub_4, 0.0f, static_cast<int32_t>(rows * 64));
                for (int64_t chunk = 0; chunk < 3; ++chunk) {
                    PipeBarrier<PIPE_V>();
                    Add(lanes_ub_4, halved_ub_8[chunk * 64], lanes_ub_4, 64, static_cast<uint8_t>(rows),
                        BinaryRepeatParams(1, 1, 1, 8, 24, 8));
                }
                PipeBarrier<PIPE_V>();
                WholeReduceSum(sum_ub_4, lanes_ub_4, 64, static_cast<int32_t>(rows), 1, 1, 8);
                LocalTensor<float> constant_ub_5(TPosition::VECCALC, 61696, 64);
                PipeBarrier<PIPE_V>();
                Duplicate(constant_ub_5, 768.0f, 8);
                LocalTensor<float> div_ub_3(TPosition::VECCALC, 61440, 64);
                PipeBarrier<PIPE_V>();
                Div(div_ub_3, sum_ub_4, constant_ub_5, 16, 1, BinaryRepeatParams(1, 1, 0, 2, 2, 0));
                LocalTensor<float> div_blocks_ub_2(TPosition::VECCALC, 61696, 64);
                PipeBarrier<PIPE_V>();
                Brcb(div_blocks_ub_2, div_ub_3, static_cast<uint8_t>((rows + 7) / 8), BrcbRepeatParams(1, 8));
                LocalTensor<float> sub_ub(TPosition::VECCALC, 86272, 3072);
                PipeBarrier<PIPE_V>();
                for (int64_t row = 0; row < rows; ++row) {
                    Sub(sub_ub[row * 768], scaled_ub[row * 768], div_blocks_ub_2[row * 8], 64, 12,
                        BinaryRepeatParams(1, 1, 0, 8, 8, 0));
                }
                LocalTensor<float> projection_blocks_ub(TPosition::VECCALC, 61440, 64);
                Brcb(projection_blocks_ub, projection_ub, static_cast<uint8_t>((rows + 7) / 8), BrcbRepeatParams(1, 8));
                LocalTensor<float> mul_ub_4(TPosition::VECCALC, 98816, 3072);
                PipeBarrier<PIPE_V>();
                for (int64_t row = 0; row < rows; ++row) {
                    Mul(mul_ub_4[row * 768], unit_ub[row * 768], projection_blocks_ub[row * 8], 64, 12,
                        BinaryRepeatParams(1, 1, 0, 8, 8, 0));
                }
                LocalTensor<float> dx_difference_ub(TPosition::VECCALC, 86272, 3072);
                PipeBarrier<PIPE_V>();
                Sub(dx_difference_ub, sub_ub, mul_ub_4, static_cast<int32_t>(rows * 768));
                // layer_norm_backward_impl.py:96: dx = pypto.cast(dx_difference * rstd, dy.dtype) # [8, 768]
                LocalTensor<float> rstd_blocks_ub_2(TPosition::VECCALC, 61440, 64);
                Brcb(rstd_blocks_ub_2, rstd_ub, static_cast<uint8_t>((rows + 7) / 8), BrcbRepeatParams(1, 8));
                LocalTensor<float> mul_ub_5(TPosition::VECCALC, 86272, 3072);
                PipeBarrier<PIPE_V>();
                for (int64_t row = 0; row < rows; ++row) {
                    Mul(mul_ub_5[row * 768], dx_difference_ub[row * 768], rstd_blocks_ub_2[row * 8], 64, 12,
                        BinaryRepeatParams(1, 1, 0, 8, 8, 0));
                }
                LocalTensor<half> dx_ub(TPosition::VECCALC, ub_slot * 24576 + 6144, 3072);
                PipeBarrier<PIPE_V>();
                Cast(dx_ub, mul_ub_5, RoundMode::CAST_RINT, static_cast<uint32_t>(rows * 768));
                // layer_norm_backward_impl.py:109: sum_partials_sum = sum_partials + pypto.sum(grad * unit, 0, keepdim=True) # [1, 768]
                LocalTensor<float> mul_ub_6(TPosition::VECCALC, 49152, 3072);
                Mul(mul_ub_6, grad_ub, unit_ub, static_cast<int32_t>(rows * 768));
                PipeBarrier<PIPE_V>();
                DataCopy(mul_kept_ub[row_tile * 3072], mul_ub_6, DataCopyParams(static_cast<uint16_t>(rows), 96, 0, 0));
                // layer_norm_backward_impl.py:90: grad = pypto.cast(dy, pypto.DT_FP32) # [8, 768]
                DataCopy(grad_kept_ub[row_tile * 3072], grad_ub, DataCopyParams(static_cast<uint16_t>(rows), 96, 0, 0));
                SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                // layer_norm_backward_impl.py:174: pypto.assemble(y_block, [i_idx * t_share * 8 + t_idx * 8, 0], y)
                DataCopyPad(y_gm[i_idx * Most((x_dim0 + 383) / 384, 1) * 6144 + t_idx * 6144 + row_tile * 3072], y_ub,
                            DataCopyExtParams(static_cast<uint16_t>(rows), 1536, 0, 0, 0));
                // layer_norm_backward_impl.py:175: pypto.assemble(dx_block, [i_idx * t_share * 8 + t_idx * 8, 0], dx)
                DataCopyPad(dx_gm[i_idx * Most((x_dim0 + 383) / 384, 1) * 6144 + t_idx * 6144 + row_tile * 3072],
                            dx_ub, DataCopyExtParams(static_cast<uint16_t>(rows), 1536, 0, 0, 0));
                SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                ub_slot ^= 1;
            }

            // Stage: sum_partials from mul, sum_partials, in tiles of 8 x 512
            for (int64_t column_tile = 0; column_tile < 2; ++column_tile) {
                const int64_t columns = Least(768 - column_tile * 512, 512);
                WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                // layer_norm_backward_impl.py:109: sum_partials_sum = sum_partials + pypto.sum(grad * unit, 0, keepdim=True) # [1, 768]
                LocalTensor<float> mul_ub(TPosition::VECCALC, ub_slot * 24576, 4096);
                SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                PipeBarrier<PIPE_V>();
                if (valid > 0) {
                    DataCopyParams params(static_cast<uint16_t>(valid), static_cast<uint16_t>((columns * 4 + 31) / 32),
                                static_cast<uint16_t>(96 - (columns * 4 + 31) / 32),
                                static_cast<uint16_t>(64 - (columns * 4 + 31) / 32));
                    DataCopy(mul_ub, mul_kept_ub[column_tile * 512], params);
                }
                LocalTensor<float> sum_ub(TPosition::VECCALC, ub_slot * 24576 + 16384, 512);
                PipeBarrier<PIPE_V>();
                if (valid > 0) {
                    if (valid > (valid + 1) / 2) {
                        Add(mul_ub, mul_ub, mul_ub[(valid + 1) / 2 * 512],
                            static_cast<int32_t>(valid * 512 - (valid + 1) / 2 * 512));
                    }
                    PipeBarrier<PIPE_V>();
                    if ((valid + 1) / 2 > (valid + 3) / 4) {
                        Add(mul_ub, mul_ub, mul_ub[(valid + 3) / 4 * 512],
                            static_cast<int32_t>((valid + 1) / 2 * 512 - (valid + 3) / 4 * 512));
                    }
                    PipeBarrier<PIPE_V>();
                    if ((valid + 3) / 4 > (valid + 7) / 8) {
                        Add(mul_ub, mul_ub, mul_ub[(valid + 7) / 8 * 512],
                            static_cast<int32_t>((valid + 3) / 4 * 512 - (valid + 7) / 8 * 512));
                    }
                    PipeBarrier<PIPE_V>();
                    DataCopy(sum_ub, mul_ub, 512);
                } else {
                    Duplicate(sum_ub, 0.0f, 512);
                }
                LocalTensor<float> sum_partials_ub(TPosition::VECCALC, ub_slot * 24576, 512);
                PipeBarrier<PIPE_V>();
                DataCopy(sum_partials_ub, sum_partials_kept_ub[column_tile * 512],
                         static_cast<uint32_t>((columns + 7) / 8 * 8));
                LocalTensor<float> sum_partials_sum_ub(TPosition::VECCALC, ub_slot * 24576, 512);
                PipeBarrier<PIPE_V>();
                Add(sum_partials_sum_ub, sum_partials_ub, sum_ub, static_cast<int32_t>(columns));
                PipeBarrier<PIPE_V>();
                // layer_norm_backward_impl.py:149: for t_idx in pypto.loop(t_share, name="LOOP_T", idx_name="t_idx", submit_before_loop=True):
                DataCopy(sum_partials_kept_ub[column_tile * 512], sum_partials_sum_ub,
                         static_cast<uint32_t>((columns + 7) / 8 * 8));
                SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                ub_slot ^= 1;
            }

            // Stage: sum_partials_2 from grad, sum_partials_2, in tiles of 8 x 512
            for (int64_t column_tile = 0; column_tile < 2; ++column_tile) {
                const int64_t columns = Least(768 - column_tile * 512, 512);
                WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                // layer_norm_backward_impl.py:90: grad = pypto.cast(dy, pypto.DT_FP32) # [8, 768]
                LocalTensor<float> grad_ub(TPosition::VECCALC, ub_slot * 24576, 4096);
                SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                if (valid > 0) {
                    DataCopyParams params(static_cast<uint16_t>(valid), static_cast<uint16_t>((columns * 4 + 31) / 32),
                                static_cast<uint16_t>(96 - (columns * 4 + 31) / 32),
                                static_cast<uint16_t>(64 - (columns * 4 + 31) / 32));
                    DataCopy(grad_ub, grad_kept_ub[column_tile * 512], params);
                }
                // layer_norm_backward_impl.py:110: sum_partials_sum_2 = sum_partials_2 + pypto.sum(grad, 0, keepdim=True) # [1, 768]
                LocalTensor<float> sum_ub(TPosition::VECCALC, ub_slot * 24576 + 16384, 512);
                PipeBarrier<PIPE_V>();
                if (valid > 0) {
                    if (valid > (valid + 1) / 2) {
                        Add(grad_ub, grad_ub, grad_ub[(valid + 1) / 2 * 512],
                            static_cast<int32_t>(valid * 512 - (valid + 1) / 2 * 512));
                    }
                    PipeBarrier<PIPE_V>();
                    if ((valid + 1) / 2 > (valid + 3) / 4) {
                        Add(grad_ub, grad_ub, grad_ub[(valid + 3) / 4 * 512],
                            static_cast<int32_t>((valid + 1) / 2 * 512 - (valid + 3) / 4 * 512));
                    }
                    PipeBarrier<PIPE_V>();
                    if ((valid + 3) / 4 > (valid + 7) / 8) {
                        Add(grad_ub, grad_ub, grad_ub[(valid + 7) / 8 * 512],
                            static_cast<int32_t>((valid + 3) / 4 * 512 - (valid + 7) / 8 * 512));
                    }
                    PipeBarrier<PIPE_V>();
                    DataCopy(sum_ub, grad_ub, 512);
                } else {
                    Duplicate(sum_ub, 0.0f, 512);
                }
                LocalTensor<float> sum_partials_2_ub(TPosition::VECCALC, ub_slot * 24576, 512);
                PipeBarrier<PIPE_V>();
                DataCopy(sum_partials_2_ub, sum_partials_2_kept_ub[column_tile * 512],
                         static_cast<uint32_t>((columns + 7) / 8 * 8));
                LocalTensor<float> sum_partials_sum_2_ub(TPosition::VECCALC, ub_slot * 24576, 512);
                PipeBarrier<PIPE_V>();
                Add(sum_partials_sum_2_ub, sum_partials_2_ub, sum_ub, static_cast<int32_t>(columns));
                PipeBarrier<PIPE_V>();
                // layer_norm_backward_impl.py:149: for t_idx in pypto.loop(t_share, name="LOOP_T", idx_name="t_idx", submit_before_loop=True):
                DataCopy(sum_partials_2_kept_ub[column_tile * 512], sum_partials_sum_2_ub,
                         static_cast<uint32_t>((columns + 7) / 8 * 8));
                SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                ub_slot ^= 1;
            }
        }

        // Stage: sum_partials_workspace from sum_partials, in tiles of 768
        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        // layer_norm_backward_impl.py:178: pypto.assemble(sum_partials, [i_idx, 0], sum_partials_workspace)
        LocalTensor<float> sum_partials_ub(TPosition::VECCALC, ub_slot * 24576, 768);
        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
        DataCopy(sum_partials_ub, sum_partials_kept_ub, 768);
        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
        DataCopyPad(sum_partials_workspace_gm[i_idx * 768], sum_partials_ub, DataCopyExtParams(1, 3072, 0, 0, 0));
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        ub_slot ^= 1;

        // Stage: sum_partials_workspace_2 from sum_partials_2, in tiles of 768
        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        // layer_norm_backward_impl.py:179: pypto.assemble(sum_partials_2, [i_idx, 0], sum_partials_workspace_2)
        LocalTensor<float> sum_partials_2_ub(TPosition::VECCALC, ub_slot * 24576, 768);
        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
        PipeBarrier<PIPE_V>();
        DataCopy(sum_partials_2_ub, sum_partials_2_kept_ub, 768);
        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
        DataCopyPad(sum_partials_workspace_2_gm[i_idx * 768], sum_partials_2_ub, DataCopyExtParams(1, 3072, 0, 0, 0));
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        ub_slot ^= 1;
    }
    SyncAll();

    // Stage: dgamma from sum_partials_workspace, in tiles of 8 x 768, in passes along the reduced axis
    if (core == 0) {
        // layer_norm_backward_impl.py:121: dgamma = pypto.sum(sum_partials, 0, keepdim=True) # [1, 768]
        LocalTensor<float> dgamma_ub(TPosition::VECCALC, 111104, 768);
        Duplicate(dgamma_ub, 0.0f, 768);
        for (int64_t step = 0; step < 6; ++step) {
            WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
            // layer_norm_backward_impl.py:180: sum_partials_3 = pypto.view(sum_partials_workspace, [48, 768], [0, 0]) # [48, 768]
            LocalTensor<float> sum_partials_3_ub(TPosition::VECCALC, ub_slot * 24576, 6144);
            DataCopyPad(sum_partials_3_ub, sum_partials_workspace_gm[step * 6144], DataCopyExtParams(8, 3072, 0, 0, 0),
                        DataCopyPadExtParams<float>());
            // layer_norm_backward_impl.py:121: dgamma = pypto.sum(sum_partials, 0, keepdim=True) # [1, 768]
            LocalTensor<float> dgamma_ub_2(TPosition::VECCALC, 49152, 768);
            SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
            WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
            Add(sum_partials_3_ub, sum_partials_3_ub, sum_partials_3_ub[3072], 3072);
            PipeBarrier<PIPE_V>();
            Add(sum_partials_3_ub, sum_partials_3_ub, sum_partials_3_ub[1536], 1536);
            PipeBarrier<PIPE_V>();
            Add(sum_partials_3_ub, sum_partials_3_ub, sum_partials_3_ub[768], 768);
            PipeBarrier<PIPE_V>();
            DataCopy(dgamma_ub_2, sum_partials_3_ub, 768);
            PipeBarrier<PIPE_V>();
            Add(dgamma_ub, dgamma_ub, dgamma_ub_2, 768);
            SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
            WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
            SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
            ub_slot ^= 1;
        }
        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        // layer_norm_backward_impl.py:188: pypto.assemble(dgamma_1d, [0], dgamma)
        DataCopyPad(dgamma_gm, dgamma_ub, DataCopyExtParams(1, 3072, 0, 0, 0));
        SetFlag<HardEvent::MTE2_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_MTE3>(EVENT_ID0);
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        ub_slot ^= 1;
    }

    // Stage: dbeta from sum_partials_workspace_2, in tiles of 8 x 768, in passes along the reduced axis
    const int64_t turn = (core + blocks - 1 % blocks) % blocks;
    SetFlag<HardEvent::MTE3_V>(EVENT_ID0);
    WaitFlag<HardEvent::MTE3_V>(EVENT_ID0);
    if (turn == 0) {
        // layer_norm_backward_impl.py:122: dbeta = pypto.sum(sum_partials_2, 0, keepdim=True) # [1, 768]
        LocalTensor<float> dbeta_ub(TPosition::VECCALC, 111104, 768);
        Duplicate(dbeta_ub, 0.0f, 768);
        for (int64_t step = 0; step < 6; ++step) {
            WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
            // layer_norm_backward_impl.py:181: sum_partials_4 = pypto.view(sum_partials_workspace_2, [48, 768], [0, 0]) # [48, 768]
            LocalTensor<float> sum_partials_4_ub(TPosition::VECCALC, ub_slot * 24576, 6144);
            DataCopyPad(sum_partials_4_ub, sum_partials_workspace_2_gm[step * 6144],
                        DataCopyExtParams(8, 3072, 0, 0, 0), DataCopyPadExtParams<float>());
            // layer_norm_backward_impl.py:122: dbeta = pypto.sum(sum_partials_2, 0, keepdim=True) # [1, 768]
            LocalTensor<float> dbeta_ub_2(TPosition::VECCALC, 49152, 768);
            SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
            WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
            Add(sum_partials_4_ub, sum_partials_4_ub, sum_partials_4_ub[3072], 3072);
            PipeBarrier<PIPE_V>();
            Add(sum_partials_4_ub, sum_partials_4_ub, sum_partials_4_ub[1536], 1536);
            PipeBarrier<PIPE_V>();
            Add(sum_partials_4_ub, sum_partials_4_ub, sum_partials_4_ub[768], 768);
            PipeBarrier<PIPE_V>();
            DataCopy(dbeta_ub_2, sum_partials_4_ub, 768);
            PipeBarrier<PIPE_V>();
            Add(dbeta_ub, dbeta_ub, dbeta_ub_2, 768);
            SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
            WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
            SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
            ub_slot ^= 1;
        }
        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        // layer_norm_backward_impl.py:189: pypto.assemble(dbeta_1d, [0], dbeta)
        DataCopyPad(dbeta_gm, dbeta_ub, DataCopyExtParams(1, 3072, 0, 0, 0));
        SetFlag<HardEvent::MTE2_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::MTE2_MTE3>(EVENT_ID0);
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
        ub_slot ^= 1;
    }

    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID2);
    PipeBarrier<PIPE_ALL>();
}
