"""What lies behind the props: a floor and a wall, open country, or a photograph."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import NormalDist
from typing import Any

import cv2
import numpy as np

from slewbench.sim.media.clips import read_picture
from slewbench.sim.render import warp_kernels
from slewbench.sim.render.faces import Painter
from slewbench.sim.render.landscape_kernels import Landscape, landscape
from slewbench.sim.render.warp_kernels import Pixels
from slewbench.sim.world import heat
from slewbench.sim.world.daylight import HAZE, HAZE_K, NO_PATCHES
from slewbench.sim.world.mesh import bgr
from slewbench.sim.world.settings import SceneSettings
from slewbench.sim.world.surfaces import ABSORBED_K, backdrop_texture, floor_texture
from slewbench.sim.world.texture import WHITE, Texture, as_bytes, fractal, mipmapped
from slewbench.tracker.core.errors import InputError
from slewbench.tracker.core.types import Array, Floats, Image, clamp

Backdrop = Callable[[Array, Array, float], Pixels]
"""The pixels at these columns and rows of a panorama of this focal length."""
TREE_LINE_M = 300.0
ROAD_MAP_PX = 1024
MAX_PHOTOGRAPH_PX = 32_000
_BARE = {"grass": 0.7, "meadow": 1.0, "dirt": 1.0}
_PALETTE = (
    *(("#5b8ac8", -38.0), (HAZE, HAZE_K), ("#f6f5f2", -9.0), ("#98a2b2", -4.0), ("#fffdf4", -25.0)),
    *(("#34482a", -1.0), ("#666b38", 0.5), ("#8b8462", 1.8), ("#77777a", 7.0), ("#cfcec6", 4.0)),
)
"""The colour of each of the kernel's rows, and its assumed kelvin over the ambient."""
_ZERO_K = -7.0
"""The kernel multiplies levels. Counted from here, a tenth more light is 0.7 K."""


class Stage:
    """A floor out to a ring of wall or, under the sky, to the horizon."""

    def __init__(
        self,
        scene: SceneSettings,
        wall_m: float,
        height_m: float,
        road_m: Array,
        painter: Painter,
        rng: np.random.Generator,
        widest_px: float,
    ) -> None:
        """Beyond the focal length `widest_px`, a zoom finds a grain in the surfaces."""
        self._widest_px = widest_px
        day, self._open = painter.daylight, scene.backdrop == "sky"
        self._thermal = not day.lit
        self._floor = floor_texture(scene.floor, self._thermal)
        self._wall = backdrop_texture("blank" if self._open else scene.backdrop, self._thermal)
        self._layout = np.array(
            [
                *(height_m, 1e9 if self._open else wall_m),
                *(scene.floor_width_m, scene.floor_width_m / self._floor.aspect),
                *(scene.backdrop_height_m * self._wall.aspect, scene.backdrop_height_m),
                *rng.random(2),
            ]
        )
        self._land: Landscape | None = None
        if not (self._open or scene.road_width_m or day.haze_per_m or day.patches_per_m):
            return
        if self._open and "backdrop_distance_m" not in scene.changed_keys:
            wall_m = max(wall_m, TREE_LINE_M)
        road_map_m, road = _road_map(road_m) if scene.road_width_m else (1.0, NO_PATCHES)
        self._land = Landscape(
            *(float(self._open), height_m, wall_m, scene.tree_line_m),
            -1.07 * NormalDist().inv_cdf(clamp(scene.cloud, 1e-6, 1 - 1e-6)) - 0.3,
            *(_BARE.get(scene.floor, 0.0), scene.road_width_m / 2, road_map_m, 20 * rng.random()),
            *(*day[:3], day.haze_per_m, day.patches_per_m),
        )
        maps = fractal("landscape", 256, 2.2, 1 / 12), painter.patches, road
        self._maps: Any = tuple(np.pad(each, (0, 1), "wrap") for each in maps)
        self._palette = np.array(
            [(k - _ZERO_K,) * 3 if self._thermal else bgr(colour) for colour, k in _PALETTE], float
        )

    def __call__(self, columns: Array, rows: Array, focal_px: float) -> Pixels:
        tile, ways = np.zeros(rows.shape, np.uint32), np.full((3, rows.shape[1]), math.nan)
        if not (self._open and rows.max() < -0.5):  # or it is all sky
            grain = _grain(self._thermal) if focal_px > self._widest_px else WHITE
            textures = self._floor[:2], self._wall[:2], grain[:2]
            warp_kernels.surfaces(columns, rows, focal_px, self._layout, *textures, ways, tile)
        if self._land is None:
            return tile
        levels = tile.view(np.uint8).reshape(*tile.shape, 4)[..., :3]
        planes, ways = np.empty((3, *tile.shape)), np.full((4, rows.shape[1]), math.nan)
        if self._thermal:
            planes[:] = np.float32(heat.decoded(levels.astype(np.float32)) - _ZERO_K)
        else:
            planes[:] = levels.transpose(2, 0, 1)
        land = tuple(self._land)
        landscape(planes, columns, rows, focal_px, land, self._maps, self._palette, ways)
        singles = planes.astype(np.float32)
        if self._thermal:
            return _packed(heat.encoded(singles[0] + _ZERO_K))
        return _packed(cv2.merge(list(as_bytes(singles))))


