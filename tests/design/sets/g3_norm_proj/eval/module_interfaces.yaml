schema_version: 1
op: norm_proj
primary_inputs:
  - name: x
    shape: [B, 256]
    dtype: bfloat16
  - name: w
    shape: "[256, 2*64]"
    dtype: bfloat16
  - name: eps
    shape: TODO
    dtype: bfloat16
modules:
  - id: 1
    name: normalise
    description: 逐行归一化：均方根为 1，结果保留 float32
    inputs: [{name: x, source: primary}, {name: eps, source: primary}]
    outputs: [{name: unit, shape: "B, 256", dtype: float32, accumulator_dtype: float32}]
  - id: 2
    name: project
    description: Multiply by the weights.
    inputs: [{name: unit, source: module_1}, {name: w, source: primary}]
    outputs: [{name: y, shape: [B, 128], dtype: bfloat16}]
final_outputs: [{name: y, source: module_2}]
composition_verification: {atol: 1e-3, rtol: 1e-3, seeds: [42], shapes: [[5, 256]]}
