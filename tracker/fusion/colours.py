"""Which pixels belong to the object, judging by how often their colour is in it and around it."""

import numpy as np

from slewbench.tracker.fusion.features import BIN_COUNT, COLOUR_STRIDES, GREY_STRIDES
from slewbench.tracker.jit import kernel
from slewbench.tracker.types import Bins, Box, Floats, Integers

OBJECT_RATE = 0.025
SURROUND_RATE = 0.08
SURROUND_WEIGHT = 2.5
"""Some background is always in the box, so a colour found equally in both is background."""
SURROUND_GAP = 1.3
"""The surround starts this many boxes out, so a part that sticks out is not learned as it."""
FIRST_SHARE = 0.2
PURITY = 0.4
"""How far the object learns only those colours that already seem to be its own."""
RARE_SHARE = 2e-4
RARE_CHANCE = 0.2
"""The chance given to a colour that has hardly been seen."""
SPREAD_SHARE = 0.18
"""Of each count, this goes to the neighbouring bins, where a change of light may move it."""


class Colours:
    def __init__(self, bins: Bins, box: Box, is_colour: bool) -> None:
        self._strides = np.array(COLOUR_STRIDES if is_colour else GREY_STRIDES)
        self._first, self._surround = self._histograms(bins, box)
        self._object = self._first.copy()
        self._tabulate()

    def chances(self, bins: Bins) -> Floats:
        """For each pixel, the chance that it is the object's."""
        chances = np.empty(bins.shape, np.float32)
        _look_up(self._table, bins.ravel(), chances.ravel())
        return chances

    def resemblance(self, bins: Bins, box: Box) -> float:
        """The Bhattacharyya coefficient of the box's colours and the object's."""
        return float(np.sqrt(self._histograms(bins, box)[0] * self._object).sum())

    def learn(self, bins: Bins, box: Box, weight: float) -> None:
        """A weight of 1 is one ordinary lesson."""
        inside, around = self._histograms(bins, box)
        inside *= 1 - PURITY + PURITY * self._table
        self._object += min(weight * OBJECT_RATE, 1) * (inside / inside.sum() - self._object)
        self._surround += min(weight * SURROUND_RATE, 1) * (around - self._surround)
        self._tabulate()

    def _tabulate(self) -> None:
        own = (1 - FIRST_SHARE) * self._object + FIRST_SHARE * self._first
        either = own + SURROUND_WEIGHT * self._surround
        self._table = (own + RARE_CHANCE * RARE_SHARE) / (either + RARE_SHARE)

    def _histograms(self, bins: Bins, box: Box) -> tuple[Floats, Floats]:
        """The shares of each colour in the box, whose middle counts most, and around it."""
        counts = np.full((2, BIN_COUNT), 1e-9, np.float32)
        _count(bins, *box.centre, box.w / 2, box.h / 2, SURROUND_GAP, counts)
        _spread(counts.ravel(), self._strides, SPREAD_SHARE, np.empty(counts.size, np.float32))
        counts /= counts.sum(axis=1, keepdims=True)
        return counts[0], counts[1]


@kernel
def _look_up(table: Floats, bins: Bins, chances: Floats) -> None:
    for at in range(len(bins)):
        chances[at] = table[bins[at]]


@kernel
def _count(
    bins: Bins, x: float, y: float, half_w: float, half_h: float, gap: float, counts: Floats
) -> None:
    """One pixel in four is enough."""
    for row in range(0, bins.shape[0], 2):
        down = ((row + 0.5 - y) / half_h) ** 2
        for column in range(row // 2 % 2, bins.shape[1], 2):
            across = ((column + 0.5 - x) * (1 / half_w)) ** 2
            if max(across, down) > gap * gap:
                counts[1, bins[row, column]] += np.float32(1)
            elif max(across, down) < 1:
                counts[0, bins[row, column]] += (1 - across) * (1 - down)


@kernel
def _spread(counts: Floats, strides: Integers, share: float, given: Floats) -> None:
    for stride in strides:
        for at in range(len(counts)):
            given[at] = np.float32(share) * counts[at]
        later, from_later = counts[stride:], given[stride:]
        for at in range(len(later)):
            later[at] += given[at]
        for at in range(len(later)):
            counts[at] += from_later[at]
