"""Neighbours in the object's colours: whether one has touched it, and what room they leave.

The object's colours make blobs. The object grows smoothly as it turns or nears, but a neighbour's
blob joins its own all at once, and later leaves all at once. Between the two, the outline is not
the object's alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from slewbench.tracker.fusion.appearance import Sighting, in_patch
from slewbench.tracker.fusion.features import CELL_PX
from slewbench.tracker.fusion.fourier import CELLS
from slewbench.tracker.jit import kernel
from slewbench.tracker.types import Box, Integers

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
    on_scenery: bool
    """The object's blob runs out of the window on two sides, so most of it is not the object."""

    @classmethod
    def of(cls, seen: Sighting) -> "Blobs":
        outline = seen.outline
        level = outline.around + BLOB_LEVEL * outline.contrast
        coloured = seen.silhouette.fill(CELL_PX, CELL_PX) > level
        count, labels = cv2.connectedComponents(coloured.view(np.uint8))
        box = Box(*(value / CELL_PX for value in in_patch(seen.pose, seen.window)))
        tallies = np.zeros((count, 6), np.int64)
        _tally(np.asarray(labels, np.int32), *box.bounds(CELLS, CELLS), tallies)
        blobs, cells = [_Blob(*each) for each in tallies[1:].tolist()], box.w * box.h
        own = [blob for blob in blobs if blob.boxed > OWN_SHARE * cells]
        spill = sum(blob.cells - blob.boxed for blob in own) / cells
        neighbour = max((blob.cells for blob in blobs if blob not in own), default=0) / cells
        is_alone = sum(blob.cells > JOINED_AREA * cells for blob in blobs) < 2
        if not own:
            return cls(spill, neighbour, UNBOUNDED, False)
        main = max(own)
        margins = main.left, main.top, CELLS - main.right, CELLS - main.bottom
        on_scenery = margins.count(0) > 1
        room = UNBOUNDED if is_alone or on_scenery else _room(box, main)
        return cls(spill, neighbour, room, on_scenery)


class _Blob(NamedTuple):
    """In cells of the window."""

    boxed: int
    cells: int
    left: int
    top: int
    right: int
    bottom: int


@kernel
def _tally(
    labels: NDArray[np.int32],
    left: int,
    top: int,
    right: int,
    bottom: int,
    blobs: Integers,
) -> None:
    """Fills a row for each label with the fields of a _Blob."""
    blobs[:, 2:4] = CELLS
    for row in range(CELLS):
        for column in range(CELLS):
            blob = blobs[labels[row, column]]
            blob[0] += left <= column < right and top <= row < bottom
            blob[1] += 1
            blob[2], blob[3] = min(blob[2], column), min(blob[3], row)
            blob[4], blob[5] = max(blob[4], column + 1), row + 1


def _room(box: Box, blob: _Blob) -> Sequence[float]:
    across = box.x - blob.left, blob.right - box.x - box.w
    down = box.y - blob.top, blob.bottom - box.y - box.h
    sides = (across, box.w), (down, box.h)
    return [max(cells + 1, 0) / size for gaps, size in sides for cells in gaps]


class Crowd:
    """Follows the blobs from one full look to the next."""

    def __init__(self, first: Sighting) -> None:
        self.blobs = Blobs.of(first)
        self._joined_area = self._joined_s = self._snug_s = 0.0

    @property
    def has_joined(self) -> bool:
        return self._joined_area > 0

    def watch(self, seen: Sighting, dt_s: float) -> None:
        before, now = self.blobs, Blobs.of(seen)
        self.blobs, leap = now, now.spill - before.spill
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
