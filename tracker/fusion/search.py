"""Looking for an object that is not where it was expected, a bounded amount in each frame.

Each attempt takes one remembered look, as it was or mirrored, over one region. The filter and the
colours each propose their best places, and every proposal is then examined as closely as a tracked
frame would be.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from scipy import fft

from slewbench.tracker.fusion.appearance import COLOUR_SHARE, PINNED, Appearance, Sighting
from slewbench.tracker.fusion.correlation import mirrored
from slewbench.tracker.fusion.excerpt import Excerpt
from slewbench.tracker.fusion.features import CELL_PX
from slewbench.tracker.fusion.fourier import CELLS, Spectrum
from slewbench.tracker.fusion.outline import Silhouette
from slewbench.tracker.fusion.pose import Pose
from slewbench.tracker.fusion.ramp import ramp
from slewbench.tracker.types import Floats, clamp

MAX_REGION_CELLS = 72
"""The side of the region, which bounds the time of an attempt."""
ZOOMS = (1.0, 1.0, 1.0, 0.7, 1.0, 1.4, 1.0)
"""Seven, so that each comes round with every look, side and region."""
PROPOSALS_EACH = 2
APART_CELLS = 6
OUTLINE_FITS = 3
RESEMBLANCE_WEIGHT = 0.5
SAME_COLOURS_FROM = 0.8
SAME_COLOURS_WEIGHT = 0.5
"""Background seldom has all of an object's colours, so these can vouch for a side not yet seen."""
PEAK_WEIGHT = 1.8
MISFIT_WEIGHT = 0.5
MAX_MISFIT = 0.6
USUAL_MISFIT = 0.4
ODD_STRETCH = 2.2
"""A shape further than this from the first is more likely a sliver of the object than all of it."""
FAR_PENALTY = 0.3
REACH_PER_ATTEMPT = 0.05
"""In boxes. A place much further than the object can have got pays the whole penalty."""
_SCATTER = (0.7548777, 0.5698403)
"""Multiples of these, less their whole parts, cover a square evenly."""


class Candidate(NamedTuple):
    score: float
    seen: Sighting
    weights: Spectrum


def identity(appearance: Appearance, seen: Sighting, outline_trust: float) -> float:
    """How surely this is the object: mostly under 0.7 for background, and over 1 for the object."""
    misfit = min(seen.outline.misfit, MAX_MISFIT)
    resemblance = appearance.resemblance(seen)
    same_colours = ramp(resemblance, SAME_COLOURS_FROM, 1.0) if appearance.is_colour else 0.0
    return (
        appearance.views.recognition(seen.view)
        + RESEMBLANCE_WEIGHT * resemblance
        + SAME_COLOURS_WEIGHT * same_colours * outline_trust
        + PEAK_WEIGHT * seen.peak
        - MISFIT_WEIGHT * (USUAL_MISFIT + outline_trust * (misfit - USUAL_MISFIT))
    )


def search(
    appearance: Appearance, excerpt: Excerpt, expected: Pose, attempt: int, outline_trust: float
) -> list[Candidate]:
    """The candidates of one attempt, best first. Attempts count from 0."""
    like, weights = expected, appearance.filter.weights
    if attempt % 2:
        album = appearance.views.album
        _, like, weights = album[int(attempt // 2 * _SCATTER[1] % 1 * len(album))]
    if attempt % 4 >= 2:
        like, weights = like._replace(angle_rad=-like.angle_rad), mirrored(weights)
    zoom = ZOOMS[attempt % len(ZOOMS)]
    x, y = expected.x, expected.y
    if attempt % 3 == 2:
        x = attempt * _SCATTER[0] % 1 * excerpt.width_px
        y = attempt * _SCATTER[1] % 1 * excerpt.height_px

    reach_px = (1 + REACH_PER_ATTEMPT * attempt) * expected.size_px
    first, candidates = appearance.views.album[0].pose, []
    for pose in _proposals(appearance, excerpt, like.at(x, y).scaled(zoom, zoom), weights):
        seen = appearance.look(excerpt, pose, PINNED, weights)
        away = (math.dist(seen.pose[:2], expected[:2]) / reach_px) ** 2
        score = identity(appearance, seen, outline_trust) - FAR_PENALTY * away / (1 + away)
        stretch = abs(math.log(pose.w / pose.h * first.h / first.w))
        score -= ramp(stretch, math.log(ODD_STRETCH), math.log(2 * ODD_STRETCH))
        candidates.append(Candidate(score, seen, weights))
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _proposals(
    appearance: Appearance, excerpt: Excerpt, like: Pose, weights: Spectrum
) -> Iterator[Pose]:
    across, down = appearance.box_cells
    x, columns = _extent(like.x, like.w, across, excerpt.width_px)
    y, rows = _extent(like.y, like.h, down, excerpt.height_px)
    region = like.at(x, y).scaled(columns / across, rows / down)
    cells, bins = appearance.describe(excerpt, region, columns, rows)
    silhouette = Silhouette(appearance.colours.chances(bins))
    w_px, h_px = across * CELL_PX, down * CELL_PX
    blobs = silhouette.fill(0.8 * w_px, 0.8 * h_px) - silhouette.fill(1.8 * w_px, 1.8 * h_px)
    shapes = appearance.filter.scan(weights, cells) + COLOUR_SHARE * blobs
    for scores, fits in ((shapes, 0), (blobs, OUTLINE_FITS)):
        for row, column in _peaks(scores):
            spot = Pose((column + 0.5) * CELL_PX, (row + 0.5) * CELL_PX, w_px, h_px)
            for _ in range(fits):
                spot = spot.grown(silhouette.outline(spot.upright()).sides)
            place = region.point(spot.x / CELL_PX / columns - 0.5, spot.y / CELL_PX / rows - 0.5)
            yield like.at(*place).scaled(spot.w / w_px, spot.h / h_px)


def _extent(near_px: float, box_px: float, box_cells: float, picture_px: int) -> tuple[float, int]:
    """Along one axis, the middle and the cells of a region that spends little off the picture."""
    cell_px, overhang_px = box_px / box_cells, box_px / 2
    wanted = clamp(round((picture_px + overhang_px) / cell_px), CELLS, MAX_REGION_CELLS)
    cells = fft.next_fast_len(wanted, real=True)
    half_px = min(cells * cell_px - overhang_px, picture_px) / 2
    return clamp(near_px, half_px, picture_px - half_px), cells


def _peaks(scores: Floats) -> Iterator[tuple[int, int]]:
    for _ in range(PROPOSALS_EACH):
        row, column = divmod(int(scores.argmax()), scores.shape[1])
        yield row, column
        top, left = max(row - APART_CELLS, 0), max(column - APART_CELLS, 0)
        scores[top : row + APART_CELLS + 1, left : column + APART_CELLS + 1] = -1
