// The register API's arithmetic.
#include <cmath>

#include "arithmetic.h"
#include "lanes.h"
#include "launch.h"
#include "numerics.h"
#include "reg_api/registers.h"

namespace pypto_model::reg {
namespace {

using AscendC::CMPMODE;
using AscendC::ReduceType;
using AscendC::RoundMode;

Core& begin(Site site, const char* name, int passes = 1) {
    Core& core = current();
    core.enter(site, name, false);
    core.register_passes += passes;
    return core;
}

int lanes_of(const Register& x) { return x.size / size_of(x.type); }
bool picks(const Predicate& mask, const Register& x, int lane) {
    return has(mask, lane * WIDTH / lanes_of(x));
}

bool has_junk(const Register* x, int lane, int size) {
    for (int i = 0; x && i < size; ++i)
        if (x->junk[lane * size + i]) return true;
    return false;
}

// Takes the picked lanes of `result`, and clears the others or leaves them.
void commit(Register& dst, const Register& result, const Predicate& mask, int size, bool merges) {
    for (int at = 0; at < dst.size; at += size) {
        if (has(mask, at * WIDTH / dst.size))
            memcpy(dst.bytes + at, result.bytes + at, size),
                memcpy(dst.junk + at, result.junk + at, size);
        else if (!merges) memset(dst.bytes + at, 0, size), memset(dst.junk + at, 0, size);
    }
}

// As a number that orders every type's values exactly.
long double value_at(const Register& x, int lane) {
    const uint8_t* element = x.bytes + lane * size_of(x.type);
    if (is_float(x.type)) return float_at(x.type, element);
    long double value;
    with_integer(x.type, [&](auto zero) { value = *(const decltype(zero)*)element; });
    return value;
}

void set_lane(Register& x, int lane, long double value, bool junk) {
    const int size = size_of(x.type);
    const float real = value;
    const uint64_t whole = value < 0 ? uint64_t(int64_t(value)) : uint64_t(value);
    if (is_float(x.type)) narrow(x.type, &real, x.bytes + lane * size, 1);
    else memcpy(x.bytes + lane * size, &whole, size);
    memset(x.junk + lane * size, junk ? 0xFF : 0, size);
}

TypeSet types_of(Op op) {
    if (op <= Op::Sqrt || op == Op::LeakyRelu) return FLOATS;
    if (op == Op::ShiftLeft || op == Op::ShiftRight) return INTEGERS;
    if (op == Op::Copy || op == Op::Duplicate || op == Op::Not || op == Op::And || op == Op::Or)
        return ~0u;
    if (op == Op::Div) return FLOATS | (INTEGERS & ~BITS8);
    return FLOATS | BF16 | (op == Op::Mul ? INTEGERS & ~BITS8 : INTEGERS);
}

}  // namespace

Register::Register(Type type, int registers) : type(type), size(registers * WIDTH) {
    memset(bytes, 0xFF, size), memset(junk, 0xFF, size);
}

Squeezed& squeezed() { return current().squeezed; }

Predicate leading(int lanes, int64_t count, int every) {
    Predicate mask;
    for (int i = 0; i < std::min<int64_t>(lanes, count); i += every)
        put(mask, i * WIDTH / lanes, true);
    return mask;
}

Predicate from_vector_mask(int lanes) {
    Register bits(Type::u8, 1);
    memcpy(bits.bytes, current().mask, sizeof current().mask);
    Predicate mask;
    mask_from_bits(mask, bits, lanes, 0);
    return mask;
}

void mask_from_bits(Predicate& dst, const Register& src, int lanes, int first_bit) {
    dst = {};
    for (int i = 0; i < WIDTH; ++i) {
        const int bit = first_bit + i * lanes / WIDTH;
        put(dst, i, src.bytes[bit / 8] >> bit % 8 & 1);
    }
}

void compute(Site site, const char* name, Register& dst, const Lanewise& how,
             const Predicate& mask) {
    Core& core = begin(site, name, how.op <= Op::Sqrt || how.op == Op::Div ? 4 : 1);
    core.require_type(dst.type, types_of(how.op));
    const int size = size_of(dst.type), lanes = lanes_of(dst);
    Register result = dst, other = dst;
    if (how.scalar) fill(other.bytes, how.scalar, size, dst.size);
    const uint8_t *a = how.a ? how.a->bytes : other.bytes, *b = how.b ? how.b->bytes : other.bytes;
    const auto run = [&](Op op, const uint8_t* x, const uint8_t* y) {
        Arithmetic{op, dst.type, dst.type, !how.keeps_subnormals}(result.bytes, x, y, lanes);
    };
    switch (how.extra) {
    case Extra::none: run(how.op, a, b); break;
    case Extra::Neg:
        for (int i = 0; i < lanes; ++i) set_lane(other, i, -1, false);
        run(Op::Mul, a, other.bytes);
        break;
    case Extra::Log2:
    case Extra::Log10:
        for (int i = 0; i < lanes; ++i) {
            const double x = float_at(dst.type, a + i * size);
            set_lane(result, i, how.extra == Extra::Log2 ? std::log2(x) : std::log10(x), false);
        }
        break;
    case Extra::Xor:
        for (int i = 0; i < dst.size; ++i) result.bytes[i] = a[i] ^ b[i];
        break;
    case Extra::AbsSub:
    case Extra::ExpSub:
        run(Op::Sub, a, b), run(how.extra == Extra::AbsSub ? Op::Abs : Op::Exp, result.bytes, b);
        break;
    default:
        for (int at = 0; at < dst.size; at += size)
            Arithmetic{how.op, dst.type, dst.type, true}(result.bytes + at, a + at, b + at, 1);
    }
    const bool reads_dst =
        how.op == Op::Axpy || how.op == Op::MulAddDst || how.op == Op::FusedMulAdd;
    for (int i = 0; i < lanes; ++i) {
        const bool junk = has_junk(how.a, i, size) || has_junk(how.b, i, size) ||
                          (reads_dst && has_junk(&dst, i, size));
        memset(result.junk + i * size, junk ? 0xFF : 0, size);
    }
    commit(dst, result, mask, size, how.merges);
}

void convert(Site site, Register& dst, const Register& src, const Conversion& how,
             const Predicate& mask) {
    Core& core = begin(site, "Cast");
    core.require(bits(dst.type) >= 8 && bits(src.type) >= 8,
                 "a register's Cast of 4-bit types is not modelled");
    const int to = size_of(dst.type), from = size_of(src.type);
    const int lanes = std::min(lanes_of(dst), lanes_of(src)), part = std::max(how.part, 0);
    const int dst_step = lanes_of(dst) / lanes, src_step = lanes_of(src) / lanes;
    core.require(part < std::max(dst_step, src_step) || dst_step == src_step,
                 "these types have no such RegLayout");
    const RoundMode mode = how.mode == RoundMode::UNKNOWN ? RoundMode::CAST_NONE : how.mode;
    // The trait's SatMode counts only while bit 60 of CTRL is clear.
    const int saturates = core.control >> 60 & 1 ? -1 : how.saturates;
    Register result = dst;
    if (!how.merges) memset(result.bytes, 0, dst.size), memset(result.junk, 0, dst.size);
    for (int i = 0; i < lanes; ++i) {
        const int out = i * dst_step + part % dst_step, in = i * src_step + part % src_step;
        if (!picks(mask, src, in) && !picks(mask, src, i * src_step)) continue;
        uint8_t* element = result.bytes + out * to;
        if (dst.type == src.type && is_float(dst.type)) {
            float value = float_at(src.type, src.bytes + in * from);
            pypto_model::convert(Type::f32, Type::f32, mode, 1, (uint8_t*)&value, (uint8_t*)&value,
                                 1);
            narrow(dst.type, &value, element, 1);
        } else if (saturates == 0 && to <= from && contains(INTEGERS, src.type) &&
                   contains(INTEGERS, dst.type)) {
            memcpy(element, src.bytes + in * from, to);
        } else {
            pypto_model::convert(dst.type, src.type, mode, 1, element, src.bytes + in * from, 1);
        }
        if (saturates == 1 && dst.type == Type::f16) {
            const long double value = value_at(result, out);
            set_lane(result, out, value != value ? 0 : std::clamp(value, -65504.0L, 65504.0L),
                     false);
        }
        memset(result.junk + out * to, has_junk(&src, in, from) ? 0xFF : 0, to);
    }
    dst = result;
}

void compare(Site site, Predicate& dst, CMPMODE mode, const Register& a, const Register& b,
             const Predicate& mask) {
    Core& core = begin(site, "Compare");
    core.require_type(a.type, FLOATS | BF16 | INTEGERS);
    Register other = b;
    other.type = a.type;
    Predicate result;
    for (int i = 0; i < lanes_of(a); ++i) {
        const long double x = value_at(a, i), y = value_at(other, i);
        const bool holds[] = {x<y, x> y, x == y, x <= y, x >= y, x != y};
        put(result, i * WIDTH / lanes_of(a), picks(mask, a, i) && holds[int(mode)]);
    }
    dst = result;
}

void select(Site site, Register& dst, const Register& a, const Register& b, const Predicate& mask) {
    begin(site, "Select");
    Register result = b;
    commit(result, a, mask, size_of(dst.type), true);
    dst = result;
}

void reduce(Site site, Register& dst, const Register& src, ReduceType kind, Over over,
            const Predicate& mask) {
    Core& core = begin(site, "Reduce", over == Over::repeat ? 7 : 1);
    core.require_type(src.type, FLOATS | (INTEGERS & ~BITS8));
    const int size = size_of(src.type), lanes = lanes_of(src);
    const int group = over == Over::repeat ? lanes : over == Over::block ? BLOCK / size : 2;
    memset(dst.bytes, 0, dst.size), memset(dst.junk, 0, dst.size);
    for (int first = 0; first < lanes; first += group) {
        Register partial = dst;
        bool junk = false;
        int best = -1;
        for (int i = 0; i < group; ++i) {
            const bool picked = picks(mask, src, first + i);
            const long double x = picked ? value_at(src, first + i) : 0;
            junk |= picked && has_junk(&src, first + i, size);
            set_lane(partial, i, x, false);
            const long double y = best < 0 ? 0 : value_at(partial, best);
            if (picked &&
                (best < 0 || (y == y && (x != x || (kind == ReduceType::MAX ? x > y : x < y)))))
                best = i;
        }
        if (kind == ReduceType::SUM) {
            // Neighbours are added in pairs, in the result's type.
            for (int count = group; count > 1; count /= 2)
                for (int i = 0; i < count / 2; ++i)
                    set_lane(partial, i, value_at(partial, 2 * i) + value_at(partial, 2 * i + 1),
                             false);
            best = 0;
        }
        const long double sign = kind == ReduceType::MAX ? -1 : 1;
        const long double top =
            std::ldexp(1.0L, bits(src.type) - contains(I16 | I32 | I64, src.type));
        const long double identity = is_float(src.type)                    ? sign * INFINITY
                                     : sign > 0                            ? top - 1
                                     : contains(I16 | I32 | I64, src.type) ? -top
                                                                           : 0;
        set_lane(dst, first / group, best < 0 ? identity : value_at(partial, best), junk);
        if (kind == ReduceType::SUM || over != Over::repeat) continue;
        dst.bytes[size] = std::max(best, 0);
        memset(dst.junk + size, junk ? 0xFF : 0, size);
    }
}

void count_from(Site site, Register& dst, const void* first, bool down) {
    begin(site, "Arange").require_type(dst.type, FLOATS | I8 | I16 | I32 | I64);
    memcpy(dst.bytes, first, size_of(dst.type));
    const long double start = value_at(dst, 0);
    for (int i = 0; i < lanes_of(dst); ++i)
        set_lane(dst, i, start + (down ? lanes_of(dst) - 1 - i : i), false);
}

void histogram(Site site, Register& dst, const Register& src, int first_bin, bool accumulates,
               const Predicate& mask) {
    Core& core = begin(site, "Histograms", 2);
    core.require(src.type == Type::u8 && dst.type == Type::u16,
                 "Histograms counts uint8_t into uint16_t");
    for (int i = 0; i < WIDTH; ++i) {
        if (!has(mask, i)) continue;
        if (src.junk[i]) memset(dst.junk, 0xFF, dst.size);
        for (int bin = 0; bin < 128; ++bin)
            ((uint16_t*)dst.bytes)[bin] +=
                accumulates ? src.bytes[i] <= first_bin + bin : src.bytes[i] == first_bin + bin;
    }
}

void shuffle(Site site, Register& dst, const Register& a, const Register& b, int size,
             const int* lanes) {
    begin(site, "a move between lanes");
    Register result = dst;
    for (int at = 0; at < dst.size; at += size, ++lanes) {
        const Register& src = *lanes * size < a.size ? a : b;
        const int from = *lanes * size % a.size;
        if (*lanes < 0) memset(result.bytes + at, 0, size), memset(result.junk + at, 0, size);
        else
            memcpy(result.bytes + at, src.bytes + from, size),
                memcpy(result.junk + at, src.junk + from, size);
    }
    dst = result;
}

}  // namespace pypto_model::reg
