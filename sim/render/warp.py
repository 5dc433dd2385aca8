"""The still part of a frame: a source picture seen through the lens, the shutter and the head."""

import math
from typing import Protocol

import numpy as np

from slewbench.sim.render import lanes
from slewbench.sim.render import warp_kernels as kernels
from slewbench.sim.render.view import View
from slewbench.sim.render.warp_kernels import CELL_PX, Pixels
from slewbench.tracker.core.lens import Lens
from slewbench.tracker.core.types import Bounds, clamp

MAX_STREAK_PX = 64.0
MARGIN_PX = 32
"""Drawn beyond the picture's edge, to feed half of the longest streak."""


class Source(Protocol):
    """A picture in which `origin_px` is the direction straight ahead."""

    flat: bool
    """A picture placed straight ahead, or else a panorama, which wraps."""
    focal_px: float
    origin_px: tuple[float, float]

    def pixels(self, extent: tuple[float, float, float, float]) -> Pixels:
        """The picture, valid at least from (left, top) to (right, bottom)."""


class Warp:
    """Resamples a source through one lens."""

    def __init__(self, lens: Lens) -> None:
        x_px, y_px = (
            np.arange(-MARGIN_PX, side + MARGIN_PX + CELL_PX, CELL_PX) + 0.5
            for side in (lens.width_px, lens.height_px)
        )
        self._lens, self._nodes_px = lens, np.array(np.meshgrid(x_px, y_px))
        self._rays = np.stack(lens.ray(*self._nodes_px), axis=-1)

    def draw(self, source: Source, view: View, bounds: Bounds, polar: bool = False) -> Pixels:
        """A `polar` source is a panorama on its side, centred on the pole that the view is near."""
        streak_px = view.focal_px * view.exposure_s
        dx = clamp(
            view.yaw_rad_s * math.cos(view.pitch_rad) * streak_px, -MAX_STREAK_PX, MAX_STREAK_PX
        )
        dy = clamp(-view.pitch_rad_s * streak_px, -MAX_STREAK_PX, MAX_STREAK_PX)
        left, right = _cells(bounds.left, bounds.right, dx)
        top, bottom = _cells(bounds.top, bounds.bottom, dy)
        nodes = np.empty((bottom + 1 - top, right + 1 - left, 2), np.int64)
        rays, first_node, zoom = self._rays, (left, top), view.focal_px / self._lens.focal_px
        if zoom != 1 and self._lens.k1:
            nodes_px = self._nodes_px[:, top : bottom + 1, left : right + 1]
            rays, first_node, zoom = (
                np.stack(self._lens.zoomed(zoom).ray(*nodes_px), -1),
                (0, 0),
                1.0,
            )
        extent = kernels.locate(
            rays,
            first_node,
            zoom,
            top * CELL_PX - MARGIN_PX + 0.5 - view.centre_y_px,
            view.row_s,
            view[:4],
            source.focal_px,
            source.origin_px,
            source.flat,
            math.copysign(polar, view.pitch_rad),
            nodes,
        )
        reach_px = _reach_px(dy)
        first_row = bounds.top - reach_px + MARGIN_PX - top * CELL_PX
        sharp = lanes.padded(bounds.bottom - bounds.top + 2 * reach_px, (right - left) * CELL_PX)
        places = np.empty((4, sharp.shape[1]), np.uint32)
        kernels.resample(source.pixels(extent), nodes, first_row, not source.flat, places, sharp)
        blurred = lanes.padded(bounds.bottom - bounds.top, bounds.right - bounds.left)
        kernels.smear(
            sharp,
            bounds.left + MARGIN_PX - left * CELL_PX,
            reach_px,
            dx,
            dy,
            np.empty((kernels.STREAK_PARTS, 2), np.int64),
            blurred,
        )
        return blurred


def _reach_px(streak_px: float) -> int:
    return math.ceil(abs(streak_px) / 2)


def _cells(first_px: int, end_px: int, streak_px: float) -> tuple[int, int]:
    """The nodes that enclose a span of pixels and their streaks."""
    reach_px = _reach_px(streak_px)
    from_px, to_px = first_px - reach_px + MARGIN_PX, end_px + reach_px + MARGIN_PX
    return from_px // CELL_PX, math.ceil(to_px / CELL_PX)
