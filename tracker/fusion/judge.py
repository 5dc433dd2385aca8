"""How far to believe a sighting, measured against what is usual for this object."""

import math

from slewbench.tracker.fusion.appearance import Sighting
from slewbench.tracker.fusion.outline import Outline
from slewbench.tracker.fusion.ramp import ramp

USUAL_RATE = 0.04
FIRST_PEAK_SHARE = 0.5
FIRST_CONTRAST_SHARE = 0.8
"""The models fit their own first frame better than they will fit any other."""
FOUND_QUALITY = 0.7
COLOUR_WEIGHT = 0.5
CROWD_CHANCE = 0.034
"""This much more of the object's colour than usual around the box is a neighbour."""
CROWD_DISTINCTNESS = (0.25, 0.55)
"""Low, because a neighbour of the same colours is itself what lowers the distinctness."""
CROWD_FADE = 0.97
CROWD_HABIT_RATE = 0.005
TOUCH = 0.2
"""A side of the outline that leaps this far out in one frame has met a neighbour."""
SPILL = 0.12
BULGE = 0.08
MAX_OVERLAP_FRAMES = 120
"""A neighbour that has left the ring still counts while the outline bulges, up to this long."""


class Judge:
    def __init__(self, first: Sighting) -> None:
        self._peak = FIRST_PEAK_SHARE * first.peak
        self._contrast = FIRST_CONTRAST_SHARE * first.outline.contrast
        self._around = first.outline.around
        self._excess = 0.0
        self._sides = first.outline.sides
        self._frames_since_neighbour = 0

    @property
    def distinctness(self) -> float:
        """From 0 to 1, how well colour alone usually tells the object from its surround."""
        return ramp(self._contrast, 0.1, 0.5)

    @property
    def crowding(self) -> float:
        """From 0 to 1, how surely something of the same colours is beside or over the object."""
        return ramp(self._excess, CROWD_CHANCE / 2, CROWD_CHANCE) * ramp(
            self.distinctness, *CROWD_DISTINCTNESS
        )

    def quality(self, seen: Sighting) -> float:
        """About 1 for a usual sighting, and about 0.2 for background."""
        shape = min(seen.peak / max(self._peak, 0.05), 1.2)
        colour = min(seen.outline.contrast / max(self._contrast, 0.05), 1.1)
        return shape + COLOUR_WEIGHT * self.distinctness * (colour - shape)

    def watch_neighbours(self, outline: Outline) -> None:
        """A neighbour arrives from outside. What spills out of a small box is the object."""
        excess = outline.around - self._around
        self._around += (CROWD_HABIT_RATE if excess > 0 else USUAL_RATE) * excess
        bulge = max(outline.sides)
        leap = max(new - old for new, old in zip(outline.sides, self._sides, strict=True))
        self._sides = outline.sides
        if leap > TOUCH:
            excess = math.inf
        elif self._excess < CROWD_CHANCE / 2 and bulge > SPILL:
            return
        self._frames_since_neighbour = (
            0 if excess > CROWD_CHANCE else self._frames_since_neighbour + 1
        )
        overlaps = bulge > BULGE and self._frames_since_neighbour < MAX_OVERLAP_FRAMES
        held = self._excess * (1.0 if overlaps else CROWD_FADE)
        self._excess = min(max(held, excess), 1.5 * CROWD_CHANCE)

    def get_used_to(self, seen: Sighting, weight: float) -> None:
        self._peak += weight * USUAL_RATE * (seen.peak - self._peak)
        self._contrast += weight * USUAL_RATE * (seen.outline.contrast - self._contrast)

    def expect_no_more_than(self, seen: Sighting) -> None:
        """An object that is found again may be in another light, or show another side."""
        self._peak = min(self._peak, seen.peak / FOUND_QUALITY)
        self._contrast = min(self._contrast, seen.outline.contrast / FOUND_QUALITY)
