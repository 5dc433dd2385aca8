"""How far to believe a sighting, measured against what is usual for this object."""

from slewbench.tracker.fusion.appearance import Sighting
from slewbench.tracker.fusion.ramp import ramp

USUAL_RATE = 0.04
FIRST_PEAK_SHARE = 0.5
FIRST_CONTRAST_SHARE = 0.8
"""The models fit their own first frame better than they will fit any other."""
FOUND_QUALITY = 0.7
COLOUR_WEIGHT = 0.5


class Judge:
    def __init__(self, first: Sighting) -> None:
        self._peak = FIRST_PEAK_SHARE * first.peak
        self._contrast = FIRST_CONTRAST_SHARE * first.outline.contrast

    @property
    def distinctness(self) -> float:
        """From 0 to 1, how well colour alone usually tells the object from its surround."""
        return ramp(self._contrast, 0.1, 0.5)

    def quality(self, seen: Sighting) -> float:
        """About 1 for a usual sighting, and about 0.2 for background."""
        shape = min(seen.peak / max(self._peak, 0.05), 1.2)
        colour = min(seen.outline.contrast / max(self._contrast, 0.05), 1.1)
        return shape + COLOUR_WEIGHT * self.distinctness * (colour - shape)

    def get_used_to(self, seen: Sighting, weight: float) -> None:
        self._peak += weight * USUAL_RATE * (seen.peak - self._peak)
        self._contrast += weight * USUAL_RATE * (seen.outline.contrast - self._contrast)

    def expect_no_more_than(self, seen: Sighting) -> None:
        """An object that is found again may be in another light, or show another side."""
        self._peak = min(self._peak, seen.peak / FOUND_QUALITY)
        self._contrast = min(self._contrast, seen.outline.contrast / FOUND_QUALITY)
