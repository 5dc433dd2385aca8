"""The object's bearing on one axis: a Kalman filter for each way that it may be moving.

    parked    no rate and no acceleration
    cruising  the acceleration drifts slowly
    weaving   it drifts quickly
    surging   it has just jumped, as when pulling away
    braking   it has just jumped against the rate, and will end when the object stops

Each sighting tries every change of mode, weighs each by how well it foretold the sighting, and
merges those that end in the same mode (a second-order generalised pseudo-Bayesian filter). Calm
modes smooth the noise away, and an abrupt one takes over within a few frames of a manoeuvre.
The constants were fitted to random drives, on seeds that no result is quoted for.
"""

import math
from typing import NamedTuple

import numpy as np

from slewbench.tracker.core.jit import inner_kernel, kernel
from slewbench.tracker.core.types import Array

PARKED, CRUISING, WEAVING, SURGING, BRAKING = range(MODES := 5)
CHANGES_PER_S = np.array(
    [
        [0.0, 0.0, 0.12, 0.4, 0.0],
        [0.0, 0.0, 0.17, 0.12, 0.4],
        [0.0, 0.3, 0.0, 0.2, 0.4],
        [0.0, 0.0, 3.4, 0.0, 0.0],
        [0.0, 0.0, 0.6, 0.0, 0.0],
    ]
)
"""From the row's mode to the column's. Parking is apart, as it needs the rate to reach zero."""
PARKING_SHARE = np.array([0.0, 0.05, 0.05, 0.05, 1.0])
"""Of the times that the rate reaches zero, in each mode."""
JERK_DEG2_S5 = np.array([0.0, 1.0, 16.0, 60.0, 10.0])
ACCEL_FADE_PER_S = np.array([0.0, 0.3, 0.9, 0.6, 0.0])
PULL_AWAY_DEG_S2, SURGE_DEG_S2, CALM_DEG_S2 = 28.0, 7.0, 2.2
BRAKING_PER_S, BRAKING_SPREAD_PER_S = 2.4, 2.0
"""Deceleration over rate."""
RESUMES_PER_S, RESUME_SPREAD = 2.0, 0.25
"""An object that has braked to a stop often drives on the same way, about as briskly."""
SURGE_FADE_PER_S = 5.0
"""A forecast allows for a surge ending before its time."""
NUDGES_PER_S, NUDGE_NOISES, LEAPS_PER_S, LEAP_DEG = 0.3, 2.5, 0.02, 0.5
"""The box shifts and the object has not: a little as its outline changes, or far by mistake."""
CREEP_DEG2_S = 1e-5
_NEVER = 1e-200
WEIGHT = 9
"""A mode's row is its BearingState, then its probability."""


class BearingState(NamedTuple):
    """Bearing x, rate v and acceleration a, in degrees and seconds, and their covariances."""

    x: float
    v: float
    a: float
    xx: float
    xv: float
    xa: float
    vv: float
    va: float
    aa: float


class BearingFilter:
    """`agility` scales every acceleration that the object is expected to have."""

    def __init__(self, agility: float) -> None:
        self._agility = float(agility)
        self._modes = np.zeros((MODES, WEIGHT + 1))
        self._sums = np.zeros_like(self._modes)
        self._braked_deg_s2 = 0.0

    @property
    def parked(self) -> float:
        """The probability that the object stands still."""
        return float(self._modes[PARKED, WEIGHT])

    def restart(self, bearing_deg: float, noise_deg: float, doubt_deg_s: float) -> None:
        """The object is here: parked, pulling away, or moving at an unknown rate."""
        pull_away = (self._agility * PULL_AWAY_DEG_S2) ** 2
        here = BearingState(bearing_deg, 0.0, 0.0, noise_deg**2, 0.0, 0.0, 0.0, 0.0, 0.0)
        self._modes[:] = *here, _NEVER
        self._modes[PARKED, WEIGHT] = 0.15
        self._modes[SURGING] = *here._replace(aa=pull_away), 0.8
        self._modes[WEAVING] = *here._replace(vv=doubt_deg_s**2), 0.05

    def update(self, bearing_deg: float, noise_deg: float, dt_s: float) -> None:
        modes, resume_deg_s2 = self._modes, -self._braked_deg_s2
        self._sums.fill(0.0)
        _step(modes, self._sums, bearing_deg, noise_deg**2, dt_s, self._agility, resume_deg_s2)
        if modes[BRAKING, WEIGHT] > 0.5:
            self._braked_deg_s2 = float(modes[BRAKING, 2])

    def shift(self, bearing_deg: float, rate_deg_s: float) -> None:
        """The sightings so far were off by this much."""
        self._modes[:, 0] += bearing_deg
        self._modes[CRUISING:, 1] += rate_deg_s

    def doubt(self, factor: float) -> None:
        """The sightings so far were this much noisier than they were taken to be."""
        self._modes[:, 3:WEIGHT] *= factor**2

    def forecast(self, ahead_s: float) -> tuple[float, float, float]:
        """The bearing, rate and acceleration expected this long after the last sighting."""
        return _forecast(self._modes, ahead_s)


