// C = A B in half, for extents that are multiples of 256. Each stage is double-buffered.
#include "kernel_operator.h"
using namespace AscendC;

constexpr uint16_t TILE_M = 128, TILE_N = 256, STEP_K = 64, PANEL_K = 256;
// As in the manual's tuned kernel, a core takes parts of 1024 x 1536; the last in a row is narrower.
constexpr uint32_t PART_DOWN = 8, PART_ACROSS = 6;

__aicore__ inline void LoadStep(const LocalTensor<half>& a0, const LocalTensor<half>& b0,
                                const LocalTensor<half>& a1, const LocalTensor<half>& b1, uint32_t k)
{
#if __NPU_ARCH__ == 3510
    LoadData(a0, a1, LoadData2DParamsV2(0, k / 16, TILE_M / 16, STEP_K / 16, TILE_M / 16, TILE_M / 16, false, 0));
    LoadData(b0, b1, LoadData2DParamsV2(k / 16, 0, STEP_K / 16, TILE_N / 16, PANEL_K / 16, TILE_N / 16, true, 0));
#else
    for (uint32_t i = 0; i < TILE_M / 16; ++i)
        LoadData(a0[16 * STEP_K * i], a1[k * TILE_M + 256 * i], LoadData2DParams(0, STEP_K / 16, TILE_M / 16, 0, 0, false, 0));
    for (uint32_t i = 0; i < STEP_K / 16; ++i)
        LoadData(b0[16 * TILE_N * i], b1[k * 16 + 256 * i], LoadData2DParams(0, TILE_N / 16, PANEL_K / 16, 0, 0, true, 0));
#endif
}

extern "C" __global__ __cube__ void matmul(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint16_t m, uint16_t n, uint16_t k)
{
    InitSocState();
    GlobalTensor<half> left, right, result;
    left.SetGlobalBuffer((__gm__ half*)a);
    right.SetGlobalBuffer((__gm__ half*)b);
    result.SetGlobalBuffer((__gm__ half*)c);
    LocalTensor<half> a1(TPosition::A1, 0, 2 * TILE_M * PANEL_K), b1(TPosition::B1, 4 * TILE_M * PANEL_K, 2 * PANEL_K * TILE_N);
    LocalTensor<half> a0(TPosition::A2, 0, 2 * TILE_M * STEP_K), b0(TPosition::B2, 0, 2 * STEP_K * TILE_N);
    LocalTensor<float> sum(TPosition::CO1, 0, TILE_M * TILE_N);
    for (int id = 0; id < 2; ++id) {
        SetFlag<HardEvent::MTE1_MTE2>(id);
        SetFlag<HardEvent::M_MTE1>(id);
    }
    SetFlag<HardEvent::FIX_M>(EVENT_ID0);
    const uint32_t down = m / TILE_M, across = n / TILE_N;
    const uint32_t partsAcross = DivCeil(across, PART_ACROSS), parts = DivCeil(down, PART_DOWN) * partsAcross;
    int panel = 0, step = 0;
    for (uint32_t turn = 0;; ++turn) {
        const uint32_t part = GetBlockIdx() + turn / (PART_DOWN * PART_ACROSS) * GetBlockNum();
        if (part >= parts) break;
        const uint64_t row = (part / partsAcross * PART_DOWN + turn % PART_DOWN) * TILE_M;
        const uint64_t column = (part % partsAcross * PART_ACROSS + turn / PART_DOWN % PART_ACROSS) * TILE_N;
        if (row >= m || column >= n) continue;
        WaitFlag<HardEvent::FIX_M>(EVENT_ID0);
        for (uint64_t start = 0; start < k; start += PANEL_K, panel ^= 1) {
            LocalTensor<half> aPanel = a1[panel * TILE_M * PANEL_K], bPanel = b1[panel * PANEL_K * TILE_N];
            WaitFlag<HardEvent::MTE1_MTE2>(panel);
            DataCopy(aPanel, left[row * k + start], Nd2NzParams(1, TILE_M, PANEL_K, 0, k, TILE_M, 1, 0));
            DataCopy(bPanel, right[start * n + column], Nd2NzParams(1, PANEL_K, TILE_N, 0, n, PANEL_K, 1, 0));
            SetFlag<HardEvent::MTE2_MTE1>(panel);
            WaitFlag<HardEvent::MTE2_MTE1>(panel);
            for (uint32_t inner = 0; inner < PANEL_K; inner += STEP_K, step ^= 1) {
                LocalTensor<half> aStep = a0[step * TILE_M * STEP_K], bStep = b0[step * STEP_K * TILE_N];
                WaitFlag<HardEvent::M_MTE1>(step);
                LoadStep(aStep, bStep, aPanel, bPanel, inner);
                SetFlag<HardEvent::MTE1_M>(step);
                WaitFlag<HardEvent::MTE1_M>(step);
                Mmad(sum, aStep, bStep, MmadParams(TILE_M, TILE_N, STEP_K, 0, false, start + inner == 0));
                SetFlag<HardEvent::M_MTE1>(step);
            }
            SetFlag<HardEvent::MTE1_MTE2>(panel);
        }
        SetFlag<HardEvent::M_FIX>(EVENT_ID0);
        WaitFlag<HardEvent::M_FIX>(EVENT_ID0);
        FixpipeParamsV220 store(TILE_N, TILE_M, TILE_M, n, false);
        store.quantPre = QuantMode_t::F322F16;
        Fixpipe(result[row * n + column], sum, store);
        SetFlag<HardEvent::FIX_M>(EVENT_ID0);
    }
    for (int id = 0; id < 2; ++id) {
        WaitFlag<HardEvent::MTE1_MTE2>(id);
        WaitFlag<HardEvent::M_MTE1>(id);
    }
    WaitFlag<HardEvent::FIX_M>(EVENT_ID0);
    PipeBarrier<PIPE_ALL>();
}
