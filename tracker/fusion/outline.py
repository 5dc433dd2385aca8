"""Where the object's four sides are, from the chance that each pixel is the object's."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from slewbench.tracker.fusion.features import CELL_PX
from slewbench.tracker.jit import kernel
from slewbench.tracker.types import Array, Box, Floats

SIDE_LEVEL = 0.3
"""A side encloses what is this far from the chance around the box towards the chance in it."""
SIDE_REACH = 0.4
"""How far a side is looked for, as a share of the box."""
SIDE_STEPS = 20
SHARPNESS = 100.0


class Outline(NamedTuple):
    sides: list[float]
    """How far the left, right, top and bottom lie outside the box, as shares of its size."""
    beyond: list[float]
    """The mean chance just past each side."""
    inside: float
    """The mean chance in the box."""
    around: float
    """The mean chance in a ring well clear of the box."""

    @property
    def contrast(self) -> float:
        return self.inside - self.around

    @property
    def misfit(self) -> float:
        """How far the box's sides are from the object's, in all."""
        return sum(map(abs, self.sides))


class Silhouette:
    """The chances of a patch, summed so that any rectangle costs the same."""

    def __init__(self, chances: Floats) -> None:
        self._sums = np.asarray(cv2.integral(chances, sdepth=cv2.CV_64F), np.float64)

    def outline(self, box: Box) -> Outline:
        found = np.empty(10)
        _fit(self._sums, *box, SIDE_LEVEL, found)
        values = found.tolist()
        return Outline(values[:4], values[4:8], values[8], values[9])

    def fill(self, w_px: float, h_px: float) -> Floats:
        """The mean chance in a box of this size, centred on each cell."""
        rows, columns = self._sums.shape
        means = np.empty((rows // CELL_PX, columns // CELL_PX), np.float32)
        _fill(self._sums, round(w_px / 2), round(h_px / 2), means)
        return means


@kernel
def _fill(sums: Array, half_w: int, half_h: int, means: Floats) -> None:
    per_pixel = 1 / (4 * half_w * half_h)
    for row in range(means.shape[0]):
        y = row * CELL_PX + CELL_PX // 2
        above, below = sums[max(y - half_h, 0)], sums[min(y + half_h, len(sums) - 1)]
        for column in range(means.shape[1]):
            x = column * CELL_PX + CELL_PX // 2
            left, right = max(x - half_w, 0), min(x + half_w, len(above) - 1)
            total = below[right] - below[left] - above[right] + above[left]
            means[row, column] = total * per_pixel


@kernel
def _corner(sums: Array, x: float, y: float) -> float:
    """The sum above and left of a point, which may lie between pixels or off the patch."""
    x, y = min(max(x, 0.0), sums.shape[1] - 1.001), min(max(y, 0.0), sums.shape[0] - 1.001)
    column, row = int(x), int(y)
    across, down = x - column, y - row
    upper = (1 - across) * sums[row, column] + across * sums[row, column + 1]
    lower = (1 - across) * sums[row + 1, column] + across * sums[row + 1, column + 1]
    return float((1 - down) * upper + down * lower)


@kernel
def _sum(sums: Array, x: float, y: float, w: float, h: float) -> float:
    below = _corner(sums, x + w, y + h) - _corner(sums, x, y + h)
    return below - _corner(sums, x + w, y) + _corner(sums, x, y)


@kernel
def _gain(sums: Array, x: float, y: float, w: float, h: float, side: int, share: float) -> float:
    """What the box takes in when one side moves out by a share of its size, over its area."""
    if side < 2:
        return _sum(sums, x + w if side == 1 else x - share * w, y, share * w, h) / (w * h)
    return _sum(sums, x, y + h if side == 3 else y - share * h, w, share * h) / (w * h)


@kernel
def _fit(sums: Array, x: float, y: float, w: float, h: float, level: float, found: Array) -> None:
    inside = _sum(sums, x, y, w, h) / (w * h)
    outer = _sum(sums, x - 0.75 * w, y - 0.75 * h, 2.5 * w, 2.5 * h)
    around = (outer - _sum(sums, x - 0.25 * w, y - 0.25 * h, 1.5 * w, 1.5 * h)) / (4 * w * h)
    threshold = around + level * (inside - around)
    sharpness = SHARPNESS / max(inside - around, 0.1)
    for side in range(4):
        # A soft maximum moves smoothly, and stays put where the evidence is flat.
        total, moment = 0.0, 0.0
        for step in range(-SIDE_STEPS, SIDE_STEPS + 1):
            share = SIDE_REACH * step / SIDE_STEPS
            profit = _gain(sums, x, y, w, h, side, share) - threshold * share
            weight = math.exp(sharpness * profit)
            total += weight
            moment += weight * share
        share = found[side] = moment / total
        far = _gain(sums, x, y, w, h, side, share + 0.25)
        found[4 + side] = (far - _gain(sums, x, y, w, h, side, share + 0.05)) / 0.2
    found[8], found[9] = inside, around
