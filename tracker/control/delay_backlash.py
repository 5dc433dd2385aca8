"""The camera's delay and each axis's backlash, checked against the pictures as the loop runs.

The object's bearing is its place in the picture plus the camera's angle at exposure. With the
wrong delay or backlash, some of the head's own motion leaks into that sum, and a controller that
predicts will chase it and hunt. So each of a grid of hypotheses works out the bearing its own way
and follows it with one plain filter. The right one sees the smoothest bearing. A potentiometer
turns with the camera and not with the motor, so it gives a second measure of the backlash. The rig
file's values are kept until a hypothesis has clearly done better.
"""

import math

import numpy as np

from slewbench.tracker.core.history import Fix
from slewbench.tracker.core.jit import inner_kernel, kernel
from slewbench.tracker.core.types import STILL, Array, Integers, YawPitch

DELAY_FACTORS = 1.14 ** np.arange(-7, 13)
LEAST_DELAY_SCALE_S = 0.03
BACKLASHES_DEG = (0.0, *(0.07 * 1.18 ** np.arange(22)))
SMOOTHING_S = 0.07
MEMORY_S = 4.0
LEAD_NEEDED, POOR_FIT, MOST_LEAD_SHARE = 8.0, 900.0, 0.3
"""A log-likelihood by which to beat the choice. A hypothesis that fits poorly needs far more,
because a wrong delay can explain away part of a shaking base."""
PRIOR_COST_PER_E = 3.0
"""For each factor of e from the rig file's value, so that ties go to the nearest."""
SCORED_EVERY_S, MOST_UNSCORED = 0.05, 8
"""Logarithms are most of the cost, so a few sightings' misfits are multiplied and share one."""
CAMERA, BEARING, RATE, ACCEL, UNSCORED, MISFIT, PRIOR_COST = range(7)
POT_NOISE_DEG, POT_MEMORY_READINGS = 0.1, 6
"""The memory is short because a potentiometer's error changes with the angle."""


class DelayBacklashEstimator:
    """Chooses the delay and backlash that best explain the bearings so far."""

    def __init__(self, latency_s: float, backlash_deg: YawPitch) -> None:
        extra_s = max(latency_s, LEAST_DELAY_SCALE_S) * (DELAY_FACTORS - 1)
        possible = extra_s >= -latency_s
        self.extra_delays_s: Array = extra_s[possible]
        self.motor_deg = np.zeros((2, len(self.extra_delays_s)))
        """For the caller to fill: each motor's angle at the exposure, given each extra delay."""
        self._plays_deg = np.array([(believed, *BACKLASHES_DEG) for believed in backlash_deg])
        self._grid = np.zeros((*self.motor_deg.shape, self._plays_deg.shape[1], PRIOR_COST + 1))
        plays = np.log(self._plays_deg + BACKLASHES_DEG[1])
        delays = np.abs(np.log(DELAY_FACTORS[possible]))
        self._grid[..., PRIOR_COST] = PRIOR_COST_PER_E * (
            np.abs(plays - plays[:, :1])[:, None, :] + delays[None, :, None]
        )
        self._grid[..., UNSCORED], self._unscored, self._unscored_s = 1.0, 0, 0.0
        self._chosen = np.array([0, 0, delays.argmin()])
        """The index of yaw's backlash, of pitch's, and of the delay."""
        self.camera_deg = STILL
        """At the exposure, by the hypothesis that is chosen."""
        self._begun = False
        self._shafts = np.zeros((*self._plays_deg.shape, 2))
        """For each backlash, its camera's angle and the potentiometer's usual offset from it."""
        self._last_fix: Fix | None = None
        self._note_choice()

    def _note_choice(self) -> None:
        yaw, pitch, delay = self._chosen
        self._held = self._grid[0, delay, yaw], self._grid[1, delay, pitch]
        self.extra_delay_s = float(self.extra_delays_s[delay])
        self.backlash_deg = YawPitch(*self._plays_deg[(0, 1), (yaw, pitch)].tolist())

    def rewind(self) -> None:
        """Go back to the start of a recording, keeping the choice."""
        self._begun = False

    def turn_cameras(self) -> None:
        """Move each hypothesis's camera, through its play, after `motor_deg`."""
        if not self._begun:  # where it stands in the play is unknown; the middle is least wrong
            self._grid[..., CAMERA], self._begun = self.motor_deg[:, :, None], True
        _turn(self._grid, self._plays_deg, self.motor_deg)
        self.camera_deg = YawPitch(self._held[0].item(CAMERA), self._held[1].item(CAMERA))

    def read_potentiometers(self, fix: Fix) -> None:
        if fix is self._last_fix:
            return
        for axis, (_, steps_deg, pot_deg) in enumerate(fix.reading):
            if steps_deg is not None and pot_deg is not None:
                shafts, motor_deg = self._shafts[axis], fix.angles_deg[axis]
                if self._last_fix is None:
                    shafts[:] = motor_deg, pot_deg - motor_deg
                _weigh_pot(self._grid[axis], shafts, self._plays_deg[axis], motor_deg, pot_deg)
        self._last_fix = fix

    def restart(self, seen_deg: YawPitch) -> None:
        """Follow afresh from this bearing. What has been learnt of the rig is kept."""
        for axis, grid in enumerate(self._grid):
            grid[..., BEARING] = grid[..., CAMERA] + seen_deg[axis] - self.camera_deg[axis]
            grid[..., RATE] = grid[..., ACCEL] = 0.0

    def update(self, seen_deg: YawPitch, noise_deg: YawPitch, dt_s: float) -> Array | None:
        """Weigh a bearing that was worked out from `camera_deg`.

        If another hypothesis takes over, returns what that adds to each axis's bearing and rate.
        """
        for axis in (0, 1):
            _follow(self._grid[axis], seen_deg[axis] - self.camera_deg[axis], noise_deg[axis], dt_s)
        self._unscored, self._unscored_s = self._unscored + 1, self._unscored_s + dt_s
        if self._unscored_s < SCORED_EVERY_S and self._unscored < MOST_UNSCORED:
            return None
        changed = _choose(self._grid, self._chosen, self._unscored_s)
        self._unscored, self._unscored_s = 0, 0.0
        if not changed:
            return None
        before = self._held
        self._note_choice()
        self.turn_cameras()
        return np.asarray(np.subtract(self._held, before)[:, [BEARING, RATE]])


