schema_version: 1
op: row_peak
primary_inputs:
  - {name: x, shape: [R, C], dtype: float32}
  - {name: gain, shape: [1], dtype: float32}
modules:
  - id: 1
    name: move
    description: Shift every element.
    inputs: [{name: x, source: primary}]
    outputs: [{name: moved, shape: [R, C], dtype: float32}]
  - id: 2
    name: reduce
    description: Take each row's maximum.
    inputs: [{name: moved, source: module_1}, {name: gain, source: primary}]
    outputs: [{name: peak, shape: [R], dtype: float32}]
final_outputs: [{name: peak, source: module_2}]
