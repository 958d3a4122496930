schema_version: 1
op: layer_norm_backward
primary_inputs:
  - {name: x, shape: [T, 768], dtype: float16}
  - {name: gamma, shape: [768], dtype: float32}
  - {name: beta, shape: [768], dtype: float32}
  - {name: dy, shape: [T, 768], dtype: float16}
  - {name: eps, shape: [], dtype: float32}
modules:
  - id: 1
    name: forward
    description: Normalise each row, then scale and shift it.
    inputs:
      - {name: x, source: primary}
      - {name: gamma, source: primary}
      - {name: beta, source: primary}
      - {name: eps, source: primary}
    outputs:
      - {name: y, shape: [T, 768], dtype: float16}
      - {name: unit, shape: [T, 768], dtype: float32}
      - {name: rstd, shape: [T, 1], dtype: float32}
  - id: 2
    name: input_gradient
    description: Remove from the gradient what normalising cancels.
    inputs:
      - {name: dy, source: primary}
      - {name: gamma, source: primary}
      - {name: unit, source: module_1}
      - {name: rstd, source: module_1}
    outputs: [{name: dx, shape: [T, 768], dtype: float16}]
  - id: 3
    name: weight_gradients
    description: Sum over all tokens.
    inputs: [{name: dy, source: primary}, {name: unit, source: module_1}]
    outputs:
      - {name: dgamma, shape: [768], dtype: float32}
      - {name: dbeta, shape: [768], dtype: float32}
final_outputs:
  - {name: y, source: module_1}
  - {name: dx, source: module_2}
  - {name: dgamma, source: module_3}
  - {name: dbeta, source: module_3}
composition_verification:
  seeds: [0]
  shapes: [{T: 1}, {T: 70}]
