"""Loading goldens, and running them under observation."""
