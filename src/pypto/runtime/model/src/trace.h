// The instruction stream of a profiled launch, which the timing model replays.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "basic_api/language.h"
#include "interface.h"

namespace pypto_model {

struct Event {
    enum Kind : uint8_t {
        work,
        load,
        store,
        set,
        wait,  // a flag within the core: `key` names it
        barrier,
        drain,
        signal,
        await,  // between cores: `key` names the occasion, `count` is how many signal it
        pipe_setup,
        queue_call,
    };
    Kind kind;
    uint8_t pipe;
    Rate rate;
    bool bypasses_l2;
    int line;
    const char* file;
    const char* name;
    uint64_t key;          // for a load or store, its address
    int64_t amount;        // work in the rate's unit, or the bytes of one row
    int64_t count, pitch;  // rows; for vector work, `count` is the elements computed
};

struct CoreTrace {
    bool cube;
    int64_t group, sub_block;
    std::deque<Event> events;
    // If asked for: every synchronisation and access, as JSON lists that each end in a comma.
    std::string journal;
};

struct Estimate {
    std::string summary, spans;  // JSON
};

struct Launch;
Estimate estimate(const Launch&);

}  // namespace pypto_model