@inner_kernel
def _through_backlash(camera_deg: float, motor_deg: float, play_deg: float) -> float:
    return min(max(camera_deg, motor_deg - play_deg / 2), motor_deg + play_deg / 2)


@kernel
def _weigh_pot(grid: Array, shafts: Array, plays_deg: Array, motor: float, pot: float) -> None:
    for play in range(len(plays_deg)):
        shafts[play, 0] = _through_backlash(shafts[play, 0], motor, plays_deg[play])
        innovation = pot - shafts[play, 0] - shafts[play, 1]
        shafts[play, 1] += innovation / POT_MEMORY_READINGS
        misfit = math.log(1 + (innovation / (2 * POT_NOISE_DEG)) ** 2)
        for delay in range(len(grid)):
            grid[delay, play, MISFIT] += misfit


@kernel
def _turn(grid: Array, plays_deg: Array, motor_deg: Array) -> None:
    for axis in range(2):
        for delay in range(grid.shape[1]):
            for play in range(grid.shape[2]):
                grid[axis, delay, play, CAMERA] = _through_backlash(
                    grid[axis, delay, play, CAMERA], motor_deg[axis, delay], plays_deg[axis, play]
                )


@kernel
def _follow(grid: Array, offset_deg: float, noise_deg: float, dt_s: float) -> None:
    """A fading-memory quadratic. Innovations are scored as heavy-tailed, as trackers jump."""
    fade = math.exp(-dt_s / SMOOTHING_S)
    gains = 1 - fade**3, 1.5 * (1 - fade) ** 2 * (1 + fade) / dt_s, (1 - fade) ** 3 / dt_s**2
    per_deg = 1 / (3 * noise_deg)
    for delay in range(grid.shape[0]):
        for play in range(grid.shape[1]):
            cell = grid[delay, play]
            expected = cell[BEARING] + (cell[RATE] + cell[ACCEL] * dt_s / 2) * dt_s
            innovation = cell[CAMERA] + offset_deg - expected
            cell[BEARING] = expected + gains[0] * innovation
            cell[RATE] += cell[ACCEL] * dt_s + gains[1] * innovation
            cell[ACCEL] += gains[2] * innovation
            cell[UNSCORED] *= 1 + (innovation * per_deg) ** 2


@inner_kernel
def _score(grid: Array, dt_s: float) -> None:
    kept = math.exp(-dt_s / MEMORY_S)
    for axis in range(2):
        for delay in range(grid.shape[1]):
            for play in range(grid.shape[2]):
                cell = grid[axis, delay, play]
                cell[MISFIT], cell[UNSCORED] = kept * cell[MISFIT] + math.log(cell[UNSCORED]), 1.0


@kernel
def _choose(grid: Array, chosen: Integers, dt_s: float) -> bool:
    _score(grid, dt_s)
    best, least = (0, 0, 0), math.inf
    for delay in range(grid.shape[1]):
        (yaw, yaw_cost), (pitch, pitch_cost) = (
            _best_play(grid[0, delay]),
            _best_play(grid[1, delay]),
        )
        if yaw_cost + pitch_cost < least:
            best, least = (yaw, pitch, delay), yaw_cost + pitch_cost
    # Without prior costs, so that a choice is not given up merely because its evidence has faded.
    held = grid[0, chosen[2], chosen[0], MISFIT] + grid[1, chosen[2], chosen[1], MISFIT]
    challenger = grid[0, best[2], best[0], MISFIT] + grid[1, best[2], best[1], MISFIT]
    if held - challenger < LEAD_NEEDED + challenger * min(challenger / POOR_FIT, MOST_LEAD_SHARE):
        return False
    for axis in range(2):
        at_delay = grid[axis, best[2], :, MISFIT]
        if at_delay[chosen[axis]] - at_delay[best[axis]] > LEAD_NEEDED / 4:
            chosen[axis] = best[axis]
    chosen[2] = best[2]
    return True


@inner_kernel
def _best_play(row: Array) -> tuple[int, float]:
    best, least = 0, math.inf
    for play in range(len(row)):
        cost = row[play, MISFIT] + row[play, PRIOR_COST]
        if cost < least:
            best, least = play, cost
    return best, least
