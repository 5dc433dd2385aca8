"""Where the head has been, and what it was really told to do."""

from collections import deque
from itertools import takewhile
from typing import NamedTuple

from slewbench.tracker.types import STILL, Reading, YawPitch

KEPT = 1024
"""Entries kept: over the longest camera latency at the fastest link."""
MAX_EXTRAPOLATION_S = 0.5


class Fix(NamedTuple):
    """A reading, and the best absolute angles that follow from it."""

    reading: Reading
    angles_deg: YawPitch


class Command(NamedTuple):
    t_s: float
    rates_deg_s: YawPitch
    """As sent to the head."""
    allowed_deg_s: YawPitch
    """As the guard passed them, before rounding to a speed that the head has."""


class HeadHistory:
    """Recent fixes and commands, oldest first."""

    def __init__(self) -> None:
        self.fixes: deque[Fix] = deque(maxlen=KEPT)
        self.commands: deque[Command] = deque(maxlen=KEPT)

    @property
    def rates_deg_s(self) -> YawPitch:
        """The last rates sent."""
        return self.commands[-1].rates_deg_s if self.commands else STILL

    def commands_after(self, t_s: float) -> list[Command]:
        """Oldest first."""
        return list(takewhile(lambda each: each.t_s > t_s, reversed(self.commands)))[::-1]

    def fixes_after(self, axis: int, t_s: float) -> list[Fix]:
        """Those that read this axis after a time, oldest first."""
        return list(takewhile(lambda fix: fix.reading[axis].t_s > t_s, reversed(self.fixes)))[::-1]

    def angles_at(self, t_s: float) -> YawPitch:
        """Interpolated between fixes; after the last, carried on at the last rate seen."""
        return YawPitch(self._angle_at(0, t_s), self._angle_at(1, t_s))

    def _angle_at(self, axis: int, t_s: float) -> float:
        newest_first = reversed(self.fixes)
        later = next(newest_first)
        for earlier in newest_first:
            from_s, to_s = earlier.reading[axis].t_s, later.reading[axis].t_s
            if from_s <= t_s and from_s < to_s:
                share = (min(t_s, to_s + MAX_EXTRAPOLATION_S) - from_s) / (to_s - from_s)
                from_deg = earlier.angles_deg[axis]
                return from_deg + share * (later.angles_deg[axis] - from_deg)
            later = earlier
        return later.angles_deg[axis]
