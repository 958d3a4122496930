"""Runs the sample inputs that torch keeps for its ops through `torch.compile(backend="pypto")`.

    python benchmarks/op_db.py RESULTS.jsonl [OP...]       # goes on where it stopped
    python benchmarks/op_db.py RESULTS.jsonl --table       # the table of docs/torch-ops.md
    python benchmarks/op_db.py OTHER.jsonl --evaluate      # no kernels: see below

An op passes if every sample does, in each of float32, float16 and int32 that torch's CPU takes.
Many samples are compiled as one function. An op stops at its first sample that does not pass.

`--evaluate` traces each op, and runs the graph in NumPy. That finds most refusals and wrong rules
at a fraction of the cost, and is never a pass. It also tries the samples after one that is refused.
"""

import argparse
import collections
import itertools
import json
import logging
import math
import os
import re
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from orchestrator.design.cases.compare import ROUNDING_ALLOWANCE
from pypto.error import FeError, PyptoGeneralError
from pypto.runtime.executable import Executable
from pypto.torch_backend import compiling, kernels
from pypto.torch_backend.dispatch import SingleOps
from pypto.torch_backend.kernels import Refusal
from pypto.torch_backend.options import BackendOptions
from pypto.tracing.conversion import to_numpy, to_torch
from pypto.tracing.evaluation import evaluate_computation
from pypto.tracing.graphs import kernel_outputs

DTYPES = torch.float32, torch.float16, torch.int32
TOLERANCES = {
    torch.float32: (1.3e-6, 1e-5),
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
}
"""The (rtol, atol) of `torch.testing.assert_close`."""
UNWRITTEN = re.compile(r"(new_)?empty.*|resize_.*")
"""These leave elements unspecified, so only shapes and dtypes are compared."""
ORDERING = ("sort", "argsort", "topk", "kthvalue", "mode")
"""Torch leaves open which of several equal elements these name, unless `stable` is set."""
EDGES = math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0
CAUSES = {
    "refused: draws random numbers": "random number",
    "refused: needs float64": "float64",
    "refused: needs complex numbers": "complex",
    "refused: takes or gives a sparse tensor": "sparse",
    "refused: has no rule": "",
}
BATCH, MANY_SAMPLES = 40, 160


def with_edge_values(x):
    if not x.is_floating_point() or x.layout is not torch.strided:
        return x
    edges = torch.tensor(EDGES, dtype=x.dtype)[torch.randint(len(EDGES), x.shape)]
    return torch.where(torch.rand(x.shape) < max(0.03, 2 / (x.numel() + 2)), edges, x)


def samples_of(op, options):
    is_for_gpus = op.name.startswith("jiterator")
    for dtype in (x for x in DTYPES if x in op.supported_dtypes("cpu") and not is_for_gpus):
        torch.manual_seed(0)
        for at, sample in enumerate(op.sample_inputs("cpu", dtype)):
            sample = sample.noncontiguous() if options.strided else sample
            name = f"{str(dtype).removeprefix('torch.')} sample {at}"
            arguments = (sample.input, *sample.args), sample.kwargs
            if options.edges:
                arguments = tree_map_only(torch.Tensor, with_edge_values, arguments)
            if not (options.edges or options.strided) or is_taken(op, arguments):
                yield name, arguments


def is_taken(op, arguments):
    args, kwargs = copied(arguments)
    try:
        op.op(*args, **kwargs)
    except (RuntimeError, ValueError):
        return False
    return True


def copied(arguments):
    """With the same strides, and the memory round a view."""

    def copy(x):
        if x.layout is not torch.strided:
            return x.clone()
        storage = x.untyped_storage().clone()
        return x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())

    return tree_map_only(torch.Tensor, copy, arguments)


def in_float64(op, arguments):
    widened = tree_map_only(
        torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, copied(arguments)
    )
    args, kwargs = tree_map_only(
        torch.dtype, lambda x: torch.float64 if x.is_floating_point else x, widened
    )
    torch.set_default_dtype(torch.float64)
    try:
        return tree_leaves((op.op(*args, **kwargs), args, kwargs))
    except RuntimeError:
        return None
    finally:
        torch.set_default_dtype(torch.float32)


