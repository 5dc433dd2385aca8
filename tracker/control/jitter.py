"""Jitter in when frames arrive and in where the box is, measured as the run goes."""

import math
from collections import deque

from slewbench.tracker.core.types import clamp

CLOCK_MEMORY_FRAMES = 40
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
        if gap > CLOCK_MEMORY_FRAMES:
            self._tick_s, self._count = estimated_s, 1
            return estimated_s
        frames = max(round(gap), 1)
        expected_s = self._tick_s + frames * self._period_s
        late_s = clamp(estimated_s - expected_s, -self._slack_s, self._slack_s)
        self._count = min(self._count + 1, CLOCK_MEMORY_FRAMES)
        self._period_s = clamp(
            self._period_s + late_s / frames * 2 / CLOCK_MEMORY_FRAMES**2,
            0.9 * self._stated_period_s,
            1.1 * self._stated_period_s,
        )
        self._tick_s = estimated_s - late_s * (1 - 2 / (self._count + 2))
        return self._tick_s


NOISE_MEMORY_FRAMES = 40
OUTLIER_SIGMAS = 3.0
STRIDE_S = 0.08
JOLT_FROM_SCATTERS, JOLT_WEIGHT, JOLT_MEMORY_S = 4.0, 4.0, 0.3


class NoiseEstimator:
    """How much of what a tracker reports is not worth following, measured from its own bearings.

    The third difference of a smooth bearing is nearly zero, so what is left of it is noise. From
    frame to frame it shows the tracker's scatter. Over longer strides it also shows jolts that are
    beyond the head's acceleration, which the head would only magnify by chasing them.
    """

    def __init__(
        self, first_deg: float, least_deg: float, frame_period_s: float, accel_deg_s2: float
    ) -> None:
        self.scatter_deg = self.total_deg = max(first_deg, least_deg)
        """The first from frame to frame, the second with any jolt."""
        self.least_deg = least_deg
        self._stride = round(STRIDE_S / frame_period_s)
        self._recent_deg: deque[float] = deque(maxlen=3 * max(self._stride, 1) + 1)
        self._followable_deg = accel_deg_s2 * (self._stride * frame_period_s) ** 2 / math.sqrt(20)
        self._jolt_deg, self._jolt_kept = 0.0, math.exp(-frame_period_s / JOLT_MEMORY_S)

    def add(self, bearing_deg: float) -> None:
        """Sightings must be evenly spaced; call `interrupt` where they are not."""
        self._recent_deg.append(bearing_deg)
        if len(self._recent_deg) > 3:
            variance = self.scatter_deg**2
            sample = min(self._roughness_deg(1) ** 2, OUTLIER_SIGMAS**2 * variance)
            variance += (sample - variance) / NOISE_MEMORY_FRAMES
            self.scatter_deg = max(math.sqrt(variance), self.least_deg)
        self._jolt_deg *= self._jolt_kept
        if self._stride > 1 and len(self._recent_deg) > 3 * self._stride:
            usual_deg = max(self._followable_deg, JOLT_FROM_SCATTERS * self.scatter_deg)
            beyond_deg = min(self._roughness_deg(self._stride) - usual_deg, usual_deg)
            self._jolt_deg = max(self._jolt_deg, beyond_deg)
        self.total_deg = self.scatter_deg + JOLT_WEIGHT * self._jolt_deg

    def interrupt(self) -> None:
        self._recent_deg.clear()

    def _roughness_deg(self, stride: int) -> float:
        """Scaled so that white noise keeps its size: 1 + 9 + 9 + 1 is 20."""
        seen = self._recent_deg
        outer, inner = seen[-1] - seen[-1 - 3 * stride], seen[-1 - stride] - seen[-1 - 2 * stride]
        return abs(outer - 3 * inner) / math.sqrt(20)
