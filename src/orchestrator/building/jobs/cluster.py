"""Runs jobs on a Dask cluster that shares no disk with the user."""

from __future__ import annotations

import logging
import os
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import distributed

from orchestrator.base.digests import product_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.jobs.job import Finished, Job, Listener, attempt, ignore
from orchestrator.building.jobs.parcel import LOCAL_VARIABLES, Parcel, deliver, pack
from pypto.error import MachineError

CONNECT_SECONDS = 5
WORKERLESS_SECONDS = 120.0
"""How long jobs wait in a cluster with no worker, which a batch queue may be about to start."""
_POLL_SECONDS = 1
_RESUME = "Run the command again to do what is left"


@contextmanager
def connect(address: str, at_once: int | None) -> Iterator[ClusterExecutor]:
    for name in filter(os.environ.get, LOCAL_VARIABLES):
        message = f"{name} is a folder of this machine; unset it, or run without --scheduler"
        raise DesignError(Problem.BAD_ARGUMENT, message)
    # What goes wrong is reported for each job, without Dask's tracebacks.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        if not distributed.comm.get_address_host_port(address, strict=False)[0]:
            raise ValueError("it has no host")
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except ValueError as error:
        message = f"{address!r} is no scheduler's address ({error}); write it as tcp://HOST:8786"
        raise DesignError(Problem.BAD_ARGUMENT, message) from None
    except OSError:
        raise MachineError(
            f"no Dask scheduler answered at {address} within {CONNECT_SECONDS} s. Check the "
            "address that `dask scheduler` printed, or run without --scheduler"
        ) from None
    with client:
        digests = client.run(_task(), on_error="ignore")
        if others := [name for name, digest in digests.items() if digest != product_digest()]:
            raise _other_version(sorted(others))
        yield ClusterExecutor(client, at_once)


def _other_version(workers: list[str]) -> MachineError:
    return MachineError(
        f"pypto-workbench is missing or differs from this machine's on the worker at "
        f"{', '.join(workers)}. Install the same version there, and start the worker again"
    )


def _task() -> Callable[..., Any]:
    """Dask sends a nested function by value, so a worker without our package can still answer."""

    def run_job(packed: bytes | None = None, digest: str = "", topic: str = "", at: int = 0) -> Any:
        """With no job, the worker's digest. If that is not `digest`, the worker's address."""
        import pathlib
        import tempfile

        from distributed import get_worker

        try:
            from orchestrator.base import digests, worker

            found = digests.product_digest()
        except ImportError:
            found = None
        if packed is None:
            return found
        host = get_worker()
        if found != digest:
            return host.address

        def tell(text: str) -> None:
            host.log_event(topic, [at, text])

        tell("starting")
        with tempfile.TemporaryDirectory(dir=host.local_directory) as root:
            target = "orchestrator.building.jobs.mirror:run_parcel"
            try:
                return worker.call(target, tell, packed=packed, root=pathlib.Path(root))
            except Exception as error:
                # Returned, since the scheduler would have to import our package to pass it on.
                import pickle

                return pickle.dumps(error)

    return run_job


@dataclass(frozen=True)
class ClusterExecutor:
    client: Any
    at_once: int | None

    def width(self) -> int:
        return self.at_once or sum(self.client.nthreads().values()) or 1

    def run(self, jobs: Sequence[Job], on_event: Listener = ignore) -> Iterator[Finished]:
        topic = f"pypto-{uuid.uuid4().hex}"
        waiting, sent = deque(enumerate(jobs)), dict[Any, Parcel]()
        try:
            self._require_scheduler()
            self.client.subscribe_topic(topic, lambda e: on_event(jobs[e[1][0]], e[1][1]))
            while waiting or sent:
                while waiting and len(sent) < (self.at_once or len(jobs)):
                    self._require_scheduler()
                    at, job = waiting.popleft()
                    packing = attempt(job, partial(pack, job))
                    if packing.error:
                        yield packing
                    else:
                        sent[self._submit(packing.value, topic, at)] = packing.value
                for future in self._next_done(sent, on_event):
                    parcel = sent.pop(future)
                    arrival = attempt(parcel.job, partial(_receive, future, parcel))
                    future.release()
                    yield arrival.value or arrival
        except MachineError as error:
            for job in (*(parcel.job for parcel in sent.values()), *(job for _, job in waiting)):
                yield Finished(job, error=error)
        finally:
            for future in sent:
                future.release()

    def _submit(self, parcel: Parcel, topic: str, at: int) -> Any:
        arguments = pickle.dumps(parcel), product_digest(), topic, at
        return self.client.submit(_task(), *arguments, key=f"{topic}-{at}", priority=-at)

    def _require_scheduler(self) -> None:
        if self.client.status != "running":
            raise MachineError(f"the connection to the scheduler was lost. {_RESUME}")

    def _next_done(self, sent: dict[Any, Parcel], on_event: Listener) -> list[Any]:
        last_seen, is_told = time.monotonic(), False
        while sent and not any(future.done() for future in sent):
            self._require_scheduler()
            with suppress(OSError, distributed.TimeoutError, CancelledError):
                if self.client.nthreads():
                    last_seen, is_told = time.monotonic(), False
                elif not is_told:
                    on_event(next(iter(sent.values())).job, "waiting for a worker to join")
                    is_told = True
                distributed.wait(list(sent), _POLL_SECONDS, "FIRST_COMPLETED")
            if time.monotonic() - last_seen > WORKERLESS_SECONDS:
                raise MachineError(
                    f"the cluster has had no worker for {WORKERLESS_SECONDS:g} s. {_RESUME}"
                )
        return [future for future in sent if future.done()]


def _receive(future: Any, parcel: Parcel) -> Finished:
    try:
        answer = future.result(timeout=WORKERLESS_SECONDS)
    except distributed.KilledWorker:
        raise MachineError(
            "each worker that took this job died; check that they have the memory for it"
        ) from None
    except (CancelledError, distributed.TimeoutError, OSError) as error:
        raise MachineError(f"the cluster lost this job ({error}). {_RESUME}") from None
    if isinstance(answer, str):
        raise _other_version([answer])
    reply = pickle.loads(answer)
    if isinstance(reply, Exception):
        raise reply
    return deliver(parcel, reply)
