#include "replay.h"

#include <utility>

#include "signals.h"

namespace pypto_model {
namespace {

void occupy(TimedCore& core, Step& step, double start, double free, double done) {
    PipeTimes& pipe = core.pipes[step.event.pipe];
    // Instructions overlap; each is charged the time by which it extends the pipe's work.
    const double from = std::max(start, pipe.done), until = std::max(done, pipe.done);
    pipe.free = free, pipe.done = until, pipe.busy += until - from;
    ++pipe.instructions;
    ++step.calls, step.busy += until - from;
    if (core.spans.size() < core.span_limit) core.spans.push_back({&step.event, from, until});
}

// Constants count as part of the last one.
size_t argument_at(const Launch& launch, int64_t address) {
    const auto is_before = [=](const Region& region) { return region.device_address <= address; };
    return std::partition_point(launch.regions.begin(), launch.regions.end(), is_before) -
           launch.regions.begin();
}

double cycles_to_issue(const Timing& timing, const Event& event) {
    if (event.kind == Event::pipe_setup) return timing.pipe_setup_us * timing.clock_mhz;
    if (event.kind == Event::queue_call) return timing.queue_call_cycles;
    if (event.kind == Event::end || event.issue == Event::within_vector_function) return 0;
    if (event.kind != Event::work && !event.is_transfer()) return 1;
    if (event.pipe == PIPE_S) return 0;
    return event.issue == Event::through_pipe ? timing.pipe_issue_cycles : timing.issue_cycles;
}

Channel::Occasion& occasion_of(const Issued& issued) {
    std::vector<Channel::Occasion>& occasions = issued.step->channel->occasions;
    if (occasions.size() <= issued.detail) occasions.resize(issued.detail + 1);
    return occasions[issued.detail];
}

}  // namespace

Replay::Replay(const Launch& launch)
    : timing(*launch.request.timing),
      memory(timing, launch.address_space(), launch.request.warm_l2),
      launch_(launch),
      cores_per_group_(launch.groups.front().traces.size()),
      places_on_chip_(launch.request.cube_cores * (launch.request.cubes_per_block ? 1 : 2)) {
    for (size_t i = 0; i < places_on_chip_; ++i) start_next_group(0);
    while (!cancelled()) {
        while (!ready_.empty()) {
            TimedCore& core = *ready_.back();
            ready_.pop_back();
            advance(core);
        }
        if (transfers_.empty()) return;
        const Pending next = transfers_.top();
        transfers_.pop();
        transfer(next);
    }
}

void Replay::start_next_group(double time) {
    if (next_group_ == launch_.groups.size()) return;
    for (const CoreTrace& trace : launch_.groups[next_group_++].traces) {
        TimedCore& core = cores.emplace_back();
        core.trace = &trace, core.index = cores.size() - 1;
        core.next = trace.events.order.begin(), core.next_detail = trace.events.details.begin();
        for (const Event& event : trace.events.distinct) core.steps.push_back(prepare(core, event));
        const bool is_cold = !launch_.request.warm_l2 && next_group_ <= places_on_chip_;
        core.has_reached.assign(launch_.regions.size() + 1, !is_cold);
        std::set<std::pair<int, const char*>> fetched;
        for (Step& step : core.steps)
            if (is_cold && fetched.insert({step.event.line, step.event.file}).second)
                step.fetch_cycles = timing.fetch_cycles;
        core.start = core.pipes[PIPE_S].free = time;
        // The first group is kept whole, for the timeline.
        core.span_limit = trace.group == 0 ? SIZE_MAX
                                           : launch_.request.span_limit /
                                                 (launch_.groups.size() * cores_per_group_);
        ready_.push_back(&core);
    }
}

Step Replay::prepare(TimedCore& core, const Event& event) {
    Step step{event};
    step.issue_cycles =
        event.basic_blocks * timing.basic_block_cycles + cycles_to_issue(timing, event);
    if (event.kind == Event::work) {
        const double rate = timing.rates[int(event.rate)];
        step.cycles = std::max<double>(event.amount / rate, event.key);
        step.working = (event.pipe == PIPE_M ? std::min(event.amount, event.count) : event.amount) / rate;
        const bool is_seamless = event.pipe == PIPE_S || event.issue == Event::within_vector_function;
        step.latency = is_seamless            ? 0
                       : event.pipe == PIPE_V ? timing.vector_latency_cycles
                                              : timing.cube_latency_cycles;
    }
    if (event.kind == Event::set || event.kind == Event::wait) step.raised = &core.flags[event.key];
    if (event.is_between_cores()) step.channel = &channels_[event.key];
    return step;
}

// Issues events until one of them holds the scalar pipe.
void Replay::issue(TimedCore& core) {
    PipeTimes& scalar = core.pipes[PIPE_S];
    const auto last = core.trace->events.order.end();
    while (core.next != last && !(core.queued & 1 << PIPE_S)) {
        Step& step = core.steps[*core.next++];
        const double cycles = step.issue_cycles + std::exchange(step.fetch_cycles, 0);
        scalar.free += cycles, scalar.busy += cycles;
        ++step.issues, step.issuing += cycles;
        const Issued issued{&step, step.event.has_detail() ? *core.next_detail++ : 0, scalar.free};
        const int pipe = step.event.pipe;
        if (!(core.queued >> pipe & 1) && run(core, pipe, issued)) continue;
        core.pipes[pipe].queue.push_back(issued);
        core.queued |= 1 << pipe;
    }
}

// Runs the event that is first in its pipe. False if it has to wait, until the pipe is woken.
bool Replay::run(TimedCore& core, int number, const Issued& issued) {
    PipeTimes& pipe = core.pipes[number];
    Step& step = *issued.step;
    const Event& event = step.event;
    const double start = std::max(pipe.free, issued.time), finished = std::max(start, pipe.done);
    switch (event.kind) {
    case Event::load:
    case Event::store:
        transfers_.push({start, core.index * 8 + number});
        core.transferring |= 1 << number;
        return false;
    case Event::work:
        pipe.working += step.working, pipe.elements += event.count;
        occupy(core, step, start, start + step.cycles, start + step.cycles + step.latency);
        break;
    case Event::set:
        step.raised->push_back(finished + timing.flag_cycles);
        pipe.free = start;
        core.woken |= core.queued & (event.key < Event::MUTEX_KEYS ? 1 << event.key / 16 % 8 : ~0);
        break;
    case Event::wait:
        if (step.raised->empty()) return false;
        pipe.free = std::max(start, step.raised->front());
        step.raised->pop_front();
        break;
    case Event::barrier: pipe.free = finished; break;
    case Event::drain:
        if (core.queued & ~(1 << PIPE_S)) return false;
        pipe.free = start;
        for (const PipeTimes& other : core.pipes)
            pipe.free = std::max({pipe.free, other.done, other.free});
        break;
    case Event::signal: {
        Channel::Occasion& occasion = occasion_of(issued);
        if (occasion.missing < 0) occasion.missing = event.count;
        occasion.time = std::max(occasion.time, finished + timing.cross_core_cycles);
        if (--occasion.missing) break;
        for (const auto& [other, on_pipe] : step.channel->waiting)
            other->woken |= 1 << on_pipe, ready_.push_back(other);
        step.channel->waiting.clear();
        break;
    }
    case Event::await: {
        const Channel::Occasion& occasion = occasion_of(issued);
        if (occasion.missing != 0) return step.channel->waiting.push_back({&core, number}), false;
        pipe.free = std::max(start, occasion.time);
        break;
    }
    case Event::pipe_setup:
    case Event::queue_call:
    case Event::end: break;
    }
    return true;
}

void Replay::transfer(const Pending& next) {
    TimedCore& core = cores[next.lane / 8];
    const int number = next.lane % 8;
    PipeTimes& pipe = core.pipes[number];
    const Issued issued = pipe.queue.front();
    pipe.queue.pop_front();
    const Event& event = issued.step->event;
    MemorySystem::Passage passage =
        memory.transfer(event, issued.detail, next.start, core.index, core.trace->cube);
    if (auto has_reached = core.has_reached[argument_at(launch_, issued.detail)]; !has_reached)
        has_reached = true, passage.done += timing.page_miss_cycles;
    (event.kind == Event::load ? pipe.bytes_read : pipe.bytes_written) +=
        event.amount * event.count;
    occupy(core, *issued.step, next.start, number == PIPE_S ? passage.done : passage.pipe_free,
           passage.done);
    core.transferring &= ~(1 << number), core.woken |= 1 << number;
    advance(core);
}

void Replay::advance(TimedCore& core) {
    while (const unsigned movable = core.woken & ~core.transferring) {
        const int number = __builtin_ctz(movable);
        core.woken &= ~(1 << number);
        std::deque<Issued>& queue = core.pipes[number].queue;
        while (!queue.empty() && run(core, number, queue.front())) queue.pop_front();
        if (!queue.empty()) continue;
        core.queued &= ~(1 << number);
        if (number == PIPE_S) issue(core);
        else if (core.queued == 1 << PIPE_S &&
                 core.pipes[PIPE_S].queue.front().step->event.kind == Event::drain)
            core.woken |= 1 << PIPE_S;
    }
    if (!core.queued && !core.finished) finish(core);
}

void Replay::finish(TimedCore& core) {
    core.finished = true;
    for (const PipeTimes& pipe : core.pipes) core.end = std::max({core.end, pipe.free, pipe.done});
    end = std::max(end, core.end);
    double group_end = 0;
    const size_t first = core.index - core.index % cores_per_group_;
    for (size_t i = first; i < first + cores_per_group_; ++i) {
        if (!cores[i].finished) return;
        group_end = std::max(group_end, cores[i].end);
    }
    start_next_group(group_end);
}

}  // namespace pypto_model
