"""Seeded families of rendered scenarios, each as the overrides that make it from a bare one."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from slewbench.sim.world.colours import COLOURS
from slewbench.sim.world.settings import FLOORS

Overrides = dict[str, Any]
CAR_LENGTH_M = 0.45
GREY_SHARE = 0.25


def _surroundings(rng: np.random.Generator) -> Overrides:
    """Any paint on any floor, in colour or grey, among clutter, and often in changing light."""
    overrides: Overrides = {
        "car.colour": str(rng.choice(list(COLOURS))),
        "scene.floor": str(rng.choice(FLOORS)),
        "scene.backdrop": str(rng.choice(("hall", "hedge"))),
        "scene.clutter": int(rng.integers(0, 30)),
        "rig.camera.sensor": "grey" if rng.random() < GREY_SHARE else "colour",
    }
    if rng.random() < 0.5:
        overrides["scene.light"] = [
            {"t_s": t_s, "brightness": rng.uniform(0.6, 1.3), "warmth": rng.uniform(-0.4, 0.4)}
            for t_s in (0.0, 4.0, 8.0, 16.0)
        ]
    return overrides


def _route(points: list[tuple[float, float]], side: float) -> list[list[float]]:
    return [[float(side * x), float(y)] for x, y in points]


def _wall(rng: np.random.Generator, range_m: float, hides_m: float) -> dict[str, Any]:
    """Straight ahead, hiding this much of a path at that range."""
    wall_m = range_m - rng.uniform(0.9, 1.5)
    return {
        "position_m": [0.0, wall_m],
        "size_m": [hides_m * wall_m / range_m, 0.1, 1.0],
        "colour": str(rng.choice(list(COLOURS))),
    }


def drive(rng: np.random.Generator) -> Overrides:
    """A random followable drive, through every aspect."""
    return _surroundings(rng) | {"car.random": True}


def occlusion(rng: np.random.Generator) -> Overrides:
    """A bending drive behind a wall that hides all of the car for up to about two seconds."""
    range_m, side = rng.uniform(5.0, 8.0), rng.choice((-1.0, 1.0))
    hides_m = CAR_LENGTH_M + rng.uniform(0.15, 0.7)
    before_m, after_m = range_m + rng.uniform(-0.5, 0.8, 2)
    return _surroundings(rng) | {
        "car.waypoints_m": _route([(-1.7, before_m), (0.0, range_m), (1.7, after_m)], side),
        "car.speed_m_s": range_m * math.radians(rng.uniform(3.5, 7.5)),
        "scene.occluders": [_wall(rng, range_m, hides_m)],
    }


def decoy(rng: np.random.Generator) -> Overrides:
    """The same, with an identical car parked in view while ours is hidden."""
    overrides = occlusion(rng)
    range_m = overrides["car.waypoints_m"][1][1] - 1.6
    twin = {
        "waypoints_m": [[rng.uniform(-0.3, 0.3), range_m]],
        "heading_deg": float(rng.choice((-90.0, 90.0)) + rng.uniform(-20, 20)),
        "colour": overrides["car.colour"],
    }
    return overrides | {"scene.lookalikes": [twin]}


def lookalike(rng: np.random.Generator) -> Overrides:
    """An identical car crosses just in front or just behind, either way, and overlaps ours."""
    range_m, side = rng.uniform(5.0, 8.0), rng.choice((-1.0, 1.0))
    speed_m_s = range_m * math.radians(rng.uniform(3.5, 6.5))
    overrides = _surroundings(rng)
    meet_s = 1.5 / speed_m_s + speed_m_s / 2  # both pull away at 1 m/s²
    overtakes = rng.random() < 0.3
    other_m_s = speed_m_s * (rng.uniform(1.6, 2.0) if overtakes else rng.uniform(0.6, 1.4))
    reach_m = other_m_s * (meet_s - other_m_s / 2) * (1 if overtakes else -1)
    lane_m = range_m + rng.choice((-1.0, 1.0)) * rng.uniform(0.25, 0.5)
    slant_m = rng.uniform(-0.25, 0.25) * reach_m
    twin = {
        "waypoints_m": _route(
            [(-reach_m, lane_m - slant_m), (2 * reach_m, lane_m + 2 * slant_m)], side
        ),
        "speed_m_s": other_m_s,
        "colour": overrides["car.colour"],
    }
    return overrides | {
        "car.waypoints_m": _route([(-1.5, range_m), (1.7, range_m)], side),
        "car.speed_m_s": speed_m_s,
        "scene.lookalikes": [twin],
    }


def absence(rng: np.random.Generator) -> Overrides:
    """The car waits behind a wall for up to a minute, then comes back the way that it went."""
    range_m, side = rng.uniform(5.0, 7.5), rng.choice((-1.0, 1.0))
    turn = [(-0.1, range_m), (0.15, range_m + 0.3), (-0.1, range_m + 0.6)]
    return _surroundings(rng) | {
        "car.waypoints_m": _route(
            [(-1.7, range_m), *turn, (-1.7, range_m + rng.uniform(0.0, 1.8))], side
        ),
        "car.speed_m_s": range_m * math.radians(rng.uniform(3.5, 6.5)),
        "car.pauses": [{"waypoint": 2, "duration_s": math.exp(rng.uniform(0, math.log(60)))}],
        "scene.occluders": [_wall(rng, range_m, 0.95)],
    }


FAMILIES: dict[str, Callable[[np.random.Generator], Overrides]] = {
    family.__name__: family for family in (drive, occlusion, decoy, lookalike, absence)
}
