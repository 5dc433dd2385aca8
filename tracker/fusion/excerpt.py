"""The part of a frame that one update may read, and square patches resampled from it."""

import math

import cv2
import numpy as np

from slewbench.tracker.fusion.pose import Pose
from slewbench.tracker.pixels import Levels
from slewbench.tracker.types import Bounds, Box, Image

ALIASING_STEP_PX = 3.0
"""A patch whose pixels lie further apart than this is sampled twice as finely and averaged."""


class Excerpt:
    """Every patch comes from here, so nothing outside `window` can affect the tracker."""

    def __init__(self, image: Image, window: Box | None, levels: Levels) -> None:
        self.height_px, self.width_px = image.shape[:2]
        whole = Bounds(0, 0, self.width_px, self.height_px)
        self._bounds = whole if window is None else window.bounds(self.width_px, self.height_px)
        self._pixels = levels.native(
            np.zeros((1, 1), np.uint8) if self._bounds.empty else self._bounds.crop(image)
        )

    def patch(self, region: Pose, columns: int, rows: int) -> Image:
        """`region` as rows by columns by channels. The excerpt's edge pixels go on outwards."""
        fineness = 2 if region.w * region.h > ALIASING_STEP_PX**2 * columns * rows else 1
        step_x, step_y = region.w / (fineness * columns), region.h / (fineness * rows)
        # OpenCV puts a pixel's centre at its index, half a pixel before where boxes have it.
        x, y = region.point((step_x / region.w - 1) / 2, (step_y / region.h - 1) / 2)
        left, top = x - self._bounds.left - 0.5, y - self._bounds.top - 0.5
        cos, sin = math.cos(region.angle_rad), math.sin(region.angle_rad)
        patch = cv2.warpAffine(
            self._pixels,
            np.array(((cos * step_x, -sin * step_y, left), (sin * step_x, cos * step_y, top))),
            (fineness * columns, fineness * rows),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        if fineness > 1:
            patch = cv2.resize(patch, (columns, rows), interpolation=cv2.INTER_AREA)
        return patch.reshape(rows, columns, -1)
