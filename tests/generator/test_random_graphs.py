"""Random graphs, cut into random modules and small blocks, give what the whole graph gives."""

import random
from dataclasses import replace

import pytest
from generator.kit import assert_close, load, phase_of
from generator.random_graphs import RandomGraph, SoftmaxGraph

from orchestrator.generator import generate
from orchestrator.phase import Module, Tiling
from orchestrator.tracing import evaluate_computation


def random_phase(graph, seed):
    choose = random.Random(seed)
    blocks = {name: choose.choice([1, 2, 2, 3, 4]) for name in graph.axes if choose.random() < 0.7}
    typical = {name: choose.choice([3, 3, 100, 5000]) for name in graph.axes}
    phase = phase_of(graph.computation, typical_extents=typical)
    values = phase.modules[0].values
    middle = choose.randint(0, len(values))
    parts = values[:middle], values[middle:]
    modules = [Module(n, f"part{n}", "", x, {}, Tiling(blocks)) for n, x in enumerate(parts, 1)]
    return replace(phase, modules=tuple(modules))


def check(seed, folder, *, kind=RandomGraph, steps=8, on_model=False):
    graph = kind(seed, steps)
    source = generate(random_phase(graph, seed)).source
    module = load(source, folder, on_model=on_model)
    for trial in range(3):
        arguments = graph.arguments([seed, trial])
        expected = evaluate_computation(graph.computation, arguments)
        found = module.op_wrapper(**arguments)
        for result, output in zip(found, graph.computation.outputs, strict=True):
            assert_close(result, expected[output])
    return source


@pytest.mark.parametrize("seed", range(100))
def test_random_graph(seed, tmp_path):
    check(seed, tmp_path)


@pytest.mark.parametrize("seed", range(30))
def test_random_graph_round_a_softmax(seed, tmp_path):
    check(seed, tmp_path, kind=SoftmaxGraph, steps=5)


@pytest.mark.parametrize("seed", range(100, 104))
def test_random_graph_on_the_model(seed, tmp_path):
    check(seed, tmp_path, steps=5, on_model=True)
