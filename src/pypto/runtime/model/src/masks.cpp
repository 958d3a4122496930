// Compare, which makes a bit for each lane, and Select, which follows such bits.
#include "basic_api/elementwise.h"
#include "banks.h"
#include "numerics.h"

namespace pypto_model {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

constexpr int64_t SELECT_SCRATCH = 184 << 10, SELECT_SCRATCH_SIZE = 8 << 10;

// `flags` holds 0 or 1 for each of a multiple of 8 lanes.
void pack_bits(const uint8_t* flags, uint8_t* out, int count) {
    for (int i = 0; i < count / 8; ++i)
        out[i] = uint8_t(((const uint64_t*)flags)[i] * 0x0102040810204080ull >> 56);
}

void unpack_bits(const uint8_t* in, uint8_t* flags, int count) {
    for (int i = 0; i < (count + 7) / 8; ++i)
        ((uint64_t*)flags)[i] = in[i] * 0x0101010101010101ull & 0x8040201008040201ull;
}

template <typename T>
void compare_lanes(CMPMODE mode, const T* a, const T* b, uint8_t* __restrict flags, int count) {
    // Which of less, equal and greater make it true. With a NaN none holds, so even NE is false.
    static constexpr uint8_t TRUE_FOR[] = {1, 4, 2, 3, 6, 5};
    const uint8_t less = TRUE_FOR[int(mode)] & 1, equal = TRUE_FOR[int(mode)] >> 1 & 1,
                  greater = TRUE_FOR[int(mode)] >> 2;
    for (int i = 0; i < count; ++i)
        flags[i] = ((a[i] < b[i]) & less) | ((a[i] == b[i]) & equal) | ((a[i] > b[i]) & greater);
}

// With `spoiled`, lanes whose bit there is set become all ones.
void choose(int size, uint8_t* out, const uint8_t* bits, const uint8_t* a, const uint8_t* b,
            const uint8_t* spoiled, int count) {
    alignas(64) uint8_t flags[CHUNK];
    with_width(size, [&](auto zero) {
        using T = decltype(zero);
        unpack_bits(bits, flags, count);
        INDEPENDENT
        for (int i = 0; i < count; ++i) {
            const T x = ((const T*)a)[i], y = ((const T*)b)[i];
            ((T*)out)[i] = flags[i] ? x : y;
        }
        if (!spoiled) return;
        unpack_bits(spoiled, flags, count);
        INDEPENDENT
        for (int i = 0; i < count; ++i) ((T*)out)[i] |= flags[i] ? T(-1) : T(0);
    });
}

}  // namespace

void compare(Site site, CMPMODE mode, const Extent& extent, const Operands& operands) {
    Core& core = current();
    if (!core.enter(site, operands.scalar ? "CompareScalar" : "Compare", false)) return;
    const Type type = operands.a.tensor->type;
    core.require_type(type, FLOATS | I32, INTEGERS | BF16);
    core.require(core.is_950 || type != Type::i32 || mode == CMPMODE::EQ,
                 "the 910B compares int32_t only with EQ");
    require_count_for_64_bits(core, extent, type);
    Lanes lanes = lanes_of(core, extent, bits(type));
    // Only whole repeats are compared, whatever the count or the mask.
    if (extent.form == Extent::count && lanes.in_last_repeat < lanes.width) --lanes.repeats;
    if (lanes.repeats <= 0) return;
    lanes = {lanes.repeats, lanes.width, 0, lanes.width, lanes.width, false, {}};

    const Local compare_register{};
    const bool to_memory = operands.dst.tensor;
    const Stream dst =
        Stream::of_bits(to_memory ? *operands.dst.tensor : compare_register, lanes, true);
    const Stream a(operands.a, lanes), b = operands.b.tensor ? Stream(operands.b, lanes) : Stream();
    core.issue(PIPE_V);
    a.touch(core, Effect::read, "the source");
    b.touch(core, Effect::read, "the second source");
    if (to_memory) {
        dst.touch(core, Effect::write, "the destination");
        check_overlap(core, lanes, dst, a, false);
        check_overlap(core, lanes, dst, b, false);
    }
    core.spend(Rate::vector, lanes.repeats * REPEAT, lanes.total(),
               bank_cycles(core, lanes, {}, a, b));
    if (!core.arithmetic) return;

    Shadow& shadow = core.ub().shadow;
    uint8_t *data = core.ub().bytes.data(), *junk = shadow.detail();
    alignas(64) uint8_t scalars[8 * CHUNK], flags[CHUNK];
    if (to_memory && a.clean(shadow) && b.clean(shadow)) {
        dst.mark_clean(shadow);
    } else {
        a.expand(shadow), b.expand(shadow);
        if (to_memory) dst.expand(shadow);
        for_lanes(lanes, {to_memory ? junk : core.compare_junk, &dst},
                  {{junk, &a}, {junk, b.tensor ? &b : &a}},
                  [&](uint8_t* out, uint8_t* const* in, int count) {
                      with_width(size_of(type), [&](auto zero) {
                          const auto *x = (const decltype(zero)*)in[0],
                                     *y = (const decltype(zero)*)in[1];
                          INDEPENDENT
                          for (int i = 0; i < count; ++i) flags[i] = (x[i] | y[i]) != 0;
                      });
                      pack_bits(flags, out, count);
                  });
        if (to_memory) dst.settle(shadow);
    }
    if (operands.scalar)
        fill(scalars, operands.scalar, size_of(type),
             std::min<int64_t>(lanes.total(), CHUNK) * size_of(type));
    for_lanes(lanes, {to_memory ? data : core.compare_mask, &dst},
              {{data, &a}, b.tensor ? Bound{data, &b} : Bound{scalars, nullptr}},
              [&](uint8_t* out, uint8_t* const* in, int count) {
                  if (is_float(type)) {
                      alignas(64) float x[CHUNK], y[CHUNK];
                      widen(type, in[0], x, count), widen(type, in[1], y, count);
                      compare_lanes(mode, x, y, flags, count);
                  } else {
                      with_integer(type, [&](auto zero) {
                          compare_lanes(mode, (const decltype(zero)*)in[0],
                                        (const decltype(zero)*)in[1], flags, count);
                      });
                  }
                  pack_bits(flags, out, count);
              });
}

