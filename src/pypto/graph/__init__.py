"""The graph: tensors with valid shapes, buffers, and loop and branch regions."""
