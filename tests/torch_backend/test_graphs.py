"""Functions whose ops dynamo puts into graphs."""

import copy

import pytest
import torch
from torch import nn, randn
from torch.nn import functional as F
from torch_backend.kit import compiled, launches_of, names

import pypto
from pypto.runtime.executable import Executable
from pypto.torch_backend import compiling, kernels, progress


def test_a_size_or_a_float_that_changes_compiles_once_more():
    def function(x, w, scale):
        return (x @ w * scale).mean(1)

    calls = [(randn(n, 2 * n + 1, 8), randn(8, 4), n / 4) for n in (2, 3, 5, 70)]
    first, *later = map(names, launches_of(function, *calls))
    assert len(first) == 1 and first not in later
    assert later == [later[0]] * 3


def test_sizes_that_the_tracer_cannot_leave_open_are_compiled_in():
    def function(x):
        return x[::2] + x[1::2]

    launches_of(function, (randn(6),), (randn(10),), dynamic=True)


def test_equal_layers_share_a_kernel_and_weights_stay_where_they_are(monkeypatch):
    model = nn.Sequential(*(nn.Sequential(nn.Linear(16, 16), nn.ReLU()) for _ in range(3)))
    model[2][0].weight = nn.Parameter(randn(16, 16).t())
    addresses, run = set(), Executable.run

    def watched(executable, arrays, *others):
        addresses.update(array.ctypes.data for array in arrays)
        run(executable, arrays, *others)

    monkeypatch.setattr(Executable, "run", watched)
    with torch.no_grad(), pypto.profile() as profile:
        torch.testing.assert_close(compiled(model)(x := randn(4, 16)), model(x))
    first, second, _ = names(profile.launches)
    assert first == second
    assert {weight.data_ptr() for weight in model.parameters()} <= addresses


def test_another_process_would_neither_trace_nor_schedule(monkeypatch):
    before = launches_of(torch.exp, (randn(5),))
    kernels._kernel.cache_clear()
    torch._dynamo.reset()
    monkeypatch.setattr(compiling, "compile_golden", lambda *_: pytest.fail("it compiles again"))
    assert names(launches_of(torch.exp, (randn(5),))[0]) == names(before[0]) != []


def test_a_cache_changes_in_place():
    def function(cache, position, new):
        return cache.index_copy_(0, position, new).sum(0)

    ((launch,),) = launches_of(function, (randn(512, 64), torch.tensor([7]), randn(1, 64)))
    assert launch.gm_bytes_written < 512 * 64 * 4 * 1.5


def test_writes_keep_their_order():
    def function(x, y):
        old = x.clone()
        x.copy_(y)
        y.copy_(old).add_(1)
        return old, x * 2

    launches_of(function, (randn(3, 4), randn(3, 4)))


def test_strided_arguments_and_results():
    def function(turned, gapped, repeated):
        gapped.mul_(repeated)
        return turned + gapped, turned[1:], (turned * 2).as_strided((2, 3), (1, 2), 1) + 1

    launches_of(function, (randn(4, 3).t(), randn(3, 9)[:, 1::2], randn(4).expand(3, 4)))


def test_arguments_that_overlap():
    def function(x, y):
        return x.add_(1) * y

    ours, theirs = torch.arange(6.0), torch.arange(6.0)
    results = compiled(function)(ours[1:], ours[:-1]), function(theirs[1:], theirs[:-1])
    torch.testing.assert_close((results[0], ours), (results[1], theirs))


def test_sizes_and_branches_from_the_data():
    def function(x):
        kept = x[x > 0]
        return torch.cond(kept.sum() > 1, torch.neg, torch.abs, (x,)), kept * 2

    launches_of(function, (randn(12),), (-torch.ones(12),), fullgraph=True)


class Attention(nn.Linear):
    def forward(self, x):
        query, key, value = super().forward(x).split([2, 1, 1], 1)
        return F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)


def test_training_follows_eager():
    model = Attention(8, 8)
    ours, x, weights = copy.deepcopy(model), randn(2, 4, 5, 8), randn(2, 2, 5, 8)
    model(x).backward(weights)
    result = compiled(ours)(x)
    with pypto.profile(trace_limit=0) as profile:
        result.backward(weights)
    assert profile.launches
    torch.testing.assert_close(*([p.grad for p in each.parameters()] for each in (ours, model)))


def test_an_optimiser_compiles():
    models = [model := nn.Linear(4, 4, bias=False), copy.deepcopy(model)]
    for each, prepare in zip(models, (compiled, lambda step: step), strict=True):
        each.weight.grad = torch.arange(16.0).view(4, 4)
        prepare(torch.optim.AdamW(each.parameters(), foreach=True).step)()
    torch.testing.assert_close(*(each.weight for each in models))


def test_a_slow_compile_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE_S", 0)
    launches_of(torch.exp, (randn(5),), options={"progress": False})
    assert capsys.readouterr().err == ""
    launches_of(torch.exp, (randn(5),))
    assert "compiling kernels: 0 of 1" in capsys.readouterr().err
