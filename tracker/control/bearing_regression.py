"""How the object on one axis really moves, learnt as the run goes.

A linear predictor forecasts the bearing from the last second of its rates and of the changes in
the box's size, which lead a walker's stride and a drone's swerve. Recursive least squares fits its
weights to what then happened. So it learns how long a rate lasts, how much of a sighting is noise,
and any rhythm, such as a gait or a swaying mast.

It is an alternative to the bearing filter's forecast, and is mixed in by the share that would
lately have done best. For a car that stops and starts, that share stays small.
"""

import math

import numpy as np

from slewbench.tracker.core.jit import inner_kernel, kernel
from slewbench.tracker.core.types import Array

SPAN_S, SIZE_SPAN_S = 1.05, 0.5
LEAST_STRIDE_S, MOST_STRIDE_S, STRIDE_GROWTH = 0.02, 0.06, 1.2
"""Rates are taken over strides that lengthen with their age."""
RATE_WINDOW_S = 0.05
"""The forecast's rate is the mean over this, and a weight turns a rate into an angle by it."""
RATE_KEPT, RATE_FADE_PER_S = 0.95, 1.1
"""Before anything is learnt, the latest rate's excess over the trend is expected to last so."""
TREND_VARIANCE, RATE_VARIANCE, SIZE_VARIANCE = 0.06, 0.09, 0.4
NEW_RATE_VARIANCE, NEW_RATE_S = 0.09, 0.35
"""The weights' prior variances, with more for the newest rates."""
WEIGHT_MEMORY_S, SHARE_MEMORY_S, RESIDUAL_MEMORY_S, MISS_MEMORY_S = 25.0, 4.0, 0.8, 0.8
OVERLAP_FACTOR, OUTLIER_FACTOR = 2.9, 1.2
"""Successive errors overlap, so each teaches less than its size says. A large one, less again."""
SHARE_GAIN, SHARE_DOUBT, SHARE_FLOOR_PX = 1.7, 0.1, 0.23
ROWS = 256
"""Sightings kept, at most one each half of the least stride. That is longer than any delay."""

TIME, BEARING, SIZE, AHEAD, SHARE = range(5)
PRIOR, FILTERED, LEARNT, REGRESSORS = 5, 7, 9, 11
"""A row's columns. Each forecast is two: the bearing, and its change over the rate's window."""
NEWEST, FIRST, UNSCORED, RESIDUAL, AGREEMENT, DIFFERENCE, ERROR, MISS = range(8)
"""The tally: row numbers, then running means."""


class BearingRegression:
    """Corrects another forecast of the bearing by what it has learnt."""

    def __init__(self, frame_period_s: float) -> None:
        frames = math.ceil(LEAST_STRIDE_S / frame_period_s - 0.25)
        least_s = max(frames, 1) * frame_period_s
        lags_s, stride_s = [0.0], least_s
        while lags_s[-1] < SPAN_S:
            lags_s.append(lags_s[-1] + least_s * max(round(stride_s / least_s), 1))
            stride_s = min(stride_s * STRIDE_GROWTH, MOST_STRIDE_S)
        ages_s = np.array(lags_s[:-1])
        self._prior = np.concatenate(
            [
                [TREND_VARIANCE],
                RATE_VARIANCE + NEW_RATE_VARIANCE * np.exp(-ages_s / NEW_RATE_S),
                np.full(np.count_nonzero(ages_s < SIZE_SPAN_S), SIZE_VARIANCE),
            ]
        )
        count = len(self._prior)
        self._fit = np.zeros((count + 4, count))
        """The weights' covariance; then rows of two sets of weights, the prior, and scratch."""
        self._tally = np.zeros(MISS + 1)
        self._arrays = (
            np.zeros((ROWS, REGRESSORS + count)),
            self._fit,
            self._tally,
            np.array(lags_s),
        )
        self.forget()

    def forget(self) -> None:
        """What was learnt is void."""
        count = len(self._prior)
        self._fit[:] = self._tally[:] = 0.0
        self._fit[:count], self._fit[count + 2] = np.diag(self._prior), self._prior
        self.interrupt()

    def interrupt(self) -> None:
        """The next sighting does not follow from the last."""
        self._tally[FIRST] = self._tally[UNSCORED] = self._tally[NEWEST] + 1

    def update(
        self,
        t_s: float,
        bearing_deg: float,
        size_deg: float,
        pixel_deg: float,
        ahead_s: float,
        forecast: tuple[float, float, float],
    ) -> tuple[float, float, float, float]:
        """Take a sighting, and a forecast of the bearing, rate and acceleration for `ahead_s` on.

        Returns what to add to that bearing and to that rate, the last second's mean rate, and how
        far the corrected forecasts have lately missed, in so far as they were this predictor's.
        """
        return _update(*self._arrays, t_s, bearing_deg, size_deg, pixel_deg, ahead_s, *forecast)


