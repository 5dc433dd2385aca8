"""Wall time and peak memory of every command, as a user calls it. Linux only.

Usage: python benchmarks/commands.py [WORD ...]   (only the rows that contain one of the words)

Memory is that of the largest single process. "Cold" rows start with no compiled kernels.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

QUIET = "--no-report --set duration_s="
HD = "--set rig.camera.size_px=[1920,1080]"
API = "-c \"import slewbench; slewbench.run('figure-eight', overrides={'duration_s': 5})\""
ROWS = (
    ("`--help`", "--help"),
    ("`list`", "list"),
    ("`run`, one frame", f"run figure-eight {QUIET}0.02"),
    ("`run`, one frame, cold", f"run figure-eight {QUIET}0.02"),
    ("`run figure-eight` (19 s), with its report", "run figure-eight --out lap"),
    ("`run`, 5 s, 320×240", f"run figure-eight {QUIET}5 --set rig.camera.size_px=[320,240]"),
    ("`run`, 5 s", f"run figure-eight {QUIET}5 --out short"),
    ("`run`, 5 s, 1920×1080", f"run figure-eight {QUIET}5 {HD}"),
    ("`run`, 5 s, 200 objects", f"run figure-eight {QUIET}5 --set scene.clutter=200"),
    ("`run`, 5 s, `--video`", f"run figure-eight {QUIET}5 --video --out filmed"),
    ("`run`, 3 min", f"run figure-eight {QUIET}180"),
    ("`run`, 30 min, with its report", "run figure-eight --set duration_s=1800"),
    ("`slewbench.run`, 5 s", API),
    (
        "`track`, 250 frames, `--no-video`",
        "track filmed/video.webm --box 270,215,100,50 --no-video",
    ),
    ("`track`, 250 frames", "track filmed/video.webm --box 270,215,100,50"),
    ("`export`, 250 frames", "export short --out clip"),
    ("`evaluate`, 250 frames", "evaluate clip --tracker fusion"),
    ("`compare`", "compare short filmed"),
    ("`replay`, 19 s", "replay lap"),
    ("`init`", "init project"),
    ("`suite`, one seed", "suite --seeds 1"),
    ("`sweep`, 20 runs", "sweep steady-pass --vary car.speed_m_s=0.4:1.0:4"),
    ("`tune`", "tune"),
    ("`falsify`", "falsify steady-pass"),
    ("`run`, failing", "run steady-pass --set truth.camera.latency_s=0.3 --out late --no-report"),
    ("`explain`", "explain late"),
    ("`check`, simulated", "check"),
    ("`calibrate`, simulated", "calibrate --out rig.toml"),
    ("`accept`, simulated", "accept"),
    ("`schema`", "schema scenario"),
    ("`firmware`", "firmware"),
)


def measure(words, folder, environment):
    program = () if words[0] == "-c" else ("-m", "slewbench")
    began_s = time.perf_counter()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, *program, *words], cwd=folder, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        print((folder / "log").read_text()[-500:], file=sys.stderr)
    return time.perf_counter() - began_s, usage.ru_maxrss / 1024


def main():
    print("| Command | Seconds | MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure(["run", "outrun"], folder, os.environ)  # so that the kernels are compiled
        for label, command in ROWS:
            if any(word in label for word in sys.argv[1:] or [""]):
                cold = {"NUMBA_CACHE_DIR": str(folder / "kernels")} if "cold" in label else {}
                seconds, megabytes = measure(shlex.split(command), folder, os.environ | cold)
                print(f"| {label} | {seconds:.2f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
