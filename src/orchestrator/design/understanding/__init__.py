"""Holds the documents against each other and against the golden, and cuts it into modules."""
