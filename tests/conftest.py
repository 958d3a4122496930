import os
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment():
    """A command that runs in this process may set the platform for the rest of it."""
    with mock.patch.dict(os.environ):
        yield


def pytest_addoption(parser):
    parser.addoption("--refresh", action="store_true", help="write tests/printing/snapshots anew")
