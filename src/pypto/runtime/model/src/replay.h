// Replays the instruction streams of all cores against time, in cycles.
//
// The scalar pipe issues a core's events in order to the queues of the other pipes. Only
// transfers compete with other cores, so a core runs ahead to its next one, and those are then
// taken chip-wide in the order of their start times.
#pragma once

#include <map>
#include <queue>
#include <unordered_map>

#include "launch.h"
#include "memory_system.h"

namespace pypto_model {

struct Span {
    const Event* event;
    double start, end;
};

struct PipeTimes {
    struct Issued {
        const Event* event;
        double time;
    };
    std::deque<Issued> queue;
    double free = 0;               // when the next instruction can start
    double done = 0;               // when all so far have finished
    double busy = 0, working = 0;  // the second leaves out latency
    int64_t instructions = 0, bytes_read = 0, bytes_written = 0, elements = 0;
};

struct TimedCore {
    const CoreTrace* trace;
    std::deque<Event>::const_iterator next;
    PipeTimes pipes[PIPE_ALL];
    std::unordered_map<uint64_t, std::deque<double>> flags;
    std::vector<Span> spans;
    size_t span_limit;
    double start = 0, end = 0;
    bool finished = false;
    int pending_pipe = -1;  // whose transfer is next
    uint64_t version = 0;
};

class Replay {
public:
    explicit Replay(const Launch&);

    struct Place {
        const char *file, *name;
        int line, pipe;
        bool cube;
        bool operator==(const Place& o) const {
            return file == o.file && name == o.name && line == o.line && pipe == o.pipe &&
                   cube == o.cube;
        }
    };
    struct PlaceHash {
        size_t operator()(const Place& place) const {
            return size_t(place.name) * 31 + place.line * 8 + place.pipe;
        }
    };
    struct Tally {
        int64_t calls = 0;
        double cycles = 0;
    };

    const Timing& timing;
    MemorySystem memory;
    std::deque<TimedCore> cores;
    std::unordered_map<Place, Tally, PlaceHash> places;
    double end = 0;

private:
    struct Occasion {
        int64_t missing = -1;
        double time = 0;
        std::vector<size_t> waiting;
    };
    struct Pending {
        double start;
        size_t core;
        uint64_t version;
        bool operator<(const Pending& o) const {
            return start != o.start ? start > o.start : core > o.core;
        }
    };

    void start_next_group(double time);
    void advance(size_t core);
    bool issue(TimedCore&);
    bool step(size_t core, int pipe);
    void occupy(TimedCore&, int pipe, const Event&, double start, double free, double done);

    const Launch& launch_;
    size_t cores_per_group_, next_group_ = 0;
    std::unordered_map<uint64_t, Occasion> occasions_;
    std::priority_queue<Pending> transfers_;
    std::vector<size_t> ready_;
};

}  // namespace pypto_model
