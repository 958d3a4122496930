schema_version: 1
op: sinkhorn
primary_inputs:
  - {name: scores, shape: [T, 8, 8], dtype: float32}
  - {name: iterations, shape: [], dtype: int}
  - {name: eps, shape: [], dtype: float32}
modules:
  - id: 1
    name: exponentiate
    description: Make every entry positive and every row sum to one.
    inputs: [{name: scores, source: primary}, {name: eps, source: primary}]
    outputs: [{name: kernel, shape: [T, 8, 8], dtype: float32}]
  - id: 2
    name: balance
    description: Normalise the columns and the rows in turn.
    inputs:
      - {name: kernel, source: module_1}
      - {name: iterations, source: primary}
      - {name: eps, source: primary}
    outputs: [{name: plan, shape: [T, 8, 8], dtype: float32}]
final_outputs: [{name: plan, source: module_2}]
composition_verification:
  seeds: [0]
  shapes: [{T: 65}]
