// What Python passes to the library and gets back. runtime/library.py mirrors these structs.
#pragma once

#include <cstdint>

namespace pypto_model {

// The classes of work that run at different rates. pypto.chips.Rates lists them in this order.
enum class Rate : uint8_t {
    vector,
    transcendental,
    half_rate,
    whole_reduce,
    gather,
    sort,
    mmad_16bit,
    mmad_8bit,
    mmad_32bit,
    l1_to_l0a,
    l1_to_l0b,
    nd2nz_rows,
    scalar_read,
    scalar_next_read,
    scalar_write,
    copy,
};
constexpr int RATES = int(Rate::copy);

// The fields of pypto.chips.Timing, which explains them, in its order and after these two.
struct Timing {
    double clock_mhz, l2_bytes;
    double launch_us, cold_start_us, pipe_setup_us;
    double basic_block_cycles, issue_cycles, pipe_issue_cycles, queue_call_cycles, fetch_cycles;
    double flag_cycles, cross_core_cycles, vector_latency_cycles, cube_latency_cycles;
    double memory_gb_per_s, write_back_cost, l2_gb_per_s, l2_write_share;
    double memory_latency_cycles, l2_latency_cycles, page_miss_cycles;
    double core_memory_bytes_per_cycle, core_l2_bytes_per_cycle, vector_l2_bytes_per_cycle;
    double core_store_bytes_per_cycle;
    double copy_cycles, row_cycles, partial_row_cycles, same_address_cycles;
    double burst_bytes, copy_overhead_bytes, aligned_bytes, unaligned_row_bytes;
    double rates[RATES];
};

// What the model knows of a program's device memory from one launch to the next.
struct Allocation;

struct Argument {
    uint8_t* data;  // null for a workspace, which the launch allocates
    int64_t size;
    const char* name;
    int64_t parameter, writable;
    Allocation* allocation = nullptr;
};

struct Request {
    void (*entry)(void**);
    void** parameters;
    const Argument* arguments;
    int64_t argument_count;
    int64_t blocks, cubes_per_block, vectors_per_block, mixed;
    int64_t arch, cube_cores, capacity[7];
    int64_t auto_sync, check_races, check_junk, check_tensor_sizes, arithmetic, threads;
    const Timing* timing;  // null unless the launch is profiled
    int64_t warm_l2, span_limit, keeps_journal;
};

// Valid until the next launch. Each text may be empty, and all but `printed` are JSON.
struct Outcome {
    const char* fault;
    const char* printed;
    const char* estimate;
    const char* spans;
    const char* journal;
};

}  // namespace pypto_model
