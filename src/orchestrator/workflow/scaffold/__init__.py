"""Writes a design set from a golden and example shapes."""
