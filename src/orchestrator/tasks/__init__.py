"""Task folders in the format of cann-bench, and the inputs that their cases stand for."""
