"""Plant faults in a simulated rig, and see whether `check` and `accept` name them.

python benchmarks/planted_faults.py check     # each fix must also make the rig track
python benchmarks/planted_faults.py accept --protocols native
"""

import argparse
import sys

import cv2

import slewbench

PROTOCOLS = ("native", "pelco-d", "visca", "grbl")
CAMERA = {"rig.camera.size_px": [320, 240], "rig.camera.fps": 25}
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
    "slow camera": ({"truth.camera.fps": 20}, "frame rate", ["native"]),
    "long delay": ({"truth.camera.latency_s": 0.07}, "delay", PROTOCOLS),
}
"""Each with the row that must fail."""
WORSE_SHARE = 1.25


def checks(base: dict, protocol: str) -> list[bool]:
    def rms_deg(overrides: dict) -> float:
        result = slewbench.run("figure-eight", overrides=base | overrides)
        return float("inf") if result.error else result.metrics["pointing_rms_deg"]

    outcomes = []
    for name, (fault, protocols) in MISWIRINGS.items():
        if protocol in protocols:
            fixes = slewbench.check(overrides=base | fault).fixes
            # The truth follows the rig file, unless it is pinned.
            pinned = {f"truth.{key}": _default(key) for key in fixes if "options" not in key}
            fixed = pinned | fault | {f"rig.{key}": value for key, value in fixes.items()}
            again = slewbench.check(overrides=base | fixed).passed
            play = {key: value for key, value in fault.items() if "backlash" in key}
            sound_deg, fixed_deg = rms_deg(play), rms_deg(fixed)
            outcomes.append(again and fixed_deg < WORSE_SHARE * sound_deg)
            outcomes[-1] &= bool(fault) == any(key != "turntable.watchdog" for key in fixes) or (
                name == "no watchdog" and bool(fixes)
            )
            print(
                f"{'ok  ' if outcomes[-1] else 'MISS'} {protocol:<8}{name:<24}"
                f"{fixed_deg:.3f}° against {sound_deg:.3f}°  {fixes}",
                flush=True,
            )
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
