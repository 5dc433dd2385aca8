"""A slew on an axis whose speed table is a guess, which can be many times too slow.

It asks for the slowest speed first, and then for more only while the readings show that the axis
is turning slower than is wanted.
"""

from collections.abc import Sequence

from slewbench.tracker.types import clamp

QUICKER, SLOWER = 1.2, 0.5
RAMP_S = 0.1


class Pace:
    def __init__(self, guessed_deg_s: Sequence[float], exchange_s: float) -> None:
        """With no guessed speeds, it passes every rate as it is."""
        self._slowest_deg_s = min(guessed_deg_s, default=0.0)
        self._span_s = RAMP_S + 2 * exchange_s
        self._share = 1.0
        self._judged: tuple[float, float] | None = None

    def asked_deg_s(self, wanted_deg_s: float, angle_deg: float, now_s: float) -> float:
        if not (self._slowest_deg_s and wanted_deg_s):
            return wanted_deg_s
        if self._judged is None:
            self._share = min(self._slowest_deg_s / abs(wanted_deg_s), 1.0)
            self._judged = now_s, angle_deg
        since_s, from_deg = self._judged
        if now_s - since_s >= self._span_s:
            real_share = abs((angle_deg - from_deg) / (now_s - since_s) / wanted_deg_s)
            self._share = min(self._share / clamp(real_share, 1 / QUICKER, 1 / SLOWER), 1.0)
            self._judged = now_s, angle_deg
        return self._share * wanted_deg_s
