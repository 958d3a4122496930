// Vector reductions.
#include "basic_api/reduce.h"

#include <limits>

#include "banks.h"
#include "launch.h"
#include "numerics.h"

namespace pypto_model {
namespace {

using AscendC::ReduceOrder;
using AscendC::ReduceType;

// Floats are worked on as float, and the integers of the 950 as int64_t.
template <typename T> struct Reducer {
    ReduceType kind;
    Type type;

    T identity() const {
        if (kind == ReduceType::SUM) return 0;
        const T most = std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity()
                                                            : std::numeric_limits<T>::max();
        return kind == ReduceType::MAX ? -most : most;
    }

    // One repeat, with the identity in the lanes that take no part.
    void load(const uint8_t* in, const Lanes& lanes, int count, T* values) const {
        if constexpr (std::is_same_v<T, float>) widen(type, in, values, count);
        else
            with_integer(type,
                         [&](auto zero) { std::copy_n((const decltype(zero)*)in, count, values); });
        std::fill(values + count, values + lanes.width, identity());
        for (int lane = 0; lanes.has_holes && lane < count; ++lane)
            if (!lanes.active(lane)) values[lane] = identity();
    }

    void store(T value, uint8_t* out) const {
        if constexpr (std::is_same_v<T, float>) narrow(type, &value, out, 1);
        else memcpy(out, &value, size_of(type));
    }

    // Combines neighbours in a tree until each `group` lanes have become one.
    void fold(T* values, int count, int group) const {
        for (; group > 1; group /= 2) {
            count /= 2;
            const auto pairs = [&](auto f) {
                INDEPENDENT
                for (int i = 0; i < count; ++i) values[i] = f(values[2 * i], values[2 * i + 1]);
            };
            if (kind == ReduceType::MAX) pairs([](T a, T b) { return larger(a, b); });
            else if (kind == ReduceType::MIN) pairs([](T a, T b) { return smaller(a, b); });
            else if (type == Type::f16)
                pairs([](T a, T b) { return T(from_half(to_half(float(a + b)))); });
            else pairs([](T a, T b) { return a + b; });
        }
    }
};

template <typename T> int first_lane_of(T best, const T* values, const Lanes& lanes) {
    int lane = lanes.first;
    while (!lanes.active(lane) || !(values[lane] == best || values[lane] != values[lane])) ++lane;
    return lane;
}

bool has_junk(const uint8_t* detail, const Lanes& lanes, int size, int from, int to) {
    uint8_t junk = 0;
    if (!lanes.has_holes)
        for (int i = from * size; i < to * size; ++i) junk |= detail[i];
    else
        for (int i = from * size; i < to * size; ++i)
            junk |= lanes.active(i / size) ? detail[i] : 0;
    return junk;
}

bool any_active(const Lanes& lanes, int from, int to) {
    while (from < to && !lanes.active(from)) ++from;
    return from < to;
}

// Where the results of each repeat go.
struct Results {
    int64_t address, stride;
    int group;  // lanes for one result
    int size;   // bytes of one result
    ReduceOrder order;
    bool fills_masked;  // a group with no active lane gets the identity
};

template <typename T>
void reduce_repeats(const Reducer<T>& reducer, Memory& ub, const Lanes& lanes, const Stream& src,
                    const Results& results) {
    const int size = size_of(reducer.type);
    const bool clean = src.clean(ub.shadow);
    if (!clean) src.expand(ub.shadow);
    alignas(64) uint8_t spare[REPEAT];
    alignas(64) T values[128], originals[128];
    for (int64_t repeat = 0; repeat < lanes.repeats; ++repeat) {
        const int count = lanes.reach(repeat), groups = lanes.width / results.group;
        reducer.load(contiguous_repeat(ub.bytes.data(), src, repeat, count, spare), lanes, count,
                     values);
        if (results.order != ReduceOrder::ORDER_ONLY_VALUE)
            std::copy_n(values, lanes.width, originals);
        reducer.fold(values, lanes.width, results.group);
        bool junk[64] = {};
        if (!clean) {
            const uint8_t* detail =
                contiguous_repeat(ub.shadow.detail(), src, repeat, count, spare);
            for (int i = 0; i < groups; ++i)
                junk[i] = has_junk(detail, lanes, size, i * results.group,
                                   std::min((i + 1) * results.group, count));
        }
        const int64_t start = results.address + repeat * results.stride;
        const bool one_piece = clean && !lanes.has_holes;
        int written = 0;
        for (int i = 0; i < groups; ++i) {
            if (!results.fills_masked &&
                !any_active(lanes, i * results.group, std::min((i + 1) * results.group, count)))
                continue;
            const Footprint where(start + i * results.size, results.size);
            uint8_t* out = ub.bytes.data() + where.start;
            if (results.order == ReduceOrder::ORDER_ONLY_VALUE) {
                reducer.store(values[i], out);
            } else {
                const uint32_t index = first_lane_of(values[0], originals, lanes);
                if (results.order == ReduceOrder::ORDER_ONLY_INDEX) {
                    memcpy(out, &index, 4);
                } else {
                    const bool value_first = results.order == ReduceOrder::ORDER_VALUE_INDEX;
                    reducer.store(values[0], out + (value_first ? 0 : size));
                    memcpy(out + (value_first ? size : 0), &index, size);
                }
            }
            ++written;
            if (junk[i]) ub.shadow.mark_junk(where);
            else if (!one_piece) ub.shadow.mark_clean(where);
        }
        if (one_piece) ub.shadow.mark_clean({start, written * results.size});
    }
}

template <typename T>
void reduce_everything(const Reducer<T>& reducer, Memory& ub, const Lanes& lanes, const Stream& src,
                       uint8_t* out, bool with_index) {
    alignas(64) T values[128];
    std::vector<T> partial(size_t(1) << (64 - __builtin_clzll(lanes.repeats)), reducer.identity());
    const auto load = [&](int64_t repeat) {
        reducer.load(ub.bytes.data() + src.at(repeat, 0), lanes, lanes.reach(repeat), values);
    };
    for (int64_t repeat = 0; repeat < lanes.repeats; ++repeat) {
        load(repeat);
        reducer.fold(values, lanes.width, lanes.width);
        partial[repeat] = values[0];
    }
    std::vector<T> total = partial;
    reducer.fold(total.data(), int(total.size()), int(total.size()));
    if (with_index) {
        const int64_t repeat = first_lane_of(total[0], partial.data(), Lanes{});
        load(repeat);
        const uint32_t index =
            uint32_t(repeat * lanes.width + first_lane_of(total[0], values, lanes));
        memcpy(out + size_of(reducer.type), &index, size_of(reducer.type));
    }
    reducer.store(total[0], out);
}

template <typename Visit> void with_reducer(ReduceType kind, Type type, Visit visit) {
    if (is_float(type)) visit(Reducer<float>{kind, type});
    else visit(Reducer<int64_t>{kind, type});
}

// A sum of 16-bit integers has a 32-bit result, which is not modelled.
TypeSet integers_on_950(ReduceType kind) {
    return I32 | U32 | (kind == ReduceType::SUM ? 0 : I16 | U16);
}

// What ReduceSum, ReduceMax or ReduceMin takes of its work buffer, in whole blocks.
int64_t work_bytes(const Core& core, ReduceType kind, bool with_index, bool is_counted,
                   const Lanes& lanes, int size) {
    if (kind == ReduceType::SUM) {
        const int64_t bytes = lanes.total() * size;
        const bool in_registers = is_counted && (!core.is_950 || bytes <= 4 * REPEAT);
        return in_registers ? 0 : round_up(lanes.repeats * size, BLOCK);
    }
    if (core.is_950) return 0;
    // Each round leaves a value and an index for each repeat. Tracing the index back needs all.
    int64_t pairs = lanes.repeats, bytes = round_up(2 * pairs * size, BLOCK);
    if (!with_index) return bytes;
    do {
        pairs = ceil_divide(2 * pairs, lanes.width);
        bytes += round_up(2 * pairs * size, BLOCK);
    } while (pairs > 1);
    return bytes;
}

}  // namespace

void reduce(Site site, Over over, ReduceType kind, ReduceOrder order, const Extent& extent,
            const Local& dst, int64_t dst_stride, const Strided& source) {
    static const char* const names[3][3] = {{"WholeReduceSum", "WholeReduceMax", "WholeReduceMin"},
                                            {"BlockReduceSum", "BlockReduceMax", "BlockReduceMin"},
                                            {"PairReduceSum", "ReducePairElem", "ReducePairElem"}};
    Core& core = current();
    if (!core.enter(site, names[int(over)][int(kind)], false)) return;
    const Type type = source.tensor->type;
    core.require_type(type, FLOATS, over == Over::repeat ? integers_on_950(kind) : 0);
    core.require(dst.type == type, "a destination of another type than the source is not modelled");
    core.require(over != Over::pair || kind == ReduceType::SUM, "pairs can only be summed");
    for (int64_t stride : {dst_stride, source.block, source.repeat})
        core.require_range("a stride", stride, 0, 65535);
    if (kind == ReduceType::SUM) order = ReduceOrder::ORDER_ONLY_VALUE;
    const Lanes lanes = lanes_of(core, extent, bits(type));
    if (is_empty(core, lanes.repeats)) return;

    const int size = size_of(type);
    Results results{int64_t(dst.address)};
    results.group = over == Over::repeat ? lanes.width : over == Over::block ? BLOCK / size : 2;
    results.size = order == ReduceOrder::ORDER_ONLY_VALUE   ? size
                   : order == ReduceOrder::ORDER_ONLY_INDEX ? 4
                                                            : 2 * size;
    const int unit = lanes.width / results.group * results.size;
    results.stride = dst_stride * unit, results.order = order, results.fills_masked = core.is_950;
    const auto bytes_for = [&](int count) {
        return core.is_950 ? unit : ceil_divide(count, results.group) * results.size;
    };

    const Stream src(source, lanes);
    core.issue(PIPE_V);
    src.touch(core, Effect::read, "the source");
    core.expect(dst, Hardware::UB, std::min<int>(unit, BLOCK), "the destination");
    const int64_t last = lanes.repeats - 1;
    const Footprint earlier(results.address, bytes_for(lanes.last),
                            {std::max<int64_t>(last, 1), results.stride});
    if (last) core.touch(dst, earlier, Effect::write);
    core.touch(dst, {results.address + last * results.stride, bytes_for(lanes.in_last_repeat)},
               Effect::write);
    for (int64_t repeat = 1;
         repeat <= last && earlier.start < src.part[src.parts - 1].end && src.address < earlier.end;
         ++repeat) {
        const Footprint read(src.at(repeat, 0), BLOCK,
                             {ceil_divide(lanes.reach(repeat) * size, BLOCK), src.block});
        core.require(
            !overlap(Footprint(results.address, bytes_for(lanes.last), {repeat, results.stride}),
                     read),
            "illegal overlap: a repeat reads what an earlier repeat wrote");
    }
    const bool slow = over == Over::repeat || (over == Over::block && type == Type::f16);
    core.has_last_sum = false;
    core.spend(slow ? Rate::whole_reduce : Rate::vector, lanes.repeats * REPEAT, lanes.total(),
               bank_cycles(core, lanes, {}, src));
    if (core.arithmetic)
        with_reducer(kind, type, [&](auto reducer) {
            reduce_repeats(reducer, core.ub(), lanes, src, results);
        });
}

void reduce_all(Site site, ReduceType kind, bool with_index, const Extent& extent, const Local& dst,
                const Strided& source, const Local& scratch) {
    static const char* const names[] = {"ReduceSum", "ReduceMax", "ReduceMin"};
    Core& core = current();
    if (!core.enter(site, names[int(kind)], false)) return;
    const Type type = dst.type;
    core.require_type(type, FLOATS, integers_on_950(kind));
    core.require_range("srcRepStride", std::max<int64_t>(source.repeat, 0), 0, 65535);
    core.require(core.is_950 || core.queues,
                 "on the 910B this call takes event ids from a TPipe, and there is none");
    const bool is_counted = extent.form == Extent::count || core.mask_counts;
    Extent rounds = extent;
    rounds.repeats = std::min<int64_t>(extent.repeats, 255);  // here the count is wider than 8 bits
    Lanes lanes = lanes_of(core, rounds, bits(type));
    if (!lanes.repeats) return;
    if (extent.repeats > 255) lanes.repeats = extent.repeats;

    const Stream src(source, lanes);
    const Footprint result(dst.address, size_of(type) * (with_index ? 2 : 1));
    if (with_index && size_of(type) == 2)
        core.require((lanes.repeats - 1) * lanes.width + lanes.in_last_repeat <= 65536,
                     "the index of a 16-bit element cannot pass 65535");
    int64_t work = work_bytes(core, kind, with_index, is_counted, lanes, size_of(type));
    // The source is always large enough to serve.
    if (scratch.address == source.tensor->address)
        work = std::min<int64_t>(work, round_up(scratch.end, BLOCK) - scratch.address);
    const Footprint spoiled(scratch.address, work);
    core.issue(PIPE_V);
    src.touch(core, Effect::read, "the source");
    core.expect(scratch, Hardware::UB, BLOCK, "the scratch tensor");
    if (work) core.touch(scratch, spoiled, Effect::write);
    core.expect(dst, Hardware::UB, size_of(type), "the destination");
    Memory& ub = core.touch(dst, result, Effect::write);
    core.spend(Rate::whole_reduce, lanes.repeats * REPEAT, lanes.total());
    if (!core.is_950) {
        // The 910B fetches the result through the scalar pipe, which is what the event ids are for.
        core.order(PIPE_V, PIPE_S);
        core.pipe = PIPE_S, core.spend(Rate::scalar_read, 1);
        core.order(PIPE_S, PIPE_V);
    }
    if (!core.arithmetic) return;

    bool junk = false;
    if (!src.clean(ub.shadow)) {
        src.expand(ub.shadow);
        for (int64_t repeat = 0; repeat < lanes.repeats; ++repeat)
            junk |= has_junk(ub.shadow.detail() + src.at(repeat, 0), lanes, size_of(type), 0,
                             lanes.reach(repeat));
    }
    with_reducer(kind, type, [&](auto reducer) {
        reduce_everything(reducer, ub, lanes, src, ub.bytes.data() + result.start, with_index);
    });
    if (work) ub.shadow.mark_junk(spoiled);
    if (junk) ub.shadow.mark_junk(result);
    else ub.shadow.mark_clean(result);
    core.has_last_sum = kind == ReduceType::SUM && !junk;
    memcpy(&core.last_sum, ub.bytes.data() + result.start, size_of(type));
}

void read_last_sum(Site site, void* value, int size) {
    Core& core = current();
    memset(value, 0, size);
    if (!core.enter(site, "GetAccVal", false)) return;
    core.require(!core.is_950 && size <= 4,
                 "this register is on the 910B only, for half and float");
    core.group->read_skipped_data |= !core.arithmetic;
    if (core.arithmetic && !core.has_last_sum)
        core.found_junk("the last reduction was not a ReduceSum of written data");
    memcpy(value, &core.last_sum, size);
}

}  // namespace pypto_model
