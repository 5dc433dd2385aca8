"""Wall time and peak memory of every command and of the Python API, as a Markdown table.

Usage: python benchmarks/commands.py [--warm] [WORD ...]

Words choose the rows that contain one of them, and --warm leaves out the cold column. Cold is with
empty caches: Numba's kernels, the bytecode of every module, Matplotlib's fonts and the firmware.
Memory is that of the largest single process. Linux only.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener


class Row(NamedTuple):
    label: str
    command: str
    cold: bool = True
    """False where it would only repeat what another row compiles."""
    statuses: tuple[int, ...] = (0, 1)


RUN = "run figure-eight --no-report --set duration_s="
SMALL, HD = (f"--set rig.camera.size_px=[{size}]" for size in ("320,240", "1920,1080"))
CLUTTER = "--set scene.clutter=199"
CARS = f'--set "scene.lookalikes=[{",".join(["{random=true}"] * 199)}]"'
TRACK = "track filmed/video.webm --box 270,215,100,50"
LATE = "run steady-pass --set truth.camera.latency_s=0.3 --no-report"
INPUTS = {
    "short": f"{RUN}5",
    "filmed": f"{RUN}5 --video",
    "clip": "export short",
    "lap": "run figure-eight --no-report",
    "late": LATE,
}
"""Folders that rows name, and the commands that make them."""
API_RUN = "import slewbench; slewbench.run('figure-eight', overrides={'duration_s': 5})"
API_TRACKER = """
import numpy, slewbench
scene = numpy.random.default_rng(1).integers(0, 256, (480, 890, 3), 'uint8')
tracker = slewbench.create_tracker('fusion')
tracker.init(scene[:, :640], (400, 215, 100, 50))
for left in range(1, 250):
    tracker.update(scene[:, left : left + 640])
