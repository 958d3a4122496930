// Broadcasts, gathers and transposes.
#include "basic_api/rearrange.h"

#include "banks.h"
#include "movement.h"
#include "numerics.h"

namespace pypto_model {
namespace {

// Checks the offsets of a gather, and returns the bytes of the source that they span.
template <typename EachOffset>
Footprint reach_of(Core& core, const Local& src, int64_t base, int size, EachOffset each_offset) {
    uint32_t lowest = UINT32_MAX, highest = 0, all_bits = uint32_t(base);
    each_offset([&](uint32_t offset) {
        lowest = std::min(lowest, offset), highest = std::max(highest, offset), all_bits |= offset;
    });
    if (all_bits % size)
        core.fail("misaligned", text("an offset is not a multiple of %d bytes", size));
    // The 950 holds the position of an 8- or 16-bit element in 16 bits.
    if (core.is_950 && size <= 2) core.require_range("an offset", highest, 0, (size << 16) - 1);
    return {int64_t(src.address) + base + lowest, int64_t(highest) - lowest + size};
}

// Between the 16 sources and the 16 destinations of a transpose.
void require_same_or_apart(Core& core, const Footprint* read, const Footprint* written) {
    int64_t start = INT64_MAX, end = 0;
    for (int i = 0; i < 16; ++i)
        start = std::min(start, read[i].start), end = std::max(end, read[i].end);
    for (int i = 0; i < 16; ++i)
        for (int j = 0; j < 16 && written[i].start < end && start < written[i].end; ++j)
            core.require(written[i] == read[j] || !overlap(written[i], read[j]),
                         "illegal overlap of a source and a destination");
}

// A junk offset could point anywhere on the chip, even in a lane that is dropped later.
constexpr const char* JUNK_OFFSET = "an offset was never written, or was computed from such data";

}  // namespace

void broadcast_blocks(Site site, const Strided& operand, const Local& src, int repeats) {
    Core& core = current();
    if (!core.enter(site, "Brcb", false)) return;
    core.require_type(src.type, BITS16 | BITS32, BITS8 | BITS64);
    if (is_empty(core, repeats)) return;
    const Local& dst = *operand.tensor;
    core.expect(src, Hardware::UB, BLOCK, "the source");
    core.expect(dst, Hardware::UB, BLOCK, "the destination");
    core.require(operand.block != 0, "a destination block stride of 0 is undefined");
    const int size = size_of(src.type);
    const Footprint read(src.address, 8 * size * repeats);
    const Footprint written(dst.address, BLOCK, {8, operand.block * BLOCK},
                            {repeats, operand.repeat * BLOCK});
    core.issue(PIPE_V);
    core.touch(src, read, Effect::read);
    Memory& ub = core.touch(dst, written, Effect::write);
    core.require(!overlap(read, written), "illegal overlap of source and destination");
    const BlockWalk filled(dst.address / BLOCK, operand.block, operand.repeat);
    core.spend(Rate::vector, repeats * REPEAT, 0, bank_cycles(core, repeats, filled, {}));
    if (!core.arithmetic) return;
    move_with_junk(ub, written, ub, read, [&](uint8_t* to, const uint8_t* from) {
        with_width(size, [&](auto zero) {
            using T = decltype(zero);
            for (int i = 0; i < 8 * repeats; ++i)
                std::fill_n((T*)(to + dst.address +
                                 (i / 8 * operand.repeat + i % 8 * operand.block) * BLOCK),
                            BLOCK / sizeof(T), T(((const T*)(from + src.address))[i]));
        });
    });
}

void gather(Site site, const Extent& extent, const Strided& operand, const Local& src,
            const Local& offset_tensor, uint32_t base) {
    Core& core = current();
    if (!core.enter(site, "Gather", false)) return;
    core.require_type(src.type, BITS16 | BITS32, BITS8 | BITS64);
    const Lanes lanes = lanes_of(core, extent, bits(src.type));
    if (!lanes.repeats) return;
    // The 910B turns a count into whole repeats, of which it has 8 bits, and a rest.
    if (!core.is_950 && extent.form == Extent::count)
        core.require_range("the count", lanes.total(), 0, 256 * lanes.width - 1);
    const int size = size_of(src.type);
    const Stream dst(operand, lanes), offsets({&offset_tensor, 1, -1}, lanes);
    core.expect(src, Hardware::UB, BLOCK, "the source");
    core.issue(PIPE_V);
    offsets.touch(core, Effect::read, "the tensor of offsets");
    dst.touch(core, Effect::write, "the destination");
    if (!core.arithmetic) return core.spend(Rate::gather, lanes.total(), lanes.total());

    Memory& ub = core.ub();
    const uint32_t* offset_at = (const uint32_t*)(ub.bytes.data() + offsets.address);
    const auto each_lane = [&](auto visit) {
        for (int64_t repeat = 0; repeat < lanes.repeats; ++repeat)
            for (int lane = lanes.first, end = lanes.reach(repeat); lane < end; ++lane)
                if (lanes.active(lane))
                    visit(dst.address + repeat * dst.repeat + lane * size,
                          repeat * lanes.width + lane);
    };
    if (!offsets.clean(ub.shadow))
        each_lane([&](int64_t, int64_t i) {
            if (!ub.shadow.clean({offsets.address + 4 * i, 4})) core.found_junk(JUNK_OFFSET);
        });
    const Footprint read = reach_of(core, src, base, size, [&](auto visit) {
        each_lane([&](int64_t, int64_t i) { visit(offset_at[i]); });
    });
    core.touch(src, read, Effect::read);
    for (int i = 0; i < dst.parts; ++i)
        core.require(!overlap(dst.part[i], read), "illegal overlap of source and destination");
    core.require(!dst.overlaps(offsets), "illegal overlap of the destination and the offsets");
    core.spend(Rate::gather, lanes.total(), lanes.total());

    const auto move = [&](uint8_t* memory) {
        const uint8_t* from = memory + src.address + base;
        with_width(size, [&](auto zero) {
            each_lane([&](int64_t at, int64_t i) {
                memcpy(memory + at, from + offset_at[i], sizeof zero);
            });
        });
    };
    if (!lanes.has_holes && ub.shadow.clean(read)) {
        dst.mark_clean(ub.shadow);
    } else {
        ub.shadow.expand(read), dst.expand(ub.shadow);
        move(ub.shadow.detail());
        dst.settle(ub.shadow);
    }
    move(ub.bytes.data());
}

void gather_blocks(Site site, const Strided& operand, const Local& src, const Local& offsets,
                   int repeats) {
    Core& core = current();
    if (!core.enter(site, "Gatherb", false)) return;
    core.require_type(src.type, U16 | U32, BITS8 | BITS16 | BITS32 | BITS64);
    if (!repeats) return;
    const Local& dst = *operand.tensor;
    for (const Local* tensor : {&dst, &src, &offsets})
        core.expect(*tensor, Hardware::UB, BLOCK, "an operand");
    const Footprint list(offsets.address, repeats * BLOCK);
    const Footprint written(dst.address, BLOCK, {8, operand.block * BLOCK},
                            {repeats, operand.repeat * BLOCK});
    core.issue(PIPE_V);
    core.touch(offsets, list, Effect::read);
    Memory& ub = core.touch(dst, written, Effect::write);
    const int64_t work = 2 * 8 * repeats;  // a block takes as long as two elements of a Gather
    if (!core.arithmetic) return core.spend(Rate::gather, work);
    if (!ub.shadow.clean(list)) core.found_junk(JUNK_OFFSET);
    const uint32_t* offset_at = (const uint32_t*)(ub.bytes.data() + list.start);
    const Footprint read = reach_of(core, src, 0, BLOCK, [&](auto visit) {
        std::for_each(offset_at, offset_at + 8 * repeats, visit);
    });
    core.touch(src, read, Effect::read);
    core.require(!overlap(read, written) && !overlap(list, written),
                 "illegal overlap of a source and the destination");
    core.spend(Rate::gather, work);
    move_with_junk(ub, written, ub, read, [&](uint8_t* to, const uint8_t* from) {
        for (int i = 0; i < 8 * repeats; ++i)
            memcpy(to + dst.address + (i / 8 * operand.repeat + i % 8 * operand.block) * BLOCK,
                   from + src.address + offset_at[i], BLOCK);
    });
}

uint64_t compact(Site site, const Local& dst, const Local& src, const Local* chooser, int pattern,
                 bool counts, uint32_t count, const AscendC::GatherMaskParams& params) {
    Core& core = current();
    if (!core.enter(site, "GatherMask", false)) return 0;
    core.require_type(src.type, BITS16 | BITS32, BITS8);
    if (!chooser) core.require_range("the pattern", pattern, 1, 7);
    if (counts) core.require_range("the mask", count, 1, UINT32_MAX);
    core.mask_counts = false;
    const int size = size_of(src.type);
    const int64_t width = counts ? count : REPEAT / size, repeats = params.repeatTimes;
    if (!width || !repeats) return 0;
    core.expect(src, Hardware::UB, BLOCK, "the source");
    core.expect(dst, Hardware::UB, BLOCK, "the destination");
    const int64_t block = params.src0BlockStride * BLOCK, stride = params.src0RepeatStride * BLOCK;
    const Footprint read(src.address, BLOCK, {ceil_divide(width * size, BLOCK), block},
                         {repeats, stride});
    core.issue(PIPE_V);
    Memory& ub = core.touch(src, read, Effect::read);
    if (chooser) {
        core.expect(*chooser, Hardware::UB, BLOCK, "the pattern");
        const Footprint bits_read(chooser->address, ceil_divide(width, 8),
                                  {repeats, params.src1RepeatStride * BLOCK});
        core.touch(*chooser, bits_read, Effect::read);
        core.group->read_skipped_data |= !core.arithmetic;
        ub.shadow.expand(bits_read);
    }

    std::vector<uint32_t> picked;
    const int step = chooser || pattern == 7 ? 1
                     : pattern <= 2          ? 2
                                             : 4,
              first = step == 1 ? 0 : pattern - (step == 2 ? 1 : 3);
    bool junk_pattern = false;
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        for (int64_t lane = first; lane < width; lane += step) {
            if (chooser) {
                const int64_t at =
                    chooser->address + repeat * params.src1RepeatStride * BLOCK + lane / 8;
                junk_pattern |= ub.shadow.detail()[at] >> lane % 8 & 1;
                if (!(ub.bytes.data()[at] >> lane % 8 & 1)) continue;
            }
            picked.push_back(uint32_t(src.address + repeat * stride + lane * size / BLOCK * block +
                                      lane * size % BLOCK));
        }
    }
    if (junk_pattern && core.arithmetic)
        core.found_junk("the pattern was never written, or was computed from such data");
    const Footprint written(dst.address, picked.size() * size);
    if (written.run) core.touch(dst, written, Effect::write);
    core.spend(Rate::half_rate, repeats * round_up(width * size, REPEAT), repeats * width);
    if (!written.run || !core.arithmetic) return picked.size();
    core.require(dst.address == src.address || !overlap(read, written),
                 "illegal overlap of source and destination");
    move_with_junk(ub, written, ub, read, [&](uint8_t* to, const uint8_t* from) {
        with_width(size, [&](auto zero) {
            for (size_t i = 0; i < picked.size(); ++i)
                memmove(to + dst.address + i * sizeof zero, from + picked[i], sizeof zero);
        });
    });
    return picked.size();
}

