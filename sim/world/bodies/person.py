"""A person: tubes on a skeleton, 1.75 m tall before scaling, and a gait that follows the speed.

The joint angles are smooth bumps placed by eye on the usual curves of walking and running. The
rate of strides goes as the root of speed: 0.9 a second at 1.3 m/s, and 1.4 at 3 m/s.
"""

import math
from functools import cached_property

import numpy as np

from slewbench.sim.world.bodies import clothes
from slewbench.sim.world.bodies.body import PROBE_S, Body
from slewbench.sim.world.bodies.clothes import HEIGHT_M, Look
from slewbench.sim.world.mesh import Mesh
from slewbench.sim.world.object_settings import PersonSettings
from slewbench.sim.world.path import Drive, Pose
from slewbench.sim.world.shapes import ellipses, joined, loft, rounded, shadow_of
from slewbench.sim.world.texture import Texture
from slewbench.tracker.core.jit import kernel
from slewbench.tracker.core.types import Array

STRIDES_PER_GAIT = 0.8
SIDES_BY_HEIGHT_PX = ((60, 5), (200, 8), (math.inf, 14))
HIP_M, KNEE_M, ANKLE_M = 0.93, 0.5, 0.085
PELVIS, CHEST, HEAD = 0, 1, 2
THIGH, SHIN, FOOT, ARM, FOREARM = 3, 4, 5, 6, 7
"""On the left. Each on the right is LIMB_JOINTS later."""
LIMB_JOINTS = 5
# Rings from the bottom up: x, y, z, half depth, half width, and the weight of the upper joint.
_TORSO = (
    (0, 0, 0.8, 0.02, 0.04, 0),
    (-0.008, 0, 0.85, 0.095, 0.158, 0),
    (-0.012, 0, 0.94, 0.12, 0.18, 0),
    (0, 0, 1.04, 0.11, 0.166, 0.3),
    (0.006, 0, 1.14, 0.108, 0.158, 0.8),
    (0.012, 0, 1.3, 0.122, 0.176, 1),
    (0, 0, 1.415, 0.102, 0.195, 1),
    (-0.012, 0, 1.47, 0.075, 0.16, 1),
    (-0.012, 0, 1.515, 0.054, 0.058, 1),
)
_HEAD = (
    (-0.01, 0, 1.47, 0.055, 0.054, 0),
    (0, 0, 1.525, 0.052, 0.05, 0.6),
    (0.022, 0, 1.54, 0.072, 0.056, 1),
    (0.016, 0, 1.585, 0.092, 0.072, 1),
    (0.006, 0, 1.64, 0.102, 0.08, 1),
    (0.002, 0, 1.69, 0.102, 0.081, 1),
    (0, 0, 1.73, 0.074, 0.06, 1),
    (0, 0, 1.75, 0.012, 0.01, 1),
)
_LEG = (
    (-0.005, 0.088, 0.07, 0.036, 0.033, 0),
    (-0.008, 0.088, 0.2, 0.04, 0.037, 0),
    (-0.014, 0.088, 0.36, 0.06, 0.054, 0),
    (0, 0.088, 0.46, 0.054, 0.05, 0.2),
    (0.004, 0.088, 0.54, 0.06, 0.056, 0.8),
    (0.008, 0.09, 0.68, 0.079, 0.073, 1),
    (0.004, 0.091, 0.84, 0.094, 0.087, 1),
    (-0.005, 0.085, 0.97, 0.085, 0.08, 1),
)
_SHOE = (
    (0.05, 0.09, 0.0, 0.115, 0.04, 0),
    (0.05, 0.09, 0.024, 0.128, 0.047, 0),
    (0.025, 0.09, 0.056, 0.095, 0.042, 0),
    (-0.004, 0.088, 0.1, 0.044, 0.037, 0.6),
)
_ARM = (
    (0.012, 0.22, 0.715, 0.012, 0.008, 0),
    (0.008, 0.226, 0.79, 0.044, 0.021, 0),
    (0, 0.226, 0.865, 0.028, 0.023, 0),
    (0, 0.223, 1.03, 0.042, 0.038, 0),
    (-0.005, 0.22, 1.12, 0.042, 0.04, 0.5),
    (-0.005, 0.214, 1.22, 0.05, 0.044, 1),
    (-0.005, 0.2, 1.38, 0.058, 0.053, 1),
    (-0.008, 0.182, 1.44, 0.05, 0.046, 1),
    (-0.01, 0.16, 1.462, 0.01, 0.01, 1),
)
_NOSE = (
    (0.1, 0, 1.592, 0.012, 0.01, 1),
    (0.108, 0, 1.602, 0.02, 0.018, 1),
    (0.1, 0, 1.65, 0.005, 0.006, 1),
)
_LONG_HAIR = (
    (-0.075, 0, 1.37, 0.02, 0.05, 0),
    (-0.062, 0, 1.48, 0.05, 0.092, 0.3),
    (-0.034, 0, 1.6, 0.078, 0.094, 1),
    (-0.014, 0, 1.7, 0.092, 0.086, 1),
    (0, 0, 1.745, 0.03, 0.03, 1),
)
_PACK = (
    (-0.16, 0, 1.02, 0.01, 0.05, 1),
    (-0.175, 0, 1.05, 0.085, 0.14, 1),
    (-0.175, 0, 1.3, 0.08, 0.14, 1),
    (-0.135, 0, 1.43, 0.05, 0.1, 1),
    (-0.11, 0, 1.45, 0.01, 0.03, 1),
)
_SKIRT = (
    (0, 0, 0.56, 0.19, 0.215, 0),
    (-0.005, 0, 0.8, 0.15, 0.2, 0),
    (-0.01, 0, 0.97, 0.121, 0.181, 0),
)


