"""The box's size, shape and angle.

Aligning close-ups works on any object, but follows its texture, which slides across an object that
turns. The outline does not drift, but needs the object's colours to stand out. So each side goes
to the outline as far as that side is clear, and otherwise where the alignment puts it.
"""

import math

from slewbench.tracker.fusion.appearance import Sighting
from slewbench.tracker.fusion.closeup import Change
from slewbench.tracker.fusion.outline import Outline
from slewbench.tracker.fusion.pose import Pose
from slewbench.tracker.fusion.ramp import ramp
from slewbench.tracker.types import clamp

SHIFT_GAIN = 0.55
SIZE_GAIN = 0.85
TURN_GAIN = 0.75
SIDE_GAIN = 0.5
MAX_INWARD = 0.03
MAX_OUTWARD = 0.1
"""The most that the outline pulls a side. Inwards is slow, so that an occluder outruns it."""
FLICKER = 0.02
"""A side that jumps by this share of the box from frame to frame pulls half as hard."""
FLICKER_RATE = 0.1
CLEAR_FROM = 0.44
CLEAR_SPAN = 0.3
LOOSE_MISFIT = 0.28
"""An operator's box this far from the outline was not drawn to it, and at twice this it is unused."""
EARNED_TRUST = 0.02
"""Regained in each frame in which the outline is clear and fits."""
SPILLED_GAP = 0.25
SPILLED_SHARE = 0.5
ASPECT_PULL = 0.004
"""Without an outline, the shape creeps back to the first: its errors would otherwise add up."""
MARGIN_SHARE = 0.5
"""Of the gap between the operator's box and the outline, this much is kept."""
UPRIGHT_PULL = 0.08
UPRIGHT_RAD = 0.3
"""Smaller angles, and any while the outline is clear, are pulled upright: they are mostly drift."""
OUTLINED_ABOVE = 0.4


class Framing:
    def __init__(self, seen: Sighting) -> None:
        first = seen.outline
        self._first_aspect = seen.pose.w / seen.pose.h
        self._margins = [MARGIN_SHARE * side for side in first.sides]
        self._last_gaps = self.gaps(first)
        self._flickers = [0.0] * 4
        self.outline_trust = 1 - ramp(first.misfit, LOOSE_MISFIT, 2 * LOOSE_MISFIT)

    def gaps(self, outline: Outline) -> list[float]:
        """How far outwards the outline would put each side."""
        return [side - margin for side, margin in zip(outline.sides, self._margins, strict=True)]

    def clarities(self, outline: Outline) -> list[float]:
        """For each side, from 0 to 1, how surely the object ends there."""
        return [
            self.outline_trust * ramp(_step(outline, beyond), CLEAR_FROM, CLEAR_FROM + CLEAR_SPAN)
            for beyond in outline.beyond
        ]

    def is_snug(self, outline: Outline) -> bool:
        """Whether a clear outline agrees with the box, which then cannot have drifted."""
        return sum(self.clarities(outline)) / 4 > 0.6 and max(map(abs, outline.sides)) < 0.1

    def fit(self, seen: Sighting, change: Change, trust: float, crowding: float) -> Pose:
        """In a crowd the outline may take in a neighbour, so it is set aside."""
        x, y = SHIFT_GAIN * change.x, SHIFT_GAIN * change.y
        half_w, half_h = trust * SIZE_GAIN * change.w / 2, trust * SIZE_GAIN * change.h / 2
        sides = [half_w - x, half_w + x, half_h - y, half_h + y]
        clarities = self.clarities(seen.outline)
        if (
            seen.outline.misfit < LOOSE_MISFIT / 2
            and _step(seen.outline, max(seen.outline.beyond)) > CLEAR_FROM
        ):
            self.outline_trust = min(self.outline_trust + EARNED_TRUST, 1.0)
        for at, gap in enumerate(self.gaps(seen.outline)):
            pull = (1 - crowding) * clamp(gap - sides[at], -MAX_INWARD, MAX_OUTWARD)
            self._flickers[at] += FLICKER_RATE * (
                abs(gap - self._last_gaps[at]) - self._flickers[at]
            )
            self._last_gaps[at] = gap
            calm = 1 / (1 + (self._flickers[at] / FLICKER) ** 2)
            clarity = clarities[at]
            if gap > SPILLED_GAP:  # its end is out of reach, so the sides beside it vouch for it
                clarity = max(
                    clarity, SPILLED_SHARE * min(clarities[2:] if at < 2 else clarities[:2])
                )
            sides[at] += trust * SIDE_GAIN * clarity * calm * pull

        outlined = ramp(sum(clarities) / 4, 0.0, OUTLINED_ABOVE)
        turn_rad = trust * (1 - outlined) * TURN_GAIN * change.turn_rad
        angle_rad = math.remainder(seen.pose.angle_rad + turn_rad, math.tau)
        angle_rad *= 1 - UPRIGHT_PULL * max(math.exp(-((angle_rad / UPRIGHT_RAD) ** 2)), outlined)
        x, y, w, h, _ = seen.pose.grown(sides)
        squeeze = (self._first_aspect * h / w) ** (ASPECT_PULL * (1 - outlined) / 2)
        return Pose(x, y, w * squeeze, h / squeeze, angle_rad)


def _step(outline: Outline, beyond: float) -> float:
    """The fall in chance across a side: 0 for none, and nearly 1 for a fall to nothing."""
    outside = max(beyond, outline.around)
    return (outline.inside - outside) / (outline.inside + outside + 0.05)
