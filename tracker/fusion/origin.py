"""The object as the operator first showed it, to come back to when learning has gone astray.

The models learn whatever is in the box. If that comes to be an occluder or the floor, they are sure
of it, and no search is ever made. Only the first frame's colours can then tell.
"""

import copy

from slewbench.tracker.fusion.appearance import PINNED, Appearance, Sighting
from slewbench.tracker.fusion.excerpt import Excerpt
from slewbench.tracker.fusion.pose import Pose
from slewbench.tracker.fusion.rivals import Rivals
from slewbench.tracker.fusion.search import Candidate, identity, search

ESTRANGED_BELOW = 0.82
FAMILIAR_ABOVE = 0.85
"""Resemblances to the first colours. A new light lowers both, so it causes no leap."""
STILL_SCORE = 0.95
MOVING_SCORE = 1.3
"""The least score that wins against a box that stands still, as scenery does, or that moves."""
SCORE_MARGIN, RESEMBLANCE_MARGIN = 0.2, 0.08
"""Another place must be this much better than the tracked one, in both."""
FRAMES_PER_CHECK = 5
PATIENT_CHECKS = 3
"""Something that passes in front of the object estranges it too, but briefly."""


class Origin:
    def __init__(self, appearance: Appearance) -> None:
        self._appearance = copy.deepcopy(appearance)
        self._frames = self._attempts = self._estranged_checks = 0
        self._least_score = MOVING_SCORE
        self.is_due = False
        """The next frame should be searched."""

    def check(self, seen: Sighting, is_moving: bool) -> None:
        self._frames += 1
        if self._appearance.is_colour and self._frames % FRAMES_PER_CHECK == 0:
            is_estranged = self._appearance.resemblance(seen) < ESTRANGED_BELOW
            self._estranged_checks = self._estranged_checks + 1 if is_estranged else 0
            self.is_due = self._estranged_checks > PATIENT_CHECKS
            self._least_score = MOVING_SCORE if is_moving else STILL_SCORE
            if self.is_due and is_moving:  # searches are costly, and this is seldom scenery
                self._estranged_checks = 0

    def rest(self) -> None:
        self._estranged_checks = 0

    def find(
        self, excerpt: Excerpt, near: Pose, rivals: Rivals
    ) -> tuple[Appearance, Candidate] | None:
        """The first models afresh, and where they fit, if they fit anywhere clearly better."""
        first = self._appearance
        like = first.views.album[0].pose.at(near.x, near.y)
        self.is_due, self._attempts = False, self._attempts + 1
        here = first.look(excerpt, near, PINNED, first.filter.weights)
        score = max(self._least_score, identity(first, here, 1.0) + SCORE_MARGIN)
        resemblance = max(FAMILIAR_ABOVE, first.resemblance(here) + RESEMBLANCE_MARGIN)
        for found in search(first, excerpt, like, self._attempts, 1.0):
            is_better = found.score > score and first.resemblance(found.seen) > resemblance
            if is_better and not rivals.near(found.seen.pose):
                return copy.deepcopy(first), found
        return None
