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
    Passage transfer(const Event&, int64_t address, double start, size_t core, bool is_cube);

    double memory_busy = 0, l2_busy = 0;
    int64_t hit_bytes = 0, missed_bytes = 0;
    // The distinct bytes of the arguments, without the workspace, and without reads of results.
    int64_t needed_read_bytes = 0, needed_written_bytes = 0;

private:
    struct Lines {
        int64_t missed = 0;     // that a load has to fetch
        int64_t allocated = 0;  // that were not in L2, and now are
        int64_t dirtied = 0;
    };
    void look_up(int64_t address, int64_t length, const Event&, Lines&);
    double written_back(const Lines&);
    double after_same_address(int64_t address, double start, size_t core);

    const Timing& timing_;
    const int burst_bits_;
    const uint32_t lifetime_, untouched_;
    Pages lines_;
    int64_t filled_ = 0;  // lines brought into L2 so far
    double dirty_ = 0;    // how many of those in it are
    double memory_free_ = 0, l2_free_ = 0;
    struct Hold {
        int64_t stretch = -1;
        size_t core;
        double until;
    };
    std::vector<Hold> holds_{4096};
};

}  // namespace pypto_model