void move_compare_mask(Site site, const Local& tensor, bool to_register) {
    Core& core = current();
    if (!core.enter(site, to_register ? "SetCmpMask" : "GetCmpMask", false)) return;
    core.expect(tensor, Hardware::UB, 16, "the tensor");
    core.issue(PIPE_V);
    const Footprint where(tensor.address, sizeof core.compare_mask);
    Memory& ub = core.touch(tensor, where, to_register ? Effect::read : Effect::write);
    core.spend(Rate::vector, REPEAT);
    ub.shadow.expand(where);
    const auto move = [&](uint8_t* memory, uint8_t* held) {
        memcpy(to_register ? held : memory + where.start, to_register ? memory + where.start : held,
               where.run);
    };
    move(ub.bytes.data(), core.compare_mask), move(ub.shadow.detail(), core.compare_junk);
    ub.shadow.settle(where);
}

void select(Site site, SELMODE mode, const Local* chooser, const Extent& extent,
            const Operands& operands) {
    Core& core = current();
    if (!core.enter(site, "Select", false)) return;
    const Type type = operands.dst.tensor->type;
    core.require_type(type, FLOATS, INTEGERS | BF16);
    core.require((mode == SELMODE::VSEL_TENSOR_SCALAR_MODE) == (operands.scalar != nullptr),
                 "VSEL_TENSOR_SCALAR_MODE goes with a scalar second source, and the other modes "
                 "with a tensor");
    core.require(chooser || mode == SELMODE::VSEL_CMPMASK_SPR,
                 "this mode without a tensor of bits is not modelled");
    require_count_for_64_bits(core, extent, type);
    const Lanes lanes = lanes_of(core, extent, bits(type));
    if (!lanes.repeats) return;

    const Stream dst(operands.dst, lanes), a(operands.a, lanes);
    const Stream b = operands.b.tensor ? Stream(operands.b, lanes) : Stream();
    const Stream picks = chooser
                             ? Stream::of_bits(*chooser, lanes, mode != SELMODE::VSEL_CMPMASK_SPR)
                             : Stream::of_bits(Local{}, lanes, false);
    core.issue(PIPE_V);
    if (chooser) picks.touch(core, Effect::read, "the tensor of bits");
    a.touch(core, Effect::read, "the source");
    b.touch(core, Effect::read, "the second source");
    dst.touch(core, Effect::write, "the destination");
    check_overlap(core, lanes, dst, a, false);
    check_overlap(core, lanes, dst, b, false);
    core.require(!chooser || !dst.overlaps(picks),
                 "illegal overlap of the destination and the tensor of bits");
    Memory& ub = core.ub();
    if (!core.is_950 && !core.library.depth && mode != SELMODE::VSEL_CMPMASK_SPR &&
        ub.poisoned > SELECT_SCRATCH) {
        const Footprint scratch(SELECT_SCRATCH, SELECT_SCRATCH_SIZE);
        core.reach(Hardware::UB, scratch.end).shadow.mark_junk(scratch);
        memset(ub.bytes.data() + scratch.start, 0xFF, scratch.run);
    }
    core.spend(Rate::vector, lanes.repeats * REPEAT, lanes.total(),
               bank_cycles(core, lanes, dst, a, b));
    if (!core.arithmetic) return;

    Shadow& shadow = ub.shadow;
    uint8_t *data = ub.bytes.data(), *junk = shadow.detail();
    const Bound bit_values{chooser ? data : core.compare_mask, &picks};
    if (chooser && !lanes.has_holes && picks.clean(shadow) && a.clean(shadow) && b.clean(shadow)) {
        dst.mark_clean(shadow);
    } else {
        a.expand(shadow), b.expand(shadow), dst.expand(shadow);
        if (chooser) picks.expand(shadow);
        for_lanes(lanes, {junk, &dst},
                  {bit_values,
                   {junk, &a},
                   b.tensor ? Bound{junk, &b} : Bound{no_junk(), nullptr},
                   {chooser ? junk : core.compare_junk, &picks}},
                  [&](uint8_t* out, uint8_t* const* in, int count) {
                      choose(size_of(type), out, in[0], in[1], in[2], in[3], count);
                  });
        dst.settle(shadow);
    }
    alignas(64) uint8_t scalars[8 * CHUNK];
    if (operands.scalar)
        fill(scalars, operands.scalar, size_of(type),
             std::min<int64_t>(lanes.total(), CHUNK) * size_of(type));
    for_lanes(lanes, {data, &dst},
              {bit_values, {data, &a}, b.tensor ? Bound{data, &b} : Bound{scalars, nullptr}},
              [&](uint8_t* out, uint8_t* const* in, int count) {
                  choose(size_of(type), out, in[0], in[1], in[2], nullptr, count);
              });
}

}  // namespace pypto_model