@kernel
def _update(
    rows: Array,
    fit: Array,
    tally: Array,
    lags_s: Array,
    t_s: float,
    bearing: float,
    size: float,
    pixel: float,
    ahead_s: float,
    filtered: float,
    rate: float,
    accel: float,
) -> tuple[float, float, float, float]:
    newest, first, count = int(tally[NEWEST]), int(tally[FIRST]), fit.shape[1]
    # A fast camera's sightings replace the newest row until it is far enough from the one before.
    gap_s = rows[newest % ROWS, TIME] - rows[(newest - 1) % ROWS, TIME]
    if newest <= first or gap_s >= LEAST_STRIDE_S / 2:
        newest += 1
    first = max(first, newest - ROWS + 1)
    row = rows[newest % ROWS]
    row[TIME], row[BEARING], row[SIZE], row[AHEAD] = t_s, bearing, size / 2, ahead_s

    unscored = max(int(tally[UNSCORED]), first + 1)
    while unscored < newest:
        old = rows[unscored % ROWS]
        due_s = old[TIME] + old[AHEAD]
        if due_s + RATE_WINDOW_S > t_s:
            break
        reached = _at(rows, first, newest, due_s)[0]
        change = _at(rows, first, newest, due_s + RATE_WINDOW_S)[0] - reached
        dt_s = old[TIME] - rows[(unscored - 1) % ROWS, TIME]
        _learn(fit, tally, old, reached, change, dt_s, pixel)
        unscored += 1
    tally[NEWEST], tally[UNSCORED] = newest, unscored

    trend = _regressors(rows, first, newest, lags_s)
    excess, later_s = RATE_KEPT * row[REGRESSORS + 1] / RATE_WINDOW_S, ahead_s + RATE_WINDOW_S
    moved = (trend + excess / (1 + RATE_FADE_PER_S * ahead_s)) * ahead_s
    row[PRIOR] = bearing + moved
    row[PRIOR + 1] = (trend + excess / (1 + RATE_FADE_PER_S * later_s)) * later_s - moved
    row[FILTERED], row[FILTERED + 1] = filtered, (rate + accel * RATE_WINDOW_S / 2) * RATE_WINDOW_S
    for part in range(2):
        learnt = row[PRIOR + part]
        for index in range(count):
            learnt += fit[count + part, index] * row[REGRESSORS + index]
        row[LEARNT + part] = learnt
    doubt = SHARE_DOUBT * tally[ERROR] + (SHARE_FLOOR_PX * pixel) ** 2
    share = min(max(SHARE_GAIN * tally[AGREEMENT] / (tally[DIFFERENCE] + doubt), 0.0), 1.0)
    row[SHARE] = share
    return (
        share * (row[LEARNT] - filtered),
        share * (row[LEARNT + 1] - row[FILTERED + 1]) / RATE_WINDOW_S,
        trend,
        share * tally[MISS],
    )


@inner_kernel
def _at(rows: Array, first: int, newest: int, t_s: float) -> tuple[float, float]:
    """The bearing and size, straight between sightings."""
    number = newest - 1
    while number > first and rows[number % ROWS, TIME] > t_s:
        number -= 1
    before, after = rows[number % ROWS], rows[(number + 1) % ROWS]
    share = (t_s - before[TIME]) / (after[TIME] - before[TIME])
    return (
        before[BEARING] + share * (after[BEARING] - before[BEARING]),
        before[SIZE] + share * (after[SIZE] - before[SIZE]),
    )


