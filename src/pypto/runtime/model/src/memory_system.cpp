#include "memory_system.h"

#include <algorithm>

namespace pypto_model {
namespace {

// A line stays in L2 until a whole capacity of others has been brought in since its last use.
struct Line {
    uint64_t seen : 1, written : 1, dirty : 1, cached : 1, last_use : 60;
};

}  // namespace

MemorySystem::MemorySystem(const Timing& timing, int64_t address_space, bool warm)
    : timing_(timing),
      burst_(int64_t(timing.burst_bytes)),
      capacity_(int64_t(timing.l2_bytes) / burst_),
      warm_(warm),
      lines_((address_space / burst_ + 1) * sizeof(Line)) {}

// A store counts when it makes a line dirty, since that line has to be written back some time.
int64_t MemorySystem::misses(int64_t first, int64_t end, bool store, bool allocate) {
    int64_t count = 0;
    for (Line *line = (Line*)lines_.data() + first, *last = line + (end - first); line != last;
         ++line) {
        Line now = warm_ && !line->seen ? Line{1, 1, 1, 1, 0} : *line;
        const bool resident = now.cached && filled_ - int64_t(now.last_use) < capacity_;
        const bool dirty = resident && now.dirty;
        count += store ? !dirty : !resident;
        compulsory_bytes += burst_ * (store ? !now.written : !now.seen);
        filled_ += allocate && !resident;
        *line = {1, uint64_t(now.written | store), uint64_t(dirty | store),
                 uint64_t(resident | allocate), uint64_t(filled_)};
    }
    return count;
}

MemorySystem::Passage MemorySystem::transfer(const Event& copy, double start) {
    const bool store = copy.kind == Event::store, contiguous = copy.pitch == copy.amount;
    const int64_t rows = contiguous ? 1 : copy.count,
                  length = contiguous ? copy.amount * copy.count : copy.amount;
    int64_t touched = 0, missed = 0;
    for (int64_t row = 0; row < rows; ++row) {
        const int64_t at = int64_t(copy.key) + row * copy.pitch, first = at / burst_,
                      end = (at + length - 1) / burst_ + 1;
        touched += burst_ * (end - first);
        missed += burst_ * misses(first, end, store, !copy.bypasses_l2);
    }
    hit_bytes += touched - missed, missed_bytes += missed;

    const double cycles_per_ns = timing_.clock_mhz / 1000;
    const auto serve = [&](double& free, double& busy, double bytes, double gb_per_s) {
        const double cycles = bytes / gb_per_s * cycles_per_ns;
        busy += cycles;
        return free = std::max(free, start) + cycles;
    };
    const double alone = store ? touched / timing_.core_store_bytes_per_cycle
                               : (touched - missed) / timing_.core_l2_bytes_per_cycle +
                                     missed / timing_.core_memory_bytes_per_cycle;
    double end = std::max(start + alone, serve(l2_free_, l2_busy, touched, timing_.l2_gb_per_s));
    if (missed)
        end = std::max(end, serve(memory_free_, memory_busy, missed + timing_.copy_overhead_bytes,
                                  timing_.memory_gb_per_s));
    return {end, end + (missed ? timing_.memory_latency_cycles : timing_.l2_latency_cycles)};
}

}  // namespace pypto_model
