import os

import pytest

from support.cluster import TESTS, cluster_in


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One worker, set for a chip that no test asks for. Tests must leave it running."""
    with cluster_in(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_worker(PYPTO_PLATFORM="the worker's own")
        cluster.wait()
        yield cluster


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The user's folder, from which child processes can import `support`."""
    path = filter(None, [str(TESTS), os.environ.get("PYTHONPATH")])
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(path))
    (tmp_path / "用户 home").mkdir()
    monkeypatch.chdir(tmp_path / "用户 home")
    return (tmp_path / "用户 home").resolve()
