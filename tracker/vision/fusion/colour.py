"""The object's colour model."""

import numpy as np

from slewbench.tracker.core.jit import kernel
from slewbench.tracker.core.types import Bins, Box, Floats, Integers
from slewbench.tracker.vision.fusion.features import BIN_COUNT, COLOUR_STRIDES, GREY_STRIDES

OBJECT_RATE, SURROUND_RATE = 0.03, 0.08  # the surround changes faster, as the object moves
SURROUND_WEIGHT = 2.5  # some background is always in the box, so a shared colour is background
SURROUND_GAP = 1.3  # in boxes, so that a part that sticks out is not learned as surround
FIRST_SHARE = 0.35  # the first frame's colours are never forgotten
PURITY = 0.7  # how far the object learns only those colours that already seem to be its own
RARE_SHARE, RARE_PROBABILITY = 2e-4, 0.2  # the prior for a colour that has hardly been seen
_RARE = np.float32(RARE_PROBABILITY * RARE_SHARE)
SPREAD_SHARE = 0.18  # of each count goes to the next bins, where a change of light may move it


class ColourModel:
    """Histograms of the object and its surround, which give each pixel a probability."""

    def __init__(self, bins: Bins, box: Box, is_colour: bool) -> None:
        self._strides = np.array(COLOUR_STRIDES if is_colour else GREY_STRIDES)
        self._first, self._surround = self._histograms(bins, box)
        self._object = self._first.copy()
        self._tabulate()

    def probabilities(self, bins: Bins) -> Floats:
        """For each pixel, the probability that it is the object's."""
        return _looked_up(self._table, bins)

    def first_probabilities(self, bins: Bins) -> Floats:
        """The same by the first frame's colours, which no drift can have changed."""
        return _looked_up(self._first_table, bins)

    def resemblance(self, bins: Bins, box: Box) -> float:
        """The Bhattacharyya coefficient of the box's colours and the object's."""
        return float(np.sqrt(self._histograms(bins, box)[0] * self._object).sum())

    def learn(self, bins: Bins, box: Box, weight: float) -> None:
        """A weight of 1 is one ordinary update."""
        inside, around = self._histograms(bins, box)
        inside *= 1 - PURITY + PURITY * self._table
        self._object += min(weight * OBJECT_RATE, 1) * (inside / inside.sum() - self._object)
        self._surround += min(weight * SURROUND_RATE, 1) * (around - self._surround)
        self._tabulate()

    def _tabulate(self) -> None:
        own: Floats = (1 - FIRST_SHARE) * self._object + FIRST_SHARE * self._first
        others: Floats = SURROUND_WEIGHT * self._surround + RARE_SHARE
        self._table: Floats = (own + _RARE) / (own + others)
        self._first_table: Floats = (self._first + _RARE) / (self._first + others)

    def _histograms(self, bins: Bins, box: Box) -> tuple[Floats, Floats]:
        """The shares of each colour in the box, whose middle counts most, and around it."""
        counts = np.full((2, BIN_COUNT), 1e-9, np.float32)
        _count(bins, *box.centre, box.w / 2, box.h / 2, SURROUND_GAP, counts)
        _spread(counts.ravel(), self._strides, SPREAD_SHARE, np.empty(counts.size, np.float32))
        counts /= counts.sum(axis=1, keepdims=True)
        return counts[0], counts[1]


def _looked_up(table: Floats, bins: Bins) -> Floats:
    probabilities = np.empty(bins.shape, np.float32)
    _look_up(table, bins.ravel(), probabilities.ravel())
    return probabilities


@kernel
def _look_up(table: Floats, bins: Bins, probabilities: Floats) -> None:
    for at in range(len(bins)):
        probabilities[at] = table[bins[at]]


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
