"""Reads a design set: its documents, its golden, and what they mean together."""
