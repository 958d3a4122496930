"""The output folder: its state file, and every file in it besides the implementations."""
