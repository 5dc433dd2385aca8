"""A car driven from the keyboard, as a bicycle with a throttle."""

import math
from bisect import bisect_right
from collections import deque
from typing import NamedTuple

from slewbench.tracker.types import clamp

STEP_S = 0.01
TOP_SPEED_M_S, ACCEL_M_S2 = 1.2, 1.5
LOCK_RAD, STEER_RAD_S = 0.4, 2.0
RANGE_M = (1.0, 11.0)
"""It is kept off the camera and inside the default backdrop."""
KEPT_STEPS = 1000


class Pose(NamedTuple):
    x_m: float
    y_m: float
    heading_rad: float
    """Anticlockwise from the x axis."""
    steer_rad: float


class ByHand:
    def __init__(self, t_s: float, pose: Pose, speed_m_s: float, wheelbase_m: float) -> None:
        self.since_s = t_s
        self._times_s, self._poses = deque([t_s], KEPT_STEPS), deque([pose], KEPT_STEPS)
        self._speed_m_s, self._wheelbase_m = speed_m_s, wheelbase_m
        self._throttle = self._steering = 0

    def steer(self, t_s: float, throttle: int, steering: int) -> None:
        self.pose(t_s)
        self._throttle, self._steering = throttle, steering

    def pose(self, t_s: float) -> Pose:
        while self._times_s[-1] <= t_s:
            self._times_s.append(self._times_s[-1] + STEP_S)
            self._poses.append(self._stepped(self._poses[-1]))
        after = max(bisect_right(self._times_s, t_s), 1)
        share = (t_s - self._times_s[after - 1]) / STEP_S
        pairs = zip(self._poses[after - 1], self._poses[after], strict=True)
        return Pose._make(a + share * (b - a) for a, b in pairs)

    def _stepped(self, pose: Pose) -> Pose:
        self._speed_m_s = _towards(self._speed_m_s, self._throttle * TOP_SPEED_M_S, ACCEL_M_S2)
        steer_rad = _towards(pose.steer_rad, self._steering * LOCK_RAD, STEER_RAD_S)
        step_m = self._speed_m_s * STEP_S
        heading_rad = pose.heading_rad + step_m * math.tan(steer_rad) / self._wheelbase_m
        x_m, y_m = (
            pose.x_m + step_m * math.cos(heading_rad),
            pose.y_m + step_m * math.sin(heading_rad),
        )
        was_m, range_m = math.hypot(pose.x_m, pose.y_m), math.hypot(x_m, y_m)
        if not min(RANGE_M[0], was_m) <= range_m <= max(RANGE_M[1], was_m):
            self._speed_m_s = 0.0
            return pose
        return Pose(x_m, y_m, heading_rad, steer_rad)


def _towards(value: float, goal: float, per_s: float) -> float:
    return value + clamp(goal - value, -per_s * STEP_S, per_s * STEP_S)