class Person(Body):
    """A walker whose build and clothes are drawn at random, unless the settings fix them."""

    def __init__(self, settings: PersonSettings, thermal: bool, rng: np.random.Generator) -> None:
        self._look = clothes.draw_look(settings, rng)
        self._warmth = settings.heat if thermal else None
        self.size_m, self.middle_m = 1.3 * self._look.height_m, self._look.height_m / 2
        self._manner = (self._look.height_m / HEIGHT_M, rng.random(), rng.uniform(0.7, 1.3))
        self._meshes: dict[int, Mesh] = {}

    def mesh(self, px_per_m: float) -> Mesh:
        sides = next(n for px, n in SIDES_BY_HEIGHT_PX if px_per_m * self._look.height_m < px)
        if sides not in self._meshes:
            self._meshes[sides] = _mesh(self._look, self._texture, sides)
        return self._meshes[sides]

    def stances(self, drive: Drive, t_s: float, now: Pose, later: Pose) -> Array:
        stances = np.zeros((2, 2 + THIGH + 2 * LIMB_JOINTS, 3))
        _stride(stances[0], tuple(now), t_s, self._manner)
        _stride(stances[1], (*later[:5], now.speed_m_s, later.gait), t_s + PROBE_S, self._manner)
        return stances

    @cached_property
    def _texture(self) -> Texture:
        return clothes.painted(self._look, self._warmth)


def _mesh(look: Look, texture: Texture, sides: int) -> Mesh:
    parts = _parts(look, texture, sides, look.girth)
    limbs = [
        [
            *((PELVIS, 0, y * 0.088, HIP_M), (first + THIGH, 0, y * 0.088, KNEE_M)),
            *((first + SHIN, 0, y * 0.088, ANKLE_M), (CHEST, -0.005, y * 0.19, 1.41)),
            (first + ARM, -0.005, y * 0.22, 1.12),
        ]
        for first, y in ((0, 1), (LIMB_JOINTS, -1))
    ]
    trunk = [(0, 0, 0, HIP_M), (PELVIS, 0, 0, 1.05), (CHEST, 0, 0, 1.52)]
    shadows = map(shadow_of, _parts(look, texture, 4, 1.2 * look.girth))
    return joined([*parts, *shadows], np.array(trunk + limbs[0] + limbs[1]))


def _parts(look: Look, texture: Texture, sides: int, girth: float) -> list[Mesh]:
    def tube(rows: Array, strip: str, lower: int, upper: int, squareness: float = 1.0) -> Mesh:
        rows = (
            rounded(rows)
            if sides > 8
            else rows[[*range(0, len(rows) - 1, 2), -1]]
            if sides < 5
            else rows
        )
        around = sides + 2 * (strip in ("torso", "head") and sides > 4)
        joints = np.column_stack([np.full((len(rows), 2), (lower, upper)), rows[:, 5]])[:, None]
        uv = clothes.texture_places(strip, rows[:, 2], around)
        return loft(ellipses(rows, around, squareness), uv, texture, joints=joints, gloss=4)

    torso, leg, arm = np.array(_TORSO), np.array(_LEG), np.array(_ARM)
    belly = np.exp(-(((torso[:, 2] - 1.1) / 0.22) ** 2)) * (girth - 1)
    torso[:-1, 3:5] *= (1 + (girth - 1) / 2 + belly[:-1, None] * (1.0, 0.5)) * look.bulk
    torso[:, 4] *= np.interp(torso[:, 2], (0.9, 1.14, 1.4), look.figure)
    torso[:, 0] += 0.07 * belly
    leg[:, 3:5] *= 1 + 0.6 * (girth - 1)
    leg[:5, 3:5] = np.maximum(leg[:5, 3:5], 0.056 * (look.hem_m < 0.2))
    arm[3:, 3:5] *= (1 + 0.7 * (girth - 1)) * look.bulk
    arm[:, 1] += 0.19 * (look.figure[2] * look.bulk * (1 + (girth - 1) / 2) - 1)
    parts = [tube(torso, "torso", PELVIS, CHEST, 1.2), tube(np.array(_HEAD), "head", CHEST, HEAD)]
    for first, y in (0, 1), (LIMB_JOINTS, -1):
        mirror = (1, y, 1, 1, 1, 1)
        parts.append(tube(leg * mirror, "leg", first + SHIN, first + THIGH))
        parts.append(tube(np.array(_SHOE) * mirror, "shoe", first + FOOT, first + SHIN, 1.2))
        parts.append(tube(arm * mirror, "arm", first + FOREARM, first + ARM))
    if sides > 8:
        parts.append(tube(np.array(_NOSE), "nose", CHEST, HEAD))
    if look.long_hair:
        parts.append(tube(np.array(_LONG_HAIR), "hair", CHEST, HEAD))
    if look.pack:
        parts.append(tube(np.array(_PACK), "pack", PELVIS, CHEST, 1.5))
    if look.skirt:
        wider = (1, 1, 1, girth * look.bulk, girth * look.bulk * look.figure[0], 1)
        parts.append(tube(np.array(_SKIRT) * wider, "skirt", PELVIS, PELVIS))
    return parts


