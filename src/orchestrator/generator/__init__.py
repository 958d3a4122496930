"""Prints one phase of a computation as a standalone PyPTO implementation file."""

from __future__ import annotations

from orchestrator.generator.module import Draft, Kept
from orchestrator.phase import Implementation, Phase

__all__ = ["generate"]


def generate(phase: Phase) -> Implementation:
    return Draft(phase, {}).implementation(Kept())
