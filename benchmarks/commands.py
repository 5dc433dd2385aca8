"""Time and peak memory of every command and of the Python API, as a Markdown table.

Usage: python benchmarks/commands.py [--warm] [--long] [WORD ...]

Words choose the rows that contain one of them. --warm leaves out the cold columns, and --long adds
the rows that take minutes. Cold is as pip leaves an installation: Python's bytecode is there, and
Numba's kernels, Matplotlib's fonts and the firmware are not. Linux only.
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

from slewbench.cli import app


class Row(NamedTuple):
    label: str
    command: str
    cold: bool = True
    """False where it would only repeat what another row compiles."""
    statuses: tuple[int, ...] = (0, 1)
    long: bool = False
    bytecode: bool = True
    """False to start cold without that as well, as uv leaves an installation."""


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
    "late": LATE,
}
"""Folders that rows name, and the commands that make them."""
PEOPLE = f'--set person.random=true --set "scene.lookalikes=[{",".join(["{random=true}"] * 19)}]"'
BRIEF = "--no-report --set duration_s=5"
FOLLOWER = Path(__file__).resolve().parent.parent / "src/slewbench/project/starter/follow.py"
PROGRAM = "--lockstep --set rig.program.options.gain_per_s=10 "
PROGRAM += f"--program {shlex.quote('{python} ' + shlex.quote(str(FOLLOWER)))}"
LOG_ROWS = 2_300_000
WRITE_LOG = f"""
import numpy, os
t = numpy.arange({LOG_ROWS}) / 125
os.mkdir('log')
rows = numpy.column_stack([t, 2 * numpy.sin(t / 5), 6 + numpy.cos(t / 5)])
numpy.savetxt('log/path.csv', rows, '%.4f', ',')
"""
IMPORT_ALL = """
import contextlib, importlib, pkgutil, slewbench
for module in pkgutil.walk_packages(slewbench.__path__, 'slewbench.'):
    with contextlib.suppress(ImportError):
        importlib.import_module(module.name)
"""
API_EPISODE = """
import slewbench
with slewbench.Episode('figure-eight', overrides={'duration_s': 5}) as episode:
    while view := episode.view:
        view.image
        episode.step((0.5, 0))
