"""Reverse-mode differentiation of what has been traced."""
