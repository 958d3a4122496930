// Vector reductions.
#pragma once

#include "repeats.h"

namespace AscendC {

enum class ReduceOrder : uint8_t {
    ORDER_VALUE_INDEX,
    ORDER_INDEX_VALUE,
    ORDER_ONLY_VALUE,
    ORDER_ONLY_INDEX
};
enum class ReduceType : uint8_t { SUM, MAX, MIN };

}  // namespace AscendC

namespace pypto_model {

// What one result is taken over.
enum class Over : uint8_t { repeat, block, pair };

void reduce(Site, Over, AscendC::ReduceType, AscendC::ReduceOrder, const Extent&, const Local& dst,
            int64_t dst_stride, const Strided& src);
void reduce_all(Site, AscendC::ReduceType, bool with_index, const Extent&, const Local& dst,
                const Strided& src, const Local& scratch);
void read_last_sum(Site, void* value, int size);

}  // namespace pypto_model

namespace AscendC {

#define PYPTO_STRIDES \
    const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride
#define PYPTO_REDUCE(over, kind, order, extent)                                        \
    pypto_model::reduce(site, pypto_model::Over::over, kind, order, extent, dst.view_, \
                        dstRepStride, {&src.view_, srcBlkStride, srcRepStride})

#define PYPTO_PARTIAL_REDUCE(Mask, extent, name, over, kind)                                   \
    template <typename T, bool isSetMask = true>                                               \
    void name(PYPTO_LT(T) dst, PYPTO_LT(T) src, const int32_t repeatTime, Mask, PYPTO_STRIDES, \
              PYPTO_SITE) {                                                                    \
        PYPTO_REDUCE(over, ReduceType::kind, ReduceOrder::ORDER_ONLY_VALUE, extent);           \
    }
PYPTO_BOTH_MASKS(PYPTO_PARTIAL_REDUCE, const int32_t, BlockReduceSum, block, SUM)
PYPTO_BOTH_MASKS(PYPTO_PARTIAL_REDUCE, const int32_t, BlockReduceMax, block, MAX)
PYPTO_BOTH_MASKS(PYPTO_PARTIAL_REDUCE, const int32_t, BlockReduceMin, block, MIN)
PYPTO_BOTH_MASKS(PYPTO_PARTIAL_REDUCE, const int32_t, PairReduceSum, pair, SUM)

// The later spellings put the mask first.
#define PYPTO_TYPED_REDUCE(Mask, extent, name, over)                                           \
    template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>            \
    void name(PYPTO_LT(T) dst, PYPTO_LT(U) src, Mask, const int32_t repeatTime, PYPTO_STRIDES, \
              PYPTO_SITE) {                                                                    \
        PYPTO_REDUCE(over, reduceType, ReduceOrder::ORDER_ONLY_VALUE, extent);                 \
    }
PYPTO_BOTH_MASKS(PYPTO_TYPED_REDUCE, const int32_t, ReduceDataBlock, block)
PYPTO_BOTH_MASKS(PYPTO_TYPED_REDUCE, const int32_t, ReducePairElem, pair)

#define PYPTO_EXTREMES(Mask, extent, whole, all, kind)                                          \
    template <typename T, bool isSetMask = true>                                                \
    void whole(PYPTO_LT(T) dst, PYPTO_LT(T) src, Mask, const int32_t repeatTime, PYPTO_STRIDES, \
               ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, PYPTO_SITE) {                \
        PYPTO_REDUCE(repeat, ReduceType::kind, order, extent);                                  \
    }                                                                                           \
    template <typename T, bool isSetMask = true>                                                \
    void all(PYPTO_LT(T) dst, PYPTO_LT(T) src, PYPTO_LT(T) sharedTmpBuffer, Mask,               \
             const int32_t repeatTime, const int32_t srcRepStride, bool calIndex = false,       \
             PYPTO_SITE) {                                                                      \
        pypto_model::reduce_all(site, ReduceType::kind, calIndex, extent, dst.view_,            \
                                {&src.view_, 1, srcRepStride}, sharedTmpBuffer.view_);          \
    }
PYPTO_BOTH_MASKS(PYPTO_EXTREMES, const int32_t, WholeReduceMax, ReduceMax, MAX)
PYPTO_BOTH_MASKS(PYPTO_EXTREMES, const int32_t, WholeReduceMin, ReduceMin, MIN)

#define PYPTO_SUMS(Mask, extent, unused)                                                  \
    template <typename T, bool isSetMask = true>                                          \
    void WholeReduceSum(PYPTO_LT(T) dst, PYPTO_LT(T) src, Mask, const int32_t repeatTime, \
                        PYPTO_STRIDES, PYPTO_SITE) {                                      \
        PYPTO_REDUCE(repeat, ReduceType::SUM, ReduceOrder::ORDER_ONLY_VALUE, extent);     \
    }                                                                                     \
    template <ReduceType reduceType, typename T, typename U, bool isSetMask = true>       \
    void ReduceRepeat(PYPTO_LT(T) dst, PYPTO_LT(U) src, Mask, const int32_t repeatTime,   \
                      PYPTO_STRIDES, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX,  \
                      PYPTO_SITE) {                                                       \
        PYPTO_REDUCE(repeat, reduceType, order, extent);                                  \
    }                                                                                     \
    template <typename T, bool isSetMask = true>                                          \
    void ReduceSum(PYPTO_LT(T) dst, PYPTO_LT(T) src, PYPTO_LT(T) sharedTmpBuffer, Mask,   \
                   const int32_t repeatTime, const int32_t srcRepStride, PYPTO_SITE) {    \
        pypto_model::reduce_all(site, ReduceType::SUM, false, extent, dst.view_,          \
                                {&src.view_, 1, srcRepStride}, sharedTmpBuffer.view_);    \
    }
PYPTO_BOTH_MASKS(PYPTO_SUMS, const int32_t, )

template <typename T, bool isSetMask = true>
void ReduceSum(PYPTO_LT(T) dst, PYPTO_LT(T) src, PYPTO_LT(T) sharedTmpBuffer, const int32_t count,
               PYPTO_SITE) {
    pypto_model::reduce_all(site, ReduceType::SUM, false, pypto_model::counted(count), dst.view_,
                            {&src.view_, 1, -1}, sharedTmpBuffer.view_);
}
template <typename T>
void ReduceMax(PYPTO_LT(T) dst, PYPTO_LT(T) src, PYPTO_LT(T) sharedTmpBuffer, const int32_t count,
               bool calIndex = false, PYPTO_SITE) {
    pypto_model::reduce_all(site, ReduceType::MAX, calIndex, pypto_model::counted(count), dst.view_,
                            {&src.view_, 1, -1}, sharedTmpBuffer.view_);
}
template <typename T>
void ReduceMin(PYPTO_LT(T) dst, PYPTO_LT(T) src, PYPTO_LT(T) sharedTmpBuffer, const int32_t count,
               bool calIndex = false, PYPTO_SITE) {
    pypto_model::reduce_all(site, ReduceType::MIN, calIndex, pypto_model::counted(count), dst.view_,
                            {&src.view_, 1, -1}, sharedTmpBuffer.view_);
}

template <typename T> T GetAccVal(PYPTO_SITE) {
    T value;
    pypto_model::read_last_sum(site, &value, sizeof(T));
    return value;
}
template <typename T> T GetReduceRepeatSumSpr(PYPTO_SITE) { return GetAccVal<T>(site); }

}  // namespace AscendC