"""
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
    Row("`run figure-eight`, cold with no bytecode either", "run figure-eight", bytecode=False),
    Row("`run`, one frame", f"{RUN}0.02", cold=False),
    Row("`run`, 5 s", f"{RUN}5", cold=False),
    Row("`run`, 5 s, 320×240", f"{RUN}5 {SMALL}", cold=False),
    Row("`run`, 5 s, 1920×1080", f"{RUN}5 {HD}", cold=False),
    Row("`run`, 5 s, 200 objects", f"{RUN}5 {CLUTTER}", cold=False),
    Row("`run`, 5 s, 200 cars", f"{RUN}5 {CARS}", cold=False),
    Row("`run`, 5 s, 20 people", f"run {BRIEF} {PEOPLE}", cold=False),
    Row("`run`, 5 s, with a 20× zoom", f"{RUN}5 --set rig.camera.max_zoom=20", cold=False),
    Row("`run`, 5 s, a program in lock-step", f"{RUN}5 {PROGRAM}", cold=False),
    Row("`run`, 5 s, `--video`", f"{RUN}5 --video", cold=False),
    Row("`run`, 5 s, `--lossless`", f"{RUN}5 --lossless", cold=False),
    Row("`run`, 5 s, 1920×1080, `--video`", f"{RUN}5 {HD} --video", cold=False, long=True),
    Row(
        "`run`, 5 s of a 57 MB path file",
        f"run {BRIEF} --set car.path_csv=log/path.csv",
        cold=False,
        long=True,
    ),
    Row(
        "`run`, 30 min, 320×240, with its report",
        f"run figure-eight --set duration_s=1800 {SMALL}",
        cold=False,
        long=True,
    ),
    Row("`view`, to its first picture", f"{python(VIEW)} view short"),
    Row("`firmware`", "firmware"),
    Row(
        "`emulate`, to its first picture",
        "emulate --camera-listen 127.0.0.1:0 --json",
        statuses=(130,),
    ),
    Row("`check`, simulated", "check"),
    Row("`calibrate`, simulated", "calibrate --out rig.toml"),
    Row("`accept`, simulated", "accept"),
    Row("`tune`", "tune"),
    Row("`response`", "response"),
    Row("`init`", "init project"),
    Row("`suite`, 2 scenarios on 2 seeds", "suite steady-pass parked --seeds 2"),
    Row("`suite`, every scenario on one seed", "suite --seeds 1", cold=False, long=True),
    Row("`compare`", "compare short filmed"),
    Row("`schema`", "schema scenario"),
    Row("`sweep`, 8 runs", "sweep steady-pass --vary car.speed_m_s=0.4:1.0:4 --seeds 2"),
    Row(
        "`falsify`, 8 runs of 4 s and 4 to shrink",
        "falsify steady-pass --set duration_s=4 --runs 8 --failures 1 --shrink-runs 4",
    ),
    Row("`explain`", "explain late"),
    Row("`replay`, 5 s", "replay short"),
    Row(
        "`benchmark`, 4 runs",
        "benchmark steady-pass --controller pd --controller predictive --seeds 2",
    ),
    Row("`track`, 250 frames", TRACK),
    Row("`track`, 250 frames, `--no-video`", f"{TRACK} --no-video", cold=False),
    Row("`evaluate`, 250 frames", "evaluate clip --tracker fusion"),
    Row("`export`, 250 frames", "export short"),
    Row("`slewbench.run`, 5 s", python(API_RUN), statuses=(0,), cold=False),
    Row("`slewbench.Episode`, 250 pictures", python(API_EPISODE), statuses=(0,), cold=False),
    Row("`slewbench.create_tracker`, 250 frames", python(API_TRACKER), statuses=(0,)),
)


def environment(caches, bytecode):
    inherited = {
        key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"
    }
    folders = {name: str(caches / name) for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    return inherited | folders | {"PYTHONPYCACHEPREFIX": str(bytecode), "SDL_VIDEODRIVER": "dummy"}


def watch_and_stop(emulator):
    if announced := emulator.stdout.readline():
        with build_opener(ProxyHandler({})).open(json.loads(announced)["camera"]) as stream:
            stream.readline()  # a picture's heading is sent with the picture
        os.kill(emulator.pid, signal.SIGTERM)


def execute(row, folder, variables):
    """Wall and processor seconds, and megabytes. Ends the benchmark if the command breaks down."""
    words = shlex.split(row.command)
    program = [sys.executable] if words[0] == "-c" else [sys.executable, "-m", "slewbench"]
    serves = words[0] == "emulate"
    with tempfile.TemporaryFile("w+") as log:
        began_s = time.perf_counter()
        with subprocess.Popen(
            [*program, *words],
            cwd=folder,
            env=variables,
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
    return f"{seconds:.2f}", f"{usage.ru_utime + usage.ru_stime:.2f}", str(usage.ru_maxrss >> 10)


class Bench:
    def __init__(self, root):
        self._inputs, self._caches, self._bytecode = root, root / "caches", root / "bytecode"
        self._shared = environment(self._caches, self._bytecode)
        for command in python(IMPORT_ALL), "run figure-eight --set duration_s=1":
            self._measure(Row("Filling the caches", command), self._shared)

    def cells(self, row, cold):
        """A cold run fills its own caches for the warm one. Other rows share theirs."""
        if cold and row.cold:
            with tempfile.TemporaryDirectory() as caches:
                own = environment(Path(caches), self._bytecode if row.bytecode else caches)
                first = self._measure(row, own)
                return [*self._measure(row, own), *first]
        before = self._cached_files()
        cells = self._measure(row, self._shared)
        if self._cached_files() > before:
            cells = self._measure(row, self._shared)
        return [*cells, *["", "", ""] * cold]

    def _cached_files(self):
        return len(list(self._caches.rglob("*")))

    def _measure(self, row, variables):
        with tempfile.TemporaryDirectory() as folder:
            for name in self._made_for(row.command):
                shutil.copytree(self._inputs / name, Path(folder, name))
            return execute(row, folder, variables)

    def _made_for(self, command):
        makers = {name: f"{maker} --out {name}" for name, maker in INPUTS.items()}
        makers["log"] = python(WRITE_LOG)
        names = [name for name in makers if re.search(rf"[ =]{name}\b", command)]
        for name in names:
            if not (self._inputs / name).exists():
                self._made_for(INPUTS.get(name, ""))
                execute(Row(f"Making {name}", makers[name]), self._inputs, self._shared)
        return names


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", default=[""], metavar="WORD")
    parser.add_argument("--warm", action="store_true", help="leave out the cold columns")
    parser.add_argument("--long", action="store_true", help="add the rows that take minutes")
    options = parser.parse_args()
    timed = {row.label.split("`")[1].split()[0] for row in ROWS}
    for command in {each.name for each in app.registered_commands} - timed:
        sys.exit(f"No row times the command {command}. Add one.")
    headings = ["Wall, s", "Processor, s", "MB"]
    headings = [
        "Command",
        *headings,
        *["Cold wall, s", "Cold processor, s", "Cold MB"] * (not options.warm),
    ]
    print(f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    with tempfile.TemporaryDirectory() as root:
        bench = Bench(Path(root))
        for row in ROWS:
            if any(word in row.label for word in options.words) and options.long >= row.long:
                cells = bench.cells(row, cold=not options.warm)
                print(f"| {' | '.join([row.label, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
