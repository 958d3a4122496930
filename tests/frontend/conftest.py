import pytest

import pypto
from support.kernels import CHIPS, evaluate


@pytest.fixture(autouse=True)
def _fresh_settings(monkeypatch):
    monkeypatch.delenv("PYPTO_RUN_MODE", raising=False)
    monkeypatch.delenv("PYPTO_PLATFORM", raising=False)
    pypto.reset_options()


@pytest.fixture(params=CHIPS)
def chip(request, monkeypatch):
    monkeypatch.setenv("PYPTO_PLATFORM", request.param)
    return request.param


@pytest.fixture(params=["graph", "model"])
def run(request):
    """Calls a kernel on the graph evaluator, then on the CPU model."""
    return evaluate if request.param == "graph" else lambda kernel, *a, **k: kernel(*a, **k)
