"""The ranges that `falsify` searches when none are declared, made to fit the scenario."""

import math
from typing import Any

import numpy as np

from slewbench.rigs.world import World
from slewbench.scenarios.loader import Setup
from slewbench.sim.staged import StagedScene
from slewbench.sim.world.demands import derivative
from slewbench.tracker.types import AXES, clamp

Ends = dict[str, tuple[float, float]]
SPARE_RATE_SHARE = 0.8
"""The usual ranges speed the car up only until it needs this much of the head's top speed."""
MOVED_WAYPOINTS, WAYPOINT_PLAY_M = 3, 0.2
POST_RANGE_SHARE = 0.8


def usual_ranges(setup: Setup) -> tuple[dict[str, Any], Ends]:
    """What a working rig meets on any day. Each addition does next to nothing as it stands."""
    world, camera = World(setup), setup.truth.camera
    length_s = round(world.duration_s, 1) or world.duration_s
    faults = [each.model_dump(exclude_defaults=True) for each in setup.scenario.faults]
    props: dict[str, Any] = {
        "faults": [
            *faults,
            {"kind": "dropped-frames", "share": 0.001},
            {"kind": "corrupted-bytes", "share": 0.00001},
        ]
    }
    ends: Ends = {
        "seed": (0, 9999),
        f"faults[{len(faults)}].share": (0.001, 0.2),
        f"faults[{len(faults) + 1}].share": (0.00001, 0.003),
        "truth.camera.latency_s": (camera.latency_s / 2, min(camera.latency_s + 0.02, 2)),
        "truth.camera.hfov_deg": (max(0.95 * camera.hfov_deg, 1), min(1.05 * camera.hfov_deg, 120)),
    }
    for name, axis in zip(AXES, setup.truth.turntable.axes, strict=True):
        ends[f"truth.turntable.{name}.backlash_deg"] = 0, min(axis.backlash_deg + 0.15, 10)
    if isinstance(world.scene, StagedScene):
        scene = setup.scenario.scene
        ends |= _usual_drive(setup, world)
        ends["scene.clutter"] = 0, max(scene.clutter, 30)
        if not scene.light:
            props["scene.light"] = [{"t_s": 0.0}, {"t_s": length_s, "brightness": 1.0}]
            ends["scene.light[1].brightness"] = 0.4, 1.4
        x_m, y_m = (POST_RANGE_SHARE * each for each in world.scene.drive.pose(length_s / 2)[:2])
        if world.scene.drive.duration_s:  # a post before a parked car would spoil the first box
            post = {"position_m": [round(x_m, 1), round(y_m, 1)], "size_m": [0.005, 0.005, 1.0]}
            others = [
                each.model_dump(mode="json", exclude_defaults=True) for each in scene.occluders
            ]
            props["scene.occluders"] = [*others, post]
            ends[f"scene.occluders[{len(others)}].size_m[0]"] = 0.005, 0.25
    return props, {key: (round(low, 5), round(high, 5)) for key, (low, high) in ends.items()}


def _usual_drive(setup: Setup, world: World) -> Ends:
    car, ends = setup.scenario.car, {}
    assert car is not None
    if len(car.waypoints_m) > 1 and len(car.speed_m_s) == 1:
        rates_deg_s = np.abs(derivative(*world.scene.bearings(world.duration_s))[1])
        tops_deg_s = [axis.max_rate_deg_s for axis in setup.truth.turntable.axes]
        share = float((rates_deg_s / tops_deg_s).max(initial=1e-9))
        speed_m_s = car.speed_m_s[0]
        faster = clamp(SPARE_RATE_SHARE / share, 1.0, 1.5)
        ends["car.speed_m_s"] = max(0.7 * speed_m_s, 0.001), min(round(faster * speed_m_s, 3), 100)
    count = len(car.waypoints_m)
    for index in range(0, count, max(math.ceil(count / MOVED_WAYPOINTS), 1)):
        y_m = car.waypoints_m[index][1]
        ends[f"car.waypoints_m[{index}][1]"] = y_m - WAYPOINT_PLAY_M, y_m + WAYPOINT_PLAY_M
    return ends
