// Scalar helpers, the limits of the number types, and the chip's special registers.
#pragma once

#include "elementwise.h"
#include "system.h"

namespace pypto_model {

void convert_scalar(Type to, Type from, AscendC::RoundMode, void* out, const void* in);
uint64_t control_bits(Site, int first, int last);
void set_control_bits(Site, int first, int last, uint64_t value);
int64_t instructions_issued();
uint32_t usable_ub_bytes();

constexpr uint64_t CONTROL_AT_START = 1ull << 60;

}  // namespace pypto_model

namespace AscendC {

template <typename T, typename U, RoundMode roundMode> U ScalarCast(T valueIn) {
    U result;
    pypto_model::convert_scalar(pypto_model::type_of<U>, pypto_model::type_of<T>, roundMode,
                                &result, &valueIn);
    return result;
}

inline int64_t CountLeadingZero(uint64_t valueIn) {
    return valueIn ? __builtin_clzll(valueIn) : 64;
}
inline int64_t CountBitsCntSameAsSignBit(int64_t valueIn) {
    return valueIn == 0 || valueIn == -1 ? -1 : __builtin_clrsbll(valueIn);
}
template <int countValue> int64_t GetBitCount(uint64_t valueIn) {
    return __builtin_popcountll(countValue ? valueIn : ~valueIn);
}
template <int countValue> int64_t GetSFFValue(uint64_t valueIn) {
    return __builtin_ffsll(countValue ? valueIn : ~valueIn) - 1;
}
inline int64_t ScalarCountLeadingZero(uint64_t valueIn) { return CountLeadingZero(valueIn); }
template <int countValue> int64_t ScalarGetCountOfValue(uint64_t valueIn) {
    return GetBitCount<countValue>(valueIn);
}
template <int countValue> int64_t ScalarGetSFFValue(uint64_t valueIn) {
    return GetSFFValue<countValue>(valueIn);
}

template <typename T> struct NumericLimits {
#define PYPTO_LIMIT(name, integer, single, halved, brain)                            \
    static T name() {                                                                \
        constexpr auto type = pypto_model::type_of<T>;                               \
        const uint64_t bits = type == pypto_model::Type::f32    ? single             \
                              : type == pypto_model::Type::f16  ? halved             \
                              : type == pypto_model::Type::bf16 ? brain              \
                                                                : uint64_t(integer); \
        return *(const T*)&bits;                                                     \
    }                                                                                \
    static void name(PYPTO_LT(T) dst, uint32_t count, PYPTO_SITE) {                  \
        Duplicate(dst, name(), count, site);                                         \
    }
    static constexpr bool signed_ = IsSameType<T, int8_t>::value || IsSameType<T, int16_t>::value ||
                                    IsSameType<T, int32_t>::value || IsSameType<T, int64_t>::value;
    static constexpr uint64_t largest_ = ~0ull >> (64 - 8 * sizeof(T) + signed_);
    PYPTO_LIMIT(Max, largest_, 0x7F7FFFFF, 0x7BFF, 0x7F7F)
    PYPTO_LIMIT(Lowest, ~largest_, 0xFF7FFFFF, 0xFBFF, 0xFF7F)
    PYPTO_LIMIT(Min, ~largest_, 0x00800000, 0x0400, 0x0080)
    PYPTO_LIMIT(Infinity, 0, 0x7F800000, 0x7C00, 0x7F80)
    PYPTO_LIMIT(NegativeInfinity, 0, 0xFF800000, 0xFC00, 0xFF80)
    PYPTO_LIMIT(QuietNaN, 0, 0x7FC00000, 0x7E00, 0x7FC0)
    PYPTO_LIMIT(SignalingNaN, 0, 0x7FA00000, 0x7D00, 0x7FA0)
    PYPTO_LIMIT(DeNormMin, 0, 1, 1, 1)
#undef PYPTO_LIMIT
};

template <int8_t startBit, int8_t endBit> int64_t GetCtrlSpr(PYPTO_SITE) {
    return pypto_model::control_bits(site, startBit, endBit);
}
template <int8_t startBit, int8_t endBit> void SetCtrlSpr(int64_t value, PYPTO_SITE) {
    pypto_model::set_control_bits(site, startBit, endBit, value);
}
template <int8_t startBit, int8_t endBit> void ResetCtrlSpr(PYPTO_SITE) {
    SetCtrlSpr<startBit, endBit>(pypto_model::CONTROL_AT_START >> startBit, site);
}

struct AscendCUtils {
#ifdef PYPTO_MORE_OF_UTILS
    PYPTO_MORE_OF_UTILS
#endif
    static void SetOverflow(uint64_t ctrlValue, PYPTO_SITE) { SetCtrlSpr<48, 48>(ctrlValue, site); }
};

// It only grows: the estimate of a launch's time is made after the launch.
inline int64_t GetSystemCycle() { return pypto_model::instructions_issued(); }

#if __NPU_ARCH__ == 3510
constexpr uint32_t GetUBSizeInBytes() { return 248 << 10; }
inline uint32_t GetRuntimeUBSize() { return pypto_model::usable_ub_bytes(); }
#endif

// Hints and marks for the vendor's profiler, which change no result.
template <typename T> void DataCachePreload(PYPTO_GT(uint64_t), const T) {}
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}
inline void PrintTimeStamp(uint32_t) {}

}  // namespace AscendC
