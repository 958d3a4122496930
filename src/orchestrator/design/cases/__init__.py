"""A test case: its inputs, what the golden gives for them, and how a result is judged."""
