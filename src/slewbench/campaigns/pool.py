"""Calls functions in worker processes, on this machine or on a Dask cluster.

A function that crashes or hangs costs only its own call, and no worker outlives the pool.
"""

import concurrent.futures
import logging
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from slewbench.campaigns import worker
from slewbench.process.load import processors
from slewbench.tracker.core.errors import Fault, InputError

CONNECT_S = 15


@contextmanager
def dask_threads(address: str, campaign: str) -> Iterator[tuple[concurrent.futures.Executor, int]]:
    """The cluster's executor, and how many runs it can do at once."""
    try:
        import distributed
    except ImportError:
        raise InputError("--cluster needs Dask: pip install 'dask[distributed]'") from None
    for logger in ("distributed", "distributed.client"):  # our messages name the cause
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--cluster {address}: {error}. Give a running scheduler, as tcp://host:8786."
        ) from None
    with client:
        _check_workers(client, address)
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.run(worker.end, campaign, on_error="ignore")


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=CONNECT_S)
    except TimeoutError:
        raise InputError(
            f"--cluster {address}: it has no workers. Start some with: dask worker {address}"
        ) from None
    ours = version("slewbench")
    for name, theirs in client.run(version, "slewbench", on_error="return").items():
        if theirs != ours:
            found = theirs if isinstance(theirs, str) else "none"
            raise InputError(
                f"--cluster {address}: install slewbench {ours} on {name}, which has {found}."
            )


MAX_JOBS = 256
_WAKE_S = 0.5
"""Windows delivers Ctrl-C only between waits."""


class Pool(ExitStack):
    """Calls functions in worker processes, each of which is replaced if it dies."""

    def __init__(self, jobs: int | None = None, cluster: str | None = None) -> None:
        """`jobs` is how many calls go at once. Default: one for each core, or the whole cluster."""
        if jobs is not None and not 1 <= jobs <= MAX_JOBS:
            raise InputError(f"--jobs {jobs}: give a number from 1 to {MAX_JOBS}.")
        super().__init__()
        self._campaign = uuid.uuid4().hex
        self._cluster = cluster
        self._threads: concurrent.futures.Executor
        if cluster is None:
            self.slots = jobs or min(processors(), MAX_JOBS)
            self._threads = self.enter_context(ThreadPoolExecutor(self.slots))
            self.callback(worker.end, self._campaign)
        else:
            self._threads, size = self.enter_context(dask_threads(cluster, self._campaign))
            self.slots = jobs or size
        self.in_flight = jobs if cluster and jobs else 2 * self.slots  # so that no slot waits

    def submit(self, call: Callable[[], object], stall_s: float | None = None) -> Future[bytes]:
        """The call is stopped if `progress.heartbeat` goes unfed for `stall_s`."""
        request = pickle.dumps((str(Path.cwd()), stall_s, call))
        try:
            return self._threads.submit(worker.ask, self._campaign, request)
        except Exception as error:
            raise self._engine_fault(error) from error

    def answer(self, future: Future[bytes]) -> Any:
        """What the call returned, or else its InputError, Fault or Breakdown, as a value."""
        while not some_done([future]):
            pass
        try:
            return pickle.loads(future.result())
        except Exception as error:
            raise self._engine_fault(error) from error

    def _engine_fault(self, error: Exception) -> Fault:
        engine = f"The cluster at {self._cluster}" if self._cluster else "A worker process"
        return Fault(f"{engine} failed: {error!r:.300}. Finished runs are kept; try again.")


def some_done(futures: Iterable[Future[bytes]], patient: bool = True) -> set[Future[bytes]]:
    return wait(futures, _WAKE_S if patient else 0, FIRST_COMPLETED).done
