"""In a calm scene most frames need only the close-up, which has a fifth of the pixels.

A glance measures only the shift since the last full look. Measuring the place afresh would add
the small bias between the two methods to some frames and not others, which is jitter.
"""

from slewbench.tracker.fusion.appearance import Sighting
from slewbench.tracker.fusion.closeup import SPAN, align, close_up, no_mismatch, signature
from slewbench.tracker.fusion.excerpt import Excerpt
from slewbench.tracker.fusion.pose import Pose
from slewbench.tracker.types import Box

MIN_LIKENESS = 0.4
REPEAT_LIKENESS = 0.9
MAX_GLANCES = 2
MAX_SHIFT = 0.1


class Glance:
    def __init__(self, seen: Sighting, pose: Pose, quality: float) -> None:
        """`pose` is where the object in the sighting was finally judged to be."""
        self.quality = quality
        self._seen, self._pose = seen, pose
        self._glances = 0
        self.may_repeat = False
        """The object has hardly changed, so a glance will do for the next frame too."""

    def window(self, expected: Pose) -> Box:
        return self._cut(expected).scaled(SPAN, SPAN).upright()

    def locate(self, excerpt: Excerpt, expected: Pose) -> tuple[float, float] | None:
        """The object's centre, or None if it is not there."""
        cut = self._cut(expected)
        view = close_up(excerpt, cut)
        likeness = float(signature(self._seen.view) @ signature(view))
        self._glances += 1
        self.may_repeat = likeness > REPEAT_LIKENESS and self._glances < MAX_GLANCES
        if likeness < MIN_LIKENESS:
            return None
        change = align(self._seen.view, view, cut, no_mismatch(), MAX_SHIFT)
        return expected.point(change.x, change.y)

    def _cut(self, expected: Pose) -> Pose:
        """The last close-up's place, carried as far as the object should have gone."""
        last = self._seen.pose
        return last.at(last.x + expected.x - self._pose.x, last.y + expected.y - self._pose.y)
