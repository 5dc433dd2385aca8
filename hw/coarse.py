"""Smooth following on a head that has only some speeds."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from slewbench.tracker.types import clamp

REST_SHARE = 0.15
"""Of the slowest speed. Smaller rates are dropped: added up, they would each become a nudge that
overshoots, and the head would hunt round a parked object for ever."""


class SpeedPicker:
    """Alternates between the speeds either side of a rate, so that their mean is that rate."""

    def __init__(self, speeds_deg_s: Sequence[float]) -> None:
        self._speeds_deg_s = (0.0, *speeds_deg_s)
        self._owed_deg_s = 0.0

    def pick(self, rate_deg_s: float, top_deg_s: float) -> float:
        """Never faster than `top_deg_s`, which is the most that the guard allows this way."""
        speeds, sign = self._speeds_deg_s, math.copysign(1.0, rate_deg_s)
        if abs(rate_deg_s) < REST_SHARE * speeds[1]:
            self._owed_deg_s = 0.0
            return 0.0
        index = bisect_right(speeds, abs(rate_deg_s))
        slower = speeds[index - 1]
        faster = speeds[index] if index < len(speeds) and speeds[index] <= top_deg_s else slower
        if slower == abs(rate_deg_s):
            return rate_deg_s
        wanted = abs(rate_deg_s) + sign * self._owed_deg_s
        picked = faster if wanted > (slower + faster) / 2 else slower
        self._owed_deg_s = sign * clamp(wanted - picked, slower - faster, faster - slower)
        return sign * picked + 0.0
