"""The suite's speed and a sweep's memory. Run it on a machine that is doing nothing else.

python benchmarks/campaign_speed.py [speed] [memory]
"""

import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

SLEWBENCH = [sys.executable, "-m", "slewbench"]
SUITE_S, SPEED_UP, GROWTH_MB, RUNS = 45.0, 1.7, 10.0, 1000


def timed_s(*arguments):
    began_s = time.perf_counter()
    status = subprocess.run([*SLEWBENCH, *map(str, arguments)], stdout=subprocess.DEVNULL)
    assert status.returncode in (0, 1), "the command broke down"
    return time.perf_counter() - began_s


def speed(folder):
    timed_s("run", "parked", "--out", folder / "warm")  # compiles the kernels
    two_s, one_s = (
        timed_s("suite", "--seeds", 1, "--jobs", jobs, "--out", folder / str(jobs))
        for jobs in (2, 1)
    )
    print(f"Bundled suite, one seed, with reports, two jobs: {two_s:.1f} s (under {SUITE_S:g})")
    print(f"One job: {one_s:.1f} s, so two are {one_s / two_s:.2f} times as fast ({SPEED_UP})")
    return two_s < SUITE_S and one_s / two_s >= SPEED_UP


def memory(folder):
    """Resident memory of the command and its workers, early in the sweep and at its end."""
    command = [
        *(*SLEWBENCH, "sweep", "parked", "--set", "duration_s=0.2", "--jobs", "2", "--no-report"),
        *("--vary", "start.offset_deg[0]=uniform(-5,5)", "--samples", str(RUNS)),
        *("--out", str(folder / "sweep")),
    ]
    samples = []
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as sweep:
        while sweep.poll() is None:
            with suppress(psutil.Error):
                if len(workers := sweep.children()) == 2:
                    samples.append([each.memory_info().rss / 1e6 for each in (sweep, *workers)])
            time.sleep(0.1)
    with closing(sqlite3.connect(folder / "sweep" / "journal.sqlite")) as journal:
        assert journal.execute("SELECT count(*) FROM runs").fetchone() == (RUNS,)
    fifth = len(samples) // 5
    growths = []
    for name, column in zip(
        ("command", "worker", "worker"), zip(*samples, strict=True), strict=True
    ):
        early, late = max(column[fifth : 2 * fifth]), max(column[-fifth:])
        print(f"{name}: {early:.0f} MB in the second fifth of {RUNS} runs, {late:.0f} in the last")
        growths.append(late - early)
    return max(growths) < GROWTH_MB


if __name__ == "__main__":
    checks = {check.__name__: check for check in (speed, memory)}
    with tempfile.TemporaryDirectory() as scratch:
        passed = [checks[name](Path(scratch)) for name in sys.argv[1:] or checks]
    sys.exit(not all(passed))
