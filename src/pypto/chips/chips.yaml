# Sizes are in bytes. `ub` is what a kernel may allocate from, below the library's scratch area.
Ascend910B1: &a2
  arch: 2201
  cube_cores: 24
  clock_mhz: 1850
  l2: 201326592
  ub_physical: 196608
  ub: 188160
  l1_physical: 524288
  l1: 524032
  l0a: 65536
  l0b: 65536
  l0c: 131072
  bias_table: 1024
  fixpipe_buffer: 2048
  memory_gib: 64
  rates: &a2_rates
    vector_bytes: 256
    transcendental_elements: 32
    half_rate_vector_bytes: 128
    whole_reduce_bytes: 36.57  # a repeat in 7 cycles
    gather_elements: 5
    sort_elements: 2
    multiply_adds_16bit: 4096
    multiply_adds_8bit: 8192
    multiply_adds_32bit: 1024
    l1_to_l0a_bytes: 256
    l1_to_l0b_bytes: 128
    nd2nz_rows: 0.8
    scalar_reads: 0.042
    scalar_next_reads: 0.15
    scalar_writes: 0.38
  timing: &a2_timing
    launch_us: 1.26
    cold_start_us: 1.4
    pipe_setup_us: 0.3
    basic_block_cycles: 0.9
    issue_cycles: 3
    pipe_issue_cycles: 33
    queue_call_cycles: 15
    fetch_cycles: 67
    flag_cycles: 4
    cross_core_cycles: 1000
    vector_latency_cycles: 26
    cube_latency_cycles: 22
    memory_gb_per_s: 1470
    write_back_cost: 1.35
    l2_gb_per_s: 5000
    l2_write_share: 0.75
    memory_latency_cycles: 170
    l2_latency_cycles: 135
    page_miss_cycles: 2300
    core_memory_bytes_per_cycle: 32
    core_l2_bytes_per_cycle: 110
    vector_l2_bytes_per_cycle: 83
    core_store_bytes_per_cycle: 54
    copy_cycles: 16
    row_cycles: 2
    partial_row_cycles: 96
    same_address_cycles: 48
    burst_bytes: 128
    copy_overhead_bytes: 1000
    aligned_bytes: 512
    unaligned_row_bytes: 512
Ascend910B2: {<<: *a2, clock_mhz: 1800}
Ascend910B2C: {<<: *a2, clock_mhz: 1800}
Ascend910B3: {<<: *a2, cube_cores: 20, clock_mhz: 1800}
Ascend910B4: {<<: *a2, cube_cores: 20, clock_mhz: 1500, l2: 100663296, memory_gib: 32}
Ascend910B4-1: {<<: *a2, cube_cores: 20, clock_mhz: 1500, l2: 176160768}
Ascend910_9362: {<<: *a2, cube_cores: 20, clock_mhz: 1500, l2: 176160768}
Ascend910_9372: {<<: *a2, cube_cores: 20, clock_mhz: 1800}
Ascend910_9381: {<<: *a2, clock_mhz: 1800}
Ascend910_9382: {<<: *a2, clock_mhz: 1800}
Ascend910_9391: *a2
Ascend910_9392: *a2
Ascend950PR_9599: &a5
  arch: 3510
  cube_cores: 36
  clock_mhz: 1800
  l2: 134217728
  ub_physical: 262144
  ub: 253952
  l1_physical: 524288
  l1: 524288
  l0a: 65536
  l0b: 65536
  l0c: 262144
  bias_table: 4096
  fixpipe_buffer: 4096
  memory_gib: 128
  rates:
    <<: *a2_rates
    transcendental_elements: 16
    half_rate_vector_bytes: 256
    gather_elements: 16
    scalar_reads: 0.05
    multiply_adds_32bit: 256
    l1_to_l0b_bytes: 256
  timing:
    <<: *a2_timing
    cold_start_us: 0.2
    fetch_cycles: 10
    cross_core_cycles: 400
    page_miss_cycles: 100
    memory_gb_per_s: 1630
    l2_gb_per_s: 5200
    memory_latency_cycles: 240
    copy_cycles: 35
    partial_row_cycles: 8
    same_address_cycles: 17
    aligned_bytes: 128
    unaligned_row_bytes: 40
Ascend950PR_9589: &a5_32 {<<: *a5, cube_cores: 32, clock_mhz: 1650}
Ascend950PR_958b: {<<: *a5_32, l2: 117440512}
Ascend950PR_9579: &a5_28 {<<: *a5_32, cube_cores: 28}
Ascend950PR_957b: {<<: *a5_28, l2: 117440512}
Ascend950PR_957c: {<<: *a5_28, l2: 117440512}
Ascend950PR_957d: {<<: *a5_28, l2: 100663296}
Ascend950PR_950z: {<<: *a5_32, cube_cores: 4, l2: 16777216}
# The earlier names of three of them.
Ascend910_9599: *a5
Ascend910_9589: *a5_32
Ascend910_9579: *a5_28
