schema_version: 1
op: cross_entropy
primary_inputs:
  - {name: logits, shape: [T, V], dtype: float16}
  - {name: target, shape: [T], dtype: int64}
  - {name: ignore_index, shape: [], dtype: int}
modules:
  - id: 1
    name: per_token
    description: Negative log probability of each target.
    inputs:
      - {name: logits, source: primary}
      - {name: target, source: primary}
      - {name: ignore_index, source: primary}
    outputs: [{name: token_loss, shape: [T], dtype: float32}]
  - id: 2
    name: average
    description: Mean over the tokens that are not ignored.
    inputs:
      - {name: token_loss, source: module_1}
      - {name: target, source: primary}
      - {name: ignore_index, source: primary}
    outputs: [{name: mean_loss, shape: [], dtype: float32}]
final_outputs:
  - {name: token_loss, source: module_1}
  - {name: mean_loss, source: module_2}
composition_verification:
  seeds: [0]
  shapes: [{T: 1, V: 1}, {T: 70, V: 33}]
