"""Upstream's home of `Tensor`. The attribute `pypto.tensor` is that class, not this module."""

from pypto.frontend.tensor import Tensor

__all__ = ["Tensor"]
