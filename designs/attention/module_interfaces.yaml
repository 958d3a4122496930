schema_version: 1
op: attention
primary_inputs:
  - {name: q, shape: [B, H, S, D], dtype: float16}
  - {name: k, shape: [B, H, T, D], dtype: float16}
  - {name: v, shape: [B, H, T, D], dtype: float16}
  - {name: scale, shape: [], dtype: float32}
modules:
  - id: 1
    name: score
    description: Scaled dot product of every query with every key.
    inputs:
      - {name: q, source: primary}
      - {name: k, source: primary}
      - {name: scale, source: primary}
    outputs: [{name: scores, shape: [B, H, S, T], dtype: float32}]
  - id: 2
    name: normalise
    description: Softmax over the keys.
    inputs: [{name: scores, source: module_1}]
    outputs: [{name: probs, shape: [B, H, S, T], dtype: float32}]
  - id: 3
    name: mix
    description: Average the values by the probabilities.
    inputs: [{name: probs, source: module_2}, {name: v, source: primary}]
    outputs: [{name: out, shape: [B, H, S, D], dtype: float16}]
final_outputs: [{name: out, source: module_3}]
composition_verification:
  seeds: [0, 1]
  shapes: [{B: 1, S: 5, T: 259}]
