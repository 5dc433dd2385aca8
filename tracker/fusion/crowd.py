"""Other things in the object's colours: whether one has touched it.

The object's colours make blobs. The object grows smoothly as it turns or nears, but a neighbour's
blob joins its own all at once, and later leaves all at once. Between the two, the outline is not
the object's alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from slewbench.tracker.fusion.appearance import Sighting, in_patch
from slewbench.tracker.fusion.features import CELL_PX
from slewbench.tracker.fusion.fourier import CELLS
from slewbench.tracker.types import Box

BLOB_LEVEL = 0.45
"""A blob is this far from the chance around the box towards the chance in it."""
OWN_SHARE = 0.08
"""A blob that fills this much of the box is the object's."""
JOINED_AREA = 0.12
PARTED_SHARE = 0.5
"""Of the area that joined, this much must be a blob of its own again."""
APART_S = 0.6
"""With nothing spilling out of the box for this long, the neighbour has gone."""
MAX_JOINED_S = 4.0
"""After this the blob is taken to be the object."""
UNBOUNDED: Sequence[float] = (math.inf,) * 4


class Blobs(NamedTuple):
    """Areas and lengths are in boxes."""

    spill: float
    """The area of the object's own blobs that is outside its box."""
    neighbour: float
    """The area of the largest other blob."""
    room: Sequence[float]
    """How far out the left, right, top and bottom can go without reaching for something else."""

    @classmethod
    def of(cls, seen: Sighting) -> "Blobs":
        outline = seen.outline
        level = outline.around + BLOB_LEVEL * outline.contrast
        coloured = seen.silhouette.fill(CELL_PX, CELL_PX) > level
        count, labels, stats, _ = cv2.connectedComponentsWithStats(coloured.view(np.uint8))
        box = Box(*(value / CELL_PX for value in in_patch(seen.pose, seen.window)))
        boxed = np.bincount(box.bounds(*labels.shape).crop(labels).ravel(), minlength=count)
        inside, areas = boxed[1:] / (box.w * box.h), stats[1:, cv2.CC_STAT_AREA] / (box.w * box.h)
        is_own, room = inside > OWN_SHARE, UNBOUNDED
        if is_own.any():
            main = Box(*stats[1 + inside.argmax(), :4].tolist())
            room = _room(box, main, is_alone=(areas > JOINED_AREA).sum() < 2)
        spill, neighbour = (areas - inside)[is_own].sum(), areas[~is_own].max(initial=0.0)
        return cls(float(spill), float(neighbour), room)


def _room(box: Box, blob: Box, is_alone: bool) -> Sequence[float]:
    """Both are in cells of the window. A blob that runs out of it twice is part scenery."""
    runs_out = blob.x == 0, blob.x + blob.w == CELLS, blob.y == 0, blob.y + blob.h == CELLS
    if sum(runs_out) > 1:
        return [0.0] * 4
    if is_alone:
        return UNBOUNDED
    across = box.x - blob.x, blob.x + blob.w - box.x - box.w
    down = box.y - blob.y, blob.y + blob.h - box.y - box.h
    sides = (across, box.w), (down, box.h)
    return [max(cells + 1, 0) / size for gaps, size in sides for cells in gaps]


class Crowd:
    def __init__(self, first: Sighting) -> None:
        self._blobs = Blobs.of(first)
        self._joined_area = self._joined_s = self._snug_s = 0.0

    @property
    def room(self) -> Sequence[float]:
        return self._blobs.room

    @property
    def has_joined(self) -> bool:
        return self._joined_area > 0

    def watch(self, seen: Sighting, dt_s: float) -> None:
        before, now = self._blobs, Blobs.of(seen)
        self._blobs, leap = now, now.spill - before.spill
        self._joined_s += dt_s
        self._snug_s = self._snug_s + dt_s if now.spill < JOINED_AREA / 2 else 0.0
        freed = min(-leap, now.neighbour - before.neighbour)
        if leap > JOINED_AREA and before.neighbour > leap / 2:
            self._joined_area, self._joined_s = max(self._joined_area, leap), 0.0
        elif (
            freed > PARTED_SHARE * self._joined_area
            or self._snug_s > APART_S
            or self._joined_s > MAX_JOINED_S
        ):
            self._joined_area = 0.0
