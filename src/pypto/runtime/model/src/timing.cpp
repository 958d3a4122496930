// The result of a replay, as the JSON that runtime/estimate.py reads. Times are in cycles.
#include "replay.h"

namespace pypto_model {
namespace {

constexpr int TIMELINE_STEPS = 240;

// One instruction of the source, on one kind of core.
using Place = std::tuple<int, std::string_view, std::string_view, int, bool>;
Place place_of(const TimedCore& core, const Event& event) {
    return {event.line, event.file ? event.file : "", event.name, event.pipe, core.trace->cube};
}

struct Tally {
    size_t number = 0;
    int64_t calls = 0;
    double cycles = 0;
};

std::map<Place, Tally> tally_places(const Replay& replay) {
    std::map<Place, Tally> places;
    for (const TimedCore& core : replay.cores) {
        for (const Step& step : core.steps) {
            const Event& event = step.event;
            if (step.issuing) {
                Tally& tally = places[{event.line, event.file ? event.file : "", "scalar work",
                                       PIPE_S, core.trace->cube}];
                tally.calls += step.issues, tally.cycles += step.issuing;
            }
            if (!step.calls) continue;
            Tally& tally = places[place_of(core, event)];
            tally.calls += step.calls, tally.cycles += step.busy;
        }
    }
    size_t number = 0;
    for (auto& [place, tally] : places) tally.number = number++;
    return places;
}

template <typename Items, typename Show> std::string list(const Items& items, Show show) {
    std::string result;
    for (const auto& item : items) result += (result.empty() ? "" : ",") + show(item);
    return "[" + result + "]";
}

// For each pipe, the share of each step of the launch in which it was busy.
std::string timeline(const TimedCore& core, double end) {
    std::vector<std::vector<double>> shares(PIPE_ALL, std::vector<double>(TIMELINE_STEPS));
    for (const Span& span : core.spans) {
        const double from = span.start / end * TIMELINE_STEPS,
                     until = span.end / end * TIMELINE_STEPS;
        for (int step = int(from); step < until && step < TIMELINE_STEPS; ++step)
            shares[span.event->pipe][step] +=
                std::min<double>(until, step + 1) - std::max<double>(from, step);
    }
    return list(shares, [](const auto& pipe) {
        return list(pipe, [](double share) { return std::to_string(int(share * 100 + 0.99)); });
    });
}

// Written without printf's %f, whose decimal point follows the locale.
std::string whole(double cycles) { return std::to_string(int64_t(cycles + 0.5)); }

std::string describe(const TimedCore& core, double end) {
    const std::string pipes = list(core.pipes, [](const PipeTimes& pipe) {
        return text("[%s,%s,%lld,%lld,%lld,%lld]", whole(pipe.busy).c_str(),
                    whole(pipe.working).c_str(), (long long)pipe.instructions,
                    (long long)pipe.bytes_read, (long long)pipe.bytes_written,
                    (long long)pipe.elements);
    });
    return text("[%d,%lld,%lld,%s,%s,%s]", core.trace->cube, (long long)core.trace->group,
                (long long)core.trace->sub_block, whole(core.end - core.start).c_str(),
                pipes.c_str(), core.trace->group == 0 ? timeline(core, end).c_str() : "null");
}

}  // namespace

Estimate estimate(const Launch& launch) {
    const Replay replay(launch);
    const std::map<Place, Tally> tallies = tally_places(replay);
    const std::string places = list(tallies, [&](const auto& entry) {
        const auto& [line, file, name, pipe, cube] = entry.first;
        return text("[%s,%d,%s,%d,%d,%lld,%s]", quoted(std::string(file)).c_str(), line,
                    quoted(std::string(name)).c_str(), pipe, cube, (long long)entry.second.calls,
                    whole(entry.second.cycles).c_str());
    });
    const MemorySystem& memory = replay.memory;
    const bool guessed = std::any_of(launch.groups.begin(), launch.groups.end(),
                                     [](const Group& g) { return g.read_skipped_data; });
    Estimate result;
    result.summary =
        text(R"({"cycles":%s,"memory_busy":%s,"l2_busy":%s,"hit_bytes":%lld,"missed_bytes":%lld,)"
             R"("needed_bytes":[%lld,%lld],"read_skipped_data":%d,"places":%s,"cores":%s})",
             whole(replay.end).c_str(), whole(memory.memory_busy).c_str(),
             whole(memory.l2_busy).c_str(), (long long)memory.hit_bytes,
             (long long)memory.missed_bytes, (long long)memory.needed_read_bytes,
             (long long)memory.needed_written_bytes, guessed,
             places.c_str(), list(replay.cores, [&](const TimedCore& core) {
                                 return describe(core, replay.end);
                             }).c_str());

    const size_t share = launch.request.span_limit / replay.cores.size();
    result.spans = list(replay.cores, [&](const TimedCore& core) {
        const std::vector<Span> first(core.spans.begin(),
                                      core.spans.begin() + std::min(share, core.spans.size()));
        return list(first, [&](const Span& span) {
            const size_t place = tallies.at(place_of(core, *span.event)).number;
            return "[" + std::to_string(place) + "," + whole(span.start) + "," + whole(span.end) +
                   "]";
        });
    });
    return result;
}

}  // namespace pypto_model
