"""What the golden of a backward design imports."""

from orchestrator.backward.calls import gradients, with_gradients

__all__ = ["gradients", "with_gradients"]