class Photograph:
    """An equirectangular picture, whose middle is straight ahead and whose width is a full turn."""

    def __init__(self, scene: SceneSettings, thermal: bool) -> None:
        picture = read_picture(Path(str(scene.panorama)))
        height, width = picture.shape[:2]
        if not 1.9 * height <= width <= MAX_PHOTOGRAPH_PX:
            raise InputError(
                f"{scene.panorama}: is {width}×{height}. A 360° photograph is at least twice as "
                f"wide as it is high, and at most {MAX_PHOTOGRAPH_PX} wide. Export it as "
                "equirectangular, or use an ordinary picture as scene.backdrop."
            )
        self._halvings, self._thermal = [picture], thermal
        self._turn = scene.panorama_yaw_deg / 360

    def __call__(self, columns: Array, rows: Array, focal_px: float) -> Pixels:
        level = max(int(math.log2(self._halvings[0].shape[1] / (math.tau * focal_px)) + 0.5), 0)
        while len(self._halvings) <= level:
            last = self._halvings[-1]
            size = (last.shape[1] + 1) // 2, (last.shape[0] + 1) // 2
            self._halvings.append(cv2.resize(last, size, interpolation=cv2.INTER_AREA))
        picture = self._halvings[level]
        height, width = picture.shape[:2]
        turns = 1 / (math.tau * focal_px)
        x = ((columns + 0.5) * turns + 0.5 - self._turn) % 1 * width - 0.5
        y = np.clip((rows + 0.5) * turns * width + height / 2 - 0.5, 1, max(height - 2, 1))
        x, y = x.astype(np.float32), y.astype(np.float32)
        tile = cv2.remap(picture, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
        if self._thermal:
            tile = heat.encoded((128 - tile.mean(axis=2)) * (2 * ABSORBED_K / 255))
        return _packed(tile)


@cache
def _grain(thermal: bool) -> Texture:
    """Noise about level 128, no coarser than a texel: a shift across, one down, and a shade."""
    largest = 1 / warp_kernels.GRAIN_TEXELS
    noises = [fractal(f"grain {part}", 512, 1.0, largest) for part in ("x", "y", "shade")]
    return mipmapped(as_bytes(128 + np.dstack(noises) * (36, 36, 0 if thermal else 36)))


def _packed(picture: Image) -> Pixels:
    return cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA).view(np.uint32).reshape(picture.shape[:2])


def _road_map(path_m: Array) -> tuple[float, Floats]:
    """The side of a map, and its distances from a road that runs along a path and straight on."""
    points_m = (
        path_m[:, :2] if np.ptp(path_m[:, :2], axis=0).any() else path_m[0, :2] + [(-1, 0), (1, 0)]
    )
    side_m = 5 * float(np.abs(points_m).max())
    ends = []
    for line in points_m, points_m[::-1]:
        apart_m = np.hypot(*(line - line[0]).T)
        inner = line[np.argmax(apart_m > 0.05 * apart_m.max())]
        is_loop = apart_m[-1] < 0.05 * apart_m.max()
        ends.append(
            line[0] + (line[0] - inner) * (not is_loop) * side_m / math.dist(line[0], inner)
        )
    cells = np.vstack([ends[0], points_m, ends[1]]) * (ROAD_MAP_PX / side_m) + ROAD_MAP_PX / 2
    clear = np.ones((ROAD_MAP_PX, ROAD_MAP_PX), np.uint8)
    cv2.polylines(clear, [np.rint(cells * 16).astype(np.int32)], False, (0,), shift=4)
    cells_away = cv2.distanceTransform(clear, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return side_m, np.asarray(
        cv2.blur(cells_away, (5, 5)) * np.float32(side_m / ROAD_MAP_PX), np.float32
    )
