schema_version: 1
op: rotary_embedding
primary_inputs:
  - {name: query, shape: [B, S, 8, 128], dtype: bfloat16}
  - {name: key, shape: [B, S, 2, 128], dtype: bfloat16}
  - {name: cos, shape: [S, 128], dtype: float32}
  - {name: sin, shape: [S, 128], dtype: float32}
modules:
  - id: 1
    name: rotate_query
    description: Turn each pair of elements of the query heads.
    inputs:
      - {name: query, source: primary}
      - {name: cos, source: primary}
      - {name: sin, source: primary}
    outputs: [{name: query_out, shape: [B, S, 8, 128], dtype: bfloat16}]
  - id: 2
    name: rotate_key
    description: Turn each pair of elements of the key heads.
    inputs:
      - {name: key, source: primary}
      - {name: cos, source: primary}
      - {name: sin, source: primary}
    outputs: [{name: key_out, shape: [B, S, 2, 128], dtype: bfloat16}]
final_outputs:
  - {name: query_out, source: module_1}
  - {name: key_out, source: module_2}
composition_verification:
  seeds: [0]
  shapes: [{B: 3, S: 17}]
