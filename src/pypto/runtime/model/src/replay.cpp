#include "replay.h"

#include "signals.h"

namespace pypto_model {
namespace {

bool is_transfer(const Event& event) {
    return event.kind == Event::load || event.kind == Event::store;
}

double next_start(const PipeTimes& pipe) { return std::max(pipe.free, pipe.queue.front().time); }

int64_t address_space(const Launch& launch) {
    return launch.regions.empty()
               ? 0
               : launch.regions.back().device_address + launch.regions.back().size;
}

}  // namespace

Replay::Replay(const Launch& launch)
    : timing(*launch.request.timing),
      memory(timing, address_space(launch), launch.request.warm_l2),
      launch_(launch),
      cores_per_group_(launch.groups.front().traces.size()) {
    const int64_t places_on_chip =
        launch.request.cube_cores * (launch.request.cubes_per_block ? 1 : 2);
    for (int64_t i = 0; i < places_on_chip; ++i) start_next_group(0);
    while (!cancelled()) {
        while (!ready_.empty()) {
            const size_t core = ready_.back();
            ready_.pop_back();
            advance(core);
        }
        if (transfers_.empty()) return;
        const Pending next = transfers_.top();
        transfers_.pop();
        TimedCore& core = cores[next.core];
        if (next.version != core.version) continue;
        PipeTimes& pipe = core.pipes[core.pending_pipe];
        const Event& event = *pipe.queue.front().event;
        pipe.queue.pop_front();
        const MemorySystem::Passage passage = memory.transfer(event, next.start);
        (event.kind == Event::load ? pipe.bytes_read : pipe.bytes_written) +=
            event.amount * event.count;
        const bool stalls = core.pending_pipe == PIPE_S;
        occupy(core, core.pending_pipe, event, next.start,
               stalls ? passage.done : passage.pipe_free, passage.done);
        ready_.push_back(next.core);
    }
}

void Replay::start_next_group(double time) {
    if (next_group_ == launch_.groups.size()) return;
    for (const CoreTrace& trace : launch_.groups[next_group_++].traces) {
        TimedCore& core = cores.emplace_back();
        core.trace = &trace, core.next = trace.events.begin();
        core.start = core.pipes[PIPE_S].free = time;
        // The first group is kept whole, for the timeline.
        core.span_limit = trace.group == 0 ? SIZE_MAX
                                           : launch_.request.span_limit /
                                                 (launch_.groups.size() * cores_per_group_);
        ready_.push_back(cores.size() - 1);
    }
}

void Replay::occupy(TimedCore& core, int number, const Event& event, double start, double free,
                    double done) {
    PipeTimes& pipe = core.pipes[number];
    // Instructions overlap; each is charged the time by which it extends the pipe's work.
    const double from = std::max(start, pipe.done), until = std::max(done, pipe.done);
    pipe.free = free, pipe.done = until, pipe.busy += until - from;
    ++pipe.instructions;
    Tally& tally = places[{event.file, event.name, event.line, number, core.trace->cube}];
    ++tally.calls, tally.cycles += until - from;
    if (core.spans.size() < core.span_limit) core.spans.push_back({&event, from, until});
}

// Issues the next event, unless the scalar pipe is still held by an earlier one.
bool Replay::issue(TimedCore& core) {
    PipeTimes& scalar = core.pipes[PIPE_S];
    if (!scalar.queue.empty() || core.next == core.trace->events.end()) return false;
    const Event& event = *core.next++;
    const bool computes = event.kind == Event::work || is_transfer(event);
    const double cost = event.kind == Event::pipe_setup   ? timing.pipe_setup_us * timing.clock_mhz
                        : event.kind == Event::queue_call ? timing.queue_call_cycles
                        : !computes                       ? 1
                        : event.pipe == PIPE_S            ? 0
                                                          : timing.issue_cycles;
    scalar.free += cost, scalar.busy += cost;
    core.pipes[event.pipe].queue.push_back({&event, scalar.free});
    return true;
}

// Runs the first event in the pipe's queue, unless it has to wait or is a transfer.
bool Replay::step(size_t index, int number) {
    TimedCore& core = cores[index];
    PipeTimes& pipe = core.pipes[number];
    if (pipe.queue.empty()) return false;
    const Event& event = *pipe.queue.front().event;
    const double start = next_start(pipe), finished = std::max(start, pipe.done);
    switch (event.kind) {
    case Event::load:
    case Event::store: return false;
    case Event::work: {
        const double cycles = event.amount / timing.rates[int(event.rate)];
        const double latency = number == PIPE_S   ? 0
                               : number == PIPE_V ? timing.vector_latency_cycles
                                                  : timing.cube_latency_cycles;
        pipe.working += cycles, pipe.elements += event.count;
        occupy(core, number, event, start, start + cycles, start + cycles + latency);
        break;
    }
    case Event::set:
        core.flags[event.key].push_back(finished + timing.flag_cycles);
        pipe.free = start;
        break;
    case Event::wait: {
        std::deque<double>& raised = core.flags[event.key];
        if (raised.empty()) return false;
        pipe.free = std::max(start, raised.front());
        raised.pop_front();
        break;
    }
    case Event::barrier: pipe.free = finished; break;
    case Event::drain: {
        double last = start;
        for (const PipeTimes& other : core.pipes) {
            if (&other != &pipe && !other.queue.empty()) return false;
            last = std::max({last, other.done, other.free});
        }
        pipe.free = last;
        break;
    }
    case Event::signal: {
        Occasion& occasion = occasions_[event.key];
        if (occasion.missing < 0) occasion.missing = event.count;
        occasion.time = std::max(occasion.time, finished + timing.cross_core_cycles);
        if (--occasion.missing == 0)
            ready_.insert(ready_.end(), occasion.waiting.begin(), occasion.waiting.end()),
                occasion.waiting = {};
        break;
    }
    case Event::await: {
        Occasion& occasion = occasions_[event.key];
        if (occasion.missing != 0) {
            if (occasion.waiting.empty() || occasion.waiting.back() != index)
                occasion.waiting.push_back(index);
            return false;
        }
        pipe.free = std::max(start, occasion.time);
        break;
    }
    case Event::pipe_setup:
    case Event::queue_call: break;
    }
    pipe.queue.pop_front();
    return true;
}

void Replay::advance(size_t index) {
    TimedCore& core = cores[index];
    if (core.finished) return;
    for (bool moved = true; moved;) {
        moved = false;
        while (step(index, PIPE_S) || issue(core)) moved = true;
        for (int pipe = PIPE_S + 1; pipe < PIPE_ALL; ++pipe)
            while (step(index, pipe)) moved = true;
    }

    ++core.version, core.pending_pipe = -1;
    bool idle = true;
    for (int number = 0; number < PIPE_ALL; ++number) {
        const PipeTimes& pipe = core.pipes[number];
        idle &= pipe.queue.empty();
        if (pipe.queue.empty() || !is_transfer(*pipe.queue.front().event)) continue;
        if (core.pending_pipe < 0 || next_start(pipe) < next_start(core.pipes[core.pending_pipe]))
            core.pending_pipe = number;
    }
    if (core.pending_pipe >= 0)
        transfers_.push({next_start(core.pipes[core.pending_pipe]), index, core.version});
    if (!idle) return;

    core.finished = true;
    for (const PipeTimes& pipe : core.pipes) core.end = std::max({core.end, pipe.free, pipe.done});
    end = std::max(end, core.end);
    double group_end = 0;
    for (size_t first = index - index % cores_per_group_, i = first; i < first + cores_per_group_;
         ++i) {
        if (!cores[i].finished) return;
        group_end = std::max(group_end, cores[i].end);
    }
    start_next_group(group_end);
}

}  // namespace pypto_model