def fault_in(ours, theirs, exact):
    """A float must be near eager's or float64's, or about as near to float64 as eager comes."""
    if not torch.is_tensor(theirs):
        return (
            None
            if ours == theirs or (ours != ours and theirs != theirs)
            else f"{ours}, not {theirs}"
        )
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return f"{ours.dtype}{[*ours.shape]}, not {theirs.dtype}{[*theirs.shape]}"
    if theirs.dtype in TOLERANCES:
        close = (*TOLERANCES[theirs.dtype], True)
        bad = ~torch.isclose(ours.double(), theirs.double(), *close)
        if bad.any() and (truth := exact()) is not None and truth.shape == bad.shape:
            truth = truth.double()
            own = (theirs - truth).abs().nan_to_num(0, 0).max()
            bad &= ~torch.isclose(ours.double(), truth, *close)
            bad &= ~((ours - truth).abs() <= ROUNDING_ALLOWANCE * own)
    else:
        bad = ours != theirs
    if not bad.any():
        return None
    return f"{int(bad.sum())} of {bad.numel()}, such as {ours[bad][0]:.8g} for {theirs[bad][0]:.8g}"


def name_the_same(op, args, kwargs, ours, theirs):
    """Whether both tensors of indices pick equal elements, and ours picks none twice."""
    x, others = args[0], args[1 + (op.name in ("topk", "kthvalue")) :]
    if not x.ndim or (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    dim = kwargs.get("dim", others[0] if others else -1)
    ours, theirs = (y if y.ndim == x.ndim else y.unsqueeze(dim) for y in (ours, theirs))
    is_distinct = ours.sort(dim).values.diff(dim=dim).all()
    return is_distinct and x.gather(dim, ours).allclose(x.gather(dim, theirs), 0, 0, True)


def fault_of(op, arguments, given, result):
    """`given` is the copy of `arguments` that has led to `result`."""
    args, kwargs = copy = copied(arguments)
    ours, theirs = tree_leaves(result), tree_leaves(op.op(*args, **kwargs))
    if len(ours) != len(theirs):
        return f"{len(ours)} results, not {len(theirs)}"
    if UNWRITTEN.fullmatch(op.name):
        ours, theirs = ([torch.zeros_like(x) for x in side] for side in (ours, theirs))
    if (
        op.name in ORDERING
        and not kwargs.get("stable")
        and name_the_same(op, args, kwargs, ours[-1], theirs[-1])
    ):
        ours[-1] = theirs[-1]
    count = len(ours)
    if not UNWRITTEN.fullmatch(op.name):
        ours, theirs = ours + tree_leaves(given), theirs + tree_leaves(copy)
    for at, pair in enumerate(zip(ours, theirs, strict=True)):
        is_compared = at < count or torch.is_tensor(pair[0])
        if is_compared and (
            fault := fault_in(*pair, lambda at=at: (x := in_float64(op, arguments)) and x[at])
        ):
            return f"{f'result {at}' if at < count else 'an argument afterwards'}: {fault}"
    return None


def compiled(function, calls):
    torch._dynamo.reset()

    def together(calls):
        return [function(*args, **kwargs) for args, kwargs in calls]

    return torch.compile(together, backend="pypto", dynamic=False, options={"progress": False})(
        calls
    )


def evaluated(function, calls):
    with SingleOps(BackendOptions()):
        return [function(*args, **kwargs) for args, kwargs in calls]


class Evaluated:
    """Stands in for a kernel."""

    def __init__(self, golden, *_):
        self.golden, self._computation = golden, None

    def variant(self, numbers):
        try:
            self._computation = self._computation or compiling._trace(
                self.golden, numbers, numbers, ()
            )
        except PyptoGeneralError as error:
            raise Refusal(error.cause.partition(". Write it")[0], None) from error
        return SimpleNamespace(executable=None, run=self._run)

    def _run(self, tensors, numbers, _):
        computation, names = self._computation, [x.name for x in self.golden.operands]
        given = dict(zip(names, tensors, strict=True))
        values = evaluate_computation(
            computation, {k: to_numpy(x) for k, x in given.items()} | numbers
        )
        for check in (x for x in computation.checks if not values[x.condition].all()):
            raise ValueError(check.failure.message)
        for name, value in computation.updates.items():
            given[name].data.copy_(to_torch(np.array(values[value])))
        results = [to_torch(np.array(values[x], order="C")) for x in kernel_outputs(computation)]
        if computation.trims is None:
            return results
        lengths, places = results.pop().tolist(), computation.trims.places
        return [
            result[
                tuple(slice(None if at is None else lengths[at]) for at in places.get(value, ()))
            ]
            for result, value in zip(results, computation.outputs, strict=True)
        ]


def verdict_of(op, batch, run):
    """None if all pass. A batch that raises is halved, down to the sample."""
    given = [copied(arguments) for _, arguments in batch]
    try:
        results = run(op.op, given)
    except Exception as error:
        logging.debug("%s raises", op.full_name, exc_info=True)
        if len(batch) > 1:
            half = len(batch) // 2
            return verdict_of(op, batch[:half], run) or verdict_of(op, batch[half:], run)
        is_named = isinstance(error, FeError) and " cannot run as Ascend C: " in error.cause
        detail = error.cause.partition("\n")[0] if is_named else f"{error!r:.400}"
        is_refusal = is_named and "the compiler failed" not in detail
        return "refused" if is_refusal else "error", batch[0][0], detail
    for (name, arguments), *outcome in zip(batch, given, results, strict=True):
        if fault := fault_of(op, arguments, *outcome):
            return "wrong", name, fault
    return None


class Calls(TorchDispatchMode):
    """Notes the ops that eager runs, with the types of their tensors."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, op, _, args=(), kwargs=None):
        typed = tree_map_only(torch.Tensor, lambda x: (x.dtype, x.shape), (args, kwargs))
        self.seen.append(f"{op}{typed}")
        return op(*args, **kwargs or {})


def in_batches(op, samples):
    """Samples that differ only in values or spelling go into like batches, which share kernels."""
    if len(samples) <= MANY_SAMPLES:
        return [samples[at : at + BATCH] for at in range(0, len(samples), BATCH)]
    alike = collections.defaultdict(list)
    for sample in samples:
        args, kwargs = copied(sample[1])
        with Calls() as calls:
            op.op(*args, **kwargs)
        alike[tuple(calls.seen)].append(sample)
    groups = sorted(alike.values(), key=len)
    rows = (itertools.zip_longest(*groups[at : at + BATCH]) for at in range(0, len(groups), BATCH))
    return [[*filter(None, batch)] for batches in rows for batch in batches]


def measure(op, options):
    started, samples = cpu_seconds(), [*samples_of(op, options)]
    chosen = samples[:: math.ceil(len(samples) / (options.most or math.inf)) or 1]
    run = evaluated if options.evaluate else compiled
    batches = [[x] for x in chosen] if options.evaluate else in_batches(op, chosen)
    misses = filter(None, (verdict_of(op, batch, run) for batch in batches))
    if options.evaluate:
        misses = iter(sorted(misses, key=lambda miss: miss[0] == "refused"))
    with mock.patch.object(Executable, "run", autospec=True, side_effect=Executable.run) as launch:
        missed = next(misses, None)
    verdict = (
        "evaluated" if options.evaluate else "pass" if len(chosen) == len(samples) else "partly run"
    )
    verdict, sample, detail = missed or (verdict if samples else "no samples", None, None)
    record = {"op": op.full_name, "verdict": verdict, "sample": sample, "detail": detail}
    seconds = round(cpu_seconds() - started, 1)
    return record | {
        "samples": len(samples),
        "chosen": len(chosen),
        "launches": launch.call_count,
        "cpu_seconds": seconds,
    }


def cpu_seconds():
    return sum(os.times()[:4])


def read(path):
    lines = path.read_text().splitlines() if path.exists() else []
    return {record["op"]: record for record in map(json.loads, lines)}


def print_table(records):
    """The ops that pass, then those that are refused, by cause."""
    groups = collections.defaultdict(list)
    for name, record in sorted(records.items(), key=lambda item: item[0].lower()):
        causes = (title for title, text in CAUSES.items() if text in (record["detail"] or ""))
        is_refused = record["verdict"] == "refused"
        groups[next(causes) if is_refused else record["verdict"]].append(name)
    print("| Result | Count | Ops |\n|---|---|---|")
    for title in sorted(groups, key=lambda title: (title != "pass", title in CAUSES, title)):
        names = " ".join(groups[title]).replace("nn.functional.", "F.")
        print(f"| {title[0].upper()}{title[1:]} | {len(groups[title])} | `{names}` |")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("ops", nargs="*", help="to run again; default: all that have no result")
    parser.add_argument("--evaluate", action="store_true")
    parser.add_argument("--strided", action="store_true", help="make the inputs non-contiguous")
    parser.add_argument("--edges", action="store_true", help="put NaN, infinities and zeros in")
    parser.add_argument("--most", type=int, help="samples of an op; one with more is partly run")
    parser.add_argument("--verbose", action="store_true", help="show tracebacks")
    parser.add_argument("--table", action="store_true")
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    logging.basicConfig(level=logging.DEBUG if options.verbose else logging.ERROR)
    if options.evaluate:
        kernels._kernel = Evaluated
    done = read(options.results)
    for op in [] if options.table else op_db:
        if op.full_name in options.ops or not (options.ops or op.full_name in done):
            record = done[op.full_name] = measure(op, options)
            with options.results.open("a") as file:
                print(json.dumps(record), file=file)
            print(*(x for x in record.values() if x is not None), sep=" | ", flush=True)
    if options.table:
        print_table(done)
        return
    counts = collections.Counter(record["verdict"] for record in done.values())
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    raise SystemExit(bool(counts["wrong"] + counts["error"]))


if __name__ == "__main__":
    main()
