"""Everything that stands still, drawn once as seen from the camera's pivot.

The camera only turns, so the still scene is a function of direction alone. It is kept as a picture
of yaw against pitch at the camera's own resolution, drawn a tile at a time on first sight. Tiles
live in a buffer that wraps both ways, so memory follows the frame's size and not the travel.

Yaw and pitch have a pole straight up and down. Near one, the same kind of picture is laid on its
side, so that its equator runs overhead; props are then left out of it, and drawn in each frame.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from slewbench.sim.render.backdrops import Backdrop
from slewbench.sim.render.face_kernels import Extent
from slewbench.sim.render.faces import Painter, Projected, overlaps
from slewbench.sim.render.view import View
from slewbench.sim.render.warp import Warp
from slewbench.sim.render.warp_kernels import Pixels
from slewbench.sim.world.props import PlacedProp
from slewbench.tracker.core.types import Bounds

TILE_PX = 64
KEPT_SHAPES = 200
POLAR_STEP_RAD = math.tau / 16
"""The picture on its side is turned with the head in these steps, to keep its own poles away."""
STRIP_PX = 256
"""Props are looked up by the upright strips of this width that they reach."""
_ROWS, _COLUMNS = np.indices((TILE_PX, TILE_PX), np.float64)


class Tiles:
    """An endless picture that is drawn as it is needed, as a source for the warp."""

    flat = False
    origin_px = (0.0, 0.0)

    def __init__(self, focal_px: float, draw: Callable[[int, int], Pixels]) -> None:
        self.focal_px, self._draw = focal_px, draw
        self._last_wanted = (0, 0, 0, 0)
        self._resize(1, 1)

    def pixels(self, extent: Extent) -> Pixels:
        self.fill(extent)
        return self._buffer

    def fill(self, extent: Extent, most: float = math.inf) -> bool:
        """Draws no more than `most` of the tiles that it lacks. True if it then lacks none."""
        left, top = (math.floor((edge - 1) / TILE_PX) for edge in extent[:2])
        right, bottom = (math.floor((edge + 1) / TILE_PX) + 1 for edge in extent[2:])
        if (left, top, right, bottom) != self._last_wanted:
            if right - left > self._columns or bottom - top > self._rows:
                self._resize(max(right - left, self._columns), max(bottom - top, self._rows))
            for row in range(top, bottom):
                for column in range(left, right):
                    slot = column % self._columns, row % self._rows
                    if self._held.get(slot) != (column, row):
                        if (most := most - 1) < 0:
                            self._last_wanted = 0, 0, 0, 0
                            return False
                        self._draw_tile(column, row, slot)
            self._last_wanted = left, top, right, bottom
        return True

    def _resize(self, columns: int, rows: int) -> None:
        """Never small, so that a head that turns back finds the tiles still there."""
        self._columns = max(1 << (columns - 1).bit_length(), 64)
        self._rows = max(1 << (rows - 1).bit_length(), 16)
        self._buffer = np.zeros((self._rows * TILE_PX + 1, self._columns * TILE_PX + 1), np.uint32)
        self._held: dict[tuple[int, int], tuple[int, int]] = {}

    def _draw_tile(self, column: int, row: int, slot: tuple[int, int]) -> None:
        tile = self._draw(column * TILE_PX, row * TILE_PX)
        x, y = slot[0] * TILE_PX, slot[1] * TILE_PX
        self._buffer[y : y + TILE_PX, x : x + TILE_PX] = tile
        if not x:
            self._buffer[y : y + TILE_PX, -1] = tile[:, 0]
        if not y:
            self._buffer[-1, x : x + TILE_PX] = tile[0]
            self._buffer[-1, -1] = self._buffer[0, 0]
        self._held[slot] = column, row


class StillProps:
    """Where the props are on the panorama. Only the latest used are kept in projection."""

    def __init__(self, props: Sequence[PlacedProp], painter: Painter, view: View) -> None:
        # A prop behind the camera is met by turning either way.
        turned = [
            (prop, turns)
            for prop in props
            for turns in (0, *([-1 if prop.pose.x_m > 0 else 1] * (prop.pose.y_m < 0)))
        ]
        still = view._replace(exposure_s=0.0, row_s=0.0)

        @lru_cache(KEPT_SHAPES)
        def shape(prop: PlacedProp, turns: int) -> Projected:
            facing = still._replace(yaw_rad=math.atan2(*prop.pose[:2]) + turns * math.tau)
            return painter.project(prop.mesh(view.focal_px), prop.stances(0.0), facing, flat=False)

        self.shape = shape
        placed = [(each, shape(*each).extent) for each in turned]

        @lru_cache(KEPT_SHAPES)
        def between(first: float, last: float) -> list[tuple[tuple[PlacedProp, int], Extent]]:
            strips = first * STRIP_PX, -math.inf, (last + 1) * STRIP_PX, math.inf
            return [each for each in placed if overlaps(each[1], strips)]

        self._between = between

    def within(self, extent: Extent) -> list[tuple[PlacedProp, int]]:
        """Each prop, with the whole turns that bring it there."""
        near = self._between(extent[0] // STRIP_PX, extent[2] // STRIP_PX)
        return [prop for prop, reach in near if overlaps(reach, extent)]


class Panorama:
    """The backdrop and the props that stand still."""

    def __init__(
        self,
        backdrop: Backdrop,
        props: Sequence[PlacedProp],
        painter: Painter,
        view: View,
        highest_rad: float,
    ) -> None:
        """Beyond a pitch of `highest_rad`, the picture on its side is used."""
        self._painter, self._highest_rad = painter, highest_rad
        self.props = still = StillProps(props, painter, view)

        def upright_tile(left: int, top: int) -> Pixels:
            bounds = Bounds(left, top, left + TILE_PX, top + TILE_PX)
            tile = backdrop(_COLUMNS + left, _ROWS + top, view.focal_px)
            painter.paint(tile, bounds, [still.shape(*each) for each in still.within(bounds)])
            return tile

        # Nothing here refers back to this object, so its buffers go as soon as a run ends.
        self._upright = Tiles(view.focal_px, upright_tile)
        self._polar = lru_cache(2)(partial(_polar_tiles, backdrop, view.focal_px))

    def prepare(self, view: View, most_tiles: int) -> bool:
        """Draws some of what a view will need. True if that is about all of it."""
        focal_px = self._upright.focal_px
        x, y = view.yaw_rad * focal_px, -view.pitch_rad * focal_px
        scale = focal_px / view.focal_px
        across, down = view.centre_x_px * scale / math.cos(view.pitch_rad), view.centre_y_px * scale
        extent = x - across, y - down, x + across, y + down
        return abs(view.pitch_rad) > self._highest_rad or self._upright.fill(extent, most_tiles)

    def draw(self, warp: Warp, view: View, bounds: Bounds) -> Pixels:
        if abs(view.pitch_rad) <= self._highest_rad:
            return warp.draw(self._upright, view, bounds)
        yaw_rad = round(view.yaw_rad / POLAR_STEP_RAD) * POLAR_STEP_RAD
        tiles = self._polar(yaw_rad, math.copysign(1, view.pitch_rad))
        canvas = warp.draw(tiles, view._replace(yaw_rad=view.yaw_rad - yaw_rad), bounds, polar=True)
        reach_px = math.hypot(view.centre_x_px, view.centre_y_px)
        row_px = -math.asin(math.sin(view.pitch_rad)) * view.focal_px
        round_px = math.tau * view.focal_px
        near = self.props.within((-round_px, row_px - reach_px, round_px, row_px + reach_px))
        shapes = [
            self._painter.project(prop.mesh(view.focal_px), prop.stances(0.0), view)
            for prop, turns in near
            if not turns
        ]
        self._painter.paint(canvas, bounds, shapes)
        return canvas


def _polar_tiles(backdrop: Backdrop, focal_px: float, yaw_rad: float, sign: float) -> Tiles:
    def tile(left: int, top: int) -> Pixels:
        u, v = (_COLUMNS + left + 0.5) / focal_px, (_ROWS + top + 0.5) / focal_px
        right, ahead, up = np.sin(v), np.cos(v) * np.sin(u), sign * np.cos(v) * np.cos(u)
        yaws, downs = yaw_rad + np.arctan2(right, ahead), -np.arcsin(up)
        return backdrop(yaws * focal_px - 0.5, downs * focal_px - 0.5, focal_px)

    return Tiles(focal_px, tile)
