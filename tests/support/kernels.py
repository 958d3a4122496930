"""Runs jit kernels at more than one level, so that a failure says where the fault lies."""

import numpy as np

from pypto.frontend.arguments import as_array
from pypto.graph.evaluate import evaluate_graph

CHIPS = ("Ascend910B2", "Ascend950PR_9599")


def evaluate(kernel, *args, **kwargs):
    """Calls `kernel` on the graph evaluator in place of the CPU model. Returns the graph."""
    graph, extents = kernel.get_graph(*args, **kwargs)
    arrays = [as_array(arg, name) for name, arg in zip(graph.parameters, args, strict=False)]
    evaluate_graph(graph, arrays, extents)
    return graph


def random(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)
