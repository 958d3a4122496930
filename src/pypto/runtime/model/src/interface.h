// What Python passes to the library and gets back. runtime/library.py mirrors these structs.
#pragma once

#include <cstdint>

namespace pypto_model {

// The classes of work that run at different rates. chips.yaml gives each its bytes, elements or
// multiply-adds per cycle, and library.py lists them in this order.
enum class Rate : uint8_t {
    vector, transcendental, half_rate, whole_reduce, gather, sort,
    mmad_16bit, mmad_8bit, mmad_32bit, l1_to_l0a, l1_to_l0b, fixpipe, scalar_access, copy,
};
constexpr int RATES = int(Rate::copy);

struct Timing {
    double clock_mhz, l2_bytes;
    double launch_us, core_start_us, pipe_setup_us;
    double issue_cycles, flag_cycles, vector_latency_cycles, cube_latency_cycles, cross_core_cycles;
    double l2_latency_cycles, memory_latency_cycles, burst_bytes;
    double core_read_bytes_per_cycle, core_write_bytes_per_cycle, cube_read_bytes_per_cycle;
    double memory_gb_per_s, l2_gb_per_s;
    double rates[RATES];
};

struct Argument {
    uint8_t* data;  // null for a workspace, which the launch allocates
    int64_t size;
    const char* name;
    int64_t parameter, writable;
};

struct Request {
    void (*entry)(void**);
    void** parameters;
    const Argument* arguments;
    int64_t argument_count;
    int64_t blocks, cubes_per_block, vectors_per_block, mixed;
    int64_t arch, cube_cores, capacity[7];
    int64_t auto_sync, check_races, check_junk, arithmetic, threads;
    const Timing* timing;  // null unless the launch is profiled
    int64_t warm_l2, span_limit;
};

// Valid until the next launch. The texts are JSON, or empty.
struct Outcome {
    const char* fault;
    const char* printed;
    const char* estimate;
};

}  // namespace pypto_model
