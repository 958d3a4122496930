"""Upstream's home of `from_torch`."""

from pypto.frontend.arguments import from_torch

__all__ = ["from_torch"]
