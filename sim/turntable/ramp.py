"""A step generator's motion, as pieces of constant acceleration. Units are steps and seconds."""

import math
from collections.abc import Iterator
from typing import NamedTuple

_NEAR_STEPS = 1e-6


class Motion(NamedTuple):
    """A piece of motion that never changes direction."""

    start_s: float
    end_s: float
    steps: float
    rate: float
    accel: float

    def at(self, t_s: float) -> tuple[float, float]:
        """Steps and rate."""
        dt_s = t_s - self.start_s
        steps = self.steps + (self.rate + self.accel * dt_s / 2) * dt_s
        return steps, self.rate + self.accel * dt_s


class StepLimits(NamedTuple):
    low: float
    high: float
    max_rate: float
    accel: float


def ramp(
    t_s: float, steps: float, rate: float, wanted_rate: float, limits: StepLimits
) -> Iterator[Motion]:
    """Ramp to a rate and hold it, braking in time to stop at a limit. The last piece never ends."""
    accel = limits.accel
    while True:
        direction = math.copysign(1.0, rate or wanted_rate)
        speed = abs(rate)
        wanted = min(max(direction * wanted_rate, 0.0), limits.max_rate)
        room = limits.high - steps if direction > 0 else steps - limits.low
        spare = room - speed**2 / (2 * accel)
        if spare <= _NEAR_STEPS:
            end_speed = 0.0
        elif wanted <= speed:
            end_speed = wanted
        else:
            end_speed = min(wanted, math.sqrt(speed**2 + accel * spare))

        if end_speed != speed:
            duration_s = abs(end_speed - speed) / accel
            slope = direction * math.copysign(accel, end_speed - speed)
        else:
            duration_s, slope = spare / speed if speed else math.inf, 0.0
        yield Motion(t_s, t_s + duration_s, steps, rate, slope)
        if duration_s == math.inf:
            return
        t_s += duration_s
        steps += direction * (speed + end_speed) / 2 * duration_s
        rate = direction * end_speed
