"""The process that does the runs: a line of JSON in, a line of JSON out.

Python's fault handler writes to the same channel as the answers. So when a plug-in segfaults or
stalls, even in compiled code that holds the interpreter's lock, the parent reads where it was.
"""

import contextlib
import ctypes
import faulthandler
import gc
import itertools
import json
import os
import queue
import signal
import sys
import threading
import time
from typing import TextIO

_PR_SET_PDEATHSIG = 1
_WARM_UP_REQUESTS = 3


class _Watchdog:
    """Ends the process unless it is fed. Setting the timer costs a thread, so not every frame."""

    def __init__(self, channel: TextIO, stall_s: float) -> None:
        self._channel, self._stall_s = channel, stall_s
        self._slack_s = min(stall_s / 10, 1.0)
        self._due_s = 0.0
        self.feed()

    def feed(self, _done: float = 0.0) -> None:
        if (now_s := time.monotonic()) >= self._due_s:
            self._due_s = now_s + self._slack_s
            faulthandler.dump_traceback_later(
                self._stall_s + self._slack_s, exit=True, file=self._channel
            )


def main() -> None:
    if sys.platform == "linux":  # the kernel needs no lock, as the reading thread does
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    requests, answers = _private_channels()
    faulthandler.enable(answers, all_threads=False)
    inbox: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_read_until_orphaned, args=(requests, inbox), daemon=True).start()
    for number in itertools.count():
        answer = _answer(inbox.get(), answers)
        sys.stdout.flush()
        answers.write(answer + "\n")
        answers.flush()
        # A finished run is a cycle of a few objects holding large pictures, which the collector
        # would leave for hundreds of runs. Freezing the libraries makes collecting them cheap.
        gc.collect()
        if number < _WARM_UP_REQUESTS:
            gc.freeze()


def _private_channels() -> tuple[TextIO, TextIO]:
    """Take standard input and output away from plug-ins, whose prints go to standard error."""
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    if hasattr(os, "register_at_fork"):  # a plug-in's child must not hide this process's death
        os.register_at_fork(after_in_child=lambda: os.dup2(nothing, answers.fileno()))
    return requests, answers


def _read_until_orphaned(requests: TextIO, inbox: queue.SimpleQueue[str]) -> None:
    for line in requests:
        inbox.put(line)
    os._exit(0)


def _answer(line: str, answers: TextIO) -> str:
    # Imported late, so that the parent's death is noticed during these slow imports too.
    from slewbench import plugins, progress, running
    from slewbench.campaigns.job import Job
    from slewbench.tracker.errors import Fault, InputError

    request = json.loads(line)
    job = Job.model_validate(request["job"])
    with contextlib.suppress(OSError):  # a cluster may lack it, and still run bundled scenarios
        os.chdir(request["folder"])
    progress.heartbeat.set(_Watchdog(answers, job.stall_s).feed)
    try:
        setup = job.setup()
        if request["only_vet"]:
            plugins.TRACKERS.make(
                setup.rig.tracker.name, setup.rig.tracker.options, setup.name_rig_key
            )
            plugins.CONTROLLERS.make(
                setup.rig.controller.name, setup.rig.controller.options, setup.name_rig_key
            )
            return json.dumps({"error": None})
        return running.run(**job.model_dump(exclude={"stall_s"})).model_dump_json()
    except (InputError, OSError) as error:
        return json.dumps({"error": str(error), "breakdown": "refused"})
    except Fault as fault:
        return json.dumps({"error": str(fault)})
    finally:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
