"""Upstream's home of `SymbolicScalar`. The attribute of this name is that class."""

from pypto.frontend.symbolic import SymbolicScalar, SymInt

__all__ = ["SymInt", "SymbolicScalar"]
