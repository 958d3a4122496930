"""Estimates the designs, and cann-bench's odd cases, and compares them with `estimates.json`.

Each operator is generated as `pypto build` would, without the gates, and profiled as by
`pypto bench --estimate-only`. The exit status is 1 if one has become more than 5% slower.
"""

import argparse
import json
import multiprocessing
import os
import resource
import signal
import statistics
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

import torch

import pypto
from orchestrator.building.gates.cases import CasePlanner
from orchestrator.design.cases.inputs import Inputs
from orchestrator.design.cases.reference import call_wrapper
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.sizes import performance_extents
from orchestrator.design.understanding.understand import understand
from orchestrator.tasks.folder import find_tasks, read_task
from orchestrator.workflow.bench.estimating import estimate_case, generated_wrapper
from pypto.error import PyptoGeneralError, PyptoNote

HERE = Path(__file__).resolve().parent
RECORD = HERE / "estimates.json"
PLATFORM = "Ascend910B2"
TOLERATED = 1.05
SECONDS_FOR_A_CASE, BYTES_FOR_A_CASE = 20, 16 << 30
"""Of processor time, and of memory. The few cases that take more are not recorded."""


def estimate(call, arithmetic=False):
    with pypto.profile(arithmetic=arithmetic, trace_limit=0) as profile:
        call()
    return round(profile.estimated_us, 2)


def design_estimates(name, folder, design):
    operator, found = understand(read_design_set(design)), {}
    wrapper, names = generated_wrapper(operator, folder, PLATFORM), operator.parameters(None)
    for variant in (variant for variant in operator.variants if not variant.flags):
        planner = CasePlanner(operator, variant, is_consolidated=True)
        for extents in performance_extents(operator.interface, {}):
            case = planner.case(f"{operator.label(variant)}, ", extents)
            arguments = Inputs(operator.interface.made).arguments(case)
            found[f"{name} {case.name}"] = estimate(
                lambda: call_wrapper(wrapper, names, arguments, operator.golden.library)  # noqa: B023
            )
    return found


def task_estimates(name, folder, task, case):
    result = estimate_case(task, case, folder, PLATFORM, lambda event: None)
    return {name: round(result.estimated_us or 0, 2)}


def attempt(job):
    name, folder, function, *arguments = job

    def give_up(*_):
        raise TimeoutError("it takes too long")

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_A_CASE)
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_FOR_A_CASE + 2,) * 2)  # if it is in the model
    folder.mkdir(parents=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PyptoNote)
        try:
            found = function(name, folder, *arguments)
        except (PyptoGeneralError, TimeoutError, MemoryError) as error:
            print(f"{name}: no estimate: {str(error).splitlines()[-1]}", flush=True)
            return {}
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    for note in (x for x in caught if x.category is PyptoNote):
        print(f"{name}: {note.message}", flush=True)
    return found


def in_own_process(job):
    limit = resource.setrlimit, (resource.RLIMIT_DATA, (BYTES_FOR_A_CASE,) * 2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), *limit) as process:
        try:
            return process.submit(attempt, job).result()
        except BrokenProcessPool:
            print(f"{job[0]}: no estimate: its process died", flush=True)
            return {}


def jobs(tasks):
    for design in sorted((HERE.parent / "designs").iterdir()):
        yield f"designs/{design.name}", design_estimates, design
    for task in map(read_task, find_tasks(tasks) if tasks else []):
        for case in (case for case in task.cases if case.number % 2):
            yield f"{task.name}/{case.number}", task_estimates, replace(task, cases=[case]), case


def compare(found, recorded):
    ratios = {name: us / recorded[name] for name, us in found.items() if recorded.get(name)}
    for name, ratio in ratios.items():
        if not 1 / TOLERATED <= ratio <= TOLERATED:
            print(f"{name}: {recorded[name]} us, now {found[name]}: {ratio:.2f}x")
    slower = sum(ratio > TOLERATED for ratio in ratios.values())
    mean = statistics.geometric_mean(ratios.values()) if ratios else 1
    print(f"{len(ratios)} compared, {slower} slower; the geometric mean is {mean:.3f}x")
    return slower


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="?", type=Path, help="cann-bench's folder of tasks")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns, such as 'gelu/*'")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the generated files")
    parser.add_argument("--record", action="store_true", help=f"update {RECORD.name}")
    options = parser.parse_args()
    os.environ.update(PYPTO_PLATFORM=PLATFORM, PYPTO_RUN_MODE="sim")
    torch.set_num_threads(1)
    understand(read_design_set(HERE.parent / "designs" / "dynamic_quant"))  # imports, only once
    found = {}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        root = options.keep or Path(scratch)
        chosen = [
            (name, root / name, *rest)
            for name, *rest in jobs(options.tasks)
            if any(fnmatch(name, pattern) for pattern in options.only)
        ]
        for estimates in pool.map(in_own_process, chosen):
            found |= estimates
    recorded = json.loads(RECORD.read_bytes()) if RECORD.exists() else {}
    if options.record:
        RECORD.write_text(json.dumps(recorded | found, indent=0) + "\n", encoding="utf-8")
    return bool(compare(found, recorded))


if __name__ == "__main__":
    sys.exit(main())
