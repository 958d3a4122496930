// The timing of what all cores share: L2 and device memory. Times are in cycles.
#pragma once

#include "shadow.h"
#include "trace.h"

namespace pypto_model {

class MemorySystem {
public:
    MemorySystem(const Timing&, int64_t address_space, bool warm);

    struct Passage {
        double pipe_free, done;
    };
    // Transfers must come in the order of their start times; each resource serves them in turn.
    Passage transfer(const Event&, int64_t address, double start);

    double memory_busy = 0, l2_busy = 0;
    int64_t hit_bytes = 0, missed_bytes = 0;
    int64_t compulsory_bytes = 0;  // what device memory would move if L2 never evicted

private:
    int64_t misses(int64_t first, int64_t count, bool store, bool allocate);

    const Timing& timing_;
    const int burst_bits_;
    const uint32_t lifetime_, untouched_;
    Pages lines_;
    int64_t filled_ = 0;  // lines brought into L2 so far
    double memory_free_ = 0, l2_free_ = 0;
};

}  // namespace pypto_model
