"""The language: captures a Python function as a graph."""

from pypto.frontend.kernel import function, jit
from pypto.frontend.symbolic import dynamic

__all__ = ["dynamic", "function", "jit"]
