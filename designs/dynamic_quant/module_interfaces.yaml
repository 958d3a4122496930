schema_version: 1
op: dynamic_quant
primary_inputs:
  - {name: x, shape: [T, H], dtype: float16}
  - {name: smooth, shape: [H], dtype: float32}
modules:
  - id: 1
    name: row_scale
    description: The scale that brings each row's largest magnitude to 127.
    inputs: [{name: x, source: primary}, {name: smooth, source: primary}]
    outputs:
      - {name: smoothed, shape: [T, H], dtype: float32}
      - {name: scale, shape: [T], dtype: float32}
  - id: 2
    name: quantise
    description: Divide by the scale and round to int8.
    inputs: [{name: smoothed, source: module_1}, {name: scale, source: module_1}]
    outputs: [{name: quantised, shape: [T, H], dtype: int8}]
final_outputs:
  - {name: quantised, source: module_2}
  - {name: scale, source: module_1}
composition_verification:
  seeds: [0]
  shapes: [{T: 3, H: 1}, {T: 33, H: 100}]
