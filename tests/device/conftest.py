import json

import pytest
from typer.testing import CliRunner

from pypto.runtime.device import toolkit
from pypto_cli import app
from support.cann import Cann


@pytest.fixture(autouse=True)
def machine_without_cann(monkeypatch):
    monkeypatch.setattr(toolkit, "INSTALL_FOLDERS", ())
    for name in (
        "ASCEND_HOME_PATH",
        "PYPTO_RUN_MODE",
        "PYPTO_PLATFORM",
        "ASCEND_RT_VISIBLE_DEVICES",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def installed_cann(tmp_path_factory):
    return Cann(tmp_path_factory.mktemp("Ascend") / "cann")


@pytest.fixture
def cann(installed_cann, monkeypatch):
    """The stand-ins, with a check that the test leaves nothing on the device."""
    installed_cann.set_up(monkeypatch)
    yield installed_cann
    assert installed_cann.held == 0


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, status=0):
        result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        if "--json" in arguments:
            return json.JSONDecoder().raw_decode(result.stdout)[0]
        return result.output if status else result.stdout

    return run
