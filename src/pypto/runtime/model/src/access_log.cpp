#include "access_log.h"

#include <algorithm>
#include <tuple>

namespace pypto_model {
namespace {

constexpr size_t CHUNK = 16;

void set_hull(std::vector<Access>& accesses, size_t i) {
    Access& access = accesses[i];
    access.hull_start = access.where.start, access.hull_end = access.where.end;
    if (i % CHUNK == 0) return;
    access.hull_start = std::min(access.hull_start, accesses[i - 1].hull_start);
    access.hull_end = std::max(access.hull_end, accesses[i - 1].hull_end);
}

void finish_shrinking(AccessLog::Track& track) {
    for (size_t i = 0; i < track.accesses.size(); ++i) set_hull(track.accesses, i);
    track.limit = 2 * track.accesses.size() + 128, track.recent = {};
}

auto origin(const Access& a) {
    return std::tie(a.serial, a.barriers[0], a.barriers[1], a.effect, a.site.line, a.site.file);
}

// Turns four equal footprints at equal distances into one; fewer might be chance.
bool start_progression(std::vector<Access>& accesses, size_t i) {
    Footprint& first = accesses[i].where;
    if (i + 3 >= accesses.size() || first.outer.count > 1) return false;
    const int64_t stride = accesses[i + 1].where.start - first.start;
    for (size_t step = 1; step < 4; ++step) {
        const Access& next = accesses[i + step];
        if (origin(next) != origin(accesses[i]) || !(next.where == first.shifted(step * stride)))
            return false;
    }
    first = Footprint(first.start, first.run, first.inner, {4, stride});
    return true;
}

void unite_neighbours(std::vector<Access>& accesses, bool make_strides) {
    const auto in_order = [](const Access& a, const Access& b) {
        return origin(a) != origin(b) ? origin(a) < origin(b) : a.where.start < b.where.start;
    };
    // What the last call left is in order still, and only the rest needs sorting.
    const auto rest = std::is_sorted_until(accesses.begin(), accesses.end(), in_order);
    std::stable_sort(rest, accesses.end(), in_order);
    std::inplace_merge(accesses.begin(), rest, accesses.end(), in_order);
    size_t kept = 0;
    for (size_t i = 0; i < accesses.size(); ++i) {
        if (kept && origin(accesses[kept - 1]) == origin(accesses[i]) &&
            absorb(accesses[kept - 1].where, accesses[i].where)) {
            accesses[kept - 1].digest = 0;
            continue;
        }
        const bool progression = make_strides && start_progression(accesses, i);
        if (progression) accesses[i].digest = 0;
        accesses[kept++] = accesses[i];
        if (progression) i += 3;
    }
    accesses.resize(kept);
}

}  // namespace

const Access* AccessLog::unordered(const Access& access, const Clock& clock,
                                   int ordered_lane) const {
    for (const Track& track : tracks) {
        if (track.lane == ordered_lane || (!track.writes && access.effect == Effect::read))
            continue;
        const uint32_t done = clock.done[track.lane];
        const auto misses = [&](int64_t start, int64_t end) {
            return end <= access.where.start || access.where.end <= start;
        };
        if (done >= track.recent.done && misses(track.recent.start, track.recent.end)) continue;
        Track::Recent seen{done};
        for (size_t i = track.accesses.size(); i-- > 0 && track.accesses[i].serial > done;) {
            const Access& earlier = track.accesses[i];
            if (misses(earlier.hull_start, earlier.hull_end)) {
                seen.add(earlier.hull_start, earlier.hull_end), i -= i % CHUNK;
                continue;
            }
            if (conflict(earlier, access) &&
                (earlier.lane != access.lane || earlier.serial != access.serial))
                return &earlier;
            seen.add(earlier.where.start, earlier.where.end);
        }
        track.recent = seen;
    }
    return nullptr;
}

AccessLog::Track& AccessLog::add(const Access& access) {
    const bool writes = access.effect != Effect::read;
    auto track = tracks.begin();
    while (track != tracks.end() && (track->lane != access.lane || track->writes != writes))
        ++track;
    if (track == tracks.end()) {
        // In a fixed order, so that the race reported does not depend on what ran here before.
        track = std::find_if(tracks.begin(), tracks.end(), [&](const Track& other) {
            return std::pair(!other.writes, other.lane) > std::pair(!writes, int(access.lane));
        });
        track = tracks.insert(track, Track{access.lane, writes});
    }
    track->accesses.push_back(access);
    track->recent.add(access.where.start, access.where.end);
    set_hull(track->accesses, track->accesses.size() - 1);
    return *track;
}

void AccessLog::clear() {
    for (Track& track : tracks) track.accesses.clear(), track.limit = 128, track.recent = {};
}

// Whatever follows an instruction also follows the earlier ones of its pipe, so of two equal
// accesses the later one is enough.
void drop_repeats(AccessLog::Track& track) {
    std::vector<Access>& accesses = track.accesses;
    const int bits = 65 - __builtin_clzll(accesses.size());
    std::vector<const Access*> table(size_t(1) << bits);
    size_t first_kept = accesses.size();
    for (size_t i = accesses.size(); i-- > 0;) {
        const Access& access = accesses[i];
        const auto repeats = [&](const Access& later) {
            return later.where == access.where && later.effect == access.effect &&
                   later.digest == access.digest &&
                   (access.serial <= track.compared || (later.barriers[0] == access.barriers[0] &&
                                                        later.barriers[1] == access.barriers[1]));
        };
        size_t slot =
            uint64_t(access.where.start * 31 + access.where.end) * 0x9E3779B97F4A7C15ull >>
            (64 - bits);
        while (table[slot] && !repeats(*table[slot])) slot = (slot + 1) & (table.size() - 1);
        if (!table[slot]) table[slot] = &(accesses[--first_kept] = access);
    }
    accesses.erase(accesses.begin(), accesses.begin() + first_kept);
    finish_shrinking(track);
}

void coalesce(AccessLog::Track& track, std::vector<uint32_t> cuts) {
    cuts.push_back(track.compared);
    cuts.push_back(track.accesses.back().serial);
    std::sort(cuts.begin(), cuts.end());
    for (Access& access : track.accesses) {
        access.serial = *std::lower_bound(cuts.begin(), cuts.end(), access.serial);
        if (access.serial <= track.compared) access.barriers[0] = access.barriers[1] = 0;
    }
    unite_neighbours(track.accesses, false);
    unite_neighbours(track.accesses, true);
    finish_shrinking(track);
}

}  // namespace pypto_model
