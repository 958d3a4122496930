"""Runs a function of graph values on arrays, after legalisation or on the model of a chip."""

import ml_dtypes
import numpy as np

from pypto.chips import find_chip
from pypto.compiler import compile_graph
from pypto.graph import dtypes, ir, ops
from pypto.graph.builder import Builder, argument
from pypto.graph.dtypes import BOOL, F16, F32, I32
from pypto.graph.evaluate import evaluate_graph
from pypto.graph.verify import verify
from pypto.runtime.executable import Executable
from pypto.tiling.legalise import legalise

LEGALISED = "legalised"
CHIPS = ["Ascend910B2", "Ascend950PR_9599"]
LEVELS = [LEGALISED, *CHIPS]


def cases(everywhere, legalised_only=()):
    """(level, case) pairs. Each kernel on a model costs a C++ compilation, so few go that far."""
    pairs = [(level, case) for level in LEVELS for case in everywhere]
    return pairs + [(LEGALISED, case) for case in legalised_only]


def trace(function, arrays):
    """A graph that stores the function's results, and arrays to hold their valid parts."""
    buffers = [argument(f"x{i}", x.shape, dtypes.from_numpy(x.dtype)) for i, x in enumerate(arrays)]
    with Builder() as builder:
        results = function(*map(ops.load, buffers))
        for i, result in enumerate(results):
            buffers.append(argument(f"y{i}", result.valid, result.dtype))
            builder.store(result, buffers[-1])
    graph = ir.Graph("kernel", {b.storage.name: b for b in buffers}, (), builder.body)
    return graph, [np.zeros(result.valid, result.dtype.numpy) for result in results]


def execute(level, graph, arrays, extents=None):
    if level == LEGALISED:
        legal = legalise(graph, find_chip())
        verify(legal)
        assert_legal(legal)
        evaluate_graph(legal, arrays, extents or {})
    else:
        compiled = compile_graph(graph, find_chip(level))
        Executable(compiled).run(arrays, [extents[extent] for extent in compiled.extents])


def run(level, function, *arrays):
    graph, outputs = trace(function, arrays)
    execute(level, graph, [*(x.copy() for x in arrays), *outputs])
    return outputs


def assert_legal(graph):
    for value in ir.walk(graph.body):
        if not isinstance(value, ir.Value):
            continue
        op, dtype = value.op, value.dtype
        assert dtype is not BOOL and dtype.size < 8 and op not in (ops.where, ops.argsort), value
        if isinstance(op, ops.Elementwise | ops.Shift):
            assert dtype.value in find_chip().dtypes.vector[op.instruction.name], value
        elif isinstance(op, ops.Reduction):
            assert dtype in (F32, I32) or (dtype is F16 and op in (ops.amax, ops.amin)), value
        elif op is ops.cast:
            modes = find_chip().dtypes.casts[value.inputs[0].dtype.value][dtype.value]
            assert value.attrs["mode"].name.removeprefix("CAST_") in modes, value
            assert value.attrs["saturate"], value


def samples(dtype, count, seed=0):
    """Edge cases, small numbers, then bit patterns of every magnitude."""
    rng = np.random.default_rng(seed)
    if dtype is BOOL:
        return rng.random(count) < 0.5
    noise = rng.integers(0, 256, count * dtype.size, np.uint8).view(dtype.numpy)
    if dtype.is_float:
        with np.errstate(invalid="ignore"):
            noise[np.isnan(noise)] = np.nan  # NumPy warns of the signalling ones
        info = ml_dtypes.finfo(dtype.numpy)
        edges = [0, 0.5, 1, 1.5, 2, 2.5, 3, 8, np.inf, np.nan, float(info.max), float(info.tiny)]
        edges = np.array(edges + [-x for x in edges] + [-0.0])
        small = rng.standard_normal(count) * rng.choice([0.3, 1, 5, 50], count)
    else:
        edges = [0, 1, 2, 3, 7, 31, 32, -1, -2, dtype.lowest, dtype.highest, dtype.lowest + 1]
        edges = np.array([dtype.convert(x) for x in edges], dtype.numpy)
        small = noise >> rng.integers(0, 8 * dtype.size, count).astype(dtype.numpy)
    kind = rng.random(count)
    data = np.where(kind < 0.55, small.astype(dtype.numpy), noise)
    return np.where(kind < 0.2, rng.choice(edges, count).astype(dtype.numpy), data)


def assert_same(actual, expected, ulps=0, context=(), where=True, signed_zeros=True):
    """Equal, or for floats within `ulps` units in the last place of the exact `expected`."""
    expected = np.asarray(expected)
    assert actual.shape == expected.shape, context
    with np.errstate(all="ignore"):
        if dtypes.from_numpy(actual.dtype).is_float:
            info = ml_dtypes.finfo(actual.dtype)
            got, exact = actual.astype(np.float64), expected.astype(np.float64)
            rounded = expected.astype(actual.dtype).astype(np.float64)
            unit = np.maximum(2 ** np.floor(np.log2(abs(exact))), float(info.tiny)) * float(
                info.eps
            )
            good = (got == rounded) | (np.isfinite(exact) & (abs(got - exact) <= ulps * unit))
            if signed_zeros:
                good &= (exact != 0) | (np.signbit(got) == np.signbit(exact))
            good |= np.isnan(got) & np.isnan(exact)
        else:
            good = actual == expected
    bad = ~good & where
    shown = [x[bad][:4] if isinstance(x, np.ndarray) else x for x in context]
    assert not bad.any(), f"{bad.sum()} differ: {actual[bad][:4]} for {expected[bad][:4]}; {shown}"
