"""An existing Dask cluster, as one more `concurrent.futures` executor."""

import concurrent.futures
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from slewbench.campaigns import isolation
from slewbench.tracker.errors import InputError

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
                    client.run(isolation.end, campaign, on_error="ignore")


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=CONNECT_S)
    except TimeoutError:
        raise InputError(
            f"--cluster {address}: it has no workers. Start some with: dask worker {address}"
        ) from None
    ours = version("slewbench")
    for worker, theirs in client.run(version, "slewbench", on_error="return").items():
        if theirs != ours:
            found = theirs if isinstance(theirs, str) else "none"
            raise InputError(
                f"--cluster {address}: install slewbench {ours} on {worker}, which has {found}."
            )
