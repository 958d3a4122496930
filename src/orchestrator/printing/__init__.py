"""Prints one phase of a computation as a standalone PyPTO implementation file."""

from __future__ import annotations

from orchestrator.printing.edits import generate_with_edits
from orchestrator.printing.phase import Implementation, Phase

__all__ = ["generate"]


def generate(phase: Phase) -> Implementation:
    return generate_with_edits(phase, {}).implementation
