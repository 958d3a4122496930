"""Judges an implementation: lint, then precision and the model's fault checks."""
