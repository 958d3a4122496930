"""The graph: tensors with valid shapes, buffers, and loop and branch regions."""

from pypto.graph import notation  # noqa: F401
