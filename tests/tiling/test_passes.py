"""After every pass, a random graph under a random schedule is well formed and means the same."""

from dataclasses import replace

import numpy as np
import pytest
from printing.kit import assert_close

from pypto.chips import find_chip
from pypto.compiler import compile_graph, schedule_graph
from pypto.graph.builder import argument
from pypto.graph.evaluate import evaluate_graph
from pypto.graph.verify import verify
from pypto.tiling.schedule import Schedule
from pypto.tracing.evaluation import evaluate_computation, extents_of
from pypto.tracing.graphs import graph_of
from support.kernels import CHIPS
from support.random_graphs import RandomGraph, SoftmaxGraph, random_modules, random_schedule


def check(kind, seed, steps):
    drawn = kind(seed, steps)
    computation, chip = drawn.computation, find_chip(CHIPS[seed % 4 == 3])
    inputs = {x.value: x.value.attrs["buffer"] for x in computation.parameters}
    loads = {value: replace(x, shape=x.shape or (1,)) for value, x in inputs.items()}
    stores = [
        (x, argument(f"out{at}", x.shape or (1,), x.dtype))
        for at, x in enumerate(computation.outputs)
    ]
    arguments = drawn.arguments(seed)
    expected, passes = evaluate_computation(computation, arguments), []

    def watch(name, graph):
        passes.append(name)
        try:
            verify(graph)
            results = [np.full_like(expected[value], 7, order="C") for value, _ in stores]
            evaluate_graph(
                graph, [*arguments.values(), *results], extents_of(computation, arguments)
            )
            for result, (value, _) in zip(results, stores, strict=True):
                assert_close(result, expected[value])
        except Exception as error:
            raise AssertionError(f"after {' > '.join(passes)}") from error

    graph = graph_of(computation, loads, stores, modules=random_modules(drawn, seed))
    watch("tracing", graph)
    blocked = schedule_graph(graph, random_schedule(drawn, seed), chip, watch=watch).graph
    assert compile_graph(blocked, chip, watch).notes == ()
    assert {"flatten", "online softmax", "blocking", "unroll", "legalise", "prepare"} <= {*passes}


@pytest.mark.parametrize("seed", range(200, 260))
def test_random_graph(seed):
    check(RandomGraph, seed, 7)


@pytest.mark.parametrize("seed", range(200, 220))
def test_random_graph_round_a_softmax(seed):
    check(SoftmaxGraph, seed, 5)


def test_a_schedule_is_the_same_after_json():
    for seed in range(20):
        schedule = random_schedule(RandomGraph(seed), seed)
        assert Schedule.from_json(schedule.to_json()) == schedule
