// Vector clocks, and the record of past accesses that they are compared with.
#pragma once

#include <algorithm>
#include <vector>

#include "basic_api/language.h"
#include "footprint.h"

namespace pypto_model {

// A group is a cube core (slot 0) and its vector cores (slots 1 and 2). Each core has a lane for
// each pipe, and one for its data cache. Other groups are known only through all-core barriers,
// so two more entries count those, for cube cores and for vector cores.
constexpr int LANES_PER_CORE = 8, CACHE_LANE = 7, BARRIERS = 3 * LANES_PER_CORE;

// For each lane, how many of its instructions are certain to have finished.
struct Clock {
    uint32_t done[32] = {};
    void join(const Clock& other) {
        for (int i = 0; i < 32; ++i) done[i] = done[i] < other.done[i] ? other.done[i] : done[i];
    }
};

// To observe is to look at a word that other cores signal through.
enum class Effect : uint8_t { read, write, atomic, observe };

struct Access {
    Footprint where;
    Site site;
    const char* instruction;
    uint32_t serial;
    uint32_t barriers[2];  // those that it is known to follow
    Effect effect;
    uint8_t lane;
    uint64_t digest;               // of the bytes that a program stores, or 0
    int64_t hull_start, hull_end;  // of the records from the start of its chunk up to this one
};

inline bool conflict(const Access& a, const Access& b) {
    const auto [first, second] = std::minmax(a.effect, b.effect);
    const Access& other = a.effect == Effect::observe ? b : a;
    if (second == Effect::observe)
        return first == Effect::write && other.lane % LANES_PER_CORE != CACHE_LANE &&
               overlap(a.where, b.where);
    if (first == second && (first == Effect::read || first == Effect::atomic)) return false;
    // The same bytes in the same place leave one result in either order.
    if (first == second && a.digest && a.digest == b.digest && a.where == b.where) return false;
    return overlap(a.where, b.where);
}

class AccessLog {
public:
    // One lane's reads or its writes, oldest first.
    struct Track {
        int lane;
        bool writes;
        uint32_t compared = 0;  // accesses up to this serial have been compared with other groups'
        size_t limit = 128;
        std::vector<Access> accesses;
        // Spans every access after serial `done`. It spares a run of copies a search for each.
        mutable struct Recent {
            uint32_t done = UINT32_MAX;
            int64_t start = INT64_MAX, end = 0;
            void add(int64_t from, int64_t to) {
                start = std::min(start, from), end = std::max(end, to);
            }
        } recent;
    };

    // An earlier access that conflicts with this one and that `clock` does not cover.
    const Access* unordered(const Access&, const Clock& clock, int ordered_lane) const;
    Track& add(const Access&);
    void clear();

    std::vector<Track> tracks;
};

// Both shrink a track and change no verdict.
void drop_repeats(AccessLog::Track&);
// `cuts` are the values that any clock holds for the lane. Accesses between two cuts can never be
// told apart by a later clock, so their footprints may be united.
void coalesce(AccessLog::Track&, std::vector<uint32_t> cuts);

}  // namespace pypto_model
