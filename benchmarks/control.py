"""The figures of docs/measurements/control.md.

python benchmarks/control.py versus [--tracker fusion] [--delay 0.1] [--smoothness 0] [--runs N]
python benchmarks/control.py beliefs | rest | heads | bundled | cost | tune-time
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import slewbench
from slewbench.scenarios.loader import bundled_names
from slewbench.tracker.core.types import AXES

CONTROLLERS = "pd", "predictive"
NOISY = {"rig.tracker.noise_px": 0.5}
SEEDS = range(301, 305)
BELIEVED, TRUE = "rig.camera.latency_s", "truth.camera.latency_s"


def backlash(whose, degrees):
    return {f"{whose}.turntable.{axis}.backlash_deg": degrees for axis in AXES}


def drives(controller, overrides):
    overrides = {"car.random": True} | NOISY | overrides
    runs = [
        slewbench.run(tracker="ideal", controller=controller, seed=seed, overrides=overrides)
        for seed in SEEDS
    ]
    error_deg, reversals = (
        np.mean([each.metrics[name] for each in runs])
        for name in ("pointing_rms_deg", "reversals_per_s")
    )
    return f"{controller} {error_deg:.3f} deg, {reversals:.1f} reversals/s"


def versus(options):
    """Each tuned with the same budget, then scored on the same new seeds."""
    with tempfile.TemporaryDirectory() as scratch:
        scenario = Path(scratch, "drives.toml")
        scenario.write_text("[car]\nrandom = true\n")
        for controller in options.controller or CONTROLLERS:
            result = slewbench.tune(
                scenario,
                tracker=options.tracker,
                controller=controller,
                overrides={BELIEVED: options.delay} | (NOISY if options.tracker == "ideal" else {}),
                runs=options.runs,
                smoothness=options.smoothness,
                seeds=options.seeds,
                jobs=options.jobs,
                out=Path(scratch, f"{controller}.toml"),
            )
            for when, showing in ("defaults", result.before), ("tuned", result.after):
                print(
                    f"{controller}, {when}: {showing.pointing_rms_deg:.4f} deg, "
                    f"{showing.reversals_per_s:.2f} reversals/s"
                )
            print(f"  {result.after.settings}\n  {result.margin_text}")


def beliefs(_):
    for true_s in (0.04, 0.1):
        for share in (1.0, 0.5, 1.5):
            delays = {BELIEVED: share * true_s, TRUE: true_s}
            scores = "; ".join(drives(each, delays) for each in CONTROLLERS)
            print(f"{1000 * true_s:g} ms believed to be {1000 * share * true_s:g}: {scores}")


def rest(_):
    """When the last command to move was sent, in 12 s of a parked car."""
    blind = {f"rig.turntable.{axis}.potentiometer.fitted": False for axis in AXES}
    for name, rig in {
        "default rig": {},
        "1 deg of backlash, believed": backlash("rig", 1.0),
        "1 deg, not believed": backlash("truth", 1.0),
        "1 deg, not believed, no potentiometers": backlash("truth", 1.0) | blind,
    }.items():
        last_s = []
        for seed in range(1, 11):
            frames = slewbench.run(
                "parked",
                tracker="ideal",
                controller="predictive",
                seed=seed,
                overrides={"duration_s": 12} | NOISY | rig,
            ).frames
            moving = np.any([np.abs(frames[f"command_{axis}_deg_s"]) > 0 for axis in AXES], axis=0)
            last_s.append(frames["t_s"][moving][-1])
        print(f"{name}: median {np.median(last_s):.1f} s, latest {max(last_s):.1f} s")


def heads(_):
    pelco = {"rig.turntable.protocol": "pelco-d"}
    for name, rig in {
        "10 frames/s": {"rig.camera.fps": 10},
        "5 frames/s": {"rig.camera.fps": 5},
        "pelco-d, 9600 baud": pelco,
        "pelco-d, 2400 baud": pelco | {"rig.turntable.baud": 2400},
        "visca": {"rig.turntable.protocol": "visca"},
        "grbl": {"rig.turntable.protocol": "grbl"},
    }.items():
        print(f"{name}: " + "; ".join(drives(each, rig) for each in CONTROLLERS))


def bundled(options):
    for name in bundled_names():
        runs = [slewbench.run(name, tracker=options.tracker, controller=c) for c in CONTROLLERS]
        scores = (
            f"{run.controller} {run.verdict} {run.metrics['pointing_rms_deg']:.3f} deg "
            f"{run.metrics['reversals_per_s']:.1f}/s"
            for run in runs
        )
        print(f"{name:22}" + "; ".join(scores))


def cost(_):
    class Timed:
        def __init__(self, name):
            self.inner, self.spent_us = slewbench.create_controller(name), []

        def update(self, situation):
            began_ns = time.thread_time_ns()
            rates = self.inner.update(situation)
            self.spent_us.append((time.thread_time_ns() - began_ns) / 1000)
            return rates

    for name in CONTROLLERS:
        timed = Timed(name)
        slewbench.run("figure-eight", tracker="ideal", controller=timed, overrides=NOISY)
        print(f"{name}: median {np.median(timed.spent_us):.0f} us of CPU a frame")


def tune_time(_):
    """With every default, on a machine that is otherwise idle."""
    with tempfile.TemporaryDirectory() as scratch:
        began_s = time.perf_counter()
        result = slewbench.tune(jobs=2, out=Path(scratch, "tuned"))
        print(f"{result.runs} runs in {time.perf_counter() - began_s:.0f} s. {result.headline}")


if __name__ == "__main__":
    measures = versus, beliefs, rest, heads, bundled, cost, tune_time
    by_name = {each.__name__.replace("_", "-"): each for each in measures}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("measure", choices=by_name)
    parser.add_argument("--tracker", default="ideal")
    parser.add_argument("--controller", action="append")
    parser.add_argument("--delay", type=float, default=0.04)
    parser.add_argument("--smoothness", type=float, default=0.1)
    parser.add_argument("--runs", type=int, default=150)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    by_name[arguments.measure](arguments)
