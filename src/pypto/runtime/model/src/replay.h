// Replays the instruction streams of all cores against time, in cycles.
//
// The scalar pipe issues a core's events in order to the queues of the other pipes. Only
// transfers compete with other cores, so a core runs ahead to its next ones, and those are then
// taken chip-wide in the order of their start times.
#pragma once

#include <queue>

#include "launch.h"
#include "memory_system.h"

namespace pypto_model {

struct TimedCore;

// The successive occasions of one cross-core flag.
struct Channel {
    struct Occasion {
        int64_t missing = -1;
        double time = 0;
    };
    std::vector<Occasion> occasions;
    std::vector<std::pair<TimedCore*, int>> waiting;  // and on which pipe
};

// One of a core's distinct events, with what it costs and what it has taken so far.
struct Step {
    Event event;
    double issue_cycles, cycles, latency;
    double working;  // its cycles without bank conflicts, and without the padding of a product
    std::deque<double>* raised;  // when its flag goes up, for each set that is not yet waited for
    Channel* channel;
    int64_t calls;
    double busy;
    double fetch_cycles;  // what its code has yet to cost, when it first runs
    int64_t issues;
    double issuing;
};

struct Span {
    const Event* event;
    double start, end;
};

struct Issued {
    Step* step;
    uint64_t detail;
    double time;
};

struct PipeTimes {
    std::deque<Issued> queue;
    double free = 0;               // when the next instruction can start
    double done = 0;               // when all so far have finished
    double busy = 0, working = 0;  // the second leaves out latency
    int64_t instructions = 0, bytes_read = 0, bytes_written = 0, elements = 0;
};

struct TimedCore {
    const CoreTrace* trace;
    size_t index;
    std::vector<Step> steps;
    std::deque<uint32_t>::const_iterator next;
    std::deque<uint64_t>::const_iterator next_detail;
    PipeTimes pipes[PIPE_ALL];
    // A bit for each pipe: it has a queue; that may move; its first event is among the transfers.
    unsigned queued = 0, woken = 1 << PIPE_S, transferring = 0;
    std::unordered_map<uint64_t, std::deque<double>> flags;
    std::vector<bool> has_reached;  // each argument
    std::vector<Span> spans;
    size_t span_limit;
    double start = 0, end = 0;
    bool finished = false;
};

class Replay {
public:
    explicit Replay(const Launch&);

    const Timing& timing;
    MemorySystem memory;
    std::deque<TimedCore> cores;
    double end = 0;

private:
    struct Pending {
        double start;
        size_t lane;  // the core's index times 8, plus the pipe
        bool operator<(const Pending& o) const {
            return start != o.start ? start > o.start : lane > o.lane;
        }
    };

    void start_next_group(double time);
    Step prepare(TimedCore&, const Event&);
    void advance(TimedCore&);
    void issue(TimedCore&);
    bool run(TimedCore&, int pipe, const Issued&);
    void transfer(const Pending&);
    void finish(TimedCore&);

    const Launch& launch_;
    size_t cores_per_group_, places_on_chip_, next_group_ = 0;
    std::unordered_map<uint64_t, Channel> channels_;
    std::priority_queue<Pending> transfers_;
    std::vector<TimedCore*> ready_;
};

}  // namespace pypto_model
