#include "numerics.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

#include "basic_api/system.h"
#include "small_floats.h"

half::half(float value) : bits_(pypto_model::to_half(value)) {}
half::operator float() const { return pypto_model::from_half(bits_); }
bfloat16_t::bfloat16_t(float value) : bits_(pypto_model::to_bfloat(value)) {}
float AscendC::ToFloat(const bfloat16_t& value) {
    return pypto_model::float_at(pypto_model::Type::bf16, &value);
}

namespace pypto_model {
namespace {

void from_halves(const uint16_t* from, float* __restrict to, size_t count) {
    size_t i = 0;
#ifdef __F16C__
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)(from + i))));
#endif
    for (; i < count; ++i) to[i] = from_half(from[i]);
}

void to_halves(const float* __restrict from, uint16_t* to, size_t count) {
    size_t i = 0;
#ifdef __F16C__
    for (; i + 8 <= count; i += 8) {
        const __m256 x = _mm256_loadu_ps(from + i);
        if (_mm256_movemask_ps(_mm256_cmp_ps(x, x, _CMP_UNORD_Q))) break;  // it keeps payloads
        _mm_storeu_si128((__m128i*)(to + i), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
    }
#endif
    for (; i < count; ++i) to[i] = to_half(from[i]);
}

}  // namespace

void widen(Type type, const void* from, float* __restrict to, size_t count) {
    const uint16_t* halves = static_cast<const uint16_t*>(from);
    if (type == Type::f16) from_halves(halves, to, count);
    else if (type == Type::bf16)
        for (size_t i = 0; i < count; ++i) to[i] = from_bfloat(halves[i]);
    else if (contains(SMALL_FLOATS, type)) {
        const float* values = values_of(type);
        for (size_t i = 0; i < count; ++i) to[i] = values[code_at(type, (const uint8_t*)from, i)];
    } else memcpy(to, from, 4 * count);
}

void narrow(Type type, const float* __restrict from, void* to, size_t count) {
    uint16_t* halves = static_cast<uint16_t*>(to);
    if (type == Type::f16) to_halves(from, halves, count);
    else if (type == Type::bf16)
        for (size_t i = 0; i < count; ++i) halves[i] = to_bfloat(from[i]);
    else memcpy(to, from, 4 * count);
}

float float_at(Type type, const void* element) {
    if (type == Type::f32) return *static_cast<const float*>(element);
    const uint16_t raw = *static_cast<const uint16_t*>(element);
    return type == Type::f16 ? from_half(raw) : from_bfloat(raw);
}

void fill(void* to, const void* element, int size, size_t bytes) {
    with_width(size, [&](auto value) {
        memcpy(&value, element, sizeof value);
        auto* elements = static_cast<decltype(value)*>(to);
        for (size_t i = 0, count = bytes / sizeof value; i < count; ++i) elements[i] = value;
    });
}

}  // namespace pypto_model
