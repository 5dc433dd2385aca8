"""Exposure times without the jitter of their delivery."""

import math

from slewbench.tracker.types import clamp

MEMORY_FRAMES = 40
JITTER_SIGMAS = 3.0


class FrameClock:
    """A sensor exposes on a regular clock, so a line fitted through the times beats any one.

    The answer stays within the camera's stated jitter of the time given, which bounds the harm
    when frames are not regular after all.
    """

    def __init__(self, period_s: float, jitter_s: float) -> None:
        self._period_s = self._stated_period_s = period_s
        self._slack_s = min(JITTER_SIGMAS * jitter_s, period_s / 2)
        self._tick_s = -math.inf
        self._count = 0

    def exposure_s(self, estimated_s: float) -> float:
        gap = (estimated_s - self._tick_s) / self._period_s
        if gap > MEMORY_FRAMES:
            self._tick_s, self._count = estimated_s, 1
            return estimated_s
        frames = max(round(gap), 1)
        expected_s = self._tick_s + frames * self._period_s
        late_s = clamp(estimated_s - expected_s, -self._slack_s, self._slack_s)
        self._count = min(self._count + 1, MEMORY_FRAMES)
        self._period_s = clamp(
            self._period_s + late_s / frames * 2 / MEMORY_FRAMES**2,
            0.9 * self._stated_period_s,
            1.1 * self._stated_period_s,
        )
        self._tick_s = estimated_s - late_s * (1 - 2 / (self._count + 2))
        return self._tick_s
