schema_version: 1
op: scaled_add
module_count: 2
is_fusion: true
has_cross_core: false
primary_inputs:
  - {name: x, shape: [M, N], dtype: float32}
  - {name: v, shape: [M, N], dtype: float32}
modules:
  - id: 1
    name: root
    section: vector
    golden_steps: take the root
    golden_stage_fn: scaled_add_golden_stage1
    inputs: [{name: v, source: primary}]
    outputs: [{name: step, shape: [M, N], dtype: float32}]
  - id: 2
    name: add
    section: vector
    inputs: [{name: step, source: phase_1}, {name: x, source: primary}]
    outputs: [{name: y, shape: [M, N], dtype: float32}]
final_outputs: [{name: y, source: phase_2}]
