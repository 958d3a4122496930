"""What every job needs: errors, limits, digests, and processes for users' code."""
