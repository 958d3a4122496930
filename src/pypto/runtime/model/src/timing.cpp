// The result of a replay, as the JSON that runtime/profiling.py reads. Times are in cycles.
#include "replay.h"

namespace pypto_model {
namespace {

constexpr int TIMELINE_STEPS = 240;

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
    std::unordered_map<Replay::Place, size_t, Replay::PlaceHash> numbers;
    const std::string places = list(replay.places, [&](const auto& entry) {
        const auto& [place, tally] = entry;
        numbers.emplace(place, numbers.size());
        return text("[%s,%d,%s,%d,%d,%lld,%s]", quoted(place.file ? place.file : "").c_str(),
                    place.line, quoted(place.name).c_str(), place.pipe, place.cube,
                    (long long)tally.calls, whole(tally.cycles).c_str());
    });
    const MemorySystem& memory = replay.memory;
    const bool guessed = std::any_of(launch.groups.begin(), launch.groups.end(),
                                     [](const Group& g) { return g.read_skipped_data; });
    Estimate result;
    result.summary =
        text(R"({"cycles":%s,"memory_busy":%s,"l2_busy":%s,"hit_bytes":%lld,"missed_bytes":%lld,)"
             R"("compulsory_bytes":%lld,"read_skipped_data":%d,"places":%s,"cores":%s})",
             whole(replay.end).c_str(), whole(memory.memory_busy).c_str(),
             whole(memory.l2_busy).c_str(), (long long)memory.hit_bytes,
             (long long)memory.missed_bytes, (long long)memory.compulsory_bytes, guessed,
             places.c_str(), list(replay.cores, [&](const TimedCore& core) {
                                 return describe(core, replay.end);
                             }).c_str());

    const size_t share = launch.request.span_limit / replay.cores.size();
    result.spans = list(replay.cores, [&](const TimedCore& core) {
        const std::vector<Span> first(core.spans.begin(),
                                      core.spans.begin() + std::min(share, core.spans.size()));
        return list(first, [&](const Span& span) {
            const Event& event = *span.event;
            const size_t place =
                numbers.at({event.file, event.name, event.line, event.pipe, core.trace->cube});
            return "[" + std::to_string(place) + "," + whole(span.start) + "," + whole(span.end) +
                   "]";
        });
    });
    return result;
}

}  // namespace pypto_model
