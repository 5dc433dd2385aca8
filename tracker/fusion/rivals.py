"""Look-alikes that cannot be the object, because it could not have got to them in time.

This holds only for an object that was seen to go behind something. One that vanished between two
frames, as when the camera is knocked, may be anywhere.
"""

import math

from slewbench.tracker.fusion.appearance import Sighting
from slewbench.tracker.fusion.pose import Pose
from slewbench.tracker.types import Hint

FIRST_REACH = 0.9
REACH_PER_S = 2.0
"""How far a hidden object can stray from its expected place, in boxes."""
PART_REACH = 1.8
WHOLE_SHARE, WHOLE_MISFIT = 0.75, 0.35
"""Its nose can show past a post while its tail is still in hand, but all of it cannot."""
SAME_RIVAL = 0.8
"""In boxes, from where it was last seen."""
FOLLOW_RATE = 0.3
NAMED_WITHIN_S = 0.25
"""What first shows later than this may be the object, come out on the far side."""
SIZE_MEMORY_S = 4.0
SHUNNED_S = 10.0
"""After this the object may have left, or a rival may be it after all."""


class Rivals:
    def __init__(self) -> None:
        self._places_px: list[complex] = []
        self._since_covered_s = math.inf
        self._whole_px = 0.0
        self._is_certain = True
        """The box has not been off the object since all of it showed."""

    def advance(self, hint: Hint, size_px: float) -> None:
        self._whole_px = max(size_px, self._whole_px * math.exp(-hint.dt_s / SIZE_MEMORY_S))
        self._since_covered_s += hint.dt_s
        if self._since_covered_s > SHUNNED_S:
            self._places_px = []
        self._places_px = [place + complex(*hint.shift_px) for place in self._places_px]

    def note_covered(self) -> None:
        if self._is_certain:
            self._since_covered_s = 0.0

    def note_hidden(self) -> None:
        self._is_certain = False

    def note_clear(self) -> None:
        self._since_covered_s, self._is_certain = math.inf, True

    def near(self, pose: Pose) -> list[int]:
        """The rivals that a box may be on, by index."""
        return [
            index
            for index, place_px in enumerate(self._places_px)
            if math.hypot(*pose.offset(pose.at(place_px.real, place_px.imag))) < SAME_RIVAL
        ]

    def shuns(self, seen: Sighting, expected: Pose) -> bool:
        """Whether a good match is a rival. If so it is followed from here on."""
        candidate = seen.pose
        place_px = complex(candidate.x, candidate.y)
        if known := self.near(expected.at(candidate.x, candidate.y)):
            self._places_px[known[0]] += FOLLOW_RATE * (place_px - self._places_px[known[0]])
            return True
        is_large = candidate.size_px > WHOLE_SHARE * self._whole_px
        is_whole = is_large and seen.outline.misfit < WHOLE_MISFIT
        reach = (FIRST_REACH if is_whole else PART_REACH) + REACH_PER_S * self._since_covered_s
        # In the object's whole size: by now its box may have shrunk to the sliver that showed.
        shrunk = expected.size_px / max(self._whole_px, expected.size_px)
        is_out_of_reach = math.hypot(*expected.offset(candidate)) * shrunk > reach
        is_out_of_reach &= self._since_covered_s < NAMED_WITHIN_S
        if is_out_of_reach:
            self._places_px.append(place_px)
        return is_out_of_reach
