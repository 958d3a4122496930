// Lane-wise instructions: their rules, and how junk goes through them.
#include "arithmetic.h"
#include "banks.h"
#include "numerics.h"

namespace pypto_model {
namespace {

using AscendC::RoundMode;

struct Rule {
    const char* name;
    TypeSet on_910b, more_on_950;
    Rate rate = Rate::vector;
};

constexpr TypeSet NUMBERS = FLOATS | I16 | I32;
// In the order of Op.
constexpr Rule RULES[] = {
    {"Exp", FLOATS, 0, Rate::transcendental},
    {"Ln", FLOATS, 0, Rate::transcendental},
    {"Sqrt", FLOATS, 0, Rate::transcendental},
    {"Rsqrt", FLOATS, 0},
    {"Reciprocal", FLOATS, 0},
    {"Abs", FLOATS, I8 | I16 | I32 | I64},
    {"Relu", FLOATS | I32, I64},
    {"Not", I16 | U16, INTEGERS | FLOATS},
    {"Copy", BITS16 | BITS32, BITS8 | BITS64},
    {"Add", NUMBERS, INTEGERS | BF16},
    {"Sub", NUMBERS, INTEGERS | BF16},
    {"Mul", NUMBERS, (INTEGERS & ~BITS8) | BF16},
    {"Div", FLOATS, INTEGERS & ~BITS8, Rate::transcendental},
    {"Max", NUMBERS, INTEGERS | BF16},
    {"Min", NUMBERS, INTEGERS | BF16},
    {"And", I16 | U16, INTEGERS},
    {"Or", I16 | U16, INTEGERS},
    {"AddRelu", FLOATS | I16, 0},
    {"SubRelu", FLOATS | I16, 0},
    {"MulAddDst", FLOATS, BITS64, Rate::half_rate},
    {"FusedMulAdd", FLOATS, 0},
    {"FusedMulAddRelu", FLOATS, 0},
    {"Adds", NUMBERS, BITS8 | BITS64 | BF16},
    {"Muls", NUMBERS, BITS64 | BF16},
    {"Maxs", NUMBERS, BITS8 | BITS64 | BF16},
    {"Mins", NUMBERS, BITS8 | BITS64 | BF16},
    {"LeakyRelu", FLOATS, 0},
    {"ShiftLeft", I16 | U16 | I32 | U32, INTEGERS},
    {"ShiftRight", I16 | U16 | I32 | U32, INTEGERS},
    {"Axpy", FLOATS, BITS64},
    {"Duplicate", BITS16 | BITS32, BITS8 | BITS64 | only(Type::boolean)},
};
static_assert(std::size(RULES) == size_t(Op::Duplicate) + 1);

constexpr unsigned mode_bit(RoundMode mode) { return 1u << int(mode); }
constexpr unsigned NONE = mode_bit(RoundMode::CAST_NONE), ODD = mode_bit(RoundMode::CAST_ODD),
                   FIVE = 0x3E;

constexpr struct {
    TypeSet from, to;
    unsigned modes_on_910b, modes_on_950;
} CASTS[] = {
    {F32, F16, FIVE | ODD | NONE, FIVE | ODD | NONE},
    {F32, BF16 | I16 | I32 | I64 | F32, FIVE, FIVE},
    {F16 | BF16 | I16, F32, NONE, NONE},
    {F16, I16 | I32, FIVE, FIVE},
    {F16, BITS8 | I4, FIVE | NONE, FIVE},
    {BF16, I32, FIVE, FIVE},
    {I32, F32, FIVE | NONE, FIVE},
    {I32, I16 | I64, NONE, NONE},
    {I32, F16, FIVE | NONE, FIVE | NONE},
    {I16, F16, FIVE | NONE, FIVE},
    {BITS8 | I4, F16, NONE, NONE},
    {I64, I32, NONE, NONE},
    {I64, F32, FIVE, FIVE},
    {F16, BF16, 0, FIVE},
    {BF16, F16, 0, FIVE},
    {I4, I16 | BF16, 0, NONE},
    {I8, I16 | I32, 0, NONE},
    {U8, U16 | U32, 0, NONE},
    {I16, I4 | U8 | I32 | U32, 0, NONE},
    {U16, U8 | U32, 0, NONE},
    {I32, U8 | U16, 0, NONE},
    {U32, U8 | I16 | U16, 0, NONE},
    {FP8 | HIF8, F32, 0, NONE},
    {HIF8, F16, 0, NONE},
    {FP4, BF16, 0, NONE},
    {F32, FP8, 0, mode_bit(RoundMode::CAST_RINT)},
    {F32 | F16, HIF8, 0, mode_bit(RoundMode::CAST_ROUND)},
    {BF16, FP4, 0, FIVE},
};

// Makes a lane of `out` junk if any bit of that lane of `in` is; with `keep`, it stays junk too.
void spread_junk(uint8_t* out, int out_bits, const uint8_t* in, int in_bits, int count, bool keep) {
    if (out_bits == 4 || in_bits == 4) {
        // Half a byte is tracked with its neighbour.
        return spread_junk(out, 2 * out_bits, in, 2 * in_bits, (count + 1) / 2, keep);
    }
    with_width(out_bits / 8, [&](auto wide_out) {
        with_width(in_bits / 8, [&](auto wide_in) {
            using Out = decltype(wide_out);
            const Out kept = keep ? Out(-1) : 0;
            INDEPENDENT
            for (int i = 0; i < count; ++i)
                ((Out*)out)[i] =
                    ((const decltype(wide_in)*)in)[i] ? Out(-1) : ((Out*)out)[i] & kept;
        });
    });
}

// `in` holds the junk of both sources, and for And and Or their values too.
void pass_junk(const Arithmetic& arithmetic, bool reads_dst, uint8_t* out, uint8_t* const* in,
               int count) {
    const Op op = arithmetic.op;
    const int out_bits = bits(arithmetic.dst), in_bits = bits(arithmetic.src),
              bytes = count * in_bits / 8;
    const uint8_t *a = in[0], *b = in[1];
    if (op == Op::Copy || op == Op::Not) {
        memmove(out, a, bytes);
    } else if (op == Op::ShiftLeft || op == Op::ShiftRight) {
        arithmetic(out, a, in[3], count);
    } else if (op == Op::And || op == Op::Or) {
        // A written 0 decides an And, and a written 1 an Or.
        const uint8_t flip = op == Op::Or ? 0xFF : 0, *x = in[2], *y = in[3];
        INDEPENDENT
        for (int i = 0; i < bytes; ++i)
            out[i] = (a[i] & (b[i] | (y[i] ^ flip))) | (b[i] & (x[i] ^ flip));
    } else {
        alignas(64) uint8_t either[8 * CHUNK];
        for (int i = 0; i < bytes; ++i) either[i] = a[i] | b[i];
        spread_junk(out, out_bits, either, in_bits, count, reads_dst);
    }
}

// In counter mode Copy keeps its repeats, and the mask counts the elements of each.
void copy_counted_repeats(Site site, const Extent& extent, const Operands& operands) {
    Core& core = current();
    Local dst = *operands.dst.tensor, src = *operands.a.tensor;
    if (!lanes_of(core, extent, bits(dst.type)).repeats || is_empty(core, extent.repeats)) return;
    const uint64_t count = core.mask[0];
    for (int64_t repeat = 0; repeat < extent.repeats; ++repeat) {
        elementwise(site, Op::Copy, counted(count),
                    {{&dst, operands.dst.block, 8 * operands.dst.block},
                     {&src, operands.a.block, 8 * operands.a.block}});
        dst.address += operands.dst.repeat * BLOCK, src.address += operands.a.repeat * BLOCK;
    }
    core.mask[0] = count, core.mask[1] = 0, core.mask_counts = true;
}

}  // namespace

void elementwise(Site site, Op op, const Extent& extent, const Operands& operands) {
    Core& core = current();
    const Rule& rule = RULES[int(op)];
    if (!core.enter(site, rule.name, false)) return;
    const Type type = operands.dst.tensor->type,
               source_type = operands.a.tensor ? operands.a.tensor->type : type;
    core.require_type(type, rule.on_910b, rule.more_on_950);
    core.require(
        source_type == type || (source_type == Type::f16 && type == Type::f32),
        "the sources must have the destination's type, or be half for a float destination");
    if (op == Op::Copy) {
        if (extent.form != Extent::count) {
            core.require_range("a repeat stride",
                               std::max<int64_t>({operands.dst.repeat, operands.a.repeat, 0}), 0,
                               4095);
            if (core.mask_counts) return copy_counted_repeats(site, extent, operands);
        }
    } else {
        require_count_for_64_bits(core, extent, type);
    }
    if (op == Op::ShiftLeft || op == Op::ShiftRight)
        with_integer(type, [&](auto zero) {
            core.require_range("the shift", *static_cast<const decltype(zero)*>(operands.scalar), 0,
                               core.is_950 ? INT64_MAX : bits(type));
        });
    const Lanes lanes = lanes_of(core, extent, bits(type));
    if (!lanes.repeats) return;

    const Stream dst(operands.dst, lanes);
    const Stream a = operands.a.tensor ? Stream(operands.a, lanes) : Stream();
    const Stream b = operands.b.tensor ? Stream(operands.b, lanes) : Stream();
    core.issue(PIPE_V);
    a.touch(core, Effect::read, "the source");
    b.touch(core, Effect::read, "the second source");
    dst.touch(core, Effect::write, "the destination");
    const bool accumulates =
        op >= Op::Add && op <= Op::Min && op != Op::Div && contains(FLOATS | I32, type);
    check_overlap(core, lanes, dst, a, false);
    check_overlap(core, lanes, dst, b, accumulates);
    core.spend(rule.rate,
               lanes.repeats * (rule.rate == Rate::transcendental ? lanes.width : REPEAT),
               lanes.total(), bank_cycles(core, lanes, dst, a, b));
    if (!core.arithmetic) return;

    alignas(64) uint8_t scalars[8 * CHUNK];
    if (operands.scalar)
        fill(scalars, operands.scalar, size_of(source_type),
             std::min<int64_t>(lanes.total(), CHUNK) * size_of(source_type));
    Shadow& shadow = core.ub().shadow;
    uint8_t *data = core.ub().bytes.data(), *junk = shadow.detail();
    const Bound first = a.tensor ? Bound{data, &a} : Bound{scalars, nullptr};
    const Bound second =
        b.tensor ? Bound{data, &b} : Bound{operands.scalar ? scalars : no_junk(), nullptr};
    const Arithmetic arithmetic{op, type, source_type, core.is_950};
    const bool reads_dst = op == Op::Axpy || (op >= Op::MulAddDst && op <= Op::FusedMulAddRelu);

    if (!lanes.has_holes && a.clean(shadow) && b.clean(shadow) &&
        (!reads_dst || dst.clean(shadow))) {
        dst.mark_clean(shadow);
    } else {
        a.expand(shadow), b.expand(shadow), dst.expand(shadow);
        const auto junk_of = [&](const Stream& s) {
            return s.tensor ? Bound{junk, &s} : Bound{no_junk(), nullptr};
        };
        for_lanes(lanes, {junk, &dst}, {junk_of(a), junk_of(b), first, second},
                  [&](uint8_t* out, uint8_t* const* in, int count) {
                      pass_junk(arithmetic, reads_dst, out, in, count);
                  });
        dst.settle(shadow);
    }
    if (on_strided_floats(arithmetic, data, lanes, dst, a, b)) return;
    for_lanes(
        lanes, {data, &dst}, {first, second},
        [&](uint8_t* out, uint8_t* const* in, int count) { arithmetic(out, in[0], in[1], count); });
}

void set_dequantise_scale(float scale) { current().dequantise_scale = scale; }

void cast(Site site, RoundMode mode, const Extent& extent, const Operands& operands) {
    Core& core = current();
    if (!core.enter(site, "Cast", false)) return;
    const Type to = operands.dst.tensor->type, from = operands.a.tensor->type;
    unsigned modes = 0;
    for (const auto& rule : CASTS)
        if (contains(rule.from, from) && contains(rule.to, to))
            modes = core.is_950 ? rule.modes_on_950 : rule.modes_on_910b;
    if (!(modes & mode_bit(mode))) {
        static const char* const names[] = {"NONE",  "RINT",  "FLOOR", "CEIL",
                                            "ROUND", "TRUNC", "ODD"};
        std::string choices;
        for (int i = 0; i < 7; ++i)
            if (modes >> i & 1)
                choices +=
                    text("%s CAST_%s", choices.empty() ? " with this mode; it has" : ",", names[i]);
        core.fail("bad_argument",
                  text("the %s has no Cast from %s to %s%s", core.is_950 ? "950" : "910B",
                       name_of(from), name_of(to), choices.c_str()));
    }
    const bool scaled = from == Type::i32 && to == Type::f16;
    core.require(!scaled || core.dequantise_scale != 0,
                 "Cast from int32_t to half needs SetDeqScale first");
    const Lanes lanes = lanes_of(core, extent, std::max(bits(to), bits(from)));
    if (!lanes.repeats) return;

    if (bits(to) == 4 || bits(from) == 4) {
        const uint64_t odd_ones =
            (lanes.mask[0] ^ lanes.mask[0] >> 1) | (lanes.mask[1] ^ lanes.mask[1] >> 1);
        core.require(lanes.in_last_repeat % 2 == 0 && !(odd_ones & 0x5555555555555555),
                     "the two int4b_t or 4-bit floats of a byte must be cast together");
    }

    const Stream dst(operands.dst, lanes), src(operands.a, lanes);
    core.issue(PIPE_V);
    src.touch(core, Effect::read, "the source");
    dst.touch(core, Effect::write, "the destination");
    check_overlap(core, lanes, dst, src, false);
    core.spend(Rate::vector, lanes.repeats * REPEAT, lanes.total(),
               bank_cycles(core, lanes, dst, src));
    if (!core.arithmetic) return;

    Shadow& shadow = core.ub().shadow;
    if (!lanes.has_holes && src.clean(shadow)) {
        dst.mark_clean(shadow);
    } else {
        src.expand(shadow), dst.expand(shadow);
        for_lanes(lanes, {shadow.detail(), &dst}, {{shadow.detail(), &src}},
                  [&](uint8_t* out, uint8_t* const* in, int count) {
                      spread_junk(out, dst.bits, in[0], src.bits, count, false);
                  });
        dst.settle(shadow);
    }
    uint8_t* data = core.ub().bytes.data();
    for_lanes(lanes, {data, &dst}, {{data, &src}},
              [&](uint8_t* out, uint8_t* const* in, int count) {
                  convert(to, from, scaled ? RoundMode::CAST_RINT : mode,
                          scaled ? core.dequantise_scale : 1, out, in[0], count);
              });
}

void count_up(Site site, const Extent& extent, const Strided& operand, const void* first) {
    Core& core = current();
    if (!core.enter(site, "CreateVecIndex", false)) return;
    const Type type = operand.tensor->type;
    core.require_type(type, NUMBERS, I8 | I64);
    core.require(core.is_950 || core.queues || core.library.depth,
                 "on the 910B this call takes event ids from a TPipe, and there is none");
    const Lanes lanes = lanes_of(core, extent, bits(type));
    if (!lanes.repeats) return;
    const Stream dst(operand, lanes);
    core.issue(PIPE_V);
    dst.touch(core, Effect::write, "the destination");
    core.spend(Rate::vector, lanes.repeats * REPEAT, lanes.total());
    if (!core.arithmetic) return;

    Memory& ub = core.ub();
    for (int64_t repeat = 0; repeat < lanes.repeats; ++repeat) {
        for (int lane = lanes.first; lane < lanes.reach(repeat); ++lane) {
            if (!lanes.active(lane)) continue;
            const int64_t at = dst.at(repeat, lane), index = repeat * lanes.width + lane;
            if (is_float(type)) {
                const float value = float_at(type, first) + float(index);
                narrow(type, &value, ub.bytes.data() + at, 1);
            } else {
                with_width(size_of(type), [&](auto zero) {
                    using T = decltype(zero);
                    *(T*)(ub.bytes.data() + at) = T(*(const T*)first + index);
                });
            }
            ub.shadow.mark_clean({at, size_of(type)});
        }
    }
}

}  // namespace pypto_model
