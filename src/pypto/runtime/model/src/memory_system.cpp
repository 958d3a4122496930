#include "memory_system.h"

#include <algorithm>

namespace pypto_model {
namespace {

// A line stays in L2 until a whole capacity of others has been brought in since its last use. Its
// state is four bits, and above them that time, which ticks once for so many lines brought in.
using Line = uint32_t;
constexpr Line SEEN = 1, WRITTEN = 2, DIRTY = 4, CACHED = 8, STATE = 15, TICK = 16;
constexpr int64_t LINES_PER_TICK = 128;

}  // namespace

MemorySystem::MemorySystem(const Timing& timing, int64_t address_space, bool warm)
    : timing_(timing),
      burst_bits_(__builtin_ctzll(int64_t(timing.burst_bytes))),
      lifetime_(Line((int64_t(timing.l2_bytes) >> burst_bits_) / LINES_PER_TICK * TICK)),
      untouched_(warm ? STATE : 0),
      lines_(((address_space >> burst_bits_) + 1) * sizeof(Line)) {}

// A store counts when it makes a line dirty, since that line has to be written back some time.
// The loop has no branches, so that it vectorises.
int64_t MemorySystem::misses(int64_t first, int64_t count, bool store, bool allocate) {
    Line* const lines = (Line*)lines_.data() + first;
    const Line now = Line(filled_ / LINES_PER_TICK * TICK), lifetime = lifetime_,
               untouched = untouched_;
    const Line gained = SEEN | (store ? WRITTEN | DIRTY : 0) | (allocate ? CACHED : 0);
    const Line hit = store ? DIRTY : CACHED, met_before = store ? WRITTEN : SEEN;
    uint32_t missed = 0, compulsory = 0, absent = 0;
    for (int64_t i = 0; i < count; ++i) {
        const Line line = lines[i] ? lines[i] : untouched;
        const bool resident = bool(line & CACHED) & (now - (line & ~STATE) < lifetime);
        const Line state = line & (resident ? STATE : SEEN | WRITTEN);
        missed += !(state & hit), compulsory += !(state & met_before), absent += !resident;
        lines[i] = now | state | gained;
    }
    compulsory_bytes += int64_t(compulsory) << burst_bits_;
    filled_ += allocate ? absent : 0;
    return missed;
}

MemorySystem::Passage MemorySystem::transfer(const Event& copy, int64_t address, double start) {
    const bool store = copy.kind == Event::store, contiguous = copy.pitch == copy.amount;
    const int64_t rows = contiguous ? 1 : copy.count,
                  length = contiguous ? copy.amount * copy.count : copy.amount;
    int64_t touched = 0, missed = 0;
    for (int64_t row = 0; row < rows; ++row) {
        const int64_t at = address + row * copy.pitch, first = at >> burst_bits_,
                      count = ((at + length - 1) >> burst_bits_) + 1 - first;
        touched += count << burst_bits_;
        missed += misses(first, count, store, !copy.bypasses_l2) << burst_bits_;
    }
    hit_bytes += touched - missed, missed_bytes += missed;

    const double cycles_per_ns = timing_.clock_mhz / 1000;
    const auto serve = [&](double& free, double& busy, double bytes, double gb_per_s) {
        const double cycles = bytes / gb_per_s * cycles_per_ns;
        busy += cycles;
        return free = std::max(free, start) + cycles;
    };
    double alone = timing_.copy_cycles;
    alone += store ? touched / timing_.core_store_bytes_per_cycle
                   : (touched - missed) / timing_.core_l2_bytes_per_cycle +
                         missed / timing_.core_memory_bytes_per_cycle;
    if (copy.rate != Rate::copy) alone += copy.count / timing_.rates[int(copy.rate)];
    double end = std::max(start + alone, serve(l2_free_, l2_busy, touched, timing_.l2_gb_per_s));
    if (missed) {
        const double overhead = std::min<double>(timing_.copy_overhead_bytes, missed);
        end = std::max(
            end, serve(memory_free_, memory_busy, missed + overhead, timing_.memory_gb_per_s));
    }
    return {end, end + (missed ? timing_.memory_latency_cycles : timing_.l2_latency_cycles)};
}

}  // namespace pypto_model
