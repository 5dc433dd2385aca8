"""The object's recent look, and an album of its different looks to know it by."""

from typing import NamedTuple

import numpy as np

from slewbench.tracker.fusion.closeup import (
    Change,
    align,
    blend,
    mirrored_view,
    no_mismatch,
    signature,
)
from slewbench.tracker.fusion.correlation import mirrored
from slewbench.tracker.fusion.fourier import Spectrum
from slewbench.tracker.fusion.pose import Pose
from slewbench.tracker.types import Floats

VIEW_RATE = 0.07
ALBUM_SIZE = 24
LESSONS_PER_ALBUM_CHECK = 4
NOVEL_BELOW = 0.8
"""A look that correlates less than this with every one in the album joins it."""
ANCHOR_SHARE = 0.15
"""The nearest look in the album is mixed into the recent one, which slows drift."""
FIRST_ANCHORS_ABOVE = 0.6
MAX_CHANGE = 0.1


class Memory(NamedTuple):
    """One look, with the size that it had and the filter that found it."""

    view: Floats
    pose: Pose
    weights: Spectrum

    def mirrored(self) -> "Memory":
        """The object facing the other way."""
        pose = self.pose._replace(angle_rad=-self.pose.angle_rad)
        return Memory(mirrored_view(self.view), pose, mirrored(self.weights))


class Views:
    album: list[Memory]
    """The first is the operator's, and is never replaced."""

    def __init__(self, first: Memory) -> None:
        self.album = [first]
        self._signatures = np.zeros((ALBUM_SIZE, first.view.size), np.float32)
        self._signatures[0] = signature(first.view)
        self._matched_at = [0] * ALBUM_SIZE
        self._lessons = 0
        self.restart(first.view)

    def restart(self, view: Floats) -> None:
        self._recent, self._anchor, self._mismatch = view.copy(), view, no_mismatch()

    def recognition(self, view: Floats) -> float:
        """The best correlation with any look or its mirror image."""
        known = self._signatures[: len(self.album)]
        return max(float((known @ signature(each)).max()) for each in (view, mirrored_view(view)))

    def change(self, view: Floats, pose: Pose) -> Change:
        """How the object in `view` differs in place, size and angle from its recent look."""
        expected = self._recent + ANCHOR_SHARE * (self._anchor - self._recent)
        return align(expected, view, pose, self._mismatch, MAX_CHANGE)

    def learn(
        self, view: Floats, cut_for: Pose, pose: Pose, weights: Spectrum, weight: float
    ) -> None:
        blend(self._recent, view, Change.between(cut_for, pose), pose, min(weight * VIEW_RATE, 1))
        self._lessons += 1
        if self._lessons % LESSONS_PER_ALBUM_CHECK == 0:
            self._file(Memory(self._recent.copy(), pose, weights))

    def _file(self, memory: Memory) -> None:
        """Keep a novel look, in place of the one that has gone unmatched for longest."""
        own = signature(memory.view)
        scores = self._signatures[: len(self.album)] @ own
        slot = int(scores.argmax())
        if scores[slot] >= NOVEL_BELOW:
            self._anchor = self.album[slot].view
        else:
            slot = min(range(1, ALBUM_SIZE), key=self._matched_at.__getitem__)
            self.album[slot : slot + 1] = [memory]
            self._signatures[slot] = own
        self._matched_at[slot] = self._lessons
        if scores[0] > FIRST_ANCHORS_ABOVE:
            self._anchor = self.album[0].view
