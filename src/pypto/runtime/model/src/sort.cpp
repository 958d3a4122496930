// Sort32 and MrgSort, which work on 8-byte records: the value low, the index in the high half.
#include "basic_api/rearrange.h"
#include "lanes.h"
#include "numerics.h"

namespace pypto_model {
namespace {

constexpr int RECORD = 8;

// Descending, with NaN above everything.
bool goes_before(float a, float b) { return a > b || (a != a && b == b); }

// Junk in any key could change every place; junk in an index stays with its record.
template <typename Move>
void place_records(Shadow& shadow, const Footprint& written, bool junk_keys, bool junk_indices,
                   Move move) {
    if (junk_keys) return shadow.mark_junk(written);
    if (!junk_indices) return shadow.mark_clean(written);
    shadow.expand(written);
    move(shadow.detail());
    shadow.settle(written);
}

}  // namespace

void sort_groups(Site site, const Local& dst, const Local& values, const Local& indices,
                 int repeats) {
    Core& core = current();
    if (!core.enter(site, "Sort32", false)) return;
    core.require_type(values.type, FLOATS);
    core.require_range("the number of repeats", repeats, 0, 255);
    if (is_empty(core, repeats)) return;
    const int size = size_of(values.type);
    core.expect(dst, Hardware::UB, 32 * RECORD, "the destination");
    core.expect(values, Hardware::UB, 32 * size, "the values");
    core.expect(indices, Hardware::UB, 32 * 4, "the indices");
    const Footprint keys(values.address, repeats * 32 * size),
        tags(indices.address, repeats * 32 * 4);
    const Footprint written(dst.address, repeats * 32 * RECORD);
    core.issue(PIPE_V);
    core.touch(values, keys, Effect::read);
    core.touch(indices, tags, Effect::read);
    Memory& ub = core.touch(dst, written, Effect::write);
    core.require(!overlap(written, keys) && !overlap(written, tags),
                 "illegal overlap of a source and the destination");
    core.spend(Rate::sort, repeats * 32, repeats * 32);
    if (!core.arithmetic) return;

    for (int repeat = 0; repeat < repeats; ++repeat) {
        const Footprint group(keys.start + repeat * 32 * size, 32 * size),
            group_tags(tags.start + repeat * 128, 128);
        const Footprint out(written.start + repeat * 32 * RECORD, 32 * RECORD);
        float key[32];
        int rank[32] = {};
        widen(values.type, ub.bytes.data() + group.start, key, 32);
        for (int j = 0; j < 32; ++j)
            for (int i = 0; i < 32; ++i)
                rank[i] += j < i ? !goes_before(key[i], key[j]) : goes_before(key[j], key[i]);
        const auto move = [&](uint8_t* memory) {
            memset(memory + out.start, 0, out.run);
            for (int i = 0; i < 32; ++i) {
                memcpy(memory + out.start + rank[i] * RECORD, memory + group.start + i * size,
                       size);
                memcpy(memory + out.start + rank[i] * RECORD + 4, memory + group_tags.start + i * 4,
                       4);
            }
        };
        const bool junk_indices = !ub.shadow.clean(group_tags);
        if (junk_indices) ub.shadow.expand(group), ub.shadow.expand(group_tags);
        place_records(ub.shadow, out, !ub.shadow.clean(group), junk_indices, move);
        move(ub.bytes.data());
    }
}

void merge_runs(Site site, const Local& dst, const Local* runs, const AscendC::MrgSort4Info& info) {
    Core& core = current();
    if (!core.enter(site, "MrgSort", false)) return;
    core.require_type(dst.type, FLOATS);
    core.require(info.validBit == 3 || info.validBit == 7 || info.validBit == 15,
                 "validBit must be 3, 7 or 15");
    const int count = __builtin_popcount(info.validBit);
    const uint16_t* lengths = info.elementLengths;
    int64_t total = 0;
    for (int i = 0; i < count; ++i)
        core.require_range("a run's length", lengths[i], 0, 4095), total += lengths[i];
    core.merge_could_stop = info.ifExhaustedSuspension;
    if (is_empty(core, info.repeatTimes) || !total) return;
    if (info.repeatTimes > 1) {
        bool regular = count == 4 && !info.ifExhaustedSuspension;
        for (int i = 1; regular && i < 4; ++i)
            regular = lengths[i] == lengths[0] &&
                      runs[i].address == runs[0].address + uint64_t(i) * lengths[0] * RECORD;
        core.require(
            regular,
            "several repeats need four adjacent runs of one length, and no ifExhaustedSuspension");
    }
    core.expect(dst, Hardware::UB, BLOCK, "the destination");
    core.issue(PIPE_V);
    const Footprint room(dst.address, total * info.repeatTimes * RECORD);
    for (int i = 0; i < count; ++i) {
        if (!lengths[i]) continue;
        core.expect(runs[i], Hardware::UB, RECORD, "a source");
        const Footprint read(runs[i].address, lengths[i] * RECORD,
                             {info.repeatTimes, total * RECORD});
        core.touch(runs[i], read, Effect::read);
        core.require(!overlap(read, room), "illegal overlap of a source and the destination");
    }

    Memory& ub = core.ub();
    std::vector<uint32_t> order;
    for (int repeat = 0; repeat < info.repeatTimes; ++repeat) {
        int64_t next[4], end[4];
        bool junk_keys = false, junk_indices = false;
        for (int i = 0; i < count; ++i) {
            next[i] = runs[i].address + repeat * total * RECORD,
            end[i] = next[i] + lengths[i] * RECORD;
            if (!core.arithmetic || !lengths[i] || ub.shadow.clean({next[i], lengths[i] * RECORD}))
                continue;
            junk_indices = true;
            junk_keys |=
                !ub.shadow.clean(Footprint(next[i], size_of(dst.type), {lengths[i], RECORD}));
        }
        for (int i = 0; junk_indices && i < count; ++i)
            ub.shadow.expand({next[i], lengths[i] * RECORD});
        order.clear();
        for (bool exhausted = false; !exhausted && int64_t(order.size()) < total;) {
            int best = -1;
            float best_key = 0;
            for (int i = 0; i < count; ++i) {
                if (next[i] == end[i]) continue;
                const float key = float_at(dst.type, ub.bytes.data() + next[i]);
                if (best < 0 || goes_before(key, best_key)) best = i, best_key = key;
            }
            order.push_back(uint32_t(next[best]));
            next[best] += RECORD;
            exhausted = info.ifExhaustedSuspension && next[best] == end[best];
        }
        for (int i = 0; i < 4; ++i)
            core.merged[i] = i < count ? lengths[i] - (end[i] - next[i]) / RECORD : 0;
        const Footprint written(dst.address + repeat * total * RECORD, order.size() * RECORD);
        core.touch(dst, written, Effect::write);
        const auto move = [&](uint8_t* memory) {
            for (size_t i = 0; i < order.size(); ++i)
                memcpy(memory + written.start + i * RECORD, memory + order[i], RECORD);
        };
        place_records(ub.shadow, written, junk_keys, junk_indices, move);
        move(ub.bytes.data());
    }
    core.spend(Rate::sort, total * info.repeatTimes, total * info.repeatTimes);
}

const uint16_t* merged_counts() {
    Core& core = current();
    core.require(core.merge_could_stop,
                 "GetMrgSortResult must follow a MrgSort with ifExhaustedSuspension");
    return core.merged;
}

}  // namespace pypto_model
