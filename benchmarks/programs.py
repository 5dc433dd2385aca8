"""The figures of docs/measurements/speed.md.

Usage: python benchmarks/programs.py [speed] [agreement] [repeats] [busy] [real-time]
"""

import hashlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import slewbench

HERE = Path(__file__).parent
FOLLOWER = HERE.parent / "docs/examples/real_time.py"
STARTER = HERE.parent / "src/slewbench/project/starter/follow.py"
SEEDS = range(9101, 9106)
ANSWERS = """
import json, os, socket
host, port = os.environ["SLEWBENCH_STEP"].split(":")
link = socket.create_connection((host, int(port)))
stream, pixels = link.makefile("rb"), bytearray(640 * 480 * 3)
for line in stream:
    stream.readinto(pixels)
    link.sendall(b'{"rates_deg_s": [0.5, 0]}\\n')
"""


def speed():
    """Wall time of the whole call, with the record on disk, on a car that keeps turning."""

    def in_python(folder, seed, looks):
        with slewbench.Episode("figure-eight", seed=seed, out=folder, report=False) as episode:
            while view := episode.view:
                _ = looks and view.image
                episode.step((0.5, 0))
        return episode.result

    def by_socket(folder, seed):
        keywords = {"seed": seed, "out": folder, "report": False, "lockstep": True}
        return slewbench.run("figure-eight", program=f"{{python}} -S {script}", **keywords)

    with tempfile.TemporaryDirectory() as home:
        (script := Path(home, "answers.py")).write_text(ANSWERS)
        for label, run in (
            ("Episode, only answering", lambda *given: in_python(*given, False)),
            ("Episode, taking each picture", lambda *given: in_python(*given, True)),
            ("the socket", by_socket),
        ):
            paces = []
            for seed in (0, *SEEDS):
                began_s = time.perf_counter()
                result = run(tempfile.mkdtemp(dir=home), seed)
                paces.append(result.timing.run_s / (time.perf_counter() - began_s))
            print(f"{label}: {statistics.median(paces[1:]):.1f} times real time")


def agreement():
    program = {"program": f"{{python}} {HERE / 'outside_pipeline.py'}", "lockstep": True}
    for name in ("figure-eight", "steady-pass", "slalom"):
        inside, outside = (
            [
                slewbench.run(name, seed=seed, **way).metrics["pointing_rms_deg"]
                for seed in SEEDS[:3]
            ]
            for way in ({}, program)
        )
        apart = ", ".join(f"{b / a - 1:+.2%}" for a, b in zip(inside, outside, strict=True))
        print(f"{name}: RMS {statistics.mean(inside):.4f}° inside; outside, by seed: {apart}")


def records(count):
    keywords = {"program": f"{{python}} {STARTER}", "lockstep": True, "report": False}
    overrides = {"rig.program.options.gain_per_s": 10, "duration_s": 4}
    found = set()
    for _ in range(count):
        with tempfile.TemporaryDirectory() as folder:
            slewbench.run("figure-eight", overrides=overrides, out=folder, **keywords)
            tables = b"".join(map(Path.read_bytes, sorted(Path(folder).glob("*.csv"))))
            found.add(hashlib.sha256(tables).digest())
    return found


def repeats():
    print(f"Ten runs in lock-step gave {len(records(10))} record(s).")


def busy():
    """The same program, while other processes want every core sixteen times over."""
    quiet = records(1)
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(32)]
    try:
        print(f"Beside 32 busy processes, the record is the same: {records(1) == quiet}")
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def real_time():
    for protocol in ("native", "pelco-d", "visca"):
        result = slewbench.run(
            "figure-eight",
            program=f"{{python}} {FOLLOWER} {protocol}",
            seed=SEEDS[0],
            overrides={"rig.turntable.protocol": protocol},
        )
        rms_deg, late_ms = result.metrics["pointing_rms_deg"], result.timing.bench_late_ms["p99"]
        print(f"{protocol}: {result.verdict}, {rms_deg:.3f}° RMS; the bench's p99 {late_ms:.1f} ms")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speed", "agreement", "repeats", "busy", "real-time"):
        globals()[part.replace("-", "_")]()
