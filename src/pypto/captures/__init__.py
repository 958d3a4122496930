"""Rounds of optimisation: capturing a file's Ascend C, counting it, storing it and comparing it."""
