"""How a `native` device tells that a potentiometer does not follow its motor's steps.

docs/protocol.md gives the rule, and hw/firmware/feedback.c is the same in C.
"""

import math

from slewbench.hw.protocols import native_codec as codec
from slewbench.hw.protocols.native_codec import Flag
from slewbench.tracker.types import clamp

RAIL = 256
"""A reading this near either end of the scale is taken for a broken wire."""
READINGS_TO_FAULT = 12
_AT_RAIL, _OPEN, _SLIPPED = map(int, (Flag.YAW_POT_AT_RAIL, Flag.YAW_POT_OPEN, Flag.YAW_SLIPPED))


class FeedbackCheck:
    def __init__(self, pot_per_step: int = 0, allowed: int = 0, forgiven: int = 0) -> None:
        self._pot_per_step = pot_per_step / codec.POT_PER_STEP_UNITS
        self._allowed = allowed
        self._forgiven_share = forgiven / codec.SHARE_UNITS
        self._expected = math.inf
        self._steps = self._at_rail = self._astray = 0
        self._settled = False

    def flags(self, steps: int, pot: int) -> int:
        """For this reading, as yaw's."""
        at_rail = not RAIL < pot < codec.POT_FULL_SCALE - RAIL
        if not self._pot_per_step:
            return _AT_RAIL * at_rail
        self._at_rail = self._at_rail + 1 if at_rail else 0
        if at_rail:
            return _AT_RAIL | _OPEN * (self._at_rail >= READINGS_TO_FAULT)
        return _SLIPPED * self._has_slipped(steps, pot)

    def _has_slipped(self, steps: int, pot: int) -> bool:
        moved, self._steps = (steps - self._steps) * self._pot_per_step, steps
        error = pot - (self._expected + moved)
        if not self._settled:  # until two readings agree, either may be a spike
            self._settled, self._expected = abs(error) <= self._allowed / 4, pot
            return False
        forgiven = self._forgiven_share * abs(moved)
        self._expected += moved + clamp(error, -forgiven, forgiven)
        side = (error > self._allowed) - (error < -self._allowed)
        self._astray = self._astray + side if side * self._astray > 0 else side
        return abs(self._astray) >= READINGS_TO_FAULT
