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
Ascend910B2: {<<: *a2, clock_mhz: 1800}
Ascend910B2C: {<<: *a2, clock_mhz: 1800}
Ascend910B3: {<<: *a2, cube_cores: 20, clock_mhz: 1800}
Ascend910B4: {<<: *a2, cube_cores: 20, clock_mhz: 1500, l2: 100663296}
Ascend910B4-1: {<<: *a2, cube_cores: 20, clock_mhz: 1500, l2: 176160768}
Ascend950PR_9599:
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
