"""The scheduler: rewrites a graph, blocks it, legalises it, and plans it for the chip."""
