import pytest

from pypto.asctile import target
from support.cann.fixtures import cann, machine_without_cann  # noqa: F401
from support.kernels import CHIPS


@pytest.fixture(autouse=True)
def _on_the_910b(monkeypatch):
    monkeypatch.setattr(target, "_target", target.Target(platform=target.Platform.Ascend910B2))
    for name in ("DUMP_PATH", "CACHE_DIR", "HOME", "DRY_RUN"):
        monkeypatch.delenv(f"PYASC_{name}", raising=False)


@pytest.fixture(params=CHIPS)
def chip(request, _on_the_910b):
    target.set_platform("Model", request.param)
    return request.param