"""
VIEW = """
import pygame
from slewbench.cli import main
pygame.display.flip = lambda: pygame.event.post(pygame.event.Event(pygame.QUIT))
main()
"""


def python(code):
    return f"-c {shlex.quote(code)}"


ROWS = (
    Row("`--help`", "--help"),
    Row("`list`", "list"),
    Row("`run figure-eight` (19 s), with its report", "run figure-eight"),
    Row("`run`, one frame", f"{RUN}0.02", cold=False),
    Row("`run`, 5 s, 320×240", f"{RUN}5 {SMALL}", cold=False),
    Row("`run`, 5 s, 320×240, 200 objects", f"{RUN}5 {SMALL} {CLUTTER}", cold=False),
    Row("`run`, 5 s", f"{RUN}5", cold=False),
    Row("`run`, 5 s, 200 objects", f"{RUN}5 {CLUTTER}", cold=False),
    Row("`run`, 5 s, 200 cars", f"{RUN}5 {CARS}", cold=False),
    Row("`run`, 5 s, 1920×1080", f"{RUN}5 {HD}", cold=False),
    Row("`run`, 5 s, 1920×1080, 200 objects", f"{RUN}5 {HD} {CLUTTER}", cold=False),
    Row("`run`, 5 s, `--video`", f"{RUN}5 --video", cold=False),
    Row("`run`, 5 s, 1920×1080, `--video`", f"{RUN}5 {HD} --video", cold=False),
    Row("`run`, 5 s, `--lossless`", f"{RUN}5 --lossless", cold=False),
    Row(
        "`run`, 30 min, 320×240, with its report",
        f"run figure-eight --set duration_s=1800 {SMALL}",
        cold=False,
    ),
    Row(
        "`run`, 30 min, 1920×1080 at 25 frames/s, 200 objects",
        f"{RUN}1800 {HD} {CLUTTER} --set rig.camera.fps=25",
        cold=False,
    ),
    Row("`slewbench.run`, 5 s", python(API_RUN), statuses=(0,)),
    Row("`slewbench.create_tracker`, 250 frames", python(API_TRACKER), statuses=(0,)),
    Row("`view`, to its first picture", f"{python(VIEW)} view short"),
    Row(
        "`emulate`, to its first picture",
        "emulate --camera-listen 127.0.0.1:0 --json",
        statuses=(130,),
    ),
    Row("`track`, 250 frames", TRACK),
    Row("`track`, 250 frames, `--no-video`", f"{TRACK} --no-video", cold=False),
    Row("`export`, 250 frames", "export short"),
    Row("`evaluate`, 250 frames", "evaluate clip --tracker fusion"),
    Row("`compare`", "compare short filmed"),
    Row("`replay`, 19 s", "replay lap"),
    Row("`init`", "init project"),
    Row("`suite`, one seed", "suite --seeds 1"),
    Row("`sweep`, 20 runs", "sweep steady-pass --vary car.speed_m_s=0.4:1.0:4"),
    Row("`tune`", "tune"),
    Row(
        "`falsify`, 20 runs and 10 to shrink",
        "falsify steady-pass --runs 20 --failures 1 --shrink-runs 10",
    ),
    Row("`run`, a failing one", LATE, cold=False),
    Row("`explain` of it", "explain late"),
    Row("`check`, simulated", "check"),
    Row("`calibrate`, simulated", "calibrate --out rig.toml"),
    Row("`accept`, simulated", "accept"),
    Row("`schema`", "schema scenario"),
    Row("`firmware`", "firmware"),
)


def environment(caches):
    inherited = {
        key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"
    }
    names = "NUMBA_CACHE_DIR", "PYTHONPYCACHEPREFIX", "XDG_CACHE_HOME"
    return inherited | {name: str(caches / name) for name in names} | {"SDL_VIDEODRIVER": "dummy"}


def watch_and_stop(emulator):
    if announced := emulator.stdout.readline():
        with build_opener(ProxyHandler({})).open(json.loads(announced)["camera"]) as stream:
            stream.readline()  # a picture's heading is sent with the picture
        os.kill(emulator.pid, signal.SIGTERM)


def execute(row, folder, caches):
    """Seconds and megabytes. Ends the benchmark if the command breaks down."""
    words = shlex.split(row.command)
    program = [sys.executable] if words[0] == "-c" else [sys.executable, "-m", "slewbench"]
    serves = words[0] == "emulate"
    with tempfile.TemporaryFile("w+") as log:
        began_s = time.perf_counter()
        with subprocess.Popen(
            [*program, *words],
            cwd=folder,
            env=environment(caches),
            stdout=subprocess.PIPE if serves else log,
            stderr=log,
        ) as process:
            if serves:
                watch_and_stop(process)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - began_s
        log.seek(0)
        said = log.read()
    if process.returncode not in row.statuses or "Traceback" in said:
        sys.exit(f"{row.label} ended with status {process.returncode}:\n{said[-2000:]}")
    return seconds, usage.ru_maxrss / 1024


class Bench:
    def __init__(self, root):
        self._inputs, self._shared_caches = root, root / "caches"
        self._primed = False

    def cells(self, row, cold):
        """A cold run fills its own caches for the warm one. Other rows share theirs."""
        if cold and row.cold:
            with tempfile.TemporaryDirectory() as caches:
                first = self._measure(row, Path(caches))
                return [*self._measure(row, Path(caches)), *first]
        if row.cold:
            self._measure(row, self._shared_caches)
        elif not self._primed:
            self._primed = True
            primer = f"run figure-eight --set duration_s=5 --video {CLUTTER}"
            self._measure(Row("The first run", primer), self._shared_caches)
        return [*self._measure(row, self._shared_caches), *["", ""] * cold]

    def _measure(self, row, caches):
        with tempfile.TemporaryDirectory() as folder:
            for name in self._made_for(row.command):
                shutil.copytree(self._inputs / name, Path(folder, name))
            seconds, megabytes = execute(row, folder, caches)
        return f"{seconds:.2f}", f"{megabytes:.0f}"

    def _made_for(self, command):
        names = [name for name in INPUTS if re.search(rf" {name}\b", command)]
        for name in names:
            if not (self._inputs / name).exists():
                self._made_for(INPUTS[name])
                maker = Row(f"Making {name}", f"{INPUTS[name]} --out {name}")
                execute(maker, self._inputs, self._shared_caches)
        return names


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", default=[""], metavar="WORD")
    parser.add_argument("--warm", action="store_true", help="leave out the cold columns")
    options = parser.parse_args()
    headings = ["Command", "Seconds", "MB", *["Seconds, cold", "MB, cold"] * (not options.warm)]
    print(f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    with tempfile.TemporaryDirectory() as root:
        bench = Bench(Path(root))
        for row in ROWS:
            if any(word in row.label for word in options.words):
                cells = bench.cells(row, cold=not options.warm)
                print(f"| {' | '.join([row.label, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
