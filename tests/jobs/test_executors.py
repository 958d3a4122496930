"""What both executors promise, and what a cluster adds."""

import shutil
import socket
import sys
from pathlib import Path

import pytest

import orchestrator
from orchestrator.building.jobs import Job, open_executor, parcel
from orchestrator.building.jobs import cluster as dask_side
from pypto.error import FeError, MachineError
from support.cluster import cluster_in
from support.commands import cli


def job(function, reads=(), writes=(), **arguments):
    return Job(function, f"support.job_targets:{function}", arguments, reads, writes)


def shouting(source, folder):
    return job("shout", (source,), (folder,), source=source, folder=folder)


@pytest.fixture(params=["local", "cluster"])
def executor(request, home):
    address = request.getfixturevalue("cluster").address if request.param == "cluster" else None
    with open_executor(2, address) as executor:
        yield executor


def test_files_and_paths_come_back_as_the_users_own(executor, home):
    (home / "real").mkdir()
    (home / "real" / "in.txt").write_text("hello")
    (home / "link").symlink_to("real")
    (home / "out").mkdir()
    (home / "out" / "old.txt").write_text("to go")
    (home / "out" / "mine.txt").write_text("to stay")
    events = []
    jobs = [shouting(Path("link/../link/in.txt"), home / "out")]
    (done,) = executor.run(jobs, lambda job, text: events.append(text))
    assert done.value == {"folder": home / "out", "seen": ["in.txt"], "platform": None}
    assert {path.name: path.read_text() for path in (home / "out").iterdir()} == {
        "loud.txt": f"HELLO from {home}/real/in.txt",
        "mine.txt": "to stay",
    }
    assert events == ["starting", f"reading {home}/real/in.txt"]


def test_a_failure_or_a_crash_loses_no_other_result(executor, home):
    source = Path("in.txt")
    source.write_text("hello")
    jobs = [job("crash"), job("refuse", (source,), source=source), shouting(source, Path("out"))]
    done = {finished.job.name: finished for finished in executor.run(jobs)}
    assert "ended with status 7" in str(done["crash"].error)
    assert done["refuse"].error.cause == f"{home}/in.txt is wrong"
    assert done["refuse"].error.location.file == f"{home}/in.txt"
    assert done["shout"].error is None and Path("out/loud.txt").is_file()


def test_local_results_come_as_they_end(home):
    Path("in.txt").write_text("hello")
    jobs = [job("wait_for", signal="go"), shouting(Path("in.txt"), Path("out"))]
    with open_executor(2) as executor:
        results = executor.run(jobs)
        assert next(results).job is jobs[1]
        Path("go").touch()
        assert next(results).value is True


def test_a_worker_gets_the_named_files_but_nothing_hidden(cluster, home, monkeypatch):
    for name in ("in.txt", "data.bin", ".env"):
        Path(name).write_text("hello")
    monkeypatch.setenv("PYPTO_PLATFORM", "the user's")
    source, folder = Path("in.txt"), Path("out")
    whole = job("shout", (Path(),), (folder,), source=source, folder=folder)
    with open_executor(None, cluster.address) as executor:
        (alone,) = executor.run([shouting(source, folder)])
        (with_folder,) = executor.run([whole])
        monkeypatch.setattr(parcel, "LARGEST_BYTES", 4)
        (too_large,) = executor.run([shouting(source, Path("new"))])
    assert (alone.value["seen"], alone.value["platform"]) == (["in.txt", "out"], "the user's")
    assert with_folder.value["seen"] == ["data.bin", "in.txt", "out"]
    assert f"Move large files such as {home}/in.txt" in too_large.error.cause


def test_a_file_edited_while_the_job_is_away_is_kept(cluster, home):
    Path("out").mkdir()
    Path("out/first.txt").write_text("as sent")

    def edit(job, text):
        if text == "blocked":
            (home / "out" / "first.txt").write_text("my edit")
            (home / "go").touch()

    jobs = [job("wait_for", (), (Path("out"),), signal=f"{home}/go", folder=Path("out"))]
    with open_executor(None, cluster.address) as executor:
        (done,) = executor.run(jobs, edit)
    assert Path("out/first.txt").read_text() == "my edit"
    assert Path("out/second.txt").read_text() == "the job's"
    assert done.notes == (
        f"{home}/out/first.txt changed while the job was on the cluster, and is kept",
    )


def test_lost_workers_and_workers_of_another_version(tmp_path, home, monkeypatch):
    Path("in.txt").write_text("hello")
    quick = shouting(Path("in.txt"), Path("out"))
    with cluster_in(tmp_path) as cluster, open_executor(None, cluster.address) as executor:

        def replace_the_first_worker(job, text):
            if text == "blocked" and len(cluster.workers) == 1:
                cluster.workers[0].kill()
                cluster.workers[0].wait()
                (home / "go").touch()
                cluster.add_worker()

        cluster.add_worker()
        slow = job("wait_for", signal=f"{home}/go")
        done = {x.job: x for x in executor.run([slow, quick], replace_the_first_worker)}
        assert len(cluster.workers) == 2
        assert done[slow].value is True and done[quick].value["folder"] == home / "out"

        # With the last worker gone, what has ended stands and the rest says how to go on.
        monkeypatch.setattr(dask_side, "WORKERLESS_SECONDS", 0.5)
        results = executor.run([quick, job("wait_for", signal=f"{home}/never")])
        assert next(results).value["folder"] == home / "out"
        cluster.workers[1].kill()
        assert "Run the command again" in next(results).error.cause
        monkeypatch.undo()

        other = tmp_path / "other release"
        shutil.copytree(Path(orchestrator.__file__).parent, other / "orchestrator")
        (other / "orchestrator" / "limits.py").write_text(
            "# another release\n" + Path(orchestrator.base.limits.__file__).read_text()
        )
        cluster.add_worker(first_on_path=other)
        (late,) = executor.run([job("crash")])
        assert "differs from this machine's on the worker at tcp://127.0.0.1" in late.error.cause
        with pytest.raises(MachineError, match="Install the same version"):
            open_executor(None, cluster.address).__enter__()


def test_a_scheduler_that_cannot_be_had(home, monkeypatch):
    monkeypatch.setattr(dask_side, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        said = cli("build", "any", "--scheduler", address, status=3)
        assert f"no Dask scheduler answered at {address}" in said
        for wrong in ("", "127.0.0.1", "tcp://127.0.0.1:port", address.replace("tcp", "http")):
            assert "write it as tcp://HOST:8786" in cli(
                "build", "x", "--scheduler", wrong, status=2
            )

        monkeypatch.setenv("PYPTO_DUMP_PATH", "dump")
        with pytest.raises(FeError, match="PYPTO_DUMP_PATH is a folder of this machine"):
            open_executor(None, address).__enter__()

        monkeypatch.setitem(sys.modules, "distributed", None)
        monkeypatch.delitem(sys.modules, dask_side.__name__)
        said = cli("build", "any", "--scheduler", address, status=3)
        assert "pip install '.[dask]'" in said
