"""NumPy-like operations on graph values, shared by the NumPy and torch tracers."""
