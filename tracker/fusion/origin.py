"""The object as the operator first showed it, to come back to when learning has gone astray.

The models learn whatever is in the box. If that comes to be an occluder or the floor, they are sure
of it, and no search is ever made. Only the first frame's colours can then tell.
"""

import copy

from slewbench.tracker.fusion.appearance import Appearance, Sighting
from slewbench.tracker.fusion.excerpt import Excerpt
from slewbench.tracker.fusion.pose import Pose
from slewbench.tracker.fusion.search import Candidate, search

ESTRANGED_BELOW = 0.7
FAMILIAR_ABOVE = 0.85
"""Resemblances to the first colours. A new light lowers both, so it causes no leap."""
MIN_SCORE = 1.3
FRAMES_PER_CHECK = 5


class Origin:
    def __init__(self, appearance: Appearance) -> None:
        self._appearance = copy.deepcopy(appearance)
        self._frames = self._attempts = 0
        self.is_due = False
        """The next frame should be searched."""

    def check(self, seen: Sighting) -> None:
        self._frames += 1
        if self._appearance.is_colour and self._frames % FRAMES_PER_CHECK == 0:
            self.is_due = self._appearance.resemblance(seen) < ESTRANGED_BELOW

    def find(self, excerpt: Excerpt, near: Pose) -> tuple[Appearance, Candidate] | None:
        """The first models afresh, and where they fit, if they clearly do anywhere."""
        first = self._appearance
        like = first.views.album[0].pose.at(near.x, near.y)
        self.is_due, self._attempts = False, self._attempts + 1
        for candidate in search(first, excerpt, like, self._attempts, 1.0):
            if candidate.score > MIN_SCORE and first.resemblance(candidate.seen) > FAMILIAR_ABOVE:
                return copy.deepcopy(first), candidate
        return None
