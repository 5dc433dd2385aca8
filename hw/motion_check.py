"""Whether an axis that has no potentiometer does roughly what it is told.

Such a head's speed table may be a guess, so only gross faults count. The axis goes slowly until it
has been seen to turn the right way, which lets even a slow link stop a wrong one within 3°. If its
reading stands still, the head is paused: one that is only late or refreshed at rest then catches
up, and a stalled one does not.
"""

import math

from slewbench.hw.motion_model import MotionModel
from slewbench.hw.outliers import OVERSPEED_SHARE
from slewbench.hw.position import wrong_way
from slewbench.hw.settings.rig import AxisSettings
from slewbench.tracker.core.errors import RigFault

UNVERIFIED_DEG_S = 3.0
VERIFY_DEG = 0.5
WRONG_WAY_SHARE = 0.385
"""Of the disagreement allowed: about 0.5° the wrong way, which is 1° from what was asked."""
STILL_DEG, STALL_DEG, STALL_S, PAUSE_S = 0.1, 3.0, 1.0, 1.3
EARLY_DEG, EARLY_S, EARLY_PAUSE_S = 1.8, 0.6, 0.45
"""An axis that may be reversed, or far faster than its table, is paused sooner."""
UNSEEN_GROWTH, MAX_UNSEEN_DEG = 2.5, 20.0
"""Each time that a pause brings a new reading, the axis may go further before the next."""
SPEED_SPAN_S = 0.4


class Overspeed(RigFault):
    """An axis's readings show it to be well over its rate limit."""

    def __init__(self, message: str, axis: int, speed_deg_s: float) -> None:
        super().__init__(message, "overspeed")
        self.args, self.axis, self.speed_deg_s = (message, axis, speed_deg_s), axis, speed_deg_s


class MotionCheck:
    """Stops an axis whose readings show it reversed, stalled or too fast."""

    def __init__(
        self, name: str, axis: AxisSettings, model: MotionModel, only_counts: bool
    ) -> None:
        """A step count only echoes the commands, so it can show no reversal and no stall."""
        self.verified = self._only_counts = only_counts
        self._name, self._model, self._axis = name, model, axis
        self._unseen_deg, self._modelled_deg, self._driven_deg = STALL_DEG, model.angle_deg, 0.0
        self.forget_motion()

    def forget_motion(self) -> None:
        """After an outage, nothing is known of what was obeyed."""
        self.paused_at_s: float | None = None
        self._still = self._timed = self._first = (0.0, math.nan)
        self._asked_deg, self._paused_after_deg, self._idle_pauses = (0.0, 0.0), 0.0, 0
        """The least and most angle that the commands have led to, since the reading last moved."""
        self._most_deg = [0.0, 0.0]
        """How far the commands may have turned it down and up, to the reading's last change."""
        self._last_deg, self._fast_spans = math.nan, 0

    def read(self, angle_deg: float, t_s: float) -> None:
        """Call before the model is marked."""
        if not self.verified:
            self._check_direction(angle_deg)
        if not self._only_counts:
            self._check_stall(angle_deg, t_s)
        if angle_deg != self._last_deg:
            self._check_speed(angle_deg, t_s)
        self._last_deg = angle_deg

    def _check_direction(self, angle_deg: float) -> None:
        model = self._model
        if math.isnan(self._first[1]):
            self._first = model.angle_deg, angle_deg
        if angle_deg == self._last_deg:
            return
        self._most_deg[0] += model.down_deg
        self._most_deg[1] += model.up_deg
        asked_deg, moved_deg = model.angle_deg - self._first[0], angle_deg - self._first[1]
        if abs(moved_deg) < VERIFY_DEG or not asked_deg:
            return
        that_way_deg = OVERSPEED_SHARE * self._most_deg[moved_deg > 0]
        contrary_deg = WRONG_WAY_SHARE * self._axis.max_disagreement_deg
        if moved_deg * asked_deg > 0:
            self.verified = True
        elif abs(moved_deg) > that_way_deg + contrary_deg:
            raise wrong_way(self._name, "or the sign of its reading in turntable.options")

    def _check_stall(self, angle_deg: float, t_s: float) -> None:
        (since_s, still_deg), model = self._still, self._model
        step_deg, self._modelled_deg = model.angle_deg - self._modelled_deg, model.angle_deg
        if step_deg * model.speed.rate_deg_s > 0:  # a head may brake far harder than the model
            self._driven_deg += step_deg
        low_deg, high_deg = self._asked_deg
        self._asked_deg = min(low_deg, self._driven_deg), max(high_deg, self._driven_deg)
        asked_deg = self._asked_deg[1] - self._asked_deg[0] - self._axis.backlash_deg
        travel_deg = max(model.down_deg, model.up_deg)
        if not abs(angle_deg - still_deg) < STILL_DEG:
            if self.paused_at_s is not None and self.verified:
                self._unseen_deg = min(UNSEEN_GROWTH * self._unseen_deg, MAX_UNSEEN_DEG)
            self._still, self._asked_deg = (t_s, angle_deg), (self._driven_deg,) * 2
            self.paused_at_s, self._paused_after_deg, self._idle_pauses = None, 0.0, 0
        elif not asked_deg + self._axis.backlash_deg:
            self._still = t_s, still_deg
        elif self.paused_at_s is None:
            early = not (self.verified or self._paused_after_deg)
            unseen_deg, least_s = (EARLY_DEG, EARLY_S) if early else (self._unseen_deg, STALL_S)
            # Each pause that brings no reading shows the axis to be far slower than it might be.
            most_deg = travel_deg - self._paused_after_deg - self._axis.backlash_deg
            most_deg = max(most_deg / max(self._idle_pauses, 1), asked_deg)
            # A fine reading that creeps is up to date, and needs no pause until it looks stalled.
            creeps = angle_deg != self._last_deg and asked_deg < EARLY_DEG
            if not creeps and most_deg > unseen_deg and t_s - since_s > least_s:
                self.paused_at_s = t_s
        elif t_s - max(self.paused_at_s, model.moved_at_s) > (
            PAUSE_S if asked_deg > STALL_DEG else EARLY_PAUSE_S
        ):
            self.paused_at_s, self._paused_after_deg = None, travel_deg
            self._idle_pauses += 1
            if asked_deg > STALL_DEG:
                raise RigFault(
                    f"The {self._name} motor has stalled: it is told to turn and its angle stays "
                    f"at {angle_deg:.1f}°. Check for a jam, and that turntable.{self._name}."
                    "range_deg lies within the head's own travel.",
                    "stalled-motor",
                )

    def _check_speed(self, angle_deg: float, t_s: float) -> None:
        since_s, from_deg = self._timed
        if math.isnan(from_deg) or t_s - since_s >= SPEED_SPAN_S:
            self._timed = t_s, angle_deg
            self.speed_deg_s = abs(angle_deg - from_deg) / max(t_s - since_s, SPEED_SPAN_S)
            too_fast = self.speed_deg_s > OVERSPEED_SHARE * self._axis.max_rate_deg_s
            self._fast_spans = (self._fast_spans + 1) * too_fast

    def too_fast(self, spans: int) -> bool:
        """Over its limit in this many spans running; `speed_deg_s` is the last one's."""
        return self._fast_spans >= spans
