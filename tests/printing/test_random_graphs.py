"""Random graphs, cut into random modules and small blocks, give what the whole graph gives.

Capturing the file gives back the graph that was printed.
"""

from dataclasses import replace

import pytest
from printing.kit import assert_close, load, phase_of
from printing.unfolding import unfolded

from orchestrator.printing.module import HandWritten, UnnamedImplementation
from orchestrator.printing.phase import Module
from pypto.tracing.evaluation import evaluate_computation, extents_of
from support.random_graphs import RandomGraph, SoftmaxGraph, random_modules, random_schedule


def random_phase(graph, seed):
    schedule = dict(vars(random_schedule(graph, seed)))
    parts = enumerate(zip(random_modules(graph, seed), schedule.pop("modules"), strict=True), 1)
    modules = [Module(n, f"part{n}", "", values, {}, tiling) for n, (values, tiling) in parts]
    return replace(phase_of(graph.computation, **schedule), modules=tuple(modules))


def check(seed, folder, *, kind=RandomGraph, steps=8, on_model=False):
    graph = kind(seed, steps)
    draft = UnnamedImplementation(random_phase(graph, seed))
    source = draft.implementation(HandWritten()).source
    (printed,) = draft.writers[0].kernel.parts
    module = load(source, folder, on_model=on_model)
    for trial in range(3):
        arguments = graph.arguments([seed, trial])
        expected = evaluate_computation(graph.computation, arguments)
        found = module.op_wrapper(**arguments)
        for result, output in zip(found, graph.computation.outputs, strict=True):
            assert_close(result, expected[output])
        arrays = dict(zip(draft.writers[0].parameters.values(), module.calls[-1], strict=True))
        captured, extents = module.kernel.get_graph(*arrays.values())
        tensors = {buffer.storage: array for buffer, array in arrays.items()}
        assert unfolded(printed, tensors, extents_of(graph.computation, arguments)) == unfolded(
            captured,
            {
                x.storage: y
                for x, y in zip(captured.parameters.values(), tensors.values(), strict=False)
            },
            extents,
        )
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
