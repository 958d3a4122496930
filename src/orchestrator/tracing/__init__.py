"""Turns a golden into a computation, and runs it natively for the reference."""

from orchestrator.tracing.entry import trace_golden
from orchestrator.tracing.evaluation import evaluate_computation, guards_hold, host_scalar_values
from orchestrator.tracing.float64.refine import keep_float64
from orchestrator.tracing.goldens.formulas import Formula, formula_golden
from orchestrator.tracing.goldens.golden import Golden, InputCase, golden_imports, load_golden
from orchestrator.tracing.native import GoldenRun, run_golden

__all__ = [
    "Formula",
    "Golden",
    "GoldenRun",
    "InputCase",
    "evaluate_computation",
    "formula_golden",
    "golden_imports",
    "guards_hold",
    "host_scalar_values",
    "keep_float64",
    "load_golden",
    "run_golden",
    "trace_golden",
]
