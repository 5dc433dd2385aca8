"""A multirotor with a camera slung under it, 1 m from rotor tip to rotor tip before scaling."""

import math
from functools import lru_cache

import numpy as np

from slewbench.sim.world import heat
from slewbench.sim.world.bodies.body import PROBE_S, Body, flying, placed
from slewbench.sim.world.mesh import Mesh, bgr
from slewbench.sim.world.object_settings import DroneSettings
from slewbench.sim.world.path import Drive, Pose
from slewbench.sim.world.shapes import (
    ellipses,
    joined,
    loft,
    rod,
    shadow_of,
    translucent,
)
from slewbench.tracker.core.types import Array

DECK = 0.2
"""The height of the arms, about which it leans."""
GUST_RAD, GUST_HZ = 0.025, (0.83, 1.31)
# Assumed, in kelvin over the ambient.
SHELL_K, ARM_K, MOTOR_K, BATTERY_K, ROTOR_K = 7.0, 3.0, 28.0, 18.0, 0.5
_HULL = (
    (0, 0, 0.125, 0.02, 0.02),
    (0, 0, 0.13, 0.11, 0.055),
    (0, 0, 0.16, 0.155, 0.078),
    (0, 0, 0.2, 0.17, 0.088),
    (-0.005, 0, 0.232, 0.14, 0.07),
    (-0.01, 0, 0.25, 0.08, 0.04),
    (-0.01, 0, 0.253, 0.001, 0.001),
)


class Drone(Body):
    """A multirotor that leans into its acceleration and rocks in the wind."""

    def __init__(self, settings: DroneSettings, thermal: bool, rng: np.random.Generator) -> None:
        self.size_m = settings.length_m
        self.middle_m = 0.14 * settings.length_m
        self._mesh = _mesh(settings.colour, settings.rotors, settings.heat if thermal else None)
        self._phases = rng.uniform(0, math.tau, 2).tolist()

    def mesh(self, px_per_m: float) -> Mesh:
        return self._mesh

    def stances(self, drive: Drive, t_s: float, now: Pose, later: Pose) -> Array:
        roll, pitch = flying(drive, t_s, now, winged=False)
        rows = []
        for pose, at_s in (now, t_s), (later, t_s + PROBE_S):
            gust = [
                GUST_RAD * min(pose.z_m, 1.0) * math.sin(math.tau * hz * at_s + phase)
                for hz, phase in zip(GUST_HZ, self._phases, strict=True)
            ]
            rows.append(placed(pose, self.size_m, roll + gust[0], pitch + gust[1]))
        return np.array(rows).reshape(2, 3, 3)


@lru_cache(maxsize=32)
def _mesh(paint: str, rotors: int, warmth: float | None) -> Mesh:
    def tint(colour: str, warmth_k: float) -> Array:
        return np.array(bgr(colour) if warmth is None else heat.encoded(warmth * warmth_k), float)

    def part(rings: Array, colour: str, warmth_k: float, gloss: int = 30) -> Mesh:
        return loft(rings, colour=tint(colour, warmth_k), gloss=gloss)

    gap = 0.92 * math.sin(math.pi / rotors)
    arm = 0.5 / (math.cos(math.pi / rotors) + gap)
    hull = part(ellipses(_HULL, 12, 1.3), paint, SHELL_K, 45)
    parts = [
        hull,
        part(rod((-0.19, 0, 0.19), (-0.05, 0, 0.2), (0.04, 0.05)), "#2c2e31", BATTERY_K),
        part(rod((0.05, 0, 0.135), (0.05, 0, 0.08), (0.02, 0.012)), "#55585c", ARM_K),
        part(rod((0.02, 0, 0.07), (0.105, 0, 0.06), (0.032, 0.034), 8), "#1b1c1f", SHELL_K),
    ]
    shadows = [hull]
    for y in (-1.0, 1.0):
        skid = rod((-0.14, 0.14 * y, 0.009), (0.14, 0.14 * y, 0.009), (0.009, 0.009), 4)
        parts.append(part(skid, "#26282b", ROTOR_K))
        for x in (-1.0, 1.0):
            leg = rod((0.09 * x, 0.14 * y, 0.009), (0.07 * x, 0.06 * y, 0.15), (0.008, 0.012), 4)
            parts.append(part(leg, paint, ARM_K / 2))
    for index in range(rotors):
        angle = math.tau * (index + 0.5) / rotors
        x, y = arm * math.cos(angle), arm * math.sin(angle)
        shadows.append(part(rod((0, 0, DECK), (x, y, DECK + 0.01), (0.034, 0.018)), paint, ARM_K))
        motor = rod((x, y, DECK - 0.012), (x, y, DECK + 0.06), (0.03, 0.025))
        lamp = rod((x, y, DECK - 0.03), (x, y, DECK - 0.012), (0.014, 0.024), 4)
        parts += [shadows[-1], part(motor, "#34363a", MOTOR_K)]
        parts.append(part(lamp, "#e03028" if x > 0 else "#35c060", MOTOR_K / 2))
        # The blades turn about once in an exposure, and leave a disc that fades outwards.
        for reach, half, eighths in (1.0, 0.009, 3), (0.45, 0.011, 5):
            radius, z = reach * gap * arm, DECK + 0.066
            disc = rod((x, y, z - half), (x, y, z + half), (radius, radius), 12)
            parts.append(translucent(part(disc, "#3a3c40", ROTOR_K, 0), eighths))
    return joined([*parts, *map(shadow_of, shadows)], np.array([(0, 0, 0, DECK)]))
