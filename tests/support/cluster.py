"""A Dask cluster on loopback, whose workers are processes in folders of their own."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import distributed

TESTS = Path(__file__).parents[1]


class Cluster:
    def __init__(self, scheduler, folder):
        self.scheduler, self.folder = scheduler, folder
        self.address = scheduler.scheduler_address
        self.workers = []

    def add_worker(self, first_on_path=None, **environment):
        home = self.folder / f"worker{len(self.workers)}"
        home.mkdir()
        path = [first_on_path, TESTS, os.environ.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, path)))
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        command += ["--dashboard-address=127.0.0.1:0", f"--local-directory={home}"]
        self.workers.append(
            subprocess.Popen(
                command, cwd=home, env=os.environ | environment, stderr=subprocess.DEVNULL
            )
        )
        return self.workers[-1]

    def wait(self):
        alive = sum(worker.poll() is None for worker in self.workers)
        self.scheduler.wait_for_workers(alive, timeout=120)


@contextmanager
def cluster_in(folder):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **options) as scheduler:
        cluster = Cluster(scheduler, folder)
        try:
            yield cluster
        finally:
            for worker in cluster.workers:
                worker.kill()
                worker.wait()
