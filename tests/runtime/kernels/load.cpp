// Loads a square matrix of half in tiles and does nothing with it. Each core takes a band of rows,
// and reads each of `slices` ranges of columns `passes` times.
#include "kernel_operator.h"
using namespace AscendC;

template <bool toL1>
__aicore__ inline void Load(GM_ADDR x, uint16_t side, uint16_t rows, uint16_t columns, int slices, int passes)
{
    InitSocState();
    GlobalTensor<half> matrix;
    matrix.SetGlobalBuffer((__gm__ half*)x);
    LocalTensor<half> tile(toL1 ? TPosition::A1 : TPosition::VECCALC, 0, rows * columns);
    const uint64_t height = side / GetBlockNum(), top = height * GetBlockIdx(), width = side / slices;
    const DataCopyParams plain(rows, columns / 16, (side - columns) / 16, 0);
    const Nd2NzParams fractals(1, rows, columns, 0, side, rows, 1, 0);
    for (int round = 0; round < slices * passes; ++round)
        for (uint64_t row = top, left = round / passes * width; row < top + height; row += rows)
            for (uint64_t column = left; column < left + width; column += columns)
                if (toL1) DataCopy(tile, matrix[row * side + column], fractals);
                else DataCopy(tile, matrix[row * side + column], plain);
    PipeBarrier<PIPE_ALL>();
}

__global__ __vector__ void to_ub(GM_ADDR x, uint16_t side, uint16_t rows, uint16_t columns, int slices, int passes)
{
    Load<false>(x, side, rows, columns, slices, passes);
}

__global__ __cube__ void to_l1(GM_ADDR x, uint16_t side, uint16_t rows, uint16_t columns, int slices, int passes)
{
    Load<true>(x, side, rows, columns, slices, passes);
}
