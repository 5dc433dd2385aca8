"""The figures of docs/measurements/heads.md.

Usage: python benchmarks/heads.py table | timing | stopping | following

`table` and `timing` are in simulated time. `stopping` and `following` use real ports and the wall
clock, so they need Linux and a quiet machine.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from real_ports import accuracy, keys_of, stopping

import slewbench
from slewbench.hw.firmware import build
from slewbench.hw.protocols.native_codec import SetLimits, SetRate, encode
from slewbench.sim.devices.firmware import Chip

HEADS = ("firmware", "grbl", "visca")
LINKS = (
    ("native", 115_200, {}),
    ("firmware", 115_200, {}),
    ("native", 9600, {}),
    ("firmware", 9600, {}),
    ("visca", 38_400, {}),
    ("visca", 9600, {}),
    ("pelco-d", 38_400, {}),
    ("pelco-d", 9600, {}),
    ("pelco-d", 2400, {}),
    ("grbl", 115_200, {}),
    ("grbl", 115_200, {"status_hz": 30}),
)
FLOOD_S, TURN_S, BYTES_A_TURN = 10.0, 0.02, 230


def table():
    print("| Head | Baud | Commands a second | RMS error, ideal tracker | RMS error, `fusion` |")
    print("|---|---|---|---|---|")
    for head, baud, options in LINKS:
        keys = keys_of(head) | {"rig.turntable.baud": baud, "rig.turntable.options": options}
        errors = []
        for tracker in ("ideal", "fusion"):
            with tempfile.TemporaryDirectory() as out:
                result = slewbench.run(
                    "figure-eight",
                    overrides=keys,
                    tracker=tracker,
                    controller="pd",
                    out=out,
                    report=False,
                )
                sent_s = np.loadtxt(Path(out, "commands.csv"), delimiter=",", skiprows=1)[:, 0]
            errors.append(result.error or f"{result.metrics['pointing_rms_deg']:.3f}°")
        rate_hz = np.count_nonzero((sent_s >= 1) & (sent_s < 11)) / 10
        label = ", ".join([f"`{head}`", *(f"`{key} = {each}`" for key, each in options.items())])
        print(f"| {label} | {baud} | {rate_hz:.1f} | {' | '.join(errors)} |", flush=True)


def timing():
    """Both axes at one rate, while every byte that the commands leave free is noise."""
    rng = np.random.default_rng(0)
    for steps_s in (800, 7900):
        chip, events = Chip(build.image(115_200, layout="binary").read_bytes()), []
        chip.run(TURN_S)
        chip.hear(encode(SetLimits(0, 250, *(-(10**6), 10**6, steps_s, 10 * steps_s) * 2)))
        for turn in range(1, round((FLOOD_S + 1) / TURN_S)):
            command = encode(SetRate(turn % 256, 256 * steps_s, -256 * steps_s))
            chip.hear(command + rng.bytes(BYTES_A_TURN - len(command)))
            events += chip.run(TURN_S * (turn + 1))
        for axis, name in enumerate(("yaw", "pitch")):
            times_s = np.array([each.t_s for each in events if each.kind == axis and each.t_s > 1])
            late_s = times_s - np.arange(len(times_s)) / steps_s
            print(
                f"{steps_s} steps/s, {name}: {len(times_s)} steps in {FLOOD_S:g} s, each within "
                f"{1e6 * np.ptp(late_s) / 2:.0f} µs of an even train"
            )


def stop_each():
    for head in HEADS:
        stopping(head)
    for head in ("firmware", "grbl"):
        stopping(head, port_process_too=True)


def follow_each():
    for head in HEADS:
        accuracy(head)


if __name__ == "__main__":
    jobs = {"table": table, "timing": timing, "stopping": stop_each, "following": follow_each}
    jobs.get(" ".join(sys.argv[1:]), lambda: sys.exit(__doc__))()
