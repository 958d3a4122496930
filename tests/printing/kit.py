"""Generates an operator from a few lines of golden, and runs it beside that golden."""

import importlib.util
import itertools
import math
from dataclasses import replace

import ml_dtypes
import numpy as np
from tracing.golden_kit import Case

import pypto
from orchestrator.design.goldens.native import run_golden
from orchestrator.printing import generate
from orchestrator.printing.phase import Module, Phase
from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import BF16, BOOL, F16, F32, I8, I16, I32, I64, U8
from pypto.graph.scalars import Var
from pypto.tiling.schedule import Tiling
from support.kernels import evaluate

DIRECT_CASTS = {
    F32: (F32, F16, BF16, I16, I32, I64),
    F16: (F32, I8, U8, I16, I32),
    BF16: (F32, I32),
    I32: (F32, F16, I16, I64),
    I16: (F32, F16),
    I64: (F32, I32),
    I8: (F16,),
    U8: (F16,),
}
_ERRORS = {np.dtype(np.float16): 4e-3, np.dtype(ml_dtypes.bfloat16): 3e-2}
_serials = itertools.count()


def phase_of(computation, cuts=None, tiling=None, count=None, **options):
    """`cuts` maps each module's name to the variable that ends it. `count` stops early."""
    outputs = {f"out{n or ''}": value for n, value in enumerate(computation.outputs)}
    ends = [(name, {v: computation.variables[v][-1]}) for name, v in (cuts or {}).items()]
    modules, taken = [], set()
    for number, (name, made) in enumerate(ends or [("main", outputs)], 1):
        needed = set(made.values())
        for value in reversed(computation.values):
            if value in needed:
                needed.update(value.inputs)
        values = tuple(v for v in computation.values if v in needed - taken and v.inputs)
        taken |= needed
        hints = tiling.get(name, Tiling()) if isinstance(tiling, dict) else tiling or Tiling()
        modules.append(Module(number, name, f"Step {number}.", values, made, hints))
    modules = modules[:count]
    names = tuple(parameter.name for parameter in computation.parameters)
    is_tuple = computation.returns_tuple and not cuts
    return Phase("op", computation, tuple(modules), names, modules[-1].outputs, is_tuple, **options)


def load(source, folder, *, on_model=False):
    """Without `on_model`, the kernel's graph runs on the evaluator."""
    path = folder / f"impl{next(_serials)}.py"
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    (entry,) = (name for name in vars(module) if "_kernel_npu" in name)
    module.kernel, module.calls = getattr(module, entry), []

    def call(*arguments):
        module.calls.append(arguments)
        if on_model:
            module.kernel(*arguments)
        else:
            assert_within_upstream_limits(evaluate(module.kernel, *arguments), source)

    setattr(module, entry, call)
    return module


def assert_within_upstream_limits(graph, source):
    """Our compiler takes more than upstream's checklist allows, so running proves none of this."""
    for value in ir.walk(graph.body):
        if not isinstance(value, ir.Value) or not value.inputs:
            continue
        if scalars.variables_of(*value.shape):
            assert "dynamic axis, which upstream cannot" in " ".join(source.split()), value
            continue
        if value.op is ops.cast:
            assert value.dtype in DIRECT_CASTS[value.inputs[0].dtype], value
        if value.op is ops.sum and value.dtype.is_float:
            assert value.dtype is F32, value
        if isinstance(value.op, ops.Elementwise | ops.Reduction) or value.op is ops.where:
            tile = value.hints.vector_tile
            assert 2 <= value.rank == len(tile) <= 4, value
            assert math.prod(tile) * value.dtype.size * (len(value.inputs[:2]) + 1) <= 192 * 1024
            assert value.dtype is BOOL or tile[-1] * value.dtype.size % 32 == 0, value
        if isinstance(value.op, ops.Elementwise) or value.op is ops.where:
            tensors = [x.shape for x in value.inputs if x.rank]
            assert sum(len({*side}) > 1 for side in zip(*tensors, strict=True)) <= 1, value
            assert value.inputs[0].rank, value


def workspace_extents(operator, sizes):
    """The dynamic extents that the size of the kernel's local tensors depends on."""
    operator.run(operator.arguments(sizes))
    graph, extents = operator.module.kernel.get_graph(*operator.module.calls[0])
    locals_ = [x.storage.nbytes for x in ir.walk(graph.body) if isinstance(x, ir.Declare)]
    return {extents[variable] for variable in scalars.variables_of(*locals_)}


def assert_close(found, expected, error=None):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if found.dtype.kind in "biu":
        return np.testing.assert_array_equal(found, expected)
    error = error or _ERRORS.get(found.dtype, 2e-5)
    expected = expected.astype(np.float64)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-30)
    np.testing.assert_allclose(found.astype(np.float64), expected, rtol=error, atol=error * scale)


class Operator(Case):
    """A `Case` whose axes may be empty. `blocks` are small by default, so that tails are common."""

    def __init__(self, folder, inputs, body, library="numpy", lowest=0, **defaults):
        super().__init__(folder, inputs, body, library, **defaults)
        axes = {axis: Var(name, lowest) for name, axis in self.axes.items()}
        self.axes = {axis.name: axis for axis in axes.values()}
        self.tensors = {
            name: replace(kind, shape=tuple(scalars.substitute(n, axes) for n in kind.shape))
            for name, kind in self.tensors.items()
        }
        self.folder = folder

    def build(self, phase=None, *, on_model=False, blocks=None, **options):
        if blocks:
            options["tiling"] = Tiling(blocks)
        self.phase = phase or phase_of(self.trace(), **options)
        self.implementation = generate(self.phase)
        self.source = self.implementation.source
        self.module = load(self.source, self.folder, on_model=on_model)
        return self

    def run(self, arguments):
        if self.golden.library == "torch":
            arguments = {name: _to_torch(value) for name, value in arguments.items()}
        self.module.calls.clear()
        results = self.module.op_wrapper(**arguments)
        assert len(self.module.calls) == 1
        return [_to_numpy(x) for x in (results if self.phase.returns_tuple else [results])]

    def agrees(self, *sizes, error=None, **given):
        for size in sizes or ({},):
            arguments = self.arguments(size) | given
            expected = run_golden(self.golden, arguments).outputs
            for found, wanted in zip(self.run(arguments), expected, strict=True):
                wanted = np.asarray(wanted)
                assert_close(found, wanted.astype("f4") if wanted.dtype == "f8" else wanted, error)
        return self


def _to_torch(value):
    import torch

    if not isinstance(value, np.ndarray):
        return value
    if value.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(value.astype(np.float32)).bfloat16()
    return torch.from_numpy(value.copy())


def _to_numpy(tensor):
    if isinstance(tensor, np.ndarray):
        return tensor
    if str(tensor.dtype) == "torch.bfloat16":
        return tensor.float().numpy().astype(ml_dtypes.bfloat16)
    return tensor.numpy()


def run(folder, inputs, body, *sizes, error=None, **given):
    """The last launch, and the operator."""
    operator = Operator(folder, inputs, body, "torch", lowest=1).build(on_model=True)
    with pypto.profile(trace_limit=0) as profile:
        operator.agrees(*sizes, error=error, **given)
    return profile.launches[-1], operator


def plan_of(operator):
    return operator.module.kernel.get_compiled().levels["plan.txt"]


def integers(shape, end, dtype=np.int64):
    return np.random.default_rng(0).integers(0, end, shape).astype(dtype)
