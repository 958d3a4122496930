// Number formats and elementary functions, written without branches so that loops vectorise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "types.h"

// For loops whose destination is one of the sources, lies before them, or is apart from them.
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace pypto_model {

template <typename To, typename From> inline To bit_cast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
inline uint32_t to_bits(float x) { return bit_cast<uint32_t>(x); }
inline float from_bits(uint32_t x) { return bit_cast<float>(x); }

inline float from_half(uint16_t h) {
    const uint32_t magnitude = uint32_t(h & 0x7FFF) << 13;
    const uint32_t quiet = magnitude > 0x0F800000 ? 1 << 22 : 0;
    const uint32_t normal = (magnitude + (magnitude >= 0x0F800000 ? 224u << 23 : 112u << 23)) | quiet;
    const uint32_t subnormal = to_bits(from_bits(magnitude + (113u << 23)) - 0x1p-14f);
    return from_bits((magnitude < 0x00800000 ? subnormal : normal) | uint32_t(h & 0x8000) << 16);
}

inline uint16_t to_half(float x) {
    const uint32_t magnitude = to_bits(x) & 0x7FFFFFFF;
    const uint32_t normal = (magnitude - (112u << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    // Adding one half leaves the multiples of 2^-24 in the low bits, rounded to even.
    const uint32_t subnormal = to_bits(from_bits(magnitude) + 0.5f) - to_bits(0.5f);
    uint32_t h = magnitude < 113u << 23 ? subnormal : normal;
    h = h > 0x7C00 ? 0x7C00 : h;
    h = magnitude > 0x7F800000 ? 0x7E00 : h;
    return uint16_t(h | (to_bits(x) >> 16 & 0x8000));
}

inline float from_bfloat(uint16_t b) { return from_bits(uint32_t(b) << 16); }

inline uint16_t to_bfloat(float x) {
    const uint32_t u = to_bits(x);
    return uint16_t((x != x ? u | 0x400000 : u + 0x7FFF + (u >> 16 & 1)) >> 16);
}

// The chip's maximum and minimum propagate NaN.
template <typename T> inline T larger(T a, T b) { return (a > b) | (a != a) ? a : b; }
template <typename T> inline T smaller(T a, T b) { return (a < b) | (a != a) ? a : b; }

// Taylor series on |r| <= ln(2) / 2, scaled in two steps so that subnormals round once.
inline float exponential(float x) {
    x = x > 89.0f ? 89.0f : x;
    x = x < -104.0f ? -104.0f : x;
    const float shifted = x * 1.44269504f + 0x1.8p23f;
    const float n = shifted - 0x1.8p23f;
    const float r = (x - n * 0.693359375f) + n * 2.12194440e-4f;
    const float tail =
        0.5f +
        r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)))));
    const float value = 1.0f + (r + r * r * tail);
    const int32_t power = int32_t(to_bits(shifted) - to_bits(0x1.8p23f)), first = power >> 1;
    return value * from_bits(uint32_t(first + 127) << 23) *
           from_bits(uint32_t(power - first + 127) << 23);
}

// ln(1 + f) = 2 atanh(s) with s = f / (2 + f), for 1 + f between sqrt(1/2) and sqrt(2).
inline float logarithm(float x) {
    const bool tiny = x < 0x1p-126f;
    const uint32_t offset = to_bits(tiny ? x * 0x1p23f : x) - 0x3F3504F3;
    const float n = float((int32_t(offset) >> 23) - (tiny ? 23 : 0));
    const float f = from_bits((offset & 0x7FFFFF) + 0x3F3504F3) - 1.0f;
    const float s = f / (2.0f + f), z = s * s, half_square = 0.5f * f * f;
    const float series = z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));
    const float value =
        n * 0.693359375f + (f - (half_square - (s * (half_square + series) - n * 2.12194440e-4f)));
    const float special = x == 0 ? -__builtin_inff() : x < 0 ? __builtin_nanf("") : x;
    return (x > 0) & (x < __builtin_inff()) ? value : special;
}

// `type` is half, bfloat16_t or float. `widen` takes the small floats too.
void widen(Type type, const void* from, float* to, size_t count);
void narrow(Type type, const float* from, void* to, size_t count);
float float_at(Type type, const void* element);

// Repeats an element over `bytes`.
void fill(void* to, const void* element, int size, size_t bytes);

// Transposes 16 rows of one block each. Each pass interleaves the two halves, which rotates the
// bits of an element's index by one place.
template <typename T> inline void transpose_16_rows(const T* from, T* to) {
    constexpr int COUNT = 512 / sizeof(T), HALF = COUNT / 2;
    alignas(64) T a[COUNT], b[COUNT];
    const auto interleave = [](const T* __restrict in, T* __restrict out) {
        _Pragma("GCC unroll 1") for (int i = 0; i < HALF; ++i) out[2 * i] = in[i], out[2 * i + 1] =
                                                                                       in[i + HALF];
    };
    interleave(from, a), interleave(a, b), interleave(b, a), interleave(a, to);
}

}  // namespace pypto_model
