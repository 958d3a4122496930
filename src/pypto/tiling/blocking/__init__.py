"""Cuts a graph over whole tensors into loops over blocks of a fixed size."""
