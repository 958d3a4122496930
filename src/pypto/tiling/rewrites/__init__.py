"""Passes over whole tensors that prepare a graph for being cut into blocks."""
