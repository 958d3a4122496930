// batch_matmul_maxsum_kernel_npu for Ascend910B2, generated from PyPTO source
#include "kernel_operator.h"

using namespace AscendC;

struct Extents {
    int64_t query_dim0;
    int64_t doc_dim0;
    int64_t doc_dim1;
    int64_t score_dim0;
};

__aicore__ inline int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
__aicore__ inline int64_t Most(int64_t a, int64_t b) { return a > b ? a : b; }

extern "C" __global__ __mix__(1, 2) void batch_matmul_maxsum_kernel_npu(
    GM_ADDR query, GM_ADDR doc, GM_ADDR score, GM_ADDR workspace, GM_ADDR tiling)
{
    InitSocState();
    const __gm__ Extents* extents = reinterpret_cast<__gm__ Extents*>(tiling);
    if ASCEND_IS_AIC {
        const int64_t query_dim0 = extents->query_dim0;
        const int64_t doc_dim1 = extents->doc_dim1;
        const int64_t core = GetBlockIdx();
        const int64_t blocks = GetBlockNum();
        GlobalTensor<half> query_gm;
        query_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(query));
        GlobalTensor<half> doc_gm;
        doc_gm.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(doc));
        GlobalTensor<float> sim_gm;
        sim_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(workspace + core * 66048 + 512));

        uint32_t l1_slot = 0;
        SetFlag<HardEvent::MTE1_MTE2>(EVENT_ID1);
        SetFlag<HardEvent::MTE1_MTE2>(EVENT_ID2);
        uint32_t l0c_slot = 0;
        SetFlag<HardEvent::FIX_M>(EVENT_ID1);
        SetFlag<HardEvent::FIX_M>(EVENT_ID2);
        uint32_t l0_slot = 0;
        SetFlag<HardEvent::M_MTE1>(EVENT_ID1);
        SetFlag<HardEvent::M_MTE1>(EVENT_ID2);
        int64_t trips_cell = 1;
        int64_t steps_cell = 0;
        const int64_t turns = (query_dim0 + blocks - core - 1) / blocks;
        for (int64_t turn = 0; turn < turns; ++turn) {
            trips_cell = 1;
            trips_cell = Most((doc_dim1 + 255) / 256, 1);
            const int64_t trips = trips_cell;
            const int64_t steps = steps_cell;
            steps_cell = trips + steps;
        }
        const int64_t steps = steps_cell;
        if (steps > 0) {
            CrossCoreWaitFlag(0);
            CrossCoreSetFlag<2, PIPE_FIX>(1);
            int64_t turn_cell = 0;
            int64_t trip_cell = 0;
            for (int64_t beat = 0; beat < steps; ++beat) {
                const int64_t turn = turn_cell;
                const int64_t trip = trip_cell;
                const int64_t task = core + blocks * turn;
                trips_cell = 1;
                if (beat >= 2) {
                    CrossCoreWaitFlag(4);
                }
                trips_cell = Most((doc_dim1 + 255) / 256, 1);
                if (Most((doc_dim1 + 255) / 256, 1) > trip) {
                    int64_t trip_cell_2 = trip;
                    const int64_t n_idx = trip_cell_2;

                    // Stage: sim from query, doc, in tiles of 32 x 128 x 128
                    const int64_t n_valid = Least(doc_dim1 - n_idx * 256, 256);
                    if ((n_valid + 255) / 256 > 0) {
                        WaitFlag<HardEvent::MTE1_MTE2>(EVENT_ID1 + l1_slot);
                        // batch_matmul_maxsum_impl.py:59: sim = pypto.matmul(query, doc, pypto.DT_FP32, b_trans=True) # [32, 256]
                        LocalTensor<half> query_block_l1(TPosition::A1, l1_slot * 73728, 4096);
                        LocalTensor<half> doc_l1(TPosition::A1, l1_slot * 73728 + 8192, 32768);
                        DataCopy(query_block_l1, query_gm[task * 4096], Nd2NzParams(1, 32, 128, 0, 128, 32, 1, 0));
                        DataCopy(doc_l1, doc_gm[doc_dim1 * task * 128 + n_idx * 32768],
                                 Nd2NzParams(1, static_cast<uint16_t>(n_valid), 128, 0, 128, 256, 1, 0));
                        SetFlag<HardEvent::MTE2_MTE1>(EVENT_ID0);
                        WaitFlag<HardEvent::MTE2_MTE1>(EVENT_ID0);
                        for (int64_t n_part = 0; n_part < (n_valid + 127) / 128; ++n_part) {
                            const int64_t n = Least(n_valid - n_part * 128, 128);
                            WaitFlag<HardEvent::FIX_M>(EVENT_ID1 + l0c_slot);
                            LocalTensor<float> sim_l0c(TPosition::CO1, l0c_slot * 16384, 4096);
                            WaitFlag<HardEvent::M_MTE1>(EVENT_ID1 + l0_slot);
                            LocalTensor<half> query_block_l0a(TPosition::A2, l0_slot * 8192, 4096);
                            for (int64_t line = 0; line < 2; ++line) {
                                LoadData(query_block_l0a[line * 2048], query_block_l1[line * 256],
                                         LoadData2DParams(0, 8, 2, 0, 0, false, 0));
                            }
                            LocalTensor<half> doc_l0b(TPosition::B2, l0_slot * 32768, 16384);
                            const int64_t fractals = (n + 15) / 16;
                            for (int64_t line = 0; line < 8; ++line) {
                                LoadData(doc_l0b[line * fractals * 256], doc_l1[n_part * 2048 + line * 4096],
                                         LoadData2DParams(0, static_cast<uint8_t>(fractals), 1, 0, 0, false, 0));
                            }
                            SetFlag<HardEvent::MTE1_M>(EVENT_ID0);
                            WaitFlag<HardEvent::MTE1_M>(EVENT_ID0);
                            Mmad(sim_l0c, query_block_l0a, doc_l0b,
                                 MmadParams(32, static_cast<uint16_t>(n), 128, 0, false, true));
                            SetFlag<HardEvent::M_MTE1>(EVENT_ID1 + l0_slot);
                            l0_slot ^= 1;
                            SetFlag<HardEvent::M_FIX>(EVENT_ID0);
                            WaitFlag<HardEvent::M_FIX>(EVENT_ID0);
                            Fixpipe(sim_gm[n_part * 128 + beat % 2 * 8192], sim_l0c,
                                    FixpipeParamsV220(static_cast<uint16_t>(n), 32, 32, 256, false));
                            SetFlag<HardEvent::FIX_M>(EVENT_ID1 + l0c_slot);
                            l0c_slot ^= 1;
                        }
                        SetFlag<HardEvent::MTE1_MTE2>(EVENT_ID1 + l1_slot);
                        l1_slot ^= 1;
                    }
                }
                SetFlag<HardEvent::MTE2_MTE1>(EVENT_ID0);
                WaitFlag<HardEvent::MTE2_MTE1>(EVENT_ID0);
                SetFlag<HardEvent::MTE1_FIX>(EVENT_ID0);
                WaitFlag<HardEvent::MTE1_FIX>(EVENT_ID0);
                CrossCoreSetFlag<2, PIPE_FIX>(3);
                const int64_t trips = trips_cell;
                turn_cell = turn + 1 - (trips >= trip + 2);
                trip_cell = trip * (trips >= trip + 2) + (trips >= trip + 2);
            }
        }

        WaitFlag<HardEvent::MTE1_MTE2>(EVENT_ID1);
        WaitFlag<HardEvent::MTE1_MTE2>(EVENT_ID2);
        WaitFlag<HardEvent::FIX_M>(EVENT_ID1);
        WaitFlag<HardEvent::FIX_M>(EVENT_ID2);
        WaitFlag<HardEvent::M_MTE1>(EVENT_ID1);
        WaitFlag<HardEvent::M_MTE1>(EVENT_ID2);
    }
    if ASCEND_IS_AIV {
        const int64_t query_dim0 = extents->query_dim0;
        const int64_t doc_dim1 = extents->doc_dim1;
        const int64_t core = GetBlockIdx();
        const int64_t blocks = GetBlockNum();
        const int64_t sub_block = GetSubBlockIdx();
        GlobalTensor<float> best_gm;
        best_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(workspace + core / 2 * 66048));
        GlobalTensor<float> sim_gm;
        sim_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(workspace + core / 2 * 66048 + 512));
        GlobalTensor<float> score_gm;
        score_gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(score));

        uint32_t ub_slot = 0;
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID2);
        const int64_t group = core / 2;
        int64_t trips_cell = 1;
        int64_t steps_cell = 0;
        const int64_t turns = (query_dim0 + blocks - group - 1) / blocks;
        for (int64_t turn = 0; turn < turns; ++turn) {
            trips_cell = 1;
            trips_cell = Most((doc_dim1 + 255) / 256, 1);
            const int64_t trips = trips_cell;
            const int64_t steps = steps_cell;
            steps_cell = trips + steps;
        }
        const int64_t steps = steps_cell;
        if (steps > 0) {
            CrossCoreSetFlag<2, PIPE_MTE3>(0);
            CrossCoreWaitFlag(1);
            int64_t turn_cell = 0;
            int64_t trip_cell = 0;
            for (int64_t beat = 0; beat < steps; ++beat) {
                const int64_t turn = turn_cell;
                const int64_t trip = trip_cell;
                const int64_t task = blocks * turn + group;
                trips_cell = 1;
                CrossCoreWaitFlag(3);
                trips_cell = Most((doc_dim1 + 255) / 256, 1);
                if (Most((doc_dim1 + 255) / 256, 1) > trip) {
                    int64_t trip_cell_2 = trip;
                    const int64_t n_idx = trip_cell_2;
                    if (n_idx == 0) {
                        CrossCoreSetFlag<1, PIPE_MTE3>(2);
                        CrossCoreWaitFlag<1>(2);

                        // Stage: best from constants, in tiles of 16
                        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                        // batch_matmul_maxsum_impl.py:102: if pypto.is_loop_begin(n_idx):
                        LocalTensor<float> constant_ub(TPosition::VECCALC, ub_slot * 33792, 64);
                        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                        Duplicate(constant_ub.ReinterpretCast<int32_t>(), -8388608, 16);
                        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                        WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                        DataCopyPad(best_gm[sub_block * 16], constant_ub, DataCopyExtParams(1, 64, 0, 0, 0));
                        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                        ub_slot ^= 1;
                    }
                    CrossCoreSetFlag<1, PIPE_MTE3>(2);
                    CrossCoreWaitFlag<1>(2);

                    // Stage: best from sim, best, in tiles of 16 x 256
                    const int64_t valid = Least(doc_dim1 - n_idx * 256, 256);
                    const int64_t grains = (Most(valid, 1) + 7) / 8;
                    WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                    // batch_matmul_maxsum_impl.py:59: sim = pypto.matmul(query, doc, pypto.DT_FP32, b_trans=True) # [32, 256]
                    LocalTensor<float> sim_ub(TPosition::VECCALC, ub_slot * 33792, 4096);
                    if (valid > 0) {
                        DataCopyExtParams params(16, static_cast<uint32_t>(valid * 4),
                                    static_cast<uint32_t>(1024 - valid * 4),
                                    static_cast<uint32_t>(grains - (valid * 4 + 31) / 32), 0);
                        DataCopyPad(sim_ub, sim_gm[sub_block * 4096 + beat % 2 * 8192], params,
                                    DataCopyPadExtParams<float>());
                    }
                    // batch_matmul_maxsum_impl.py:70: best_maximum = pypto.maximum(best, pypto.amax(sim, -1, keepdim=True)) # [32, 1]
                    LocalTensor<float> best_ub(TPosition::VECCALC, ub_slot * 33792 + 16384, 64);
                    DataCopyPad(best_ub, best_gm[sub_block * 16], DataCopyExtParams(1, 64, 0, 0, 0),
                                DataCopyPadExtParams<float>());
                    LocalTensor<float> amax_ub(TPosition::VECCALC, ub_slot * 33792 + 16640, 64);
                    LocalTensor<float> lanes_ub(TPosition::VECCALC, ub_slot * 33792 + 17152, 1024);
                    SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                    WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                    if (grains * 8 == valid && valid % 256 == 0) {
                        LocalTensor<float> halved_ub(TPosition::VECCALC, ub_slot * 33792 + 21248, 2048);
                        Max(halved_ub, sim_ub, sim_ub[64], 64, static_cast<uint8_t>(grains),
                            BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                        LocalTensor<float> halved_ub_2(TPosition::VECCALC, ub_slot * 33792 + 29696, 1024);
                        PipeBarrier<PIPE_V>();
                        Max(halved_ub_2, halved_ub, halved_ub[64], 64, static_cast<uint8_t>(grains * 64 / 128),
                            BinaryRepeatParams(1, 1, 1, 8, 16, 16));
                        Duplicate(lanes_ub.ReinterpretCast<int32_t>(), -8388608, 1024);
                        PipeBarrier<PIPE_V>();
                        if ((valid / 2 / 2 + 63) / 64 > 0) {
                            Max(lanes_ub, halved_ub_2, lanes_ub, static_cast<uint64_t>(valid / 2 / 2), 16,
                                BinaryRepeatParams(1, 1, 1, 8, static_cast<uint8_t>(grains * 8 / 32), 8));
                        }
                    } else {
                        Duplicate(lanes_ub.ReinterpretCast<int32_t>(), -8388608, 1024);
                        for (int64_t chunk = 0; chunk < (valid + 63) / 64; ++chunk) {
                            PipeBarrier<PIPE_V>();
                            Max(lanes_ub, sim_ub[chunk * 64], lanes_ub,
                                static_cast<uint64_t>(Least(valid - chunk * 64, 64)), 16,
                                BinaryRepeatParams(1, 1, 1, 8, static_cast<uint8_t>(grains), 8));
                        }
                    }
                    PipeBarrier<PIPE_V>();
                    WholeReduceMax(amax_ub, lanes_ub, 64, 16, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
                    LocalTensor<float> best_maximum_ub(TPosition::VECCALC, ub_slot * 33792 + 16384, 64);
                    PipeBarrier<PIPE_V>();
                    Max(best_maximum_ub, best_ub, amax_ub, 16);
                    SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                    WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                    // batch_matmul_maxsum_impl.py:98: for n_idx in pypto.loop(
                    DataCopyPad(best_gm[sub_block * 16], best_maximum_ub, DataCopyExtParams(1, 64, 0, 0, 0));
                    SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                    ub_slot ^= 1;
                }
                if (trip + 1 == Most((doc_dim1 + 255) / 256, 1)) {
                    CrossCoreSetFlag<1, PIPE_MTE3>(2);
                    CrossCoreWaitFlag<1>(2);

                    // Stage: score from best, in tiles of 32
                    if (sub_block == 0) {
                        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                        // batch_matmul_maxsum_impl.py:80: score = pypto.sum(pypto.reshape(best, [1, 32]), -1, keepdim=True) # [1, 1]
                        LocalTensor<float> best_ub(TPosition::VECCALC, ub_slot * 33792, 64);
                        DataCopyPad(best_ub, best_gm, DataCopyExtParams(1, 128, 0, 0, 0),
                                    DataCopyPadExtParams<float>());
                        LocalTensor<float> score_ub(TPosition::VECCALC, ub_slot * 33792 + 256, 64);
                        SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
                        WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
                        WholeReduceSum(score_ub, best_ub, 32, 1, 1, 1, 4);
                        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
                        WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
                        // batch_matmul_maxsum_impl.py:112: pypto.assemble(score_1d, [b_idx], score)
                        DataCopyPad(score_gm[task], score_ub, DataCopyExtParams(1, 4, 0, 0, 0));
                        SetFlag<HardEvent::MTE3_MTE2>(EVENT_ID1 + ub_slot);
                        ub_slot ^= 1;
                    }
                }
                if (steps >= beat + 3) {
                    CrossCoreSetFlag<2, PIPE_MTE3>(4);
                }
                const int64_t trips = trips_cell;
                turn_cell = turn + 1 - (trips >= trip + 2);
                trip_cell = trip * (trips >= trip + 2) + (trips >= trip + 2);
            }
        }

        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID1);
        WaitFlag<HardEvent::MTE3_MTE2>(EVENT_ID2);
    }
    PipeBarrier<PIPE_ALL>();
}
