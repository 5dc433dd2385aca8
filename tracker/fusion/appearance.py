"""The three models of the object together: look for it near a pose, and learn from what is seen."""

import math
from typing import NamedTuple

import numpy as np

from slewbench.tracker.fusion.closeup import close_up
from slewbench.tracker.fusion.colours import Colours
from slewbench.tracker.fusion.correlation import CorrelationFilter
from slewbench.tracker.fusion.excerpt import Excerpt
from slewbench.tracker.fusion.features import CELL_PX, bins_of, cells_of, planes_of
from slewbench.tracker.fusion.fourier import CELLS, FROM_MIDDLE, Spectrum
from slewbench.tracker.fusion.outline import Outline, Silhouette
from slewbench.tracker.fusion.pose import Pose
from slewbench.tracker.fusion.views import Memory, Views
from slewbench.tracker.types import Bins, Box, Floats, clamp

BOX_CELLS = 9.7
"""The object's size in a window, whatever its size in the picture."""
MAX_STRETCH = 1.35
COLOUR_SHARE = 0.33
"""The weight of the box's mean colour chance beside the filter's response."""
RESTART_LESSONS = 2
RESTART_COLOUR_LESSONS = 4.0

_SQUARED_CELLS = (FROM_MIDDLE[1:-1, None] ** 2 + FROM_MIDDLE[1:-1] ** 2).astype(np.float32)


class Prior(NamedTuple):
    """How much a match near the expected place is preferred."""

    reach: float
    """In boxes."""
    strength: float
    """The share of its score that a far match loses."""


PINNED = Prior(0.05, 1.0)


class Sighting(NamedTuple):
    """The best match in one window."""

    pose: Pose
    peak: float
    outline: Outline
    view: Floats
    window: Pose
    spectrum: Spectrum
    bins: Bins
    silhouette: Silhouette


class Appearance:
    def __init__(self, excerpt: Excerpt, pose: Pose, is_colour: bool) -> None:
        self.is_colour = is_colour
        # A long object takes more cells along its length, and has more margin across it.
        stretch = clamp(math.sqrt(pose.w / pose.size_px), 1 / MAX_STRETCH, MAX_STRETCH)
        self.box_cells = BOX_CELLS * stretch, BOX_CELLS / stretch
        window = self.window(pose)
        cells, bins = self.describe(excerpt, window)
        self.filter = CorrelationFilter(cells, self.box_cells)
        self.colours = Colours(bins, in_patch(pose, window), is_colour)
        self.views = Views(Memory(close_up(excerpt, pose), pose, self.filter.weights))
        self._lessons = 0

    def window(self, pose: Pose) -> Pose:
        return pose.scaled(CELLS / self.box_cells[0], CELLS / self.box_cells[1])

    def describe(
        self, excerpt: Excerpt, region: Pose, columns: int = CELLS, rows: int = CELLS
    ) -> tuple[Floats, Bins]:
        planes = planes_of(excerpt.patch(region, columns * CELL_PX, rows * CELL_PX))
        return cells_of(planes), bins_of(planes, self.is_colour)

    def look(self, excerpt: Excerpt, expected: Pose, prior: Prior, weights: Spectrum) -> Sighting:
        window = self.window(expected)
        cells, bins = self.describe(excerpt, window)
        spectrum = self.filter.spectrum(cells)
        response = self.filter.response(weights, spectrum)
        silhouette = Silhouette(self.colours.chances(bins))
        fill = silhouette.fill(self.box_cells[0] * CELL_PX, self.box_cells[1] * CELL_PX)
        scores = response + COLOUR_SHARE * fill

        squared_reach = (prior.reach * BOX_CELLS) ** 2
        favour = (
            1 - prior.strength + prior.strength * squared_reach / (squared_reach + _SQUARED_CELLS)
        )
        row, column = divmod(int((scores[1:-1, 1:-1] * favour).argmax()), CELLS - 2)
        above, level, below = scores[row : row + 3, column : column + 3].tolist()
        x_cells = column + 1.5 + _vertex(*level)
        y_cells = row + 1.5 + _vertex(above[1], level[1], below[1])
        pose = expected.at(*window.point(x_cells / CELLS - 0.5, y_cells / CELLS - 0.5))
        peak, outline = (
            float(response[row + 1, column + 1]),
            silhouette.outline(in_patch(pose, window)),
        )
        view = close_up(excerpt, pose)
        return Sighting(pose, peak, outline, view, window, spectrum, bins, silhouette)

    def resemblance(self, seen: Sighting) -> float:
        """How alike in colour the sighting and the object are, from 0 to 1."""
        return self.colours.resemblance(seen.bins, in_patch(seen.pose, seen.window))

    def learn(self, seen: Sighting, pose: Pose, weight: float, haste: float) -> None:
        """`pose` is where the object was finally judged to be. `haste` speeds up the view alone."""
        self.views.learn(seen.view, seen.pose, pose, self.filter.weights, weight * haste)
        self._lessons += 1
        if self._lessons % 2:  # taking turns halves the cost, and neighbouring frames are alike
            self.colours.learn(seen.bins, in_patch(pose, seen.window), weight)
        else:
            across, down = seen.window.offset(pose)
            self.filter.learn(seen.spectrum, across * CELLS, down * CELLS, weight)

    def restart(self, excerpt: Excerpt, pose: Pose, weights: Spectrum) -> None:
        """Take up the object as it now looks, from the filter that found it."""
        window = self.window(pose)
        cells, bins = self.describe(excerpt, window)
        self.views.restart(close_up(excerpt, pose))
        self.colours.learn(bins, in_patch(pose, window), RESTART_COLOUR_LESSONS)
        self.filter.weights, spectrum = weights, self.filter.spectrum(cells)
        for _ in range(RESTART_LESSONS):
            self.filter.learn(spectrum, 0.0, 0.0, 1.0)


def in_patch(pose: Pose, window: Pose) -> Box:
    side_px = CELLS * CELL_PX
    across, down = window.offset(pose)
    w_px, h_px = pose.w / window.w * side_px, pose.h / window.h * side_px
    return Box.around((across + 0.5) * side_px, (down + 0.5) * side_px, w_px, h_px)


def _vertex(*scores: float) -> float:
    """Where a bell through three evenly spaced scores peaks, from the middle one."""
    before, middle, after = [math.log(max(score, 0.0) + 0.05) for score in scores]
    bend = 2 * middle - before - after
    return clamp((after - before) / (2 * bend), -1.0, 1.0) if bend > 1e-6 else 0.0
