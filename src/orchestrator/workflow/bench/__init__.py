"""Builds the cases of cann-bench tasks, and judges them by the benchmark's rules."""
