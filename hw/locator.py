"""An axis's absolute angle, from its step count and its potentiometer.

Steps are fine-grained but count from wherever the axis was at power-up. The potentiometer is
absolute but crooked: exact at its centre, and wrong by up to `linearity` of its span elsewhere.
So the angle is steps plus an offset. Controllers get the offset averaged at rest, which never
jumps. The guard gets the interval that the offset must lie in, which each reading can narrow.
"""

import math

from slewbench.hw.rig import AxisSettings
from slewbench.tracker.errors import RigFault
from slewbench.tracker.types import AxisReading

READINGS_TO_LOCATE = 8
SAMPLES_PER_READING = 16
NOISE_SIGMAS = 5.0
MAX_DISAGREEMENT_DEG = 1.5
"""Beyond the interval. Unknown backlash stays under this; a reversed or stalled axis does not."""
DISAGREEMENTS_TO_FAULT = 3


class Locator:
    def __init__(self, name: str, axis: AxisSettings) -> None:
        self._name = name
        pot = axis.potentiometer
        self._worst_bend_deg = pot.linearity * pot.span_deg
        slope = math.tau * pot.linearity  # of an error that is one smooth wave over the span
        self._bend_per_deg = slope / (1 - slope)
        noise_counts = NOISE_SIGMAS * pot.noise_counts / math.sqrt(SAMPLES_PER_READING)
        self._doubt_deg = (
            max(noise_counts, 0.5) * pot.count_deg + axis.backlash_deg + 1 / abs(axis.steps_per_deg)
        )
        self._play_deg = axis.backlash_deg + 1 / abs(axis.steps_per_deg)
        self._first_offsets_deg: list[float] = []
        self._least_deg, self._most_deg = -math.inf, math.inf
        self._disagreements = 0
        self.offset_deg = 0.0
        self._relative_deg = 0.0
        self.read_at_s = -math.inf

    @property
    def located(self) -> bool:
        return len(self._first_offsets_deg) == READINGS_TO_LOCATE

    @property
    def angle_deg(self) -> float:
        return self._relative_deg + self.offset_deg

    @property
    def between_deg(self) -> tuple[float, float]:
        """The true angle at the last reading lay between these."""
        return (
            self._relative_deg + self._least_deg - self._play_deg,
            self._relative_deg + self._most_deg + self._play_deg,
        )

    def add(self, reading: AxisReading) -> None:
        relative_deg = reading.steps_deg if reading.steps_deg is not None else reading.pot_deg
        if relative_deg is None:
            return
        self._relative_deg, self.read_at_s = relative_deg, reading.t_s
        if reading.pot_deg is None:
            return
        offset_deg = reading.pot_deg - relative_deg
        if not self.located:
            self._first_offsets_deg.append(offset_deg)
            self.offset_deg = sum(self._first_offsets_deg) / len(self._first_offsets_deg)
        bend_deg = min(self._bend_per_deg * abs(reading.pot_deg), self._worst_bend_deg)
        self._narrow(
            offset_deg - bend_deg - self._doubt_deg, offset_deg + bend_deg + self._doubt_deg
        )

    def _narrow(self, least_deg: float, most_deg: float) -> None:
        apart_deg = max(least_deg - self._most_deg, self._least_deg - most_deg)
        if apart_deg <= 0:
            self._least_deg = max(self._least_deg, least_deg)
            self._most_deg = min(self._most_deg, most_deg)
        self._disagreements = self._disagreements + 1 if apart_deg > MAX_DISAGREEMENT_DEG else 0
        if self._disagreements >= DISAGREEMENTS_TO_FAULT:
            raise RigFault(
                f"The {self._name} potentiometer disagrees with the step count by {apart_deg:.1f}° "
                "more than its tolerance: the motor is losing steps or runs the wrong way. Check "
                f"the load, and turntable.{self._name}.reversed and gear_ratio in the rig file."
            )
