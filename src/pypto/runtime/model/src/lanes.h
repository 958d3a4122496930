// The addressing that vector instructions share: repeats, masks and strides.
#pragma once

#include "basic_api/repeats.h"
#include "core.h"

namespace pypto_model {

constexpr int REPEAT = 256;

// Which lanes of which repeats take part.
struct Lanes {
    int64_t repeats;
    int width;           // lanes in a repeat
    int first, last;     // the mask's lowest lane, and one past its highest
    int in_last_repeat;  // a count may end early
    bool has_holes;      // between lane 0 and `last`
    uint64_t mask[2];

    int reach(int64_t repeat) const { return repeat == repeats - 1 ? in_last_repeat : last; }
    bool active(int lane) const { return !has_holes || (mask[lane / 64] >> lane % 64 & 1); }
    int64_t total() const { return (repeats - 1) * last + in_last_repeat; }
};

// Also leaves the mask register as the call would. No lanes at all give zero repeats.
Lanes lanes_of(Core&, const Extent&, int widest_bits);

// Whether a call has no elements. The 950 may not skip such a call, so there it is a fault.
bool is_empty(Core&, int64_t repeats);

// For the calls that take 64-bit types only with a count.
void require_count_for_64_bits(Core&, const Extent&, Type);

// Where one operand's lanes are. Strides are in bytes.
struct Stream {
    const Local* tensor = nullptr;
    int64_t address, block, repeat;
    int bits;
    int parts = 0;
    Footprint part[3];

    Stream() = default;
    Stream(const Strided&, const Lanes&);
    // One bit for each lane.
    static Stream of_bits(const Local&, const Lanes&, bool advances);

    bool dense(const Lanes& lanes) const {
        return block == BLOCK && (lanes.repeats == 1 || repeat * 8 == int64_t(lanes.last) * bits);
    }
    int64_t at(int64_t repeat_index, int lane) const {
        const int64_t byte = int64_t(lane) * bits / 8;
        return address + repeat_index * repeat + byte / BLOCK * block + byte % BLOCK;
    }
    void touch(Core&, Effect, const char* role, int alignment = BLOCK) const;
    bool clean(const Shadow&) const;
    void expand(Shadow&) const;
    void settle(Shadow&) const;
    void mark_clean(Shadow&) const;
    bool overlaps(const Stream&) const;

private:
    void cover(const Lanes&);
};

// Refuses overlaps whose result the chip leaves undefined.
void check_overlap(Core&, const Lanes&, const Stream& dst, const Stream& src, bool may_accumulate);

// A stream, in the data or in the junk detail. Without a stream, `base` holds CHUNK equal lanes.
struct Bound {
    uint8_t* base;
    const Stream* stream;
};

constexpr int CHUNK = 1024;

// Works on at most CHUNK contiguous lanes.
class LaneFunction {
public:
    template <typename F>
    LaneFunction(const F& f)
        : state_(&f), call_([](const void* state, uint8_t* dst, uint8_t* const* src, int count) {
              (*static_cast<const F*>(state))(dst, src, count);
          }) {}
    void operator()(uint8_t* dst, uint8_t* const* src, int count) const {
        call_(state_, dst, src, count);
    }

private:
    const void* state_;
    void (*call_)(const void*, uint8_t*, uint8_t* const*, int);
};

// Applies the function to every active lane, in the order of the repeats. At most four sources.
void for_lanes(const Lanes&, Bound dst, std::initializer_list<Bound> sources, LaneFunction);

// The bytes of one repeat, side by side: in place, or gathered into `spare`.
uint8_t* contiguous_repeat(uint8_t* base, const Stream&, int64_t repeat, int lanes, uint8_t* spare);

// CHUNK lanes with no junk.
uint8_t* no_junk();

}  // namespace pypto_model
