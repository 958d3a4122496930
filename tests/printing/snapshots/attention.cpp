// attention_kernel_npu for Ascend910B2, generated from PyPTO source
#include "kernel_operator.h"

using namespace AscendC;

struct Extents {
    int64_t q_dim0;
    int64_t q_dim2;
    int64_t k_dim0;
    int64_t k_dim2;
    int64_t v_dim0;
    int64_t v_dim2;
    int64_t out_dim0;
    int64_t out_dim2;
};

__aicore__ inline int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
__aicore__ inline int64_t Most(int64_t a, int64_t b) { return a > b ? a : b; }
__aicore__ inline int64_t Quotient(int64_t a, int64_t b) { return b == 0 ? 0 : a / b; }
__aicore__ inline int64_t Remainder(int64_t a, int64_t b) { return b == 0 ? a : a % b; }

extern "C" __global__ __mix__(1, 2) void attention_kernel_npu(
    GM_ADDR q, GM_ADDR k, GM_ADDR v, GM_ADDR scalars, GM_ADDR out, GM_ADDR workspace, GM_ADDR tiling)
{
    InitSocState();
    const __gm__ Extents* extents = reinterpret_cast<__gm__ Extents*>(tiling);
    if ASCEND_IS_AIC {
        const int64_t q_dim0 = extents->q_dim0;
        const int64_t q_dim2 = extents->q_dim2;
        const int64_t k_dim2 = extents->k_dim2;
        const int64_t core = GetBlockIdx();
        const int64_t blocks = GetBlockNum();
        GlobalTensor<half> q_gm;
        q_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(q));
        GlobalTensor<half> k_gm;
        k_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(k));
        GlobalTensor<float> scores_product_gm;
        scores_product_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(workspace + core * 458752));
        GlobalTensor<half> weights_narrow_gm;
        weights_narrow_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(workspace + core * 458752 + 262144));
        GlobalTensor<half> v_gm;
        v_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(v));
        GlobalTensor<float> out_product_2_gm;
        out_product_2_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(workspace + core * 458752 + 393216));

        uint32_t l0c_slot = 0;
        SetFlag<HardEvent::FIX_M>(EVENT_ID1);
        SetFlag<HardEvent::FIX_M>(EVENT_ID2);
        uint32_t l1_slot = 0;
        SetFlag<HardEvent::MTE1_MTE2>(EVENT_ID1);
        SetFlag<HardEvent::MTE1_MTE2>(EVENT_ID2);
        uint32_t l0_slot = 0;
        SetFlag<HardEvent::M_MTE1>(EVENT_ID1);
        SetFlag<HardEvent::M_MTE1>(EVENT_ID2);
        int64_t trips_cell = 1;
        int64_t steps_cell = 0;
        for (int64_t turn = 0; turn < (q_dim0 * ((q_dim2 + 127) / 128) * 4 + blocks * 2 - core - 1) / (blocks * 2) + (q_dim0 * ((q_dim2 + 127) / 128) * 4 + core) / (blocks * 2); ++turn) {
            trips_cell = 1;
            trips_cell = Most((k_dim2 + 255) / 256, 1);
            const int64_t trips = trips_cell;
            const int64_t steps = steps_cell;
            steps_cell = trips + steps;
        }
        const int64_t steps = steps_cell;
        if (steps > 0) {
            int64_t turn_cell = 0;
            int64_t trip_cell = 0;
            int64_t turn_cell_2 = 0;
            int64_t trip_cell_2 = 0;
            for (int64_t beat = 0; beat < steps + 2; ++beat) {
                if (steps > beat) {
                    const int64_t turn = turn_cell;
                    const int64_t trip = trip_cell;
                    const int64_t task = q_dim0 * ((q_dim2 + 127) / 128) * 4 - blocks * turn - Most(blocks * (turn % 2) - core - turn % 2, core + turn % 2 - blocks * (turn % 2)) - 1;
                    const int64_t b_idx = Quotient(task, (q_dim2 + 127) / 128 * 4);
                    const int64_t j_idx = Quotient(task, (q_dim2 + 127) / 128) % 4;
                    const int64_t s_idx = Remainder(task, (q_dim2 + 127) / 128);
                    trips_cell = 1;
                    if (beat >= 2) {
                        CrossCoreWaitFlag(4);
                    }
                    trips_cell = Most((k_dim2 + 255) / 256, 1);
                    if (Most((k_dim2 + 255) / 256, 1) > trip) {
                        int64_t trip_cell_3 = trip;
                        const int64_t t_idx = trip_cell_3;

                        // Stage: scores_product from q, k, in tiles of 128 x 64 x 256
                        const int64_t m_valid = Least(q_dim2 - s_idx * 128, 128);
                        const int64_t n_valid = Least(k_dim2 - t_idx * 256, 256);
                        if ((n_valid + 255) / 256 > 0) {
                            WaitFlag<HardEvent::FIX_M>(EVENT_ID1);
                            WaitFlag<HardEvent::FIX_M>(EVENT_ID2);
                            // attention_impl.py:70: scores_product = pypto.matmul(q, k, pypto.DT_FP32, b_trans=True) # [128, 256]
                            LocalTensor<float> scores_product_l0c(TPosition::CO1, 0, 32768);
                            WaitFlag<HardEvent::MTE1_MTE2>(EVENT_ID1 + l1_slot);
                            LocalTensor<half> q_block_l1(TPosition::A1, l1_slot * 98304, 8192);
                            LocalTensor<half> k_l1(TPosition::A1, l1_slot * 98304 + 16384, 16384);
                            DataCopy(q_block_l1, q_gm[q_dim2 * b_idx * 256 + q_dim2 * j_idx * 64 + s_idx * 8192],
                                     Nd2NzParams(1, static_cast<uint16_t>(m_valid), 64, 0, 64, 128, 1, 0));
                            DataCopy(k_l1, k_gm[k_dim2 * b_idx * 256 + k_dim2 * j_idx * 64 + t_idx * 16384],
                                     Nd2NzParams(1, static_cast<uint16_t>(n_valid), 64, 0, 64, 256, 1, 0));
                            WaitFlag<HardEvent::M_MTE1>(EVENT_ID1 + l0_slot);
                            LocalTensor<half> q_block_l0a(TPosition::A2, l0_slot * 32768, 8192);
                            const int64_t fractals = (Most(m_valid, 2) + 15) / 16;
                            SetFlag<HardEvent::MTE2_MTE1>(EVENT_ID0);
                            WaitFlag<HardEvent::MTE2_MTE1>(EVENT_ID0);
                            for (int64_t line = 0; line < fractals; ++line) {
                                LoadData(q_block_l0a[line * 1024], q_block_l1[line * 256],
                                         LoadData2DParams(0, 4, 8, 0, 0, false, 0));
                            }
                            LocalTensor<half> k_l0b(TPosition::B2, l0_slot * 32768, 16384);
                            const int64_t fractals_2 = (n_valid + 15) / 16;
                            for (int64_t line = 0; line < 4; ++line) {
                                LoadData(k_l0b[line * fractals_2 * 256], k_l1[line * 4096],
                                         LoadData2DParams(0, static_cast<uint8_t>(fractals_2), 1, 0, 0, false, 0));
                            }
                            SetFlag<HardEvent::MTE1_M>(EVENT_ID0);
                            WaitFlag<HardEvent::MTE1_M>(EVENT_ID0);
                            MmadParams params(static_cast<uint16_t>(Most(m_valid, 2)), static_cast<uint16_t>(n_valid),
                                        64, 0, false, true);
                            Mmad(scores_product_l0c, q_block_l0a, k_l0b, params);
                            SetFlag<HardEvent::M_MTE1>(EVENT_ID1 + l0_slot);
                            l0_slot ^= 1;
                            SetFlag<HardEvent::MTE1_MTE2>(EVENT_ID1 + l1_slot);
                            l1_slot ^= 1;
                            SetFlag<HardEvent::M_FIX>(EVENT_ID0);
                            WaitFlag<HardEvent::M_FIX>(EVENT_ID0);
                            FixpipeParamsV220 params_2(static_cast<uint16_t>(n_valid), static_cast<uint16_t>(m_valid),
                                        static_cast<uint16_t>(fractals * 16), 256, false);
                            Fixpipe(scores_product_gm[beat % 2 * 32768], scores_product_l0c, params_2);
                            SetFlag<HardEvent::FIX_M>(EVENT_ID1);
                            SetFlag<HardEvent::FIX_M>(EVENT_ID2);
                        }
                    }
                    CrossCoreSetFlag<2, PIPE_FIX>(3);
                    const int64_t trips = trips_cell;
                    turn_cell = turn + 1 - (trips >= trip + 2);
                    trip_cell = trip * (trips >= trip + 2) + (trips >= trip + 2);
                }
                if (beat >= 2) {
                    const int64_t step = beat - 2;
                    const int64_t turn = turn_cell_2;
                    const int64_t trip = trip_cell_2;
                    const int64_t task = q_dim0 * ((q_dim2 + 127) / 128) * 4 - blocks * turn - Most(blocks * (turn % 2) - core - turn % 2, core + turn % 2 - blocks * (turn % 2)) - 1;
                    const int64_t b_idx = Quotient(task, (q_dim2 + 127) / 128 * 4);
                    const int64_t j_idx = Quotient(task, (q_dim2 + 127) / 128) % 4;
                    const int64_t s_idx = Remainder(task, (q_dim2 + 127) / 128);
                    trips_cell = 1;
                    CrossCoreWaitFlag(5);
                    if (step >= 2) {
                        CrossCoreWaitFlag(8);
                    }
                    trips_cell = Most((k_dim2 + 255) / 256, 1);
                    if (Most((k_dim2 + 255) / 256, 1) > trip) {
                        int64_t trip_cell_3 = trip;
                        const int64_t t_idx = trip_cell_3;

                        // Stage: out_product_2 from weights_narrow, v, in tiles of 128 x 128 x 64
                        const int64_t m_valid = Least(q_dim2 - s_idx * 128, 128);
                        const int64_t k_valid = Least(k_dim2 - t_idx * 256, 256);
                        WaitFlag<HardEvent::FIX_M>(EVENT_ID1 + l0c_slot);
                        // attention_impl.py:104: out_product_2 = pypto.matmul(weights_narrow, v, pypto.DT_FP32) # [128, 64]
                        LocalTensor<float> out_product_2_l0c(TPosition::CO1, l0c_slot * 32768, 8192);
                        const int64_t k_block = Most(k_valid, 1);
                        WaitFlag<HardEvent::MTE1_MTE2>(EVENT_ID1 + l1_slot);
                        LocalTensor<half> weights_narrow_l1(TPosition::A1, l1_slot * 98304, 32768);
                        LocalTensor<half> v_block_l1(TPosition::A1, l1_slot * 98304 + 65536, 16384);
                        if (k_valid > 0) {
                            Nd2NzParams params(1, static_cast<uint16_t>(m_valid), static_cast<uint16_t>(k_block), 0,
                                        256, 128, 1, 0);
                            DataCopy(weights_narrow_l1, weights_narrow_gm[step % 2 * 32768], params);
                            DataCopy(v_block_l1, v_gm[k_dim2 * b_idx * 256 + k_dim2 * j_idx * 64 + t_idx * 16384],
                                     Nd2NzParams(1, static_cast<uint16_t>(k_block), 64, 0, 64, 256, 1, 0));
                        } else {
                            InitConstValue(weights_narrow_l1,
                                        InitConstValueParams<half>(1, 2048, 0, static_cast<half>(0.0f)));
                            InitConstValue(v_block_l1, InitConstValueParams<half>(1, 1024, 0, static_cast<half>(0.0f)));
                        }
                        SetFlag<HardEvent::MTE2_MTE1>(EVENT_ID0);
                        WaitFlag<HardEvent::MTE2_MTE1>(EVENT_ID0);
                        for (int64_t k_part = 0; k_part < (k_block + 127) / 128; ++k_part) {
                            WaitFlag<HardEvent::M_MTE1>(EVENT_ID1 + l0_slot);
                            const int64_t k_2 = Least(k_block - k_part * 128, 128);
                            LocalTensor<half> weights_narrow_l0a(TPosition::A2, l0_slot * 32768, 16384);
                            const int64_t fractals = (Most(m_valid, 2) + 15) / 16;
                            for (int64_t line = 0; line < fractals; ++line) {
                                LoadData2DParams params(0, static_cast<uint8_t>((k_2 + 15) / 16), 8, 0, 0, false, 0);
                                LoadData(weights_narrow_l0a[line * ((k_2 + 15) / 16) * 256],
                                         weights_narrow_l1[k_part * 16384 + line * 256], params);
                            }
                            LocalTensor<half> v_block_l0b(TPosition::B2, l0_slot * 32768, 8192);
                            for (int64_t line = 0; line < (k_2 + 15) / 16; ++line) {
                                LoadData(v_block_l0b[line * 1024], v_block_l1[k_part * 2048 + line * 256],
                                         LoadData2DParams(0, 4, 16, 0, 0, true, 0));
                            }
                            SetFlag<HardEvent::MTE1_M>(EVENT_ID0);
                            WaitFlag<HardEvent::MTE1_M>(EVENT_ID0);
                            PipeBarrier<PIPE_M>();
                            MmadParams params(static_cast<uint16_t>(Most(m_valid, 2)), 64, static_cast<uint16_t>(k_2),
                                        0, false, k_part * 128 == 0);
                            Mmad(out_product_2_l0c, weights_narrow_l0a, v_block_l0b, params);
                            SetFlag<HardEvent::M_MTE1>(EVENT_ID1 + l0_slot);
                            l0_slot ^= 1;
                        }
                        SetFlag<HardEvent::MTE1_MTE2>(EVENT_ID1 + l1_slot);
                        l1_slot ^= 1;
                        SetFlag<HardEvent::M_FIX>(EVENT_ID0);
                        WaitFlag<HardEvent::M_FIX>(EVENT_ID0);
                        FixpipeParamsV220 params(64, static_cast<uint16_t>(m_valid),
                                    static_cast<uint16_t>((Most(m_valid, 2) + 15) / 16 * 16), 64, false);
                        Fixpipe(out_product_2_gm[step % 2 * 8192], out_product_2_l0c, params);
                        SetFlag<HardEvent::FIX_M>(EVENT_ID1 + l0c_slot);
                        l0c_slot ^= 1;
                    }
                    CrossCoreSetFlag<2, PIPE_FIX>(7);
                    if (steps >= step + 3) {
                        CrossCoreSetFlag<2, PIPE_FIX>(6);
                    }
                    const int64_t trips = trips_cell;
                    turn_cell_2 = turn + 1 - (trips >= trip + 2);
                    trip_cell_2 = trip * (trips >= trip + 2) + (trips >= trip + 2);
                }
            }
        }

        WaitFlag<HardEvent::FIX_M>(EVENT_ID1);
        WaitFlag<HardEvent::FIX_M>(EVENT_ID2);
        WaitFlag<HardEvent::MTE1_MTE2>(EVENT_ID1);
        WaitFlag<HardEvent::MTE1_MTE2>(EVENT_ID2);
        WaitFlag<HardEvent::M_MTE1>(EVENT_ID1);
        WaitFlag<HardEvent::M_MTE1>(EVENT_ID2);
    }
    if ASCEND_IS_AIV {
        const int64_t q_dim0 = extents->q_dim0;
        const int64_t q_dim2 = extents->q_dim2;
        const int64_t k_dim2 = extents->k_dim2;
        const int64_t out_dim2 = extents->out_dim2;
        const int64_t core = GetBlockIdx();
        const int64_t blocks = GetBlockNum();
        const int64_t sub_block = GetSubBlockIdx();
        GlobalTensor<float> scores_product_gm;
        scores_product_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(workspace + core / 2 * 458752));
        GlobalTensor<float> scalars_gm;
        scalars_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(scalars));
        GlobalTensor<half> weights_narrow_gm;
        weights_narrow_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(workspace + core / 2 * 458752 + 262144));
        GlobalTensor<float> out_product_2_gm;
        out_product_2_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(workspace + core / 2 * 458752 + 393216));
        GlobalTensor<half> out_gm;
        out_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(out));

        uint32_t ub_slot = 0;
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID2);
        const int64_t group = core / 2;
        int64_t trips_cell = 1;
        int64_t steps_cell = 0;
        for (int64_t turn = 0; turn < (q_dim0 * ((q_dim2 + 127) / 128) * 4 + blocks * 2 - group - 1) / (blocks * 2) + (q_dim0 * ((q_dim2 + 127) / 128) * 4 + group) / (blocks * 2); ++turn) {
            trips_cell = 1;
            trips_cell = Most((k_dim2 + 255) / 256, 1);
            const int64_t trips = trips_cell;
            const int64_t steps = steps_cell;
            steps_cell = trips + steps;
        }
        const int64_t steps = steps_cell;
        if (steps > 0) {
            // attention_impl.py:158: if pypto.is_loop_begin(t_idx):
            LocalTensor<float> scores_max_kept_ub(TPosition::VECCALC, 134144, 64);
            LocalTensor<float> weights_sum_kept_ub(TPosition::VECCALC, 134400, 256);
            LocalTensor<float> out_product_kept_ub(TPosition::VECCALC, 135424, 4096);
            LocalTensor<float> rescale_kept_ub(TPosition::VECCALC, 151808, 256);
            int64_t turn_cell = 0;
            int64_t trip_cell = 0;
            int64_t turn_cell_2 = 0;
            int64_t trip_cell_2 = 0;
            for (int64_t beat = 0; beat < steps + 2; ++beat) {
                if (steps > beat) {
                    const int64_t turn = turn_cell;
                    const int64_t trip = trip_cell;
                    const int64_t task = q_dim0 * ((q_dim2 + 127) / 128) * 4 - blocks * turn - Most(group + turn % 2 - blocks * (turn % 2), blocks * (turn % 2) - group - turn % 2) - 1;
                    const int64_t s_idx = Remainder(task, (q_dim2 + 127) / 128);
                    trips_cell = 1;
                    CrossCoreWaitFlag(3);
                    if (beat >= 2) {
                        CrossCoreWaitFlag(6);
                    }
                    trips_cell = Most((k_dim2 + 255) / 256, 1);
                    if (Most((k_dim2 + 255) / 256, 1) > trip) {
                        int64_t trip_cell_3 = trip;
                        const int64_t t_idx = trip_cell_3;
                        if (t_idx == 0) {

                            // Stage: scores_max from constants, in tiles of 64
                            const int64_t valid = Least(q_dim2 - s_idx * 128, 128);
                            if (Least((valid + 63) / 64 - sub_block, 1) > 0) {
                                const int64_t columns = Most(Least(valid - sub_block * 64, 64), 0);
                                WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                                // attention_impl.py:158: if pypto.is_loop_begin(t_idx):
                                LocalTensor<float> constant_ub(TPosition::VECCALC, ub_slot * 67072, 64);
                                SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                                WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                                Duplicate(constant_ub.ReinterpretCast<int32_t>(), -8388608,
                                          static_cast<int32_t>(Most(Least(valid - sub_block * 64, 64), 1)));
                                PipeBarrier<PIPE_V>();
                                if (columns > 0) {
                                    DataCopy(scores_max_kept_ub, constant_ub,
                                             static_cast<uint32_t>((columns + 7) / 8 * 8));
                                }
                                SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                                WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                                SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                                ub_slot ^= 1;
                            }

                            // Stage: weights_sum from constants, in tiles of 64
                            if (Least((valid + 63) / 64 - sub_block, 1) > 0) {
                                const int64_t columns = Most(Least(valid - sub_block * 64, 64), 0);
                                WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                                // attention_impl.py:158: if pypto.is_loop_begin(t_idx):
                                LocalTensor<float> constant_ub(TPosition::VECCALC, ub_slot * 67072, 64);
                                SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                                WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                                Duplicate(constant_ub, 0.0f,
                                          static_cast<int32_t>(Most(Least(valid - sub_block * 64, 64), 1)));
                                PipeBarrier<PIPE_V>();
                                if (columns > 0) {
                                    DataCopy(weights_sum_kept_ub[turn % 4 * 64], constant_ub,
                                             static_cast<uint32_t>((columns + 7) / 8 * 8));
                                }
                                SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                                WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                                SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                                ub_slot ^= 1;
                            }
                        }

                        // Stage: rescale, weights_narrow, scores_max, weights_sum from scores_product, scalars, scores_max, weights_sum, in tiles of 32 x 256
                        const int64_t valid = Least(q_dim2 - s_idx * 128, 128);
                        const int64_t valid_2 = Least(k_dim2 - t_idx * 256, 256);
                        for (int64_t row_tile = 0; row_tile < Least((valid + 31) / 32 - sub_block * 2, 2); ++row_tile) {
                            const int64_t rows = Least(valid - sub_block * 64 - row_tile * 32, 32);
                            const int64_t grains = (Most(valid_2, 1) + 15) / 16;
                            WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                            // attention_impl.py:70: scores_product = pypto.matmul(q, k, pypto.DT_FP32, b_trans=True) # [128, 256]
                            LocalTensor<float> scores_product_ub(TPosition::VECCALC, ub_slot * 67072, 8192);
                            if (valid_2 > 0) {
                                DataCopyExtParams params(static_cast<uint16_t>(rows),
                                            static_cast<uint32_t>(valid_2 * 4),
                                            static_cast<uint32_t>(1024 - valid_2 * 4),
                                            static_cast<uint32_t>(grains * 2 - (valid_2 * 4 + 31) / 32), 0);
                                DataCopyPad(scores_product_ub,
                                            scores_product_gm[sub_block * 16384 + row_tile * 8192 + beat % 2 * 32768],
                                            params, DataCopyPadExtParams<float>());
                            }
                            // attention_impl.py:137: scale = pypto.view(scalars, [1, 1], [0, 0]) # [1, 1]
                            LocalTensor<float> scale_expanded_ub(TPosition::VECCALC, ub_slot * 67072 + 32768, 64);
                            if (valid_2 > 0) {
                                DataCopyPad(scale_expanded_ub, scalars_gm, DataCopyExtParams(1, 4, 0, 0, 0),
                                            DataCopyPadExtParams<float>());
                            }
                            // attention_impl.py:73: scores = scores_product * scale_expanded # [128, 256]
                            LocalTensor<float> scale_expanded_blocks_ub(TPosition::VECCALC, ub_slot * 67072 + 33024, 64);
                            SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                            WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                            Brcb(scale_expanded_blocks_ub, scale_expanded_ub, 1, BrcbRepeatParams(1, 8));
                            LocalTensor<float> scores_ub(TPosition::VECCALC, ub_slot * 67072, 8192);
                            PipeBarrier<PIPE_V>();
                            if (grains * rows * 16 / 64 > 0) {
                                Mul(scores_ub, scores_product_ub, scale_expanded_blocks_ub, 64,
                                    static_cast<uint8_t>(grains * rows * 16 / 64),
                                    BinaryRepeatParams(1, 1, 0, 8, 8, 0));
                            }
                            PipeBarrier<PIPE_V>();
                            if (grains * rows * 16 % 64 > 0) {
                                Mul(scores_ub[grains * rows * 16 / 64 * 64],
                                    scores_product_ub[grains * rows * 16 / 64 * 64], scale_expanded_blocks_ub,
                                    static_cast<uint64_t>(grains * rows * 16 % 64), 1,
                                    BinaryRepeatParams(1, 1, 0, 8, 8, 0));
                            }
                            // attention_impl.py:85: weights_maximum = pypto.maximum(scores_max, pypto.amax(scores, -1, keepdim=True)) # [128, 1]
                            LocalTensor<float> amax_ub(TPosition::VECCALC, ub_slot * 67072 + 32768, 64);
                            LocalTensor<float> lanes_ub(TPosition::VECCALC, ub_slot * 67072 + 33024, 2048);
                            PipeBarrier<PIPE_V>();
                            if (grains * 16 == valid_2 && valid_2 % 256 == 0) {
                                LocalTensor<float> halved_ub(TPosition::VECCALC, ub_slot * 67072 + 41216, 4096);
                                Max(halved_ub, scores_ub, scores_ub[64], 64,
                                    static_cast<uint8_t>(grains * rows * 16 / 128),
                                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                                LocalTensor<float> halved_ub_2(TPosition::VECCALC, ub_slot * 67072 + 57856, 2048);
                                PipeBarrier<PIPE_V>();
                                Max(halved_ub_2, halved_ub, halved_ub[64], 64,
                                    static_cast<uint8_t>(grains * rows * 8 / 128),
                                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                                Duplicate(lanes_ub.ReinterpretCast<int32_t>(), -8388608,
                                          static_cast<int32_t>(rows * 64));
                                PipeBarrier<PIPE_V>();
                                if ((valid_2 / 2 / 2 + 63) / 64 > 0) {
                                    BinaryRepeatParams params(1, 1, 1, 8, static_cast<uint8_t>(grains * 16 / 32), 8);
                                    Max(lanes_ub, halved_ub_2, lanes_ub, static_cast<uint64_t>(valid_2 / 2 / 2),
                                        static_cast<uint8_t>(rows), params);
                                }
                            } else {
                                Duplicate(lanes_ub.ReinterpretCast<int32_t>(), -8388608,
                                          static_cast<int32_t>(rows * 64));
                                PipeBarrier<PIPE_V>();
                                if (grains * 16 / 64 > rows) {
                                    if (valid_2 / 64 > 0) {
                                        for (int64_t row = 0; row < rows; ++row) {
                                            Max(lanes_ub[row * 64], scores_ub[grains * row * 16], lanes_ub[row * 64],
                                                64, static_cast<uint8_t>(valid_2 / 64),
                                                BinaryRepeatParams(1, 1, 1, 0, 8, 0));
                                        }
                                    }
                                    PipeBarrier<PIPE_V>();
                                    if (valid_2 % 64 > 0) {
                                        for (int64_t row = 0; row < rows; ++row) {
                                            Max(lanes_ub[row * 64], scores_ub[grains * row * 16 + valid_2 / 64 * 64],
                                                lanes_ub[row * 64], static_cast<uint64_t>(valid_2 % 64), 1,
                                                BinaryRepeatParams(1, 1, 1, 0, 8, 0));
                                        }
                                    }
                                } else {
                                    for (int64_t chunk = 0; chunk < (valid_2 + 63) / 64; ++chunk) {
                                        PipeBarrier<PIPE_V>();
                                        BinaryRepeatParams params(1, 1, 1, 8, static_cast<uint8_t>(grains * 2), 8);
                                        Max(lanes_ub, scores_ub[chunk * 64], lanes_ub,
                                            static_cast<uint64_t>(Least(valid_2 - chunk * 64, 64)),
                                            static_cast<uint8_t>(rows), params);
                                    }
                                }
                            }
                            PipeBarrier<PIPE_V>();
                            WholeReduceMax(amax_ub, lanes_ub, 64, static_cast<int32_t>(rows), 1, 1, 8,
                                        ReduceOrder::ORDER_ONLY_VALUE);
                            LocalTensor<float> scores_max_ub(TPosition::VECCALC, ub_slot * 67072 + 33024, 64);
                            PipeBarrier<PIPE_V>();
                            DataCopy(scores_max_ub, scores_max_kept_ub[row_tile * 32],
                                     static_cast<uint32_t>((rows + 7) / 8 * 8));
                            LocalTensor<float> weights_maximum_ub(TPosition::VECCALC, ub_slot * 67072 + 32768, 64);
                            PipeBarrier<PIPE_V>();
                            Max(weights_maximum_ub, scores_max_ub, amax_ub, static_cast<int32_t>(rows));
                            // attention_impl.py:86: shift = pypto.maximum(weights_maximum, -3.4028235e38) # [128, 1]
                            LocalTensor<float> shift_ub(TPosition::VECCALC, ub_slot * 67072 + 33280, 64);
                            PipeBarrier<PIPE_V>();
                            Maxs(shift_ub, weights_maximum_ub, -3.4028235e+38f, static_cast<int32_t>(rows));
                            // attention_impl.py:87: weights = pypto.exp(scores - shift) # [128, 256]
                            LocalTensor<float> shift_blocks_ub(TPosition::VECCALC, ub_slot * 67072 + 33536, 256);
                            PipeBarrier<PIPE_V>();
                            Brcb(shift_blocks_ub, shift_ub, static_cast<uint8_t>((rows + 7) / 8),
                                 BrcbRepeatParams(1, 8));
                            LocalTensor<float> sub_ub(TPosition::VECCALC, ub_slot * 67072, 8192);
                            PipeBarrier<PIPE_V>();
                            if (grains * 16 / 64 > rows) {
                                if (grains * 16 / 64 > 0) {
                                    for (int64_t row = 0; row < rows; ++row) {
                                        Sub(sub_ub[grains * row * 16], scores_ub[grains * row * 16],
                                            shift_blocks_ub[row * 8], 64, static_cast<uint8_t>(grains * 16 / 64),
                                            BinaryRepeatParams(1, 1, 0, 8, 8, 0));
                                    }
                                }
                                PipeBarrier<PIPE_V>();
                                if (grains * 16 % 64 > 0) {
                                    for (int64_t row = 0; row < rows; ++row) {
                                        Sub(sub_ub[grains * row * 16 + grains * 16 / 64 * 64],
                                            scores_ub[grains * row * 16 + grains * 16 / 64 * 64],
                                            shift_blocks_ub[row * 8], static_cast<uint64_t>(grains * 16 % 64), 1,
                                            BinaryRepeatParams(1, 1, 0, 8, 8, 0));
                                    }
                                }
                            } else {
                                for (int64_t chunk = 0; chunk < (grains * 16 + 63) / 64; ++chunk) {
                                    BinaryRepeatParams params(1, 1, 0, static_cast<uint8_t>(grains * 2),
                                                static_cast<uint8_t>(grains * 2), 1);
                                    Sub(sub_ub[chunk * 64], scores_ub[chunk * 64], shift_blocks_ub,
                                        static_cast<uint64_t>(Least(grains * 16 - chunk * 64, 64)),
                                        static_cast<uint8_t>(rows), params);
                                }
                            }
                            LocalTensor<float> weights_ub(TPosition::VECCALC, ub_slot * 67072, 8192);
                            PipeBarrier<PIPE_V>();
                            Exp(weights_ub, sub_ub, static_cast<int32_t>(grains * rows * 16));
                            // attention_impl.py:88: rescale = pypto.exp(scores_max - shift) # [128, 1]
                            LocalTensor<float> sub_ub_2(TPosition::VECCALC, ub_slot * 67072 + 33024, 64);
                            Sub(sub_ub_2, scores_max_ub, shift_ub, static_cast<int32_t>(rows));
                            LocalTensor<float> rescale_ub(TPosition::VECCALC, ub_slot * 67072 + 33024, 64);
                            PipeBarrier<PIPE_V>();
                            Exp(rescale_ub, sub_ub_2, static_cast<int32_t>(rows));
                            // attention_impl.py:89: out_sum = weights_sum * rescale + pypto.sum(weights, -1, keepdim=True) # [128, 1]
                            LocalTensor<float> weights_sum_ub(TPosition::VECCALC, ub_slot * 67072 + 33280, 64);
                            DataCopy(weights_sum_ub, weights_sum_kept_ub[row_tile * 32 + turn % 4 * 64],
                                     static_cast<uint32_t>((rows + 7) / 8 * 8));
                            LocalTensor<float> mul_ub(TPosition::VECCALC, ub_slot * 67072 + 33280, 64);
                            PipeBarrier<PIPE_V>();
                            Mul(mul_ub, weights_sum_ub, rescale_ub, static_cast<int32_t>(rows));
                            LocalTensor<float> sum_ub(TPosition::VECCALC, ub_slot * 67072 + 33536, 64);
                            LocalTensor<float> lanes_ub_2(TPosition::VECCALC, ub_slot * 67072 + 34048, 2048);
                            if (grains * 16 == valid_2 && valid_2 % 256 == 0) {
                                LocalTensor<float> halved_ub(TPosition::VECCALC, ub_slot * 67072 + 42240, 4096);
                                Add(halved_ub, weights_ub, weights_ub[64], 64,
                                    static_cast<uint8_t>(grains * rows * 16 / 128),
                                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                                LocalTensor<float> halved_ub_2(TPosition::VECCALC, ub_slot * 67072 + 58880, 2048);
                                PipeBarrier<PIPE_V>();
                                Add(halved_ub_2, halved_ub, halved_ub[64], 64,
                                    static_cast<uint8_t>(grains * rows * 8 / 128),
                                    BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                                Duplicate(lanes_ub_2, 0.0f, static_cast<int32_t>(rows * 64));
                                PipeBarrier<PIPE_V>();
                                if ((valid_2 / 2 / 2 + 63) / 64 > 0) {
                                    BinaryRepeatParams params(1, 1, 1, 8, static_cast<uint8_t>(grains * 16 / 32), 8);
                                    Add(lanes_ub_2, halved_ub_2, lanes_ub_2, static_cast<uint64_t>(valid_2 / 2 / 2),
                                        static_cast<uint8_t>(rows), params);
                                }
                            } else {
                                Duplicate(lanes_ub_2, 0.0f, static_cast<int32_t>(rows * 64));
                                PipeBarrier<PIPE_V>();
                                if (grains * 16 / 64 > rows) {
                                    if (valid_2 / 64 > 0) {
                                        for (int64_t row = 0; row < rows; ++row) {
                                            Add(lanes_ub_2[row * 64], weights_ub[grains * row * 16],
                                                lanes_ub_2[row * 64], 64, static_cast<uint8_t>(valid_2 / 64),
                                                BinaryRepeatParams(1, 1, 1, 0, 8, 0));
                                        }
                                    }
                                    PipeBarrier<PIPE_V>();
                                    if (valid_2 % 64 > 0) {
                                        for (int64_t row = 0; row < rows; ++row) {
                                            Add(lanes_ub_2[row * 64],
                                                weights_ub[grains * row * 16 + valid_2 / 64 * 64],
                                                lanes_ub_2[row * 64], static_cast<uint64_t>(valid_2 % 64), 1,
                                                BinaryRepeatParams(1, 1, 1, 0, 8, 0));
                                        }
                                    }
                                } else {
                                    for (int64_t chunk = 0; chunk < (valid_2 + 63) / 64; ++chunk) {
                                        PipeBarrier<PIPE_V>();
                                        BinaryRepeatParams params(1, 1, 1, 8, static_cast<uint8_t>(grains * 2), 8);
                                        Add(lanes_ub_2, weights_ub[chunk * 64], lanes_ub_2,
                                            static_cast<uint64_t>(Least(valid_2 - chunk * 64, 64)),
                                            static_cast<uint8_t>(rows), params);
                                    }
                                }
                            }
                            PipeBarrier<PIPE_V>();
                            WholeReduceSum(sum_ub, lanes_ub_2, 64, static_cast<int32_t>(rows), 1, 1, 8);
                            LocalTensor<float> out_sum_ub(TPosition::VECCALC, ub_slot * 67072 + 33280, 64);
                            PipeBarrier<PIPE_V>();
                            Add(out_sum_ub, mul_ub, sum_ub, static_cast<int32_t>(rows));
                            // attention_impl.py:102: weights_narrow = pypto.cast(weights, v.dtype) # [128, 256]
                            LocalTensor<half> weights_narrow_ub(TPosition::VECCALC, ub_slot * 67072 + 33536, 8192);
                            PipeBarrier<PIPE_V>();
                            Cast(weights_narrow_ub, weights_ub, RoundMode::CAST_RINT,
                                 static_cast<uint32_t>(grains * rows * 16));
                            // attention_impl.py:88: rescale = pypto.exp(scores_max - shift) # [128, 1]
                            DataCopy(rescale_kept_ub[row_tile * 32 + beat % 4 * 64], rescale_ub,
                                     static_cast<uint32_t>((rows + 7) / 8 * 8));
                            SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                            WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                            if (valid_2 > 0) {
                                // attention_impl.py:102: weights_narrow = pypto.cast(weights, v.dtype) # [128, 256]
                                DataCopyExtParams params(static_cast<uint16_t>(rows),
                                            static_cast<uint32_t>(valid_2 * 2),
                                            static_cast<uint32_t>(grains - (valid_2 * 2 + 31) / 32),
                                            static_cast<uint32_t>(512 - valid_2 * 2), 0);
                                DataCopyPad(weights_narrow_gm[sub_block * 16384 + row_tile * 8192 + beat % 2 * 32768],
                                            weights_narrow_ub, params);
                            }
                            // attention_impl.py:151: for t_idx in pypto.loop(
                            DataCopy(scores_max_kept_ub[row_tile * 32], weights_maximum_ub,
                                     static_cast<uint32_t>((rows + 7) / 8 * 8));
                            DataCopy(weights_sum_kept_ub[row_tile * 32 + turn % 4 * 64], out_sum_ub,
                                     static_cast<uint32_t>((rows + 7) / 8 * 8));
                            SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                            WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                            SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                            ub_slot ^= 1;
                        }
                    }
                    CrossCoreSetFlag<2, PIPE_MTE3>(5);
                    if (steps >= beat + 3) {
                        CrossCoreSetFlag<2, PIPE_MTE3>(4);
                    }
                    const int64_t trips = trips_cell;
                    turn_cell = turn + 1 - (trips >= trip + 2);
                    trip_cell = trip * (trips >= trip + 2) + (trips >= trip + 2);
                }
                PipeBarrier<PIPE_V>();
                if (beat >= 2) {
                    const int64_t step = beat - 2;
                    const int64_t turn = turn_cell_2;
                    const int64_t trip = trip_cell_2;
                    const int64_t task = q_dim0 * ((q_dim2 + 127) / 128) * 4 - blocks * turn - Most(group + turn % 2 - blocks * (turn % 2), blocks * (turn % 2) - group - turn % 2) - 1;
                    const int64_t b_idx = Quotient(task, (q_dim2 + 127) / 128 * 4);
                    const int64_t j_idx = Quotient(task, (q_dim2 + 127) / 128) % 4;
                    const int64_t s_idx = Remainder(task, (q_dim2 + 127) / 128);
                    trips_cell = 1;
                    CrossCoreWaitFlag(7);
                    trips_cell = Most((k_dim2 + 255) / 256, 1);
                    if (Most((k_dim2 + 255) / 256, 1) > trip) {
                        int64_t trip_cell_3 = trip;
                        const int64_t t_idx = trip_cell_3;
                        if (t_idx == 0) {

                            // Stage: out_product from constants, in tiles of 4096
                            if (Least((Least(q_dim2 - s_idx * 128, 128) * 64 + 4095) / 4096 - sub_block, 1) > 0) {
                                const int64_t columns = Most(Least(Least(q_dim2 - s_idx * 128, 128) * 64 - sub_block * 4096, 4096), 0);
                                WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                                // attention_impl.py:158: if pypto.is_loop_begin(t_idx):
                                LocalTensor<float> constant_ub(TPosition::VECCALC, ub_slot * 67072, 4096);
                                SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                                WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                                Duplicate(constant_ub, 0.0f,
                                          static_cast<int32_t>(Most(Least(Least(q_dim2 - s_idx * 128, 128) * 64 - sub_block * 4096, 4096), 1)));
                                PipeBarrier<PIPE_V>();
                                if (columns > 0) {
                                    DataCopy(out_product_kept_ub, constant_ub,
                                             static_cast<uint32_t>((columns + 7) / 8 * 8));
                                }
                                SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                                WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                                SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                                ub_slot ^= 1;
                            }
                        }

                        // Stage: out_product from out_product, rescale, out_product_2, in tiles of 64 x 64
                        const int64_t valid = Least(q_dim2 - s_idx * 128, 128);
                        if (Least((valid + 63) / 64 - sub_block, 1) > 0) {
                            const int64_t rows = Most(Least(valid - sub_block * 64, 64), 0);
                            WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                            // attention_impl.py:104: out_product_2 = pypto.matmul(weights_narrow, v, pypto.DT_FP32) # [128, 64]
                            LocalTensor<float> out_product_2_ub(TPosition::VECCALC, ub_slot * 67072 + 256, 4096);
                            if (rows > 0) {
                                DataCopyPad(out_product_2_ub, out_product_2_gm[sub_block * 4096 + step % 2 * 8192],
                                            DataCopyExtParams(static_cast<uint16_t>(rows), 256, 0, 0, 0),
                                            DataCopyPadExtParams<float>());
                            }
                            // attention_impl.py:106: out_sum = out_product * rescale + out_product_2 # [128, 64]
                            LocalTensor<float> out_product_ub(TPosition::VECCALC, ub_slot * 67072 + 16896, 4096);
                            SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                            WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                            PipeBarrier<PIPE_V>();
                            if (rows > 0) {
                                DataCopy(out_product_ub, out_product_kept_ub,
                                         DataCopyParams(static_cast<uint16_t>(rows), 8, 0, 0));
                            }
                            // attention_impl.py:88: rescale = pypto.exp(scores_max - shift) # [128, 1]
                            LocalTensor<float> rescale_ub(TPosition::VECCALC, ub_slot * 67072, 64);
                            if (rows > 0) {
                                DataCopy(rescale_ub, rescale_kept_ub[step % 4 * 64],
                                         static_cast<uint32_t>((rows + 7) / 8 * 8));
                            }
                            // attention_impl.py:106: out_sum = out_product * rescale + out_product_2 # [128, 64]
                            LocalTensor<float> rescale_blocks_ub(TPosition::VECCALC, ub_slot * 67072 + 33536, 512);
                            PipeBarrier<PIPE_V>();
                            Brcb(rescale_blocks_ub, rescale_ub,
                                 static_cast<uint8_t>((Most(Least(valid - sub_block * 64, 64), 1) + 7) / 8),
                                 BrcbRepeatParams(1, 8));
                            LocalTensor<float> mul_ub(TPosition::VECCALC, ub_slot * 67072 + 16896, 4096);
                            PipeBarrier<PIPE_V>();
                            Mul(mul_ub, out_product_ub, rescale_blocks_ub, 64,
                                static_cast<uint8_t>(Most(Least(valid - sub_block * 64, 64), 1)),
                                BinaryRepeatParams(1, 1, 0, 8, 8, 1));
                            LocalTensor<float> out_sum_ub(TPosition::VECCALC, ub_slot * 67072 + 16896, 4096);
                            PipeBarrier<PIPE_V>();
                            Add(out_sum_ub, mul_ub, out_product_2_ub,
                                static_cast<int32_t>(Most(Least(valid - sub_block * 64, 64), 1) * 64));
                            PipeBarrier<PIPE_V>();
                            if (rows > 0) {
                                // attention_impl.py:151: for t_idx in pypto.loop(
                                DataCopy(out_product_kept_ub, out_sum_ub,
                                         DataCopyParams(static_cast<uint16_t>(rows), 8, 0, 0));
                            }
                            SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                            WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                            SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                            ub_slot ^= 1;
                        }
                    }
                    PipeBarrier<PIPE_V>();
                    if (trip + 1 == Most((k_dim2 + 255) / 256, 1)) {

                        // Stage: out from out_product, weights_sum, in tiles of 64 x 64
                        const int64_t valid = Least(q_dim2 - s_idx * 128, 128);
                        if (Least((valid + 63) / 64 - sub_block, 1) > 0) {
                            const int64_t rows = Most(Least(valid - sub_block * 64, 64), 0);
                            WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                            // attention_impl.py:117: out_ratio = out_product / weights_sum # [128, 64]
                            LocalTensor<float> out_product_ub(TPosition::VECCALC, ub_slot * 67072, 4096);
                            SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                            WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                            if (rows > 0) {
                                DataCopy(out_product_ub, out_product_kept_ub,
                                         DataCopyParams(static_cast<uint16_t>(rows), 8, 0, 0));
                            }
                            LocalTensor<float> weights_sum_ub(TPosition::VECCALC, ub_slot * 67072 + 16384, 64);
                            if (rows > 0) {
                                DataCopy(weights_sum_ub, weights_sum_kept_ub[turn % 4 * 64],
                                         static_cast<uint32_t>((rows + 7) / 8 * 8));
                            }
                            LocalTensor<float> weights_sum_blocks_ub(TPosition::VECCALC, ub_slot * 67072 + 16640, 512);
                            PipeBarrier<PIPE_V>();
                            Brcb(weights_sum_blocks_ub, weights_sum_ub,
                                 static_cast<uint8_t>((Most(Least(valid - sub_block * 64, 64), 1) + 7) / 8),
                                 BrcbRepeatParams(1, 8));
                            LocalTensor<float> out_ratio_ub(TPosition::VECCALC, ub_slot * 67072, 4096);
                            PipeBarrier<PIPE_V>();
                            Div(out_ratio_ub, out_product_ub, weights_sum_blocks_ub, 64,
                                static_cast<uint8_t>(Most(Least(valid - sub_block * 64, 64), 1)),
                                BinaryRepeatParams(1, 1, 0, 8, 8, 1));
                            // attention_impl.py:119: out_where = pypto.where(pypto.expand_clone(out_gt, [1, 64]), out_ratio, 0.0) # [128, 64]
                            LocalTensor<float> constant_ub(TPosition::VECCALC, ub_slot * 67072 + 16384, 64);
                            Duplicate(constant_ub, 0.0f, 1);
                            LocalTensor<uint8_t> mask_ub(TPosition::VECCALC, ub_slot * 67072 + 16640, 256);
                            PipeBarrier<PIPE_V>();
                            CompareScalar(mask_ub, constant_ub, static_cast<float>(k_dim2), CMPMODE::LT, 64);
                            LocalTensor<half> constant_ub_2(TPosition::VECCALC, ub_slot * 67072 + 16384, 128);
                            PipeBarrier<PIPE_V>();
                            Duplicate(constant_ub_2, static_cast<half>(1.0f), 1);
                            LocalTensor<half> choose_ub(TPosition::VECCALC, ub_slot * 67072 + 16896, 128);
                            PipeBarrier<PIPE_V>();
                            Select(choose_ub, mask_ub, constant_ub_2, static_cast<half>(0.0f),
                                   SELMODE::VSEL_TENSOR_SCALAR_MODE, 1);
                            LocalTensor<uint8_t> mask_ub_2(TPosition::VECCALC, ub_slot * 67072 + 16384, 256);
                            PipeBarrier<PIPE_V>();
                            CompareScalar(mask_ub_2, choose_ub, static_cast<half>(0.0f), CMPMODE::GT, 128);
                            LocalTensor<int32_t> constant_ub_3(TPosition::VECCALC, ub_slot * 67072 + 16640, 64);
                            Duplicate(constant_ub_3, -1, 1);
                            LocalTensor<int32_t> keeps_ub(TPosition::VECCALC, ub_slot * 67072 + 16896, 64);
                            PipeBarrier<PIPE_V>();
                            Select(keeps_ub.ReinterpretCast<float>(), mask_ub_2,
                                   constant_ub_3.ReinterpretCast<float>(), 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 1);
                            LocalTensor<int32_t> keeps_blocks_ub(TPosition::VECCALC, ub_slot * 67072 + 16384, 64);
                            PipeBarrier<PIPE_V>();
                            Brcb(keeps_blocks_ub, keeps_ub, 1, BrcbRepeatParams(1, 8));
                            LocalTensor<float> out_where_ub(TPosition::VECCALC, ub_slot * 67072, 4096);
                            PipeBarrier<PIPE_V>();
                            And(out_where_ub.ReinterpretCast<uint16_t>(), out_ratio_ub.ReinterpretCast<uint16_t>(),
                                keeps_blocks_ub.ReinterpretCast<uint16_t>(), 128,
                                static_cast<uint8_t>(Most(Least(valid - sub_block * 64, 64), 1)),
                                BinaryRepeatParams(1, 1, 0, 8, 8, 0));
                            // attention_impl.py:120: out = pypto.cast(out_where, dtype) # [128, 64]
                            LocalTensor<half> out_ub(TPosition::VECCALC, ub_slot * 67072 + 16384, 4096);
                            PipeBarrier<PIPE_V>();
                            Cast(out_ub, out_where_ub, RoundMode::CAST_RINT,
                                 static_cast<uint32_t>(Most(Least(valid - sub_block * 64, 64), 1) * 64));
                            SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                            WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                            if (rows > 0) {
                                // attention_impl.py:195: pypto.assemble(out_4d, [b_idx, j_idx, s_idx * 128, 0], out)
                                DataCopyPad(out_gm[out_dim2 * b_idx * 256 + out_dim2 * j_idx * 64 + s_idx * 8192 + sub_block * 4096],
                                            out_ub, DataCopyExtParams(static_cast<uint16_t>(rows), 128, 0, 0, 0));
                            }
                            SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                            ub_slot ^= 1;
                        }
                    }
                    if (steps >= step + 3) {
                        CrossCoreSetFlag<2, PIPE_MTE3>(8);
                    }
                    const int64_t trips = trips_cell;
                    turn_cell_2 = turn + 1 - (trips >= trip + 2);
                    trip_cell_2 = trip * (trips >= trip + 2) + (trips >= trip + 2);
                }
            }
        }

        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID2);
    }
    PipeBarrier<PIPE_ALL>();
}
