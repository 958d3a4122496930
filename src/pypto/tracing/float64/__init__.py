"""Keeps the precision of a golden that works in float64, on a chip that has only float32."""
