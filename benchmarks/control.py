"""The figures of docs/measurements/control.md.

python benchmarks/control.py versus [--tracker fusion] [--delay 0.1] [--smoothness 0] [--runs N]
python benchmarks/control.py defaults [--tracker fusion] [--delay 0.1] [--controller predictive]
python benchmarks/control.py objects [--tracker fusion] [--footage FOLDER] [--kind K] [--trials N]
python benchmarks/control.py beliefs | rest | heads | bundled | cost | tune-time
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import slewbench
from slewbench.campaigns.tune.tune import FIRST_VALIDATION_SEED
from slewbench.scenarios.loader import bundled_names
from slewbench.tracker.core.linear_predictor import falling_weights
from slewbench.tracker.core.types import AXES

CONTROLLERS = "pd", "predictive"
NOISY = {"rig.tracker.noise_px": 0.5}
SEEDS = range(301, 305)
BELIEVED, TRUE = "rig.camera.latency_s", "truth.camera.latency_s"

FIRST_TUNING_SEED, FIRST_SCORING_SEED = 11, 7001
QUICK_HEAD = {"rig.turntable.pitch.range_deg": [-60.0, 60.0]} | {
    f"rig.turntable.{axis}.{key}": value
    for axis in AXES
    for key, value in (("max_rate_deg_s", 40.0), ("max_accel_deg_s2", 200.0))
}
"""That of the `field-*` scenarios. Most footage is too quick for the default head."""
PD_RANGES = {
    "kp": (1.5, 40.0),
    "kd": (0.0, 1.0),
    "feed_forward": (0.0, 1.3),
    "lead": (0.0, 2.0),
    "weights": (1, 26),
}
PD_TUNED = {
    ("people", "ideal"): (2.4, 0.0, 1.0, 1.16, 4),
    ("people", "fusion"): (8.6, 0.11, 0.96, 0.98, 5),
    ("drones", "ideal"): (15.2, 0.0, 1.19, 0.66, 6),
    ("drones", "fusion"): (18.0, 0.0, 0.95, 0.95, 3),
    ("field", "ideal"): (6.2, 0.4, 0.92, 1.17, 1),
    ("field", "fusion"): (9.5, 0.53, 1.3, 0.11, 1),
    ("footage", "ideal"): (5.4, 0.0, 0.89, 1.29, 2),
    ("footage", "fusion"): (5.6, 0.24, 0.84, 1.53, 3),
}
"""The least error found on the tuning cases, at any cost in reversals or delay margin."""
FIELD = (
    ("walker", "jogger", "thermal-walkers", "drone-overhead", "drone-trees", "thermal-drone"),
    ("crowd", "woods", "handover", "car-approach", "car-from-above", "car-low-sun"),
)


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
        for controller in options.controller:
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


def cases_of(kind, options):
    """Those to tune on and those to score on, as (scenario, seed, overrides)."""
    if kind == "footage":
        clips = sorted(each for each in options.footage.iterdir() if each.is_dir())
        cases = [
            (None, 1, QUICK_HEAD | {"scene.footage": str(clip), "duration_s": 8.0})
            for clip in clips
        ]
        return cases[::2], cases[1::2]
    if kind == "field":
        return [[(f"field-{name}", FIRST_SCORING_SEED, {}) for name in each] for each in FIELD]
    random = {{"people": "person.random", "drones": "drone.random"}[kind]: True}
    return [
        [(None, first + number, random) for number in range(count)]
        for first, count in ((FIRST_TUNING_SEED, 4), (FIRST_SCORING_SEED, options.seeds))
    ]


def errors_and_reversals(cases, tracker, controller, settings):
    keys = {f"rig.controller.{key}": value for key, value in settings.items()}
    keys |= NOISY if tracker == "ideal" else {}
    runs = (
        slewbench.run(name, tracker=tracker, controller=controller, seed=seed, overrides=own | keys)
        for name, seed, own in cases
    )
    return np.transpose(
        [(run.metrics["pointing_rms_deg"], run.metrics["reversals_per_s"]) for run in runs]
    )


def defaults(options):
    """On the seeds that `versus` scores on."""
    keys = {"car.random": True, BELIEVED: options.delay}
    cases = [(None, FIRST_VALIDATION_SEED + number, keys) for number in range(options.seeds)]
    for controller in options.controller:
        errors_deg, reversals = errors_and_reversals(cases, options.tracker, controller, {})
        print(f"{controller}: {errors_deg.mean():.4f} deg, {reversals.mean():.2f} reversals/s")


def pd_settings(values):
    settings = dict(zip(PD_RANGES, map(float, values), strict=True))
    return settings | {"weights": falling_weights(round(settings["weights"]))}


def tuned_pd(cases, tracker, start, trials):
    """Nelder-Mead, on the geometric mean of the error."""

    def score(values):
        return np.log(errors_and_reversals(cases, tracker, "pd", pd_settings(values))[0]).mean()

    simplex = np.vstack([start, start + np.diag([0.3 * start[0], 0.15, -0.1, -0.3, 2])])
    search = {"maxfev": trials, "initial_simplex": simplex}
    return minimize(score, start, method="Nelder-Mead", bounds=PD_RANGES.values(), options=search).x


def objects(options):
    """Untuned `predictive` against a `pd` tuned for each kind, on cases that neither has met."""
    for kind in options.kind or ["people", "drones", "field", *["footage"] * bool(options.footage)]:
        tuning, scoring = cases_of(kind, options)
        values = PD_TUNED[kind, "ideal" if options.tracker == "ideal" else "fusion"]
        if options.trials:
            values = tuned_pd(tuning, options.tracker, values, options.trials)
        pd, ours = (
            errors_and_reversals(scoring, options.tracker, *each)
            for each in (("pd", pd_settings(values)), ("predictive", {}))
        )
        ratios = ours[0] / pd[0]
        print(
            f"{kind}, {len(scoring)} runs: pd {np.round(values, 2)} {pd[0].mean():.3f} deg "
            f"({pd[1].mean():.1f}); predictive {ours[0].mean():.3f} deg ({ours[1].mean():.1f}); "
            f"ratio of means {ours[0].mean() / pd[0].mean():.2f}, "
            f"median ratio {np.median(ratios):.2f}, worst {ratios.max():.2f}",
            flush=True,
        )


def beliefs(options):
    for true_s in (0.04, 0.1):
        for share in (0.5, 1.5):
            delays = {BELIEVED: share * true_s, TRUE: true_s}
            scores = "; ".join(drives(each, delays) for each in options.controller)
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


def heads(options):
    pelco = {"rig.turntable.protocol": "pelco-d"}
    for name, rig in {
        "10 frames/s": {"rig.camera.fps": 10},
        "5 frames/s": {"rig.camera.fps": 5},
        "pelco-d, 9600 baud": pelco,
        "pelco-d, 2400 baud": pelco | {"rig.turntable.baud": 2400},
        "visca": {"rig.turntable.protocol": "visca"},
        "grbl": {"rig.turntable.protocol": "grbl"},
    }.items():
        print(f"{name}: " + "; ".join(drives(each, rig) for each in options.controller))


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
    measures = versus, defaults, objects, beliefs, rest, heads, bundled, cost, tune_time
    by_name = {each.__name__.replace("_", "-"): each for each in measures}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("measure", choices=by_name)
    parser.add_argument("--tracker", default="ideal")
    parser.add_argument("--controller", nargs="+", default=CONTROLLERS)
    parser.add_argument("--delay", type=float, default=0.04)
    parser.add_argument("--smoothness", type=float, default=0.1)
    parser.add_argument("--runs", type=int, default=150)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--footage", type=Path)
    parser.add_argument("--kind", action="append", choices=("people", "drones", "field", "footage"))
    parser.add_argument("--trials", type=int, default=0, help="settings of pd to try anew")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    by_name[arguments.measure](arguments)
