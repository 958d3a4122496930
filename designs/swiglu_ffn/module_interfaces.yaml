schema_version: 1
op: swiglu_ffn
primary_inputs:
  - {name: x, shape: [T, D], dtype: bfloat16}
  - {name: w_gate, shape: [D, F], dtype: bfloat16}
  - {name: w_up, shape: [D, F], dtype: bfloat16}
  - {name: w_down, shape: [F, D], dtype: bfloat16}
modules:
  - id: 1
    name: expand
    description: Project up twice, and gate one result by the other.
    inputs:
      - {name: x, source: primary}
      - {name: w_gate, source: primary}
      - {name: w_up, source: primary}
    outputs: [{name: hidden, shape: [T, F], dtype: bfloat16}]
  - id: 2
    name: project
    description: Project back to the model's width.
    inputs: [{name: hidden, source: module_1}, {name: w_down, source: primary}]
    outputs: [{name: y, shape: [T, D], dtype: bfloat16}]
final_outputs: [{name: y, source: module_2}]
composition_verification:
  seeds: [0, 1]
  shapes: [{T: 3}]