@kernel
def _step(
    modes: Array, sums: Array, seen: float, noise: float, dt: float, agility: float, resume: float
) -> None:
    for source in range(MODES):
        # Bearings count from the sighting, which keeps the sums of squares well conditioned.
        x, v, a, xx, xv, xa, vv, va, aa, weight = modes[source]
        before, stays = BearingState(x - seen, v, a, xx, xv, xa, vv, va, aa), 1.0
        for mode in range(MODES):
            chance, changed = _changed(before, source, mode, dt, agility)
            if chance > 0:
                _add(sums[mode], weight * chance, _advanced(changed, mode, dt, agility), noise)
                stays -= chance
        if source == PARKED and resume:
            resumed = BearingState(
                x - seen, v, resume, xx, xv, xa, vv, va, (RESUME_SPREAD * resume) ** 2
            )
            resumed = _advanced(resumed, SURGING, dt, agility)
            _add(sums[SURGING], weight * RESUMES_PER_S * dt, resumed, noise)
        same = _advanced(before, source, dt, agility)
        for chance, shift in (
            (max(stays, 0.05), 0.0),
            (NUDGES_PER_S * dt, NUDGE_NOISES**2 * noise),
            (LEAPS_PER_S * dt, LEAP_DEG**2 + same.x**2),
        ):
            shifted = BearingState(same.x, same.v, same.a, same.xx + shift, *same[4:])
            _add(sums[source], weight * chance, shifted, noise)
    total = 0.0
    for mode in range(MODES):
        total += sums[mode, WEIGHT]
    for mode in range(MODES):
        row = modes[mode]
        for column in range(WEIGHT):
            row[column] = sums[mode, column] / sums[mode, WEIGHT]
        for column, product in enumerate(_products(row[0], row[1], row[2])):
            row[3 + column] -= product
        row[0], row[WEIGHT] = row[0] + seen, sums[mode, WEIGHT] / total


@inner_kernel
def _changed(
    before: BearingState, source: int, mode: int, dt: float, agility: float
) -> tuple[float, BearingState]:
    """The chance of a change of mode within dt, and the estimate if it happens."""
    x, v, a, xx, xv, xa, vv, va, aa = before
    if mode == PARKED:
        mid_v, spread = v + a * dt / 2, vv + (a * dt / 2) ** 2 + 1e-6
        density = math.exp(-(mid_v**2) / 2 / spread) / math.sqrt(math.tau * spread)
        chance = PARKING_SHARE[source] * min(density * math.sqrt(a * a + aa) * dt, 1.0)
        x, xx = x - xv / spread * mid_v, xx - xv**2 / spread
        return chance, BearingState(x, 0.0, 0.0, xx, 0.0, 0.0, 0.0, 0.0, 0.0)
    if mode == SURGING:
        aa += (agility * (PULL_AWAY_DEG_S2 if source == PARKED else SURGE_DEG_S2)) ** 2
    elif mode == BRAKING:
        a, xa, va, aa = -v * BRAKING_PER_S, 0.0, 0.0, (v * BRAKING_SPREAD_PER_S) ** 2
    elif source != CRUISING and source != WEAVING:
        a, xa, va, aa = 0.0, 0.0, 0.0, (agility * CALM_DEG_S2) ** 2
    return min(CHANGES_PER_S[source, mode] * dt, 0.5), BearingState(x, v, a, xx, xv, xa, vv, va, aa)


@inner_kernel
def _advanced(before: BearingState, mode: int, dt: float, agility: float) -> BearingState:
    """F x and F P F' + Q, for an acceleration that fades and is driven by white jerk."""
    x, v, a, xx, xv, xa, vv, va, aa = before
    half, kept = dt * dt / 2, 1 / (1 + dt * ACCEL_FADE_PER_S[mode])
    jerk = agility**2 * JERK_DEG2_S5[mode] * dt
    moved_xa, moved_va = xa + dt * va + half * aa, va + dt * aa
    moved_xv = xv + dt * vv + half * va
    return BearingState(
        x + v * dt + a * half,
        v + a * dt,
        a * kept,
        xx + dt * (xv + moved_xv + CREEP_DEG2_S) + half * (xa + moved_xa) + jerk * dt**4 / 20,
        moved_xv + dt * moved_xa + jerk * dt**3 / 8,
        kept * moved_xa + jerk * dt**2 / 6,
        vv + dt * (va + moved_va) + jerk * dt**2 / 3,
        kept * moved_va + jerk * dt / 2,
        kept**2 * aa + jerk,
    )


@inner_kernel
def _add(sums: Array, weight: float, expected: BearingState, noise: float) -> None:
    """Correct an estimate by a sighting at zero, and add its weighted moments to a mode's sums."""
    x, v, a, xx, xv, xa, vv, va, aa = expected
    spread = xx + noise
    weight = weight * math.exp(-x * x / 2 / spread) / math.sqrt(spread) + _NEVER
    mean = x - xx * x / spread, v - xv * x / spread, a - xa * x / spread
    learnt, squares = _products(xx, xv, xa), _products(*mean)
    for column in range(3):
        sums[column] += weight * mean[column]
    for column, before in enumerate((xx, xv, xa, vv, va, aa)):
        sums[3 + column] += weight * (before - learnt[column] / spread + squares[column])
    sums[WEIGHT] += weight


@inner_kernel
def _products(x: float, v: float, a: float) -> tuple[float, float, float, float, float, float]:
    return x * x, x * v, x * a, v * v, v * a, a * a


@kernel
def _forecast(modes: Array, ahead_s: float) -> tuple[float, float, float]:
    bearing = rate = accel = 0.0
    for mode in range(MODES):
        x, v, a, weight = modes[mode, 0], modes[mode, 1], modes[mode, 2], modes[mode, WEIGHT]
        a /= 1 + ahead_s * (SURGE_FADE_PER_S if mode == SURGING else ACCEL_FADE_PER_S[mode])
        stops = mode == BRAKING and v * (v + a * ahead_s) < 0
        moving_s = -v / a if stops else ahead_s
        bearing += weight * (x + (v + a * moving_s / 2) * moving_s)
        rate += weight * (v + a * moving_s)
        accel += 0.0 if stops else weight * a
    return bearing, rate, accel
