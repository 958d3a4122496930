schema_version: 1
op: cosine_scores
primary_inputs:
  - {name: queries, shape: [Q, 256], dtype: float32}
  - {name: items, shape: [N, 256], dtype: float32}
  - {name: temperature, shape: [], dtype: float32}
modules:
  - id: 1
    name: normalise
    description: Scale every vector to unit length.
    inputs: [{name: queries, source: primary}, {name: items, source: primary}]
    outputs:
      - {name: unit_queries, shape: [Q, 256], dtype: float32}
      - {name: unit_items, shape: [N, 256], dtype: float32}
    formula: |
      query_length = np.sqrt(np.sum(queries * queries, axis=-1, keepdims=True))
      item_length = np.sqrt(np.sum(items * items, axis=-1, keepdims=True))
      unit_queries = queries / np.maximum(query_length, 1e-12)
      unit_items = items / np.maximum(item_length, 1e-12)
  - id: 2
    name: compare
    description: Dot product of every query with every item, over the temperature.
    inputs:
      - {name: unit_queries, source: module_1}
      - {name: unit_items, source: module_1}
      - {name: temperature, source: primary}
    outputs: [{name: scores, shape: [Q, N], dtype: float32}]
    formula: scores = unit_queries @ unit_items.T / temperature
final_outputs: [{name: scores, source: module_2}]
composition_verification:
  seeds: [0, 1]
  shapes: [{Q: 1, N: 129}]
