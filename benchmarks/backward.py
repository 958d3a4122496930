"""Writes and builds the backward of each design, and compares its wrapper with torch's autograd.

    python benchmarks/backward.py [--work DIR] [DESIGN...]

A NumPy golden runs under autograd in float32, on torch's own version of NumPy. An error is the
largest in a gradient, as a share of that gradient's largest element. With `--work`, a second run
reuses the builds.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch._numpy

import pypto
from orchestrator.building.gates.cases import CasePlanner
from orchestrator.building.gates.gate import load_implementation
from orchestrator.building.gates.trials import plan_trial
from orchestrator.design.cases.inputs import Inputs
from orchestrator.design.cases.reference import call_wrapper
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from pypto.tracing.conversion import to_torch

DESIGNS = Path(__file__).absolute().parents[1] / "designs"
LIMITS = {"bfloat16": 2e-2, "float16": 4e-3, "float32": 1e-4}
"""By the coarsest type among the arguments."""


def command(*arguments):
    line = [sys.executable, "-m", "pypto_cli", *map(str, arguments), "--json"]
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    return done.returncode == 0, json.loads(done.stdout)


def by_autograd(operator, arguments):
    path, is_numpy = operator.golden.path, operator.golden.library == "numpy"
    forward = runpy.run_path(str(path))[f"{operator.name.removesuffix('_backward')}_golden"]
    names = forward.__code__.co_varnames[: forward.__code__.co_argcount]
    tensors = {k: to_torch(x.copy()) for k, x in arguments.items() if isinstance(x, np.ndarray)}
    if is_numpy:
        forward.__globals__["np"] = torch._numpy
        tensors = {k: x.float() if x.is_floating_point() else x for k, x in tensors.items()}
    given = [tensors.pop(name) for name in [*tensors] if name not in names]
    leaves = [x.requires_grad_() for x in tensors.values() if x.is_floating_point()]
    tensors = {k: torch._numpy.asarray(x) if is_numpy else x for k, x in tensors.items()}
    returned = forward(**{k: x for k, x in arguments.items() if k in names} | tensors)
    outputs = returned if isinstance(returned, tuple) else [returned]
    outputs = [y for y in (x.tensor if is_numpy else x for x in outputs) if y.is_floating_point()]
    return torch.autograd.grad(outputs, leaves, given, materialize_grads=True)


def compared(folder, built):
    """At the largest listed case: the error, its limit and the launch."""
    operator = understand(read_design_set(folder))
    planner = CasePlanner(operator, operator.variants[0], is_consolidated=False)
    arguments = Inputs(operator.interface.made).arguments(plan_trial(planner, {}).largest())
    names = [argument.name for argument in operator.interface.arguments]
    arguments = {name: arguments[name] for name in names if name in arguments}
    module = load_implementation(built / f"{operator.name}_impl.py")
    with pypto.profile(trace_limit=0) as profile:
        wrapper = getattr(module, f"{operator.name}_wrapper")
        actual = call_wrapper(wrapper, names, arguments, operator.golden.library)
    errors = [
        np.abs(ours.astype(float) - theirs.double().numpy()).max() / float(theirs.abs().max() or 1)
        for ours, theirs in zip(actual, by_autograd(operator, arguments), strict=True)
    ]
    limit = max(LIMITS.get(dtype.value, 0) for dtype in operator.variants[0].dtypes.values())
    return np.max(errors), limit, profile.estimated_us


def measure(design, work):
    folder, built = work / "designs" / design.name, work / "build" / design.name
    is_written, report = command("new", design, "--backward", "--out", folder)
    if not is_written:
        print(f"{design.name}: refused: {report}", flush=True)
        return None
    is_built, report = command("build", folder, "--out", built)
    if not is_built:
        failures = [phase["failure"] for phase in report.get("phases", []) if phase["failure"]]
        print(f"{design.name}: FAILS: {failures or report}", flush=True)
        return False
    error, limit, estimate = compared(folder, built)
    print(f"{design.name}: error {error:.1e} of {limit:g}; estimated {estimate:.1f} us", flush=True)
    return bool(error <= limit)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", type=Path, default=sorted(DESIGNS.iterdir()))
    parser.add_argument("--work", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = [measure(design, options.work or Path(scratch)) for design in options.designs]
    print(f"{results.count(True)} of {len(results)} match autograd; {results.count(None)} refused")
    sys.exit(False in results)