@kernel
def _bump(phase: float, centre: float, width: float) -> float:
    """A bell of height 1 that repeats every stride."""
    return math.exp((math.cos(math.tau * (phase - centre)) - 1) / (math.tau * width) ** 2)


@kernel
def _stride(
    stance: Array, pose: tuple[float, ...], t_s: float, manner: tuple[float, float, float]
) -> None:
    """Fill in a stance. A stride begins as the left heel strikes; limbs swing back for + pitch."""
    x, y, heading, _, z, speed_m_s, gait = pose
    scale, first_phase, arm_swing = manner
    phase = first_phase + gait * STRIDES_PER_GAIT / scale**0.75
    pace = speed_m_s / math.sqrt(scale)
    swing, run = min(pace / 1.3, 1.2) ** 0.6, min(max((pace - 1.9) / 0.7, 0.0), 1.0)
    angles, lowest_m = stance[2:], math.inf
    for side in range(2):
        at, first, outwards = phase + side / 2, side * LIMB_JOINTS, 1 - 2 * side
        cycle = math.cos(math.tau * (at + 0.04 + 0.08 * run))
        hip = swing * (0.1 + 0.1 * run + (0.36 + 0.1 * run) * cycle)
        knee = (0.26 + 0.3 * run) * _bump(at, 0.14, 0.08)
        knee = 0.05 + swing * (
            knee + (1.0 + 0.45 * run) * _bump(at, 0.72 - 0.05 * run, 0.11 + 0.04 * run)
        )
        sole = swing * (0.95 * _bump(at, 0.66 - 0.1 * run, 0.1) - 0.3 * _bump(at, 0.98, 0.05))
        angles[first + THIGH, 0], angles[first + THIGH, 1] = outwards * (0.03 - 0.055 * swing), -hip
        angles[first + SHIN, 1] = knee
        angles[first + FOOT, 1], angles[first + FOOT, 2] = sole + hip - knee, 0.12 * outwards
        ankle_m = -(HIP_M - KNEE_M) * math.cos(hip) - (KNEE_M - ANKLE_M) * math.cos(knee - hip)
        tip_m = max(0.17 * math.sin(sole), -0.06 * math.sin(sole))
        lowest_m = min(lowest_m, ankle_m - ANKLE_M * math.cos(sole) - tip_m)
        reach = swing * arm_swing * (0.28 + 0.25 * run) * cycle
        angles[first + ARM, 0], angles[first + ARM, 1] = 0.07 * outwards, reach + 0.04 + 0.2 * run
        angles[first + FOREARM, 1] = -0.2 - 0.14 * swing + 0.6 * min(reach, 0.1) - 1.05 * run
    twist, idle = swing * math.cos(math.tau * phase), 1 - min(swing, 1.0)
    sway = math.sin(math.tau * phase) * swing + idle * math.sin(0.9 * t_s + 9 * first_phase)
    angles[PELVIS, 0], angles[PELVIS, 2] = 0.015 * sway, heading - 0.07 * twist
    angles[CHEST, 0], angles[CHEST, 1] = -0.03 * sway, 0.05 * swing + 0.12 * run
    angles[CHEST, 2] = (0.15 + 0.1 * run) * twist
    glance = math.sin(0.7 * t_s + 20 * first_phase) * math.sin(0.31 * t_s + 7 * first_phase)
    angles[HEAD, 1], angles[HEAD, 2] = 0.04 - 0.1 * run, (0.3 + 0.5 * idle) * glance - 0.08 * twist
    flight_m = 0.08 * run * _bump(2 * phase, 0.85, 0.17)
    stance[0, 0], stance[0, 1], stance[0, 2] = x, y, z + scale * (flight_m - lowest_m - HIP_M)
    stance[1] = scale
