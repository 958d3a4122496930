"""Traces a NumPy or torch function into a graph over whole tensors."""
