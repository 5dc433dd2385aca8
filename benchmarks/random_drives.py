"""The defaults on followable random drives, with clutter and occluders.

Usage: python benchmarks/random_drives.py [RUNS, default 500] [FIRST SEED, default 30000]

A run keeps the car in view if the centre of its true box is in the picture in every frame.
"""

import math
import sys

import numpy as np
from scipy import stats

from slewbench.campaigns.executor import Executor
from slewbench.campaigns.job import Job
from slewbench.sim.rng import stream
from slewbench.sim.world.colours import COLOURS
from slewbench.sim.world.object_settings import CarSettings
from slewbench.sim.world.random_path import random_drive
from slewbench.sim.world.settings import FLOORS

START_CLEARANCE_DEG = 8.0


def job(seed):
    """Posts and boxes, 5 to 40 cm wide and tall enough to hide the car, clear of its start."""
    rng = np.random.default_rng(seed)
    path_m = random_drive(CarSettings(random=True), stream(seed, "car 0")).waypoints_m
    yaws_deg = [math.degrees(math.atan2(*point)) for point in path_m]
    drawn_deg = rng.uniform(min(yaws_deg) - 5, max(yaws_deg) + 5, 40)
    clear_deg = drawn_deg[np.abs(drawn_deg - yaws_deg[0]) > START_CLEARANCE_DEG]
    occluders = [
        {
            "position_m": [3.5 * math.sin(yaw), 3.5 * math.cos(yaw)],
            "size_m": [rng.uniform(0.05, 0.4), 0.1, 1.0],
            "shape": str(rng.choice(["box", "post"])),
            "colour": str(rng.choice(list(COLOURS))),
            "heading_deg": math.degrees(yaw),
        }
        for yaw in np.radians(clear_deg[: rng.integers(1, 3)])
    ]
    scene = {"floor": str(rng.choice(FLOORS)), "clutter": int(rng.integers(10, 40))}
    overrides = {"scene": scene | {"occluders": occluders}}
    return Job(scenario="random-drive", seed=seed, overrides=overrides)


def main():
    count, first = (int(word) for word in [*sys.argv[1:], *["500", "30000"][len(sys.argv) - 1 :]])
    jobs = [job(seed) for seed in range(first, first + count)]
    with Executor() as executor:
        outcomes = executor.run(jobs)
    kept = [each.error is None and each.metrics["in_view_fraction"] == 1 for each in outcomes]
    for outcome, good in zip(outcomes, kept, strict=True):
        if not good:
            print(outcome.seed, outcome.error or f"{outcome.metrics['in_view_fraction']:.3f}")

    def column(name):
        return np.array([each.metrics.get(name) for each in outcomes], float)

    low, high = stats.binomtest(sum(kept), count).proportion_ci(method="wilson")
    print(
        f"In view throughout: {sum(kept)} of {count} ({low:.1%} to {high:.1%}); "
        f"{np.nanmean(column('in_view_fraction')):.2%} of all frames. "
        f"Median RMS error {np.nanmedian(column('pointing_rms_deg')):.3f}°. "
        f"Top rate {np.nanmax(column('peak_rate_deg_s')):.2f}°/s, "
        f"least travel margin {np.nanmin(column('travel_margin_deg')):.2f}°, "
        f"lost steps {np.nanmax(column('lost_steps')):.0f}."
    )


if __name__ == "__main__":
    main()
