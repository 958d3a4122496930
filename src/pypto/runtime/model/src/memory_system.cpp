#include "memory_system.h"

#include <algorithm>

namespace pypto_model {
namespace {

// A line stays in L2 until a whole capacity of others has been brought in since its last use. Its
// state is four bits, and above them that time, which ticks once for so many lines brought in.
using Line = uint32_t;
constexpr Line SEEN = 1, WRITTEN = 2, DIRTY = 4, CACHED = 8, STATE = 15, TICK = 16;
constexpr int64_t LINES_PER_TICK = 128;

constexpr int64_t SAME_ADDRESS_BYTES = 512;

// What the rows of a copy take on the way, in bytes.
struct Traffic {
    int64_t bursts = 0, misalignment = 0;
};

Traffic traffic_of(const Timing& timing, const Event& copy, int64_t address) {
    const int64_t burst = timing.burst_bytes, aligned = timing.aligned_bytes;
    const int64_t penalty = std::min<int64_t>(timing.unaligned_row_bytes, copy.amount);
    const bool is_one_stretch = copy.pitch == copy.amount && copy.amount % BLOCK == 0;
    // Without L2 to keep the rest, a short row wastes what an unaligned one does.
    const bool is_wasted = copy.traits & Event::bypasses_l2 && copy.amount < aligned;
    const int64_t rows = copy.pitch % aligned ? copy.count : 1;  // that differ
    Traffic traffic;
    for (int64_t row = 0; row < rows; ++row) {
        const int64_t at = address + row * copy.pitch, within = at & (aligned - 1);
        traffic.bursts += ((at & (burst - 1)) + copy.amount + burst - 1) & -burst;
        traffic.misalignment += is_wasted || (within && within + copy.amount > aligned);
    }
    traffic.bursts *= copy.count / rows, traffic.misalignment *= copy.count / rows;
    if (is_one_stretch) traffic.misalignment = traffic.misalignment && address % aligned;
    traffic.misalignment *= penalty;
    return traffic;
}

}  // namespace

MemorySystem::MemorySystem(const Timing& timing, int64_t address_space, bool warm)
    : timing_(timing),
      burst_bits_(__builtin_ctzll(int64_t(timing.burst_bytes))),
      lifetime_(Line((int64_t(timing.l2_bytes) >> burst_bits_) / LINES_PER_TICK * TICK)),
      untouched_(warm ? DIRTY | CACHED : 0),
      lines_(((address_space >> burst_bits_) + 1) * sizeof(Line)) {}

// The loop has no branches, so that it vectorises.
void MemorySystem::look_up(int64_t address, int64_t length, const Event& copy, Lines& found) {
    const int64_t first = address >> burst_bits_,
                  count = ((address + length - 1) >> burst_bits_) + 1 - first;
    const bool store = copy.kind == Event::store, allocates = !(copy.traits & Event::bypasses_l2);
    Line* const lines = (Line*)lines_.data() + first;
    const Line now = Line(filled_ / LINES_PER_TICK * TICK), lifetime = lifetime_,
               untouched = untouched_;
    const Line gained = SEEN | (store ? WRITTEN | DIRTY : 0) | (allocates ? CACHED : 0);
    const Line met_before = store ? WRITTEN : SEEN;
    uint32_t clean = 0, first_met = 0, absent = 0;
    for (int64_t i = 0; i < count; ++i) {
        const Line line = lines[i] ? lines[i] : untouched;
        const bool resident = bool(line & CACHED) & (now - (line & ~STATE) < lifetime);
        const Line state = line & (resident ? STATE : SEEN | WRITTEN);
        clean += !(state & DIRTY), first_met += !(state & met_before), absent += !resident;
        lines[i] = now | state | gained;
    }
    if (!(copy.traits & Event::in_workspace))
        (store ? needed_written_bytes : needed_read_bytes) += int64_t(first_met) << burst_bits_;
    if (!store || copy.traits & Event::atomic) found.missed += absent;
    if (store) found.dirtied += allocates ? clean : count;
    if (allocates) found.allocated += absent, filled_ += absent;
}

// Stores stay in L2 until it fills. From then on each new line evicts one, which is as likely to
// be dirty as any.
double MemorySystem::written_back(const Lines& found) {
    const double room = timing_.l2_bytes * timing_.l2_write_share / timing_.burst_bytes;
    const double evicted = std::clamp<double>(filled_ - room, 0, found.allocated);
    dirty_ += found.dirtied;
    const double lines = std::min(dirty_, evicted * dirty_ / room);
    dirty_ -= lines;
    return lines;
}

// Cores that go to the same few hundred bytes are served one by one.
double MemorySystem::after_same_address(int64_t address, double start, size_t core) {
    const int64_t stretch = address / SAME_ADDRESS_BYTES;
    Hold& hold = holds_[uint64_t(stretch) * 0x9E3779B97F4A7C15ull >> 52];
    if (hold.stretch == stretch && hold.core != core) start = std::max(start, hold.until);
    hold = {stretch, core, start + timing_.same_address_cycles};
    return start;
}

MemorySystem::Passage MemorySystem::transfer(const Event& copy, int64_t address, double start,
                                             size_t core, bool is_cube) {
    const bool store = copy.kind == Event::store, bypasses = copy.traits & Event::bypasses_l2;
    Lines found;
    if (copy.pitch == copy.amount) look_up(address, copy.amount * copy.count, copy, found);
    else
        for (int64_t row = 0; row < copy.count; ++row)
            look_up(address + row * copy.pitch, copy.amount, copy, found);
    const Traffic traffic = traffic_of(timing_, copy, address);
    const int64_t missed = found.missed << burst_bits_, hit = traffic.bursts - missed;
    hit_bytes += hit, missed_bytes += missed;
    const double slowdown = 1 + double(traffic.misalignment) / traffic.bursts;

    const double from_l2 =
        is_cube ? timing_.core_l2_bytes_per_cycle : timing_.vector_l2_bytes_per_cycle;
    double moving = store ? traffic.bursts / timing_.core_store_bytes_per_cycle
                          : hit / from_l2 + missed / timing_.core_memory_bytes_per_cycle;
    const bool rows_wait = store && copy.pitch < SAME_ADDRESS_BYTES &&
                           (address | copy.amount | copy.pitch) % BLOCK;
    moving = std::max({moving * slowdown, copy.count * timing_.row_cycles,
                       rows_wait ? (copy.count - 1) * timing_.partial_row_cycles : 0});
    if (copy.rate != Rate::copy) moving += copy.count / timing_.rates[int(copy.rate)];
    const double admitted = store || bypasses ? after_same_address(address, start, core) : start;
    double end = admitted + timing_.copy_cycles + moving;

    const double cycles_per_ns = timing_.clock_mhz / 1000;
    const auto serve = [&](double& free, double& busy, double bytes, double gb_per_s) {
        const double cycles = bytes / gb_per_s * cycles_per_ns;
        busy += cycles;
        end = std::max(end, free = std::max(free, start) + cycles);
    };
    // An atomic store is a read and a write of L2.
    const int passes = copy.traits & Event::atomic ? 2 : 1;
    serve(l2_free_, l2_busy, passes * traffic.bursts * slowdown, timing_.l2_gb_per_s);
    const double lines_out = bypasses ? found.dirtied : written_back(found);
    const double bytes = missed * slowdown + std::min<double>(timing_.copy_overhead_bytes, missed) +
                         lines_out * timing_.burst_bytes * timing_.write_back_cost;
    if (bytes) serve(memory_free_, memory_busy, bytes, timing_.memory_gb_per_s);
    return {end, end + (missed ? timing_.memory_latency_cycles : timing_.l2_latency_cycles)};
}

}  // namespace pypto_model
