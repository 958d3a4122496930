"""From design documents to a verified operator, one phase at a time."""
