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

SHIFT_GAIN = 0.5
SIZE_GAIN = 1.0
TURN_GAIN = 1.0
SIDE_GAIN = 0.5
MAX_INWARD = 0.03
MAX_OUTWARD = 0.1
"""The most that the outline pulls a side. Inwards is slow, so that an occluder outruns it."""
CLEAR_FROM = 0.5
CLEAR_SPAN = 0.3
LOOSE_MISFIT = 0.4
"""An operator's box this far from the outline was not drawn to it, and at twice this it is unused."""
MARGIN_SHARE = 0.5
"""Of the gap between the operator's box and the outline, this much is kept."""
UPRIGHT_PULL = 0.05
UPRIGHT_RAD = 0.3
"""Smaller angles, and any while the outline is clear, are pulled upright: they are mostly drift."""
OUTLINED_ABOVE = 0.4


class Framing:
    def __init__(self, first: Outline) -> None:
        self._margins = [MARGIN_SHARE * side for side in first.sides]
        self.outline_trust = 1 - ramp(first.misfit, LOOSE_MISFIT, 2 * LOOSE_MISFIT)

    def gaps(self, outline: Outline) -> list[float]:
        """How far outwards the outline would put each side."""
        return [side - margin for side, margin in zip(outline.sides, self._margins, strict=True)]

    def clarities(self, outline: Outline) -> list[float]:
        """For each side, from 0 to 1, how surely the object ends there."""
        clarities = []
        for beyond in outline.beyond:
            outside = max(beyond, outline.around)
            step = (outline.inside - outside) / (outline.inside + outside + 0.05)
            clarities.append(self.outline_trust * ramp(step, CLEAR_FROM, CLEAR_FROM + CLEAR_SPAN))
        return clarities

    def is_snug(self, outline: Outline) -> bool:
        """Whether a clear outline agrees with the box, which then cannot have drifted."""
        return sum(self.clarities(outline)) / 4 > 0.6 and max(map(abs, outline.sides)) < 0.1

    def fit(self, seen: Sighting, change: Change, trust: float, crowding: float) -> Pose:
        """In a crowd the outline may take in a neighbour, so it cannot move a side outwards."""
        x, y = SHIFT_GAIN * change.x, SHIFT_GAIN * change.y
        half_w, half_h = trust * SIZE_GAIN * change.w / 2, trust * SIZE_GAIN * change.h / 2
        sides = [half_w - x, half_w + x, half_h - y, half_h + y]
        clarities = self.clarities(seen.outline)
        for at, gap in enumerate(self.gaps(seen.outline)):
            pull = clamp(gap - sides[at], -MAX_INWARD, MAX_OUTWARD * (1 - crowding))
            sides[at] += trust * SIDE_GAIN * clarities[at] * pull

        outlined = ramp(sum(clarities) / 4, 0.0, OUTLINED_ABOVE)
        turn_rad = trust * (1 - outlined) * TURN_GAIN * change.turn_rad
        angle_rad = math.remainder(seen.pose.angle_rad + turn_rad, math.tau)
        angle_rad *= 1 - UPRIGHT_PULL * max(math.exp(-((angle_rad / UPRIGHT_RAD) ** 2)), outlined)
        x, y, w, h, _ = seen.pose.grown(sides)
        return Pose(x, y, w, h, angle_rad)
