#include "arithmetic.h"

#include <cmath>
#include <type_traits>

#include "lanes.h"
#include "numerics.h"

namespace pypto_model {
namespace {

template <typename T, typename F> inline void map(T* out, const T* a, const T* b, int count, F f) {
    INDEPENDENT
    for (int i = 0; i < count; ++i) out[i] = f(a[i], b[i]);
}

// The 910B's Rsqrt and Reciprocal are rough. Its error is not published; nine bits miss the
// same bounds that the manual says it misses.
inline float roughly(float x) { return x != x ? x : from_bits((to_bits(x) + 0x4000) & ~0x7FFFu); }

// Not inlined into itself, so that a multiply and an add round twice.
__attribute__((noinline)) void on_floats(Op op, float* out, const float* a, const float* b,
                                         int count) {
    const auto each = [&](auto f) { map(out, a, b, count, f); };
    switch (op) {
    case Op::Exp: return each([](float x, float) { return exponential(x); });
    case Op::Ln: return each([](float x, float) { return logarithm(x); });
    case Op::Sqrt: return each([](float x, float) { return std::sqrt(x); });
    case Op::Rsqrt: return each([](float x, float) { return 1 / std::sqrt(x); });
    case Op::Reciprocal: return each([](float x, float) { return 1 / x; });
    case Op::Abs: return each([](float x, float) { return std::fabs(x); });
    case Op::Relu: return each([](float x, float) { return larger(x, 0.0f); });
    case Op::Add:
    case Op::Adds: return each([](float x, float y) { return x + y; });
    case Op::Sub: return each([](float x, float y) { return x - y; });
    case Op::Mul:
    case Op::Muls: return each([](float x, float y) { return x * y; });
    case Op::Div: return each([](float x, float y) { return x / y; });
    case Op::Max:
    case Op::Maxs: return each([](float x, float y) { return larger(x, y); });
    case Op::Min:
    case Op::Mins: return each([](float x, float y) { return smaller(x, y); });
    case Op::AddRelu: return each([](float x, float y) { return larger(x + y, 0.0f); });
    case Op::SubRelu: return each([](float x, float y) { return larger(x - y, 0.0f); });
    case Op::LeakyRelu: return each([](float x, float y) { return x < 0 ? x * y : x; });
    default: __builtin_unreachable();
    }
}

template <typename T> void on_integers(Op op, T* out, const T* a, const T* b, int count) {
    // Unsigned and at least as wide as int, so that overflow wraps.
    using U = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    constexpr U WIDTH = 8 * sizeof(T);
    const auto each = [&](auto f) { map(out, a, b, count, f); };
    const U shift = std::make_unsigned_t<T>(b[0]);
    switch (op) {
    case Op::Abs: return each([](T x, T) { return T(x < 0 ? -U(x) : x); });
    case Op::Relu: return each([](T x, T) { return larger(x, T(0)); });
    case Op::Add:
    case Op::Adds: return each([](T x, T y) { return T(U(x) + U(y)); });
    case Op::Sub: return each([](T x, T y) { return T(U(x) - U(y)); });
    case Op::Mul:
    case Op::Muls: return each([](T x, T y) { return T(U(x) * U(y)); });
    case Op::Div:
        return each([](T x, T y) {
            return T(y == 0 ? T(-1) : y < 0 && y == T(-1) ? -U(x) : x / y);
        });
    case Op::Max:
    case Op::Maxs: return each([](T x, T y) { return larger(x, y); });
    case Op::Min:
    case Op::Mins: return each([](T x, T y) { return smaller(x, y); });
    case Op::AddRelu: return each([](T x, T y) { return larger(T(U(x) + U(y)), T(0)); });
    case Op::SubRelu: return each([](T x, T y) { return larger(T(U(x) - U(y)), T(0)); });
    case Op::ShiftLeft: return each([=](T x, T) { return T(shift < WIDTH ? U(x) << shift : 0); });
    case Op::ShiftRight:
        return each([=](T x, T) { return T(shift < WIDTH ? x >> shift : x < 0 ? -1 : 0); });
    default: __builtin_unreachable();
    }
}

// Ops that do not care where one element ends.
bool on_bytes(Op op, uint8_t* out, const uint8_t* a, const uint8_t* b, int bytes) {
    if (op == Op::Copy) memmove(out, a, bytes);
    else if (op == Op::Duplicate) memcpy(out, b, bytes);
    else if (op == Op::Not) map(out, a, a, bytes, [](uint8_t x, uint8_t) { return uint8_t(~x); });
    else if (op == Op::And)
        map(out, a, b, bytes, [](uint8_t x, uint8_t y) { return uint8_t(x & y); });
    else if (op == Op::Or)
        map(out, a, b, bytes, [](uint8_t x, uint8_t y) { return uint8_t(x | y); });
    else return false;
    return true;
}

void flush_subnormals(Type type, float* out, const float* in, int count) {
    const float least = type == Type::f16 ? 0x1p-14f : 0x1p-126f;
    map(out, in, in, count,
        [=](float x, float) { return std::fabs(x) < least ? std::copysign(0.0f, x) : x; });
}

void multiply_add(const Arithmetic& self, uint8_t* out, const uint8_t* a, const uint8_t* b,
                  int count) {
    alignas(64) uint8_t product[8 * CHUNK];
    const bool into_dst = self.op == Op::Axpy || self.op == Op::MulAddDst;
    const Op add = self.op == Op::FusedMulAddRelu ? Op::AddRelu : Op::Add;
    Arithmetic{Op::Mul, self.dst, self.src, self.is_950}(product, a, into_dst ? b : out, count);
    Arithmetic{add, self.dst, self.dst, self.is_950}(out, product, into_dst ? out : b, count);
}

}  // namespace

bool on_strided_floats(const Arithmetic& self, uint8_t* ub, const Lanes& lanes, const Stream& dst,
                       const Stream& a, const Stream& b) {
    if (self.src != Type::f32 || !b.tensor || lanes.has_holes ||
        (lanes.last | lanes.in_last_repeat) % 8 || (self.is_950 && self.op == Op::Div))
        return false;
    typedef float Block __attribute__((vector_size(BLOCK), aligned(4)));
    const auto each = [&](auto f) {
        // Copies, which the stores cannot be thought to change.
        const Lanes extent = lanes;
        const int64_t block[] = {dst.block, a.block, b.block},
                      step[] = {dst.repeat, a.repeat, b.repeat};
        uint8_t *out = ub + dst.address, *x = ub + a.address, *y = ub + b.address;
        for (int64_t repeat = 0; repeat < extent.repeats; ++repeat) {
            const auto blocks = [&](int count) {
                for (int i = 0; i < count; ++i)
                    f(*(Block*)(out + i * block[0]), *(Block*)(x + i * block[1]),
                      *(Block*)(y + i * block[2]));
            };
            if (extent.reach(repeat) == 64) blocks(8);
            else blocks(extent.reach(repeat) / 8);
            out += step[0], x += step[1], y += step[2];
        }
        return true;
    };
    using In = const Block&;
    switch (self.op) {
    case Op::Add: return each([](Block& z, In x, In y) { z = x + y; });
    case Op::Sub: return each([](Block& z, In x, In y) { z = x - y; });
    case Op::Mul: return each([](Block& z, In x, In y) { z = x * y; });
    case Op::Div: return each([](Block& z, In x, In y) { z = x / y; });
    case Op::Max: return each([](Block& z, In x, In y) { z = (x > y) | (x != x) ? x : y; });
    case Op::Min: return each([](Block& z, In x, In y) { z = (x < y) | (x != x) ? x : y; });
    default: return false;
    }
}

void Arithmetic::operator()(uint8_t* out, const uint8_t* a, const uint8_t* b, int count) const {
    if (on_bytes(op, out, a, b, count * size_of(dst))) return;
    if (op == Op::Axpy || op == Op::MulAddDst || op == Op::FusedMulAdd || op == Op::FusedMulAddRelu)
        return multiply_add(*this, out, a, b, count);
    if (!is_float(dst))
        return with_integer(dst, [&](auto zero) {
            using T = decltype(zero);
            on_integers(op, (T*)out, (const T*)a, (const T*)b, count);
        });

    alignas(64) float wide_a[CHUNK], wide_b[CHUNK];
    const float *x = (const float*)a, *y = (const float*)b;
    float* result = dst == Type::f32 ? (float*)out : wide_a;
    if (src != Type::f32) {
        widen(src, a, wide_a, count), x = y = wide_a;
        if (op >= Op::Add) widen(src, b, wide_b, count), y = wide_b;
    }
    const bool flushes = is_950 && (op <= Op::Reciprocal || op == Op::Div);
    if (flushes) {
        flush_subnormals(src, wide_b, y, count), y = wide_b;
        flush_subnormals(src, wide_a, x, count), x = wide_a;
    }
    on_floats(op, result, x, y, count);
    if (flushes) flush_subnormals(dst, result, result, count);
    if (!is_950 && (op == Op::Rsqrt || op == Op::Reciprocal))
        map(result, result, result, count, [](float value, float) { return roughly(value); });
    if (dst != Type::f32) narrow(dst, result, out, count);
}

}  // namespace pypto_model
