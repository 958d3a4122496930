"""Traces NumPy goldens."""
