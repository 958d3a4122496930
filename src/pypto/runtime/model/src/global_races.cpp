// Races in global memory between groups of cores.
#include "launch.h"

namespace pypto_model {
namespace {

struct Entry {
    const Access* access;
    const Group* group;
    bool fresh;  // made in this round
};

}  // namespace

void Launch::shrink(Group& group, AccessLog::Track& track) {
    drop_repeats(track);
    if (track.accesses.size() < 16) return;
    std::vector<uint32_t> cuts;
    group.each_clock([&](const Clock& clock) { cuts.push_back(clock.done[track.lane]); });
    for (const auto& history : barriers)
        for (const auto& [number, arrivals] : history)
            cuts.push_back(arrivals[group.index].done[track.lane]);
    coalesce(track, std::move(cuts));
}

Fault Launch::race(const Group& first_group, const Access& first, const Group& second_group,
                   const Access& second) const {
    const Region* region = &regions.front();
    for (const Region& each : regions)
        if (each.address() <= second.where.start && second.where.start < each.address() + each.size)
            region = &each;
    const auto party = [&](const Group& group, const Access& access) {
        return Fault::Party{core_name(group, access.lane / LANES_PER_CORE),
                            describe(access, region->name, region->address()), access.site};
    };
    Fault fault{"race",
                hazard(first, second) + " in global memory: nothing orders these two; they need ",
                {party(first_group, first), party(second_group, second)}};
    const int from = first.lane % LANES_PER_CORE, to = second.lane % LANES_PER_CORE;
    if (fault.parties[0].core != fault.parties[1].core)
        fault.cause += "a cross-core flag or SyncAll";
    else if (from == to) fault.cause += text("PipeBarrier<PIPE_%s>", pipe_name(from));
    else fault.cause += text("a %s_%s flag", pipe_name(from), pipe_name(to));
    fault.cause += " between them";
    return fault;
}

Fault Launch::races_between_groups() {
    if (groups.size() == 1) {
        for (AccessLog::Track& track : groups[0].log.tracks)
            track.compared = track.accesses.back().serial;
        return {};
    }
    std::vector<Entry> entries;
    uint32_t known_to_all[2] = {UINT32_MAX, UINT32_MAX};
    for (Group& group : groups) {
        for (AccessLog::Track& track : group.log.tracks) {
            const size_t count = track.accesses.size();
            if (count > 32 && track.accesses[count - 32].serial > track.compared)
                shrink(group, track);
            for (size_t i = track.accesses.size();
                 i-- > 0 && track.accesses[i].serial > track.compared;) {
                entries.push_back({&track.accesses[i], &group, true});
                for (int kind : {0, 1})
                    known_to_all[kind] =
                        std::min(known_to_all[kind], track.accesses[i].barriers[kind]);
            }
        }
    }
    if (entries.empty()) return {};

    // How far the lane had come by the given barriers.
    const auto released = [&](const uint32_t* numbers, const Group& group, int lane) {
        uint32_t done = 0;
        for (int kind : {0, 1})
            if (numbers[kind])
                done = std::max(done, barriers[kind].at(numbers[kind])[group.index].done[lane]);
        return done;
    };
    for (Group& group : groups) {
        for (AccessLog::Track& track : group.log.tracks) {
            const uint32_t done = released(known_to_all, group, track.lane);
            for (size_t i = track.accesses.size(); i-- > 0 && track.accesses[i].serial > done;)
                if (track.accesses[i].serial <= track.compared)
                    entries.push_back({&track.accesses[i], &group, false});
            track.compared = track.accesses.back().serial;
        }
    }

    std::stable_sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
        return a.access->where.start < b.access->where.start;
    });
    std::vector<Entry> open[2];  // reads and writes that reach past the start of the entry in hand
    for (const Entry& entry : entries) {
        const bool writes = entry.access->effect != Effect::read;
        for (int list = !writes; list < 2; ++list) {
            size_t kept = 0;
            for (const Entry& other : open[list]) {
                if (other.access->where.end <= entry.access->where.start) continue;
                open[list][kept++] = other;
                if (other.group == entry.group || !(other.fresh || entry.fresh)) continue;
                const Entry &first = entry.fresh ? other : entry,
                            &second = entry.fresh ? entry : other;
                if (conflict(*first.access, *second.access) &&
                    released(second.access->barriers, *first.group, first.access->lane) <
                        first.access->serial)
                    return race(*first.group, *first.access, *second.group, *second.access);
            }
            open[list].resize(kept);
        }
        open[writes].push_back(entry);
    }
    return {};
}

}  // namespace pypto_model
