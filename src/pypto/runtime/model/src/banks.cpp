#include "banks.h"

namespace pypto_model {
namespace {

// Blocks go to the 910B's 16 bank groups in turn, and each 64 KiB has its own bank in every
// group. On the 950 they go to 16 banks in turn, and a group is two banks that lie 8 apart.
constexpr int WAYS = 16, BLOCKS_OF_64_KIB = 2048;

struct Requests {
    uint8_t of_way[WAYS] = {};
    uint64_t banks = 0;  // the 910B's

    void add(int64_t block) {
        ++of_way[block % WAYS];
        banks |= 1ull << (block / BLOCKS_OF_64_KIB % 4 * WAYS + block % WAYS);
    }
    void add(const BlockWalk& walk, int64_t repeat) {
        for (int i = 0; i < walk.count; ++i) add(walk.first + repeat * walk.repeat + i * walk.step);
    }
};

int cycles_for(const Core& core, const Requests& reads, const Requests& writes) {
    int cycles = 1;
    for (int way = 0; way < WAYS; ++way)
        cycles = std::max<int>({cycles, reads.of_way[way], writes.of_way[way]});
    // A group of the 950 serves two reads in a cycle, or a read and a write.
    for (int way = 0; core.is_950 && way < WAYS / 2; ++way) {
        const int read = reads.of_way[way] + reads.of_way[way + WAYS / 2],
                  written = writes.of_way[way] + writes.of_way[way + WAYS / 2];
        cycles = std::max({cycles, written, (read + written + 1) / 2});
    }
    return cycles;
}

}  // namespace

BlockWalk::BlockWalk(const Stream& stream, const Lanes& lanes) {
    if (!stream.tensor) return;
    *this = {stream.address / BLOCK, stream.block / BLOCK, stream.repeat / BLOCK,
             (lanes.last * stream.bits + 255) / 256};
}

int64_t bank_cycles(const Core& core, int64_t repeats, BlockWalk dst, BlockWalk a, BlockWalk b) {
    if (!core.trace) return 0;
    if (a.first == b.first && a.step == b.step && a.repeat == b.repeat) b = {};
    // The operands come back to the same groups after so many repeats.
    const int64_t period = WAYS >> __builtin_ctzll(dst.repeat | a.repeat | b.repeat | WAYS),
                  sampled = std::min(repeats, std::max<int64_t>(period, 2));
    int64_t total = 0;
    for (int64_t repeat = 0; repeat < sampled; ++repeat) {
        Requests reads, writes, held_back;
        reads.add(a, repeat), reads.add(b, repeat), writes.add(dst, repeat);
        int cycles = cycles_for(core, reads, writes);
        // The 910B cannot read and write one bank at once, but can hold a write back a repeat.
        if (cycles == 1 && !core.is_950 && repeats > 1 && reads.banks & writes.banks) {
            held_back.add(dst, repeat ? repeat - 1 : sampled - 1);
            cycles += bool(reads.banks & held_back.banks);
        }
        total += cycles;
    }
    return total * repeats / sampled;
}

int64_t bank_cycles(const Core& core, const Footprint* read, const Footprint* written) {
    Requests reads, writes;
    for (int i = 0; i < 16; ++i)
        reads.add(read[i].start / BLOCK), writes.add(written[i].start / BLOCK);
    return cycles_for(core, reads, writes);
}

}  // namespace pypto_model
