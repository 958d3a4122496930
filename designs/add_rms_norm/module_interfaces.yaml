schema_version: 1
op: add_rms_norm
primary_inputs:
  - {name: x, shape: [T, 4096], dtype: bfloat16}
  - {name: residual, shape: [T, 4096], dtype: bfloat16}
  - {name: gamma, shape: [4096], dtype: bfloat16}
  - {name: eps, shape: [], dtype: float32}
modules:
  - id: 1
    name: add
    description: Add the residual stream.
    inputs: [{name: x, source: primary}, {name: residual, source: primary}]
    outputs:
      - {name: total, shape: [T, 4096], dtype: float32}
      - {name: stream, shape: [T, 4096], dtype: bfloat16}
  - id: 2
    name: normalise
    description: Scale each row to unit root mean square, then by gamma.
    inputs:
      - {name: total, source: module_1}
      - {name: gamma, source: primary}
      - {name: eps, source: primary}
    outputs: [{name: y, shape: [T, 4096], dtype: bfloat16}]
final_outputs: [{name: y, source: module_2}, {name: stream, source: module_1}]
composition_verification:
  seeds: [0, 1]
  shapes: [{T: 1}, {T: 7}]
