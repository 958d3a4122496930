"""Loads goldens, and runs them natively for the reference."""
