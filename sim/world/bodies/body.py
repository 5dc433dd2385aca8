"""What the renderer asks of every kind of object, and the stances that kinds share."""

import math
from abc import ABC, abstractmethod

import numpy as np

from slewbench.sim.world.mesh import Mesh
from slewbench.sim.world.path import Drive, Pose
from slewbench.tracker.core.types import Array, clamp

PROBE_S = 0.01
"""Velocities come from a second stance this much later."""
GRAVITY_M_S2 = 9.81
RESPONSE_S = 0.25
"""What flies takes its attitude from the path this long before and after."""
DRAG_PER_S = 0.3
"""Assumed: a small multirotor leans about 17° to hold 10 m/s."""
MAX_LEAN_RAD = 1.1


class Body(ABC):
    """The shape of an object, and how it moves on its path."""

    size_m: float
    """Every part is within 0.8 of this of its place on the path."""
    middle_m: float
    """The middle of its height."""

    @abstractmethod
    def mesh(self, px_per_m: float) -> Mesh:
        """With enough detail for this magnification."""

    @abstractmethod
    def stances(self, drive: Drive, t_s: float, now: Pose, later: Pose) -> Array:
        """At `t_s` and PROBE_S later, in the form that `mesh.py` describes."""


def placed(pose: Pose, scale: float = 1.0, roll: float = 0.0, pitch: float = 0.0) -> list[float]:
    """The first three rows of a stance, end to end."""
    return [pose.x_m, pose.y_m, pose.z_m, scale, scale, scale, roll, pitch, pose.heading_rad]


def steered(now: Pose, later: Pose, scale: float = 1.0) -> Array:
    """For a body whose joints are its wheels, the front two first."""
    wheels = [0.0, 0.0, now.steer_rad] * 2 + [0.0] * 6
    return np.array([*placed(now, scale), *wheels, *placed(later, scale), *wheels]).reshape(2, 7, 3)


def flying(drive: Drive, t_s: float, now: Pose, winged: bool) -> tuple[float, float]:
    """Roll and pitch. Thrust or lift points against gravity and into the acceleration."""
    # A recording begins and ends in flight, which is no sudden start or stop.
    if drive.is_recorded and max(t_s, 2 * RESPONSE_S) <= drive.duration_s:
        t_s = clamp(t_s, RESPONSE_S, drive.duration_s - RESPONSE_S)
        now = drive.pose(t_s)
    before, after = drive.pose(t_s - RESPONSE_S), drive.pose(t_s + RESPONSE_S)
    vx, vy, vz = ((after[i] - before[i]) / (2 * RESPONSE_S) for i in (0, 1, 4))
    ax, ay = ((after[i] - 2 * now[i] + before[i]) / RESPONSE_S**2 for i in (0, 1))
    if not winged:
        ax, ay = ax + DRAG_PER_S * vx, ay + DRAG_PER_S * vy
    sin, cos = math.sin(now.heading_rad), math.cos(now.heading_rad)
    roll = math.atan2(ax * sin - ay * cos, GRAVITY_M_S2)
    pitch = math.atan2(ax * cos + ay * sin, GRAVITY_M_S2)
    if winged:
        pitch = -math.atan2(vz, math.hypot(vx, vy))
    return clamp(roll, -MAX_LEAN_RAD, MAX_LEAN_RAD), clamp(pitch, -MAX_LEAN_RAD, MAX_LEAN_RAD)
