"""Where a motor was, and where the commands already sent will take it.

Each command starts a ramp to its rate when it reaches the head, which gives a smooth path for any
time. Readings correct that path: the correction is interpolated between them and held after the
last. So a head that answers five times a second is still known between its answers.
"""

import math

import numpy as np

from slewbench.tracker.core.history import KEPT, HeadHistory
from slewbench.tracker.core.jit import inner_kernel, kernel
from slewbench.tracker.core.types import Array, Integers, Limits

RAMPS, CORRECTIONS = 0, 1
"""Two rings of rows. A ramp is (time, angle, rate, rate wanted), a correction (time, angle)."""


class MotorModel:
    """One motor's angle at any time, from the commands and readings."""

    def __init__(self, axis: int, limits: Limits, command_delay_s: float) -> None:
        self._axis, self._command_delay_s = axis, command_delay_s
        self._rings = np.zeros((2, KEPT, 4))
        self._rings[:, :, 0] = -1e9  # at rest since long ago
        self._newest = np.zeros(2, np.int64)
        self._path = self._rings, self._newest, float(limits.max_accel_deg_s2)
        self._commands = self._fixes = 0

    def catch_up(self, head: HeadHistory) -> None:
        """Take in the commands and readings that are new."""
        axis = self._axis
        for command in head.commands.since(self._commands):
            _command(*self._path, command.t_s + self._command_delay_s, command.rates_deg_s[axis])
        for fix in head.fixes.since(self._fixes):
            _correct(*self._path, fix.reading[axis].t_s, fix.angles_deg[axis])
        self._commands, self._fixes = head.commands.total, head.fixes.total

    def sample(self, t_s: float, earlier_s: Array, angles_deg: Array) -> None:
        """Fill in the motor's angle at each of these spans before a time."""
        _sample(*self._path, t_s, earlier_s, angles_deg)

    def ahead(
        self, from_s: float, to_s: float, camera_deg: float, backlash_deg: float
    ) -> tuple[float, float, float]:
        """The camera's angle, carried through the play; then the motor's angle and its rate."""
        return _ahead(*self._path, from_s, to_s, camera_deg, backlash_deg)


@inner_kernel
def _row_at(ring: Array, newest: int, t_s: float) -> int:
    """The last row that is not after a time, or else the oldest."""
    row = newest
    while ring[row % KEPT, 0] > t_s and row > newest - KEPT + 1:
        row -= 1
    return row


@inner_kernel
def _ramped(rings: Array, newest: Integers, accel: float, t_s: float) -> tuple[float, float]:
    row = _row_at(rings[RAMPS], newest[RAMPS], t_s) % KEPT
    start_s, angle, rate, wanted = rings[RAMPS, row]
    span_s = max(t_s - start_s, 0.0)
    ramp_s = min(abs(wanted - rate) / accel, span_s)
    reached = rate + math.copysign(accel, wanted - rate) * ramp_s
    return angle + (rate + reached) / 2 * ramp_s + wanted * (span_s - ramp_s), reached


@inner_kernel
def _motor(rings: Array, newest: Integers, accel: float, t_s: float) -> tuple[float, float]:
    ring = rings[CORRECTIONS]
    row = _row_at(ring, newest[CORRECTIONS], t_s)
    before, after = ring[row % KEPT], ring[(row + 1) % KEPT]
    correction = before[1]
    if row < newest[CORRECTIONS]:
        correction += (after[1] - before[1]) * max(t_s - before[0], 0.0) / (after[0] - before[0])
    angle, rate = _ramped(rings, newest, accel, t_s)
    return angle + correction, rate


@kernel
def _command(rings: Array, newest: Integers, accel: float, t_s: float, wanted: float) -> None:
    angle, rate = _ramped(rings, newest, accel, t_s)
    newest[RAMPS] += 1
    row = rings[RAMPS, newest[RAMPS] % KEPT]
    row[0], row[1], row[2], row[3] = t_s, angle, rate, wanted


@kernel
def _correct(rings: Array, newest: Integers, accel: float, t_s: float, angle: float) -> None:
    newest[CORRECTIONS] += 1
    row = rings[CORRECTIONS, newest[CORRECTIONS] % KEPT]
    row[0], row[1] = t_s, angle - _ramped(rings, newest, accel, t_s)[0]


@kernel
def _sample(
    rings: Array, newest: Integers, accel: float, t_s: float, earlier_s: Array, angles: Array
) -> None:
    for index in range(len(earlier_s)):
        angles[index] = _motor(rings, newest, accel, t_s - earlier_s[index])[0]


@kernel
def _ahead(
    rings: Array,
    newest: Integers,
    accel: float,
    from_s: float,
    to_s: float,
    load: float,
    play: float,
) -> tuple[float, float, float]:
    steps = 8  # enough to catch the turn of a motor that reverses on the way
    motor = rate = 0.0
    for step in range(1, steps + 1):
        motor, rate = _motor(rings, newest, accel, from_s + (to_s - from_s) * step / steps)
        load = min(max(load, motor - play / 2), motor + play / 2)
    return load, motor, rate
