"""Import these into a conftest."""

from functools import cache

import pytest

from pypto.runtime.device import toolkit
from support.cann import Cann


@cache
def _installed(folder):
    """Once a process: two libraries would answer each other's calls."""
    return Cann(folder / "Ascend" / "cann")


@pytest.fixture(autouse=True)
def machine_without_cann(monkeypatch):
    monkeypatch.setattr(toolkit, "INSTALL_FOLDERS", ())
    for name in ("ASCEND_HOME_PATH", "PYPTO_RUN_MODE", "PYPTO_PLATFORM"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def cann(tmp_path_factory, monkeypatch, machine_without_cann):
    """The stand-ins, with a check that the test leaves nothing on the device."""
    installed = _installed(tmp_path_factory.getbasetemp())
    installed.set_up(monkeypatch)
    yield installed
    assert installed.held == 0
