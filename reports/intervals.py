"""95% confidence intervals."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

TAIL = 0.025


class Estimate(NamedTuple):
    """NaN where there is too little to go on."""

    value: float
    low: float
    high: float


def proportion(passed: int, runs: int) -> Estimate:
    """Clopper and Pearson's interval, which is never too narrow, however few the runs."""
    if not runs:
        return Estimate(np.nan, np.nan, np.nan)
    low = betaincinv(passed, runs - passed + 1, TAIL) if passed else 0.0
    high = betaincinv(passed + 1, runs - passed, 1 - TAIL) if passed < runs else 1.0
    return Estimate(passed / runs, float(low), float(high))


def mean(values: Iterable[float | None]) -> Estimate:
    """Student's interval, over the values that were measured."""
    known = np.array(list(values), np.float64)
    known = known[np.isfinite(known)]
    if len(known) < 2:
        return Estimate(float(known[0]) if len(known) else np.nan, np.nan, np.nan)
    reach = stdtrit(len(known) - 1, 1 - TAIL) * known.std(ddof=1) / np.sqrt(len(known))
    return Estimate(float(known.mean()), float(known.mean() - reach), float(known.mean() + reach))
