"""Runs jobs in parallel, on this machine or on a Dask cluster, and remembers what finished.

    base = Job(scenario="figure-eight", tracker="ideal")
    jobs = [base.but({"rig.controller.kp": kp}, seed=seed) for kp in (5, 10) for seed in (1, 2)]
    with Executor(jobs=2, cluster=None) as executor:
        executor.vet(base)  # raises InputError, before any folder is touched
        with Journal(folder) as journal:  # optional; `resumable` in journal.py also guards it
            outcomes = executor.run(jobs, journal)  # summaries, in the order of the jobs

Keep one executor for a whole search: its processes stay warm between calls. A job that is in the
journal is not run again, so a search that is deterministic resumes by simply starting over. A job
that is refused, crashes or hangs gives an outcome with the verdict "error" and costs no other.
`finished` is the same for a long or lazy series, in flat memory.
"""

import concurrent.futures
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from slewbench.campaigns import isolation
from slewbench.campaigns.cluster import dask_threads
from slewbench.campaigns.job import Job, Outcome
from slewbench.campaigns.journal import Journal
from slewbench.reports import folder as names
from slewbench.tracker.errors import Fault, InputError

MAX_JOBS = 256
_QUEUED_PER_SLOT = 2
_WAKE_S = 0.5
"""Windows delivers Ctrl-C only between waits."""


class Executor:
    def __init__(self, jobs: int | None = None, cluster: str | None = None) -> None:
        """`jobs` is how many runs go at once. Default: one for each core, or the whole cluster."""
        if jobs is not None and not 1 <= jobs <= MAX_JOBS:
            raise InputError(f"--jobs {jobs}: give a number from 1 to {MAX_JOBS}.")
        self._campaign = uuid.uuid4().hex
        self._cluster = cluster
        self._stack = ExitStack()
        self._threads: concurrent.futures.Executor
        if cluster is None:
            self.slots = jobs or _cores()
            self._threads = self._stack.enter_context(ThreadPoolExecutor(self.slots))
            self._stack.callback(isolation.end, self._campaign)
        else:
            self._threads, size = self._stack.enter_context(dask_threads(cluster, self._campaign))
            self.slots = jobs or size
        self._in_flight = jobs if cluster and jobs else self.slots * _QUEUED_PER_SLOT

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def vet(self, job: Job) -> None:
        """Raise InputError if the job's files or plug-ins are unusable. It runs nothing."""
        # One for each slot, so that the processes all start now, side by side.
        for future in [self._submit(job, only_vet=True) for _ in range(self.slots)]:
            outcome = self._outcome(job.but(out=None), future)
            if outcome.breakdown == "refused":
                raise InputError(outcome.error)

    def run(self, jobs: Iterable[Job], journal: Journal | None = None) -> list[Outcome]:
        """The outcomes, in the order of the jobs."""
        jobs = list(jobs)
        outcomes = {job.key: outcome for job, outcome in self.finished(jobs, journal)}
        return [outcomes[job.key] for job in jobs]

    def finished(
        self, jobs: Iterable[Job], journal: Journal | None = None
    ) -> Iterator[tuple[Job, Outcome]]:
        """Each job with its outcome, as they finish."""
        pending: dict[Future[str], Job] = {}
        try:
            for job in jobs:
                if journal is not None and (known := journal.get(job)) is not None:
                    yield job, known
                    continue
                pending[self._submit(job)] = job
                yield from self._collect(pending, self._in_flight - 1, journal)
            yield from self._collect(pending, 0, journal)
        finally:
            for future, job in pending.items():
                if not future.cancel() and future.done() and not future.exception() and journal:
                    journal.add(job, self._outcome(job, future))

    def _collect(
        self, pending: dict[Future[str], Job], leave: int, journal: Journal | None
    ) -> Iterator[tuple[Job, Outcome]]:
        while True:
            crowded = len(pending) > leave
            for future in wait(pending, _WAKE_S if crowded else 0, FIRST_COMPLETED).done:
                outcome = self._outcome(pending[future], future)
                if journal is not None:
                    journal.add(pending[future], outcome)
                yield pending.pop(future), outcome
            if len(pending) <= leave:
                return

    def _submit(self, job: Job, only_vet: bool = False) -> Future[str]:
        request = {"job": job.model_dump(), "folder": Path.cwd(), "only_vet": only_vet}
        try:
            return self._threads.submit(
                isolation.ask, self._campaign, json.dumps(request, default=str)
            )
        except Exception as error:
            raise self._engine_fault(error) from error

    def _outcome(self, job: Job, future: Future[str]) -> Outcome:
        try:
            answer = json.loads(future.result())
        except Exception as error:
            raise self._engine_fault(error) from error
        trace = answer.pop("trace", None)
        outcome = Outcome.model_validate(_identity(job) | answer)
        if trace is not None and job.out is not None and job.out.is_dir():
            names.write_whole(job.out / names.TRACEBACK, trace)
            _note_in_record(job.out / names.SUMMARY, outcome)
        return outcome

    def _engine_fault(self, error: Exception) -> Fault:
        engine = f"The cluster at {self._cluster}" if self._cluster else "A worker process"
        return Fault(f"{engine} failed: {error!r:.300}. Finished runs are kept; try again.")


def _identity(job: Job) -> dict[str, object]:
    """What can be said of a run that never wrote a summary."""
    name = Path(job.scenario).stem
    return {
        "scenario": name,
        "title": name,
        "seed": job.seed or 0,
        "tracker": job.tracker or "",
        "controller": job.controller or "",
        "truth_source": "",
        "command": job.command,
    }


def _note_in_record(summary: Path, outcome: Outcome) -> None:
    if summary.is_file():
        noted = json.loads(summary.read_bytes()) | {"verdict": "error", "error": outcome.error}
        names.write_whole(summary, json.dumps(noted, indent=2) + "\n")


def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MAX_JOBS)