@inner_kernel
def _regressors(rows: Array, first: int, newest: int, lags_s: Array) -> float:
    """Fill in the newest row's: the trend, each stride's rate less that, and the size's rates."""
    row, strides = rows[newest % ROWS], len(lags_s) - 1
    for column in range(REGRESSORS, len(row)):
        row[column] = 0.0
    known_s = min(row[TIME] - rows[first % ROWS, TIME], lags_s[strides])
    if known_s < lags_s[1] / 2:
        return 0.0
    trend: float = (row[BEARING] - _at(rows, first, newest, row[TIME] - known_s)[0]) / known_s
    row[REGRESSORS] = trend * RATE_WINDOW_S
    bearing, size = row[BEARING], row[SIZE]
    for stride in range(strides):
        if lags_s[stride + 1] > known_s + lags_s[1] / 4:
            break
        bearing_before, size_before = _at(rows, first, newest, row[TIME] - lags_s[stride + 1])
        scale, column = (
            RATE_WINDOW_S / (lags_s[stride + 1] - lags_s[stride]),
            REGRESSORS + 1 + stride,
        )
        row[column] = (bearing - bearing_before) * scale - row[REGRESSORS]
        if column + strides < len(row):
            row[column + strides] = (size - size_before) * scale
        bearing, size = bearing_before, size_before
    return trend


@inner_kernel
def _learn(
    fit: Array, tally: Array, row: Array, reached: float, change: float, dt_s: float, pixel: float
) -> None:
    """Score a row's forecasts by what happened, and fit the weights as a Kalman filter's state."""
    count = fit.shape[1]
    error, change_error = reached - row[FILTERED], change - row[FILTERED + 1]
    apart, change_apart = row[LEARNT] - row[FILTERED], row[LEARNT + 1] - row[FILTERED + 1]
    _smooth(tally, AGREEMENT, error * apart + change_error * change_apart, dt_s / SHARE_MEMORY_S)
    _smooth(tally, DIFFERENCE, apart * apart + change_apart * change_apart, dt_s / SHARE_MEMORY_S)
    _smooth(tally, ERROR, error * error + change_error * change_error, dt_s / SHARE_MEMORY_S)
    miss = math.hypot(error - row[SHARE] * apart, change_error - row[SHARE] * change_apart)
    _smooth(tally, MISS, miss, dt_s / MISS_MEMORY_S)

    residual, change_residual, spread = reached - row[PRIOR], change - row[PRIOR + 1], 0.0
    prior, gains = fit[count + 2], fit[count + 3]
    for index in range(count):
        gain, regressor = 0.0, row[REGRESSORS + index]
        for other in range(count):
            gain += fit[index, other] * row[REGRESSORS + other]
        gains[index] = gain
        spread += gain * regressor
        residual -= fit[count, index] * regressor
        change_residual -= fit[count + 1, index] * regressor
    square = residual * residual + change_residual * change_residual
    _smooth(tally, RESIDUAL, square, dt_s / RESIDUAL_MEMORY_S)
    noise = OVERLAP_FACTOR * tally[RESIDUAL] + OUTLIER_FACTOR * square
    per_spread = 1 / (spread + noise * (LEAST_STRIDE_S / dt_s) ** (2 / 3) + pixel * pixel)
    # Forgetting draws the covariance back to the prior, so it stays bounded while nothing moves.
    lost = dt_s / (WEIGHT_MEMORY_S + dt_s)
    kept = (1 - lost) * (1 - lost)
    for index in range(count):
        gain = gains[index]
        for other in range(count):
            fit[index, other] = (fit[index, other] - gain * gains[other] * per_spread) * kept
        fit[index, index] += (1 - kept) * prior[index]
        fit[count, index] = (fit[count, index] + gain * per_spread * residual) * (1 - lost)
        fit[count + 1, index] += gain * per_spread * change_residual
        fit[count + 1, index] *= 1 - lost


@inner_kernel
def _smooth(tally: Array, index: int, sample: float, share: float) -> None:
    tally[index] += (sample - tally[index]) * min(share, 1.0)
