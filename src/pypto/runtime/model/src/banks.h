// Bank conflicts in UB, by the manual's rules for each architecture.
#pragma once

#include "lanes.h"

namespace pypto_model {

// The blocks of one operand, in units of blocks: `count` of them `step` apart in each repeat.
struct BlockWalk {
    int64_t first = 0, step = 0, repeat = 0;
    int count = 0;

    BlockWalk() = default;
    BlockWalk(int64_t first, int64_t step, int64_t repeat, int count = 8)
        : first(first), step(step), repeat(repeat), count(step ? count : 1) {}
    BlockWalk(const Stream&, const Lanes&);
};

// The cycles that the banks need to serve an instruction. 0 unless the launch is timed.
int64_t bank_cycles(const Core&, int64_t repeats, BlockWalk dst, BlockWalk a, BlockWalk b = {});

inline int64_t bank_cycles(const Core& core, const Lanes& lanes, const Stream& dst, const Stream& a,
                           const Stream& b = {}) {
    return core.trace ? bank_cycles(core, lanes.repeats, {dst, lanes}, {a, lanes}, {b, lanes}) : 0;
}

// The same for one repeat of a transpose, which reads 16 blocks and writes 16.
int64_t bank_cycles(const Core&, const Footprint* read, const Footprint* written);

}  // namespace pypto_model
