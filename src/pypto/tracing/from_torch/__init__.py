"""Traces torch goldens on fake tensors. Only these modules import torch."""
