"""Heads that take speed indices: what each index really gives, and rates between two of them.

A table that was not measured can be ten times out, so it is learnt from the readings. The logs of
the speeds are a Gaussian process about the nominal table, updated as a Kalman filter. An index is
used only once its upper confidence bound is within the limit, so the head works up to full speed.
A likelihood ratio weighs that against the nominal table being right, which then stays in use.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence

import numpy as np

from slewbench.hw.motion_model import REST, Speed
from slewbench.tracker.core.types import Array, clamp

REST_SHARE = 0.15
"""Of the slowest speed. Smaller rates are dropped: added up, they would each become a nudge that
overshoots, and the head would hunt round a parked object for ever."""
SCALE_SIGMA, LINEAR_SIGMA, TILT_SIGMA, BEND_SIGMA, INDEX_SIGMA = 1.0, 0.8, 0.3, 0.25, 0.01
"""The prior, in natural logs: of the whole table; of how far it is from its nominal shape towards
even spacing; of its slope; of smooth departures over a factor of e in speed; and of one index."""
DRIFT_SIGMA = 0.003
"""From one measurement to the next, so that old ones fade."""
BOUND_SIGMAS, AGREED_BOUND_SIGMAS, OUTLIER_SIGMAS = 3.0, 0.5, 3.0
NOMINAL_SIGMA = 0.04
"""A table this near the truth counts as right."""
GIVEN_LOG_ODDS, REFUTED_LOG_ODDS, MAX_LOG_ODDS, MAX_EVIDENCE = 7.0, -1.5, 9.0, 3.5
MEASURED_SIGMA, LIMIT_SIGMA, TRIED_DEG = 0.15, 0.4, 3.0


class SpeedTable:
    """One axis's speeds. `speeds_deg_s` are the best estimates, and `bounds_deg_s` the most."""

    def __init__(self, nominal_deg_s: Sequence[float], max_rate_deg_s: float, given: bool) -> None:
        """A table that is `given` is trusted until the readings refute it."""
        self.nominal_deg_s = tuple(nominal_deg_s)
        self._max_rate_deg_s, self._given = max_rate_deg_s, given
        self._log_nominal = logs = np.log(nominal_deg_s)
        self._mean = logs.copy()
        linear = logs[0] + np.log(np.arange(1, len(logs) + 1)) - logs
        shapes = np.array([SCALE_SIGMA + 0 * logs, LINEAR_SIGMA * linear, TILT_SIGMA * logs])
        shapes[2] -= shapes[2, 0]
        apart = math.sqrt(3) * np.abs(logs[:, None] - logs)
        self._bends = (1 + apart) * np.exp(-apart)  # the Matérn 3/2 kernel
        self._covariance = shapes.T @ shapes + BEND_SIGMA**2 * self._bends
        self._covariance += INDEX_SIGMA**2 * np.eye(len(logs))
        self._travel_deg = np.zeros(len(logs))
        self._log_odds = GIVEN_LOG_ODDS if given else 0.0
        """That the nominal table is right."""
        self._residual_deg_s = 0.0
        self._update()

    @property
    def refuted(self) -> bool:
        return self._log_odds < REFUTED_LOG_ODDS

    @property
    def surely_wrong(self) -> bool:
        return self._log_odds == -MAX_LOG_ODDS

    @property
    def too_fast(self) -> bool:
        """Even the slowest speed is surely over the limit."""
        least = self._mean[0] - BOUND_SIGMAS * math.sqrt(self._covariance[0, 0])
        return self.surely_wrong and least > math.log(self._max_rate_deg_s)

    def pick(self, rate_deg_s: float, top_deg_s: float, nominal_too: bool = False) -> Speed:
        """Alternates between the speeds either side of a rate, so that their mean is that rate.

        None may exceed `top_deg_s`; with `nominal_too`, by the nominal table either.
        """
        usable = bisect_right(self.bounds_deg_s, top_deg_s)
        if nominal_too:
            usable = min(usable, bisect_right(self.nominal_deg_s, top_deg_s))
        speeds, sign = (0.0, *self.speeds_deg_s[:usable]), math.copysign(1.0, rate_deg_s)
        if not usable or abs(rate_deg_s) < REST_SHARE * speeds[1]:
            self._residual_deg_s = 0.0
            return REST
        picked = bisect_right(speeds, abs(rate_deg_s)) - 1
        if speeds[picked] != abs(rate_deg_s):
            slower, faster = speeds[picked], speeds[min(picked + 1, usable)]
            wanted = abs(rate_deg_s) + sign * self._residual_deg_s
            picked += faster > slower and wanted > (slower + faster) / 2
            gap = faster - slower
            self._residual_deg_s = sign * clamp(wanted - speeds[picked], -gap, gap)
        if not picked:
            return REST
        return Speed(sign * speeds[picked], self.bounds_deg_s[picked - 1], picked - 1)

    def measure(self, legs: Mapping[Speed, float], ratio: float, sigma: float) -> None:
        """The axis went `ratio` times as far as these legs should have taken it.

        `sigma` is the standard deviation of the ratio's log.
        """
        weights, measured = self._shares(legs)
        measured += math.log(ratio)
        self._travel_deg += np.abs(weights * sum(legs.values()))
        self._covariance += DRIFT_SIGMA**2 * self._bends
        error, noise = measured - float(weights @ self._mean), sigma**2
        variance = float(weights @ self._covariance @ weights)
        evidence = _log_density(
            measured - float(weights @ self._log_nominal), noise + NOMINAL_SIGMA**2
        ) - _log_density(error, noise + variance + NOMINAL_SIGMA**2)
        self._log_odds += clamp(evidence, -MAX_EVIDENCE, MAX_EVIDENCE)
        self._log_odds = clamp(self._log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)
        # A surprise that is slow may be a jam or a lost command. One that is fast must be heeded.
        if (surprise := (error / OUTLIER_SIGMAS) ** 2 - variance - noise) > 0:
            if error > 0:
                self._covariance += surprise * np.diag(weights**2) / (weights @ weights) ** 2
            else:
                noise += OUTLIER_SIGMAS**2 * surprise
        self._correct(weights, error, noise)

    def limit(self, legs: Mapping[Speed, float], ratio: float) -> None:
        """The axis went less than `ratio` times as far as these legs should have taken it."""
        weights, modelled = self._shares(legs)
        likely = modelled + max(math.log(ratio) - BOUND_SIGMAS * LIMIT_SIGMA, 0.0)
        error, shared = likely - float(weights @ self._mean), self._covariance @ weights
        if weights @ shared > LIMIT_SIGMA**2 / 2:
            self._correct(weights, error, LIMIT_SIGMA**2)
        elif error < 0:  # a tighter limit lowers the speeds, and makes them no surer
            self._mean += error * shared / (weights @ shared)
            self._update()

    def rescale(self, factor: float) -> None:
        """All that was measured was too small by this factor."""
        self._mean += math.log(factor)
        weights = self._weights()
        agrees = abs(weights @ (self._mean - self._log_nominal)) < NOMINAL_SIGMA
        self._log_odds = max(self._log_odds, 0.0) if agrees else -MAX_EVIDENCE
        self._update()

    def _shares(self, legs: Mapping[Speed, float]) -> tuple[Array, float]:
        """Each index's share of the travel, and the mean log of the speeds that were assumed."""
        weights, total_deg, assumed = np.zeros(len(self._mean)), sum(legs.values()), 0.0
        for speed, moved_deg in legs.items():
            weights[speed.table_index] += moved_deg / total_deg
            assumed += moved_deg / total_deg * math.log(abs(speed.rate_deg_s))
        return weights, assumed

    def _correct(self, weights: Array, error: float, noise: float) -> None:
        shared = self._covariance @ weights
        gain = shared / (weights @ shared + noise)
        self._mean += gain * error
        self._covariance -= np.outer(gain, shared)
        self._update()

    def _weights(self) -> Array:
        """Each index's share of the travel that has been measured."""
        travel_deg = self._travel_deg + 1e-9
        return np.asarray(travel_deg / travel_deg.sum())

    def _update(self) -> None:
        nominal, sigmas = np.array(self.nominal_deg_s), np.sqrt(np.diag(self._covariance))
        weights, measured = self._weights(), bool(self._travel_deg.any())
        self.shortfall = math.exp(
            measured * weights @ (self._log_nominal - self._mean)
            + measured * math.sqrt(weights @ self._covariance @ weights)
        )
        """How many times faster than the readings say the nominal table would have the axis go."""
        speeds = np.maximum.accumulate(np.exp(self._mean)) if self.refuted else nominal
        if self._given and not (self.refuted and measured):
            bounds = speeds
        else:
            # Agreement at one index says nothing of the table's shape.
            indices = np.count_nonzero((self._travel_deg > 0) & (sigmas < 2 * MEASURED_SIGMA))
            agreement = (1 + math.exp(-self._log_odds)) ** -6 if indices > 1 else 0.0
            width = BOUND_SIGMAS + agreement * (AGREED_BOUND_SIGMAS - BOUND_SIGMAS)
            bounds = np.exp(self._mean + width * sigmas - agreement * NOMINAL_SIGMA)
            # Whatever the doubt, the next index can be tried if even spacing would allow it.
            steps = np.maximum(nominal[1:] / nominal[:-1], 1 + 1 / np.arange(1, len(nominal)))
            nexts = np.maximum(bounds[:-1] * steps, bounds[:-1] + np.diff(speeds, prepend=0)[:-1])
            untried = (sigmas[:-1] < MEASURED_SIGMA) & (self._travel_deg[1:] < TRIED_DEG)
            bounds[1:] = np.minimum(bounds[1:], np.where(untried, nexts, np.inf))
            bounds = np.maximum.accumulate(np.maximum(bounds, speeds))
            bounds[0] = min(bounds[0], self._max_rate_deg_s)  # or nothing could be measured
        self.speeds_deg_s: list[float] = speeds.tolist()
        self.bounds_deg_s: list[float] = bounds.tolist()


def _log_density(error: float, variance: float) -> float:
    return -(error**2 / variance + math.log(variance)) / 2
