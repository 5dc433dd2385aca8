"""Timing code on a machine that may be busy with other things."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path


def thread_times_s(pid: int) -> dict[str, tuple[float, float]]:
    """How long each thread of a process has run, and waited for a processor. Only Linux says."""
    times_s = {}
    with contextlib.suppress(OSError):  # threads and processes may end at any time
        for thread in os.listdir(tasks := f"/proc/{pid}/task"):  # noqa: PTH208 (twice as fast)
            ran_ns, queued_ns, *_ = Path(tasks, thread, "schedstat").read_bytes().split()
            times_s[thread] = int(ran_ns) / 1e9, int(queued_ns) / 1e9
    return times_s


def processors() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class WorkTimer:
    """Wall time, less the time that other programs kept this work from a processor.

    Processor time would miss a wait for a graphics card or a server, which does delay a frame.
    """

    def __init__(self) -> None:
        self.pids: Callable[[], Iterable[int]] = lambda: [os.getpid()]
        """The processes that do the work, one after another."""
        self._before: dict[int, dict[str, tuple[float, float]]] = {}
        self._sampled_at_s = self._began_s = -float("inf")

    def start(self, resample_after_s: float) -> None:
        """Sampling the waits is dear. An old sample can only make the work seem quicker."""
        if time.perf_counter() - self._sampled_at_s >= resample_after_s:
            self._before = {pid: thread_times_s(pid) for pid in self.pids()}
            self._sampled_at_s = time.perf_counter()
        self._began_s = time.perf_counter()

    def wall_s(self) -> float:
        return time.perf_counter() - self._began_s

    def kept_waiting_s(self) -> float:
        """For each process, the longest wait of any thread, as threads wait side by side.

        Its own threads keep each other waiting too, so the time that they needed on all the
        processors is never put down to other programs.
        """
        ran_s = queued_s = 0.0
        for pid, before in self._before.items():
            waits_s = [0.0]
            for thread, (now_ran_s, now_queued_s) in thread_times_s(pid).items():
                then_ran_s, then_queued_s = before.get(thread, (0.0, 0.0))
                ran_s += now_ran_s - then_ran_s
                waits_s.append(now_queued_s - then_queued_s)
            queued_s += max(waits_s)
        spare_s = time.perf_counter() - self._sampled_at_s - ran_s / processors()
        return max(min(queued_s, spare_s), 0.0)
