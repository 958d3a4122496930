#include "lanes.h"

#include <bitset>

namespace pypto_model {
namespace {

uint64_t low_bits(int64_t count) {
    return count >= 64 ? ~0ull : count <= 0 ? 0 : (1ull << count) - 1;
}

// Calls `visit` with the number of each block that the repeat touches.
template <typename Visit>
void each_block(const Stream& stream, const Lanes& lanes, int64_t repeat, Visit visit) {
    const int64_t start = stream.address + repeat * stream.repeat;
    for (int64_t i = lanes.first * stream.bits / 256; i * 256 < lanes.reach(repeat) * stream.bits;
         ++i)
        visit((start + i * stream.block) / BLOCK);
}

}  // namespace

void set_mask(Site site, const Extent& extent) {
    Core& core = current();
    core.enter(site, "SetVectorMask");
    if (extent.form == Extent::bits || core.mask_counts) {
        core.mask[0] = extent.low, core.mask[1] = extent.high;
    } else {
        core.require_range("the mask", extent.low, 0, 128);
        core.mask[0] = low_bits(extent.low), core.mask[1] = low_bits(int64_t(extent.low) - 64);
    }
}

void set_mask_counts(bool counts) { current().mask_counts = counts; }

bool is_empty(Core& core, int64_t repeats) {
    core.require(repeats || !core.is_950,
                 "the 950 does not promise to skip a call on no elements; guard it");
    return !repeats;
}

void require_count_for_64_bits(Core& core, const Extent& extent, Type type) {
    core.require(bits(type) < 64 || extent.form == Extent::count || core.mask_counts,
                 "64-bit types have only the form with a count");
}

Lanes lanes_of(Core& core, const Extent& extent, int widest_bits) {
    const int width = 8 * REPEAT / widest_bits;
    Lanes lanes{extent.repeats, width, 0, width, width, false, {}};
    if (extent.form == Extent::words) {
        core.mask[0] = extent.array[0],
        core.mask[1] = width > 64 && !core.mask_counts ? extent.array[1] : 0;
    } else if (extent.form == Extent::leading && core.mask_counts) {
        core.mask[0] = extent.low, core.mask[1] = 0;
    } else if (extent.form == Extent::leading) {
        core.require_range("the mask", extent.low, 0, std::min(width, 128));
        core.mask[0] = low_bits(extent.low), core.mask[1] = low_bits(int64_t(extent.low) - 64);
    }

    if (extent.form == Extent::count || core.mask_counts) {
        const int64_t count = extent.form == Extent::count ? extent.low : core.mask[0];
        core.require_range("the count", count, 0, INT32_MAX);
        lanes.repeats = (count + width - 1) >> __builtin_ctz(width);
        lanes.in_last_repeat = int(count - (lanes.repeats - 1) * width);
        if (lanes.repeats == 1) lanes.last = lanes.in_last_repeat;
        if (extent.form == Extent::count)
            core.mask[0] = core.mask[1] = ~0ull, core.mask_counts = false;
    } else {
        core.require_range("the number of repeats", extent.repeats, 0, 255);
        core.require(widest_bits > 8, "8-bit types have only the form with a count");
        const uint64_t low = core.mask[0] & low_bits(width),
                       high = core.mask[1] & low_bits(width - 64);
        if (!low && !high) return {};
        lanes.mask[0] = low, lanes.mask[1] = high;
        lanes.first = low ? __builtin_ctzll(low) : 64 + __builtin_ctzll(high);
        lanes.last = lanes.in_last_repeat =
            high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll(low);
        lanes.has_holes = __builtin_popcountll(low) + __builtin_popcountll(high) != lanes.last;
    }
    return is_empty(core, lanes.repeats) ? Lanes{} : lanes;
}

Stream::Stream(const Strided& operand, const Lanes& lanes)
    : tensor(operand.tensor),
      address(tensor->address),
      block(operand.block * BLOCK),
      bits(pypto_model::bits(tensor->type)) {
    repeat = operand.repeat < 0 ? lanes.width * bits / 8 : operand.repeat * BLOCK;
    if (lanes.last * bits <= 8 * BLOCK) block = BLOCK;
    cover(lanes);
}

Stream Stream::of_bits(const Local& tensor, const Lanes& lanes, bool advances) {
    Stream stream;
    stream.tensor = &tensor, stream.address = tensor.address, stream.block = BLOCK, stream.bits = 1;
    stream.repeat = advances ? lanes.width / 8 : 0;
    stream.cover(lanes);
    return stream;
}

void Stream::cover(const Lanes& lanes) {
    if (dense(lanes) && !lanes.first) {
        part[parts++] = Footprint(address, (lanes.total() * bits + 7) / 8);
        return;
    }
    const auto add = [&](int64_t first_repeat, int64_t repeats, int end_lane) {
        if (!repeats) return;
        const int64_t start = address + first_repeat * repeat;
        const int64_t from = lanes.first * bits / 8, to = (end_lane * bits + 7) / 8;
        const auto rows = [&](int64_t byte, int64_t run, int64_t blocks) {
            part[parts++] = Footprint(start + byte / BLOCK * block + byte % BLOCK, run,
                                      {blocks, block}, {repeats, repeat});
        };
        const int64_t head = std::min(round_up(from, BLOCK), to),
                      tail = std::max(to / BLOCK * BLOCK, head);
        if (block == BLOCK) return rows(from, to - from, 1);
        if (from < head) rows(from, head - from, 1);
        if (head < tail) rows(head, BLOCK, (tail - head) / BLOCK);
        if (tail < to) rows(tail, to - tail, 1);
    };
    const bool ends_early = lanes.in_last_repeat != lanes.last;
    add(0, lanes.repeats - ends_early, lanes.last);
    add(lanes.repeats - 1, ends_early, lanes.in_last_repeat);
}

void Stream::touch(Core& core, Effect effect, const char* role, int alignment) const {
    if (!tensor) return;
    core.expect(*tensor, Hardware::UB, alignment, role);
    core.require(effect == Effect::read || block != 0,
                 "a destination block stride of 0 is undefined");
    for (int i = 0; i < parts; ++i) core.touch(*tensor, part[i], effect);
}

bool Stream::clean(const Shadow& shadow) const {
    for (int i = 0; i < parts; ++i)
        if (!shadow.clean(part[i])) return false;
    return true;
}

void Stream::expand(Shadow& shadow) const {
    for (int i = 0; i < parts; ++i) shadow.expand(part[i]);
}

void Stream::settle(Shadow& shadow) const {
    for (int i = 0; i < parts; ++i) shadow.settle(part[i]);
}

void Stream::mark_clean(Shadow& shadow) const {
    for (int i = 0; i < parts; ++i) shadow.mark_clean(part[i]);
}

bool Stream::overlaps(const Stream& other) const {
    for (int i = 0; i < parts; ++i)
        for (int j = 0; j < other.parts; ++j)
            if (overlap(part[i], other.part[j])) return true;
    return false;
}

void check_overlap(Core& core, const Lanes& lanes, const Stream& dst, const Stream& src,
                   bool may_accumulate) {
    if (!dst.overlaps(src)) return;
    core.require(dst.bits <= src.bits, "the destination overlaps a narrower source");
    const bool same_start = dst.address == src.address && dst.block == src.block;
    if (same_start && may_accumulate && (dst.repeat == 0 || src.repeat == 0)) return;
    if (same_start && dst.block == BLOCK && dst.repeat == src.repeat &&
        src.repeat * 8 >= lanes.last * src.bits)
        return;
    std::bitset<(256 << 10) / BLOCK> written;
    for (int64_t repeat = 0; repeat < lanes.repeats; ++repeat) {
        const auto is_written = [&](const char* cause) {
            each_block(src, lanes, repeat,
                       [&](int64_t block) { core.require(!written[block], cause); });
        };
        is_written("illegal overlap: a repeat reads what an earlier repeat wrote");
        each_block(dst, lanes, repeat, [&](int64_t block) { written[block] = true; });
        if (dst.at(repeat, 0) != src.at(repeat, 0) || dst.block != src.block)
            is_written(
                "illegal overlap: within a repeat, source and destination must be identical or "
                "disjoint");
    }
}

uint8_t* contiguous_repeat(uint8_t* base, const Stream& stream, int64_t repeat, int lanes,
                           uint8_t* spare) {
    uint8_t* start = base + stream.address + repeat * stream.repeat;
    if (stream.block == BLOCK) return start;
    for (int i = 0; i * 256 < lanes * stream.bits; ++i)
        memcpy(spare + i * BLOCK, start + i * stream.block, BLOCK);
    return spare;
}

void for_lanes(const Lanes& lanes, Bound dst, std::initializer_list<Bound> sources,
               LaneFunction function) {
    const Stream& out = *dst.stream;
    uint8_t* src[4];
    bool dense = !lanes.has_holes && out.dense(lanes);
    for (const Bound& source : sources) dense &= !source.stream || source.stream->dense(lanes);
    if (dense) {
        for (int64_t done = 0, total = lanes.total(); done < total; done += CHUNK) {
            int i = 0;
            for (const auto& [base, stream] : sources)
                src[i++] = stream ? base + stream->address + done * stream->bits / 8 : base;
            function(dst.base + out.address + done * out.bits / 8, src,
                     int(std::min<int64_t>(CHUNK, total - done)));
        }
        return;
    }
    alignas(64) uint8_t spare[5][REPEAT];
    for (int64_t repeat = 0; repeat < lanes.repeats; ++repeat) {
        const int count = lanes.reach(repeat);
        int i = 0;
        for (const auto& [base, stream] : sources) {
            src[i] = stream ? contiguous_repeat(base, *stream, repeat, count, spare[i]) : base;
            ++i;
        }
        uint8_t* start = dst.base + out.address + repeat * out.repeat;
        if (out.block == BLOCK && !lanes.has_holes) {
            function(start, src, count);
            continue;
        }
        uint8_t* result = spare[4];
        const int blocks = (count * out.bits + 255) / 256;
        for (int b = 0; b < blocks; ++b) memcpy(result + b * BLOCK, start + b * out.block, BLOCK);
        function(result, src, count);
        if (!lanes.has_holes) {
            for (int b = 0; b < blocks; ++b)
                memcpy(start + b * out.block, result + b * BLOCK, BLOCK);
            continue;
        }
        for (int lane = lanes.first; lane < count; ++lane)
            if (lanes.active(lane))
                memcpy(dst.base + out.at(repeat, lane), result + lane * out.bits / 8,
                       (out.bits + 7) / 8);
    }
}

uint8_t* no_junk() {
    alignas(64) static uint8_t zeros[8 * CHUNK];
    return zeros;
}

}  // namespace pypto_model
