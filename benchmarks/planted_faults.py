"""Plant faults in a simulated rig, and see whether `check` and `accept` name them.

python benchmarks/planted_faults.py check     # each fix must also make the rig track
python benchmarks/planted_faults.py accept --protocols native
"""

import argparse
import math
import sys

import cv2

import slewbench

PROTOCOLS = ("native", "pelco-d", "visca", "grbl")
CAMERA = {"rig.camera.size_px": [240, 180], "rig.camera.fps": 15}
YAW, PITCH = "truth.turntable.yaw", "truth.turntable.pitch"
SLOW_TABLE = [0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6]
INDEXED = ("pelco-d", "visca")
MISWIRINGS = {
    "sound": ({}, PROTOCOLS),
    "reversed yaw": ({f"{YAW}.reversed": True}, PROTOCOLS),
    "reversed, with play": ({f"{PITCH}.reversed": True, f"{PITCH}.backlash_deg": 1.0}, PROTOCOLS),
    "swapped motors": ({"truth.turntable.swapped_motors": True}, PROTOCOLS),
    "upside down": ({"truth.camera.roll_deg": 180}, PROTOCOLS),
    "on its side": ({"truth.camera.roll_deg": -90}, PROTOCOLS),
    "out of level": ({"truth.camera.roll_deg": 12}, PROTOCOLS),
    "mirrored": ({"truth.camera.flip": "horizontal"}, PROTOCOLS),
    "swapped potentiometers": ({"truth.turntable.swapped_potentiometers": True}, ["native"]),
    "reversed potentiometer": ({f"{YAW}.potentiometer.reversed": True}, ["native"]),
    "stuck potentiometer": ({"faults": [{"kind": "stuck-potentiometer"}]}, ["native"]),
    "open potentiometer": (
        {"faults": [{"kind": "open-potentiometer", "axis": "pitch"}]},
        ["native"],
    ),
    "no watchdog": ({"truth.turntable.watchdog": False}, ["native"]),
    "pan read backwards": ({"truth.turntable.options.reading_sign": [-1, -1]}, ["pelco-d"]),
    "tilt read backwards": ({"truth.turntable.options.counts_per_deg": [14.4, -14.4]}, ["visca"]),
}
"""Each with the protocols that it applies to."""
SHORTFALLS = {
    "sound": ({}, None, PROTOCOLS),
    "slow axis": ({f"{YAW}.max_rate_deg_s": 8.0}, "yaw rate", ["native"]),
    "slow table": ({f"{YAW}.speeds_deg_s": SLOW_TABLE}, "yaw rate", INDEXED),
    "short range": ({f"{YAW}.range_deg": [-80, 60]}, "yaw range, high end", PROTOCOLS),
    "excess backlash": ({f"{PITCH}.backlash_deg": 0.3}, "pitch backlash", PROTOCOLS),
    "no watchdog": (
        {"truth.turntable.watchdog": False, "rig.turntable.watchdog": True},
        "watchdog",
        ["native", *INDEXED],
    ),
    "slow camera": ({"truth.camera.fps": 12}, "frame rate", ["native"]),
    "long delay": ({"truth.camera.latency_s": 0.07}, "delay", PROTOCOLS),
}
"""Each with the row that must fail."""
PARKED = {"start.offset_deg": [3, -3], "duration_s": 4}
AXES, CENTRED_DEG = ("yaw", "pitch"), 0.75


def checks(base: dict, protocol: str) -> list[bool]:
    """A fault must be found, and with its fix the head must centre a car that starts 4° away."""
    outcomes = []
    for name, (fault, protocols) in MISWIRINGS.items():
        if protocol in protocols:
            # These heads never have a watchdog; their files say so, which leaves just the fault.
            known = base | ({"rig.turntable.watchdog": False} if protocol in INDEXED else {})
            fixes = slewbench.check(overrides=known | fault).fixes
            # The truth follows the rig file, unless it is pinned.
            pinned = {f"truth.{key}": _default(key) for key in fixes if "options" not in key}
            fixed = known | pinned | fault | {f"rig.{key}": value for key, value in fixes.items()}
            run = slewbench.run("parked", tracker="fast-meanshift", overrides=fixed | PARKED)
            off_deg = math.hypot(
                *(run.frames[f"true_{a}_deg"][-1] - run.frames[f"car_{a}_deg"][-1] for a in AXES)
            )
            centred = run.error is None and off_deg < CENTRED_DEG
            outcomes.append(centred and bool(fixes) == bool(fault))
            word = "ok  " if outcomes[-1] else "MISS"
            print(f"{word} {protocol:<8}{name:<24}{off_deg:.2f}° off  {fixes}", flush=True)
    return outcomes


def _default(key: str) -> object:
    ending = key.rpartition(".")[2]
    return {"flip": "none", "roll_deg": 0.0, "fitted": True}.get(ending, False)


def acceptances(base: dict, protocol: str) -> list[bool]:
    outcomes = []
    for name, (fault, row, protocols) in SHORTFALLS.items():
        if protocol in protocols:
            result = slewbench.accept(overrides=base | fault)
            failed = [each.name for each in result.rows if each.status == "fail"]
            outcomes.append(row in failed and result.verdict == "fail" if row else result.passed)
            print(
                f"{'ok  ' if outcomes[-1] else 'MISS'} {protocol:<8}{name:<17}"
                f"{result.rig_time_s:.0f} s  {result.headline}",
                flush=True,
            )
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("procedure", choices=("check", "accept"))
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=PROTOCOLS)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    trial = checks if arguments.procedure == "check" else acceptances
    outcomes = [
        outcome
        for protocol in arguments.protocols
        for outcome in trial(CAMERA | {"rig.turntable.protocol": protocol}, protocol)
    ]
    print(f"{sum(outcomes)} of {len(outcomes)} as planted")
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
