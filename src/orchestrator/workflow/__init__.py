"""What the commands do: build, check, status, rollback and run."""
