schema_version: 1
op: bias_gelu
primary_inputs:
  - &operand {name: a, shape: [M, K], dtype: float16}
  - {<<: *operand, name: b, shape: [K, N]}
  - {name: bias, shape: [N], dtype: float32}
modules:
  - id: 1
    name: product
    description: Matrix product.
    inputs: [{name: a, source: primary}, {name: b, source: primary}]
    outputs: [{name: acc, shape: [M, N], dtype: float32}]
  - id: 2
    name: activate
    description: Bias and GELU.
    inputs: [{name: acc, source: module_1}, {name: bias, source: primary}]
    outputs: [{name: out, shape: [M, N], dtype: float16}]
final_outputs: [{name: out, source: module_2}]
composition_verification: {}