void transpose(Site site, const Local& dst, const Local& src) {
    Core& core = current();
    if (!core.enter(site, "Transpose", false)) return;
    core.require_type(src.type, I16 | U16 | F16);
    core.expect(src, Hardware::UB, BLOCK, "the source");
    core.expect(dst, Hardware::UB, BLOCK, "the destination");
    const Footprint read(src.address, 512), written(dst.address, 512);
    core.issue(PIPE_V);
    core.touch(src, read, Effect::read);
    Memory& ub = core.touch(dst, written, Effect::write);
    core.require(read == written || !overlap(read, written),
                 "illegal overlap of source and destination");
    core.spend(Rate::vector, 512);
    if (!core.arithmetic) return;
    move_with_junk(ub, written, ub, read, [&](uint8_t* to, const uint8_t* from) {
        transpose_16_rows((const uint16_t*)(from + read.start), (uint16_t*)(to + written.start));
    });
}

void transpose_blocks(Site site, const Local* dst, const Local* src,
                      const AscendC::TransDataTo5HDParams& params) {
    Core& core = current();
    if (!core.enter(site, "TransDataTo5HD", false)) return;
    core.require_type(src->type, BITS8 | I16 | U16 | F16 | BITS32, BF16);
    const int size = size_of(src->type), repeats = params.repeatTimes;
    if (!repeats) return;
    // A single repeat starts one stride in.
    const int64_t src_step = params.srcRepStride * BLOCK, dst_step = params.dstRepStride * BLOCK,
                  skipped = repeats == 1;
    const int64_t piece = size == 1 ? 16 : BLOCK;
    const int64_t src_half = size == 1 && params.srcHighHalf ? 16 : 0,
                  dst_half = size == 1 && params.dstHighHalf ? 16 : 0;
    Footprint read[16], written[16];
    core.issue(PIPE_V);
    for (int i = 0; i < 16; ++i) {
        core.expect(src[i], Hardware::UB, BLOCK, "a source");
        core.expect(dst[i], Hardware::UB, BLOCK, "a destination");
        read[i] =
            Footprint(src[i].address + skipped * src_step + src_half, piece, {repeats, src_step});
        written[i] =
            Footprint(dst[i].address + skipped * dst_step + dst_half, piece, {repeats, dst_step});
        core.touch(src[i], read[i], Effect::read);
        core.touch(dst[i], written[i], Effect::write);
    }
    require_same_or_apart(core, read, written);
    core.spend(Rate::vector, repeats * 512, 0, repeats * bank_cycles(core, read, written));
    if (!core.arithmetic) return;

    const auto move = [&](uint8_t* memory) {
        alignas(64) uint8_t rows[512] = {}, columns[512];
        for (int repeat = 0; repeat < repeats; ++repeat) {
            const auto run = [&](auto zero, auto bytes) {
                for (int i = 0; i < 16; ++i)
                    memcpy(rows + i * BLOCK, memory + read[i].start + repeat * src_step, bytes);
                transpose_16_rows((const decltype(zero)*)rows, (decltype(zero)*)columns);
                for (int i = 0; i < 16; ++i)
                    memcpy(memory + written[i].start + repeat * dst_step, columns + i * bytes,
                           bytes);
            };
            if (size == 1) run(uint8_t(), std::integral_constant<int, 16>());
            else if (size == 2) run(uint16_t(), std::integral_constant<int, BLOCK>());
            else run(uint32_t(), std::integral_constant<int, BLOCK>());
        }
    };
    Shadow& shadow = core.ub().shadow;
    if (std::all_of(read, read + 16, [&](const Footprint& where) { return shadow.clean(where); })) {
        for (const Footprint& where : written) shadow.mark_clean(where);
    } else {
        for (int i = 0; i < 16; ++i) shadow.expand(read[i]), shadow.expand(written[i]);
        move(shadow.detail());
        for (const Footprint& where : written) shadow.settle(where);
    }
    move(core.ub().bytes.data());
}

}  // namespace pypto_model
