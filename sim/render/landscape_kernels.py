"""The kernel that turns a tile of floor into open country: ground, road, tree lines, sky and haze.

Every pattern is a sum of octaves of one table of noise, taken down to the size of a pixel, so a
longer lens finds more detail. Levels are floats, and may stand for colours or for temperatures.
Neighbours of one pitch are the lanes of a vector, so what depends on range alone is one number.
"""

import math
from typing import NamedTuple

import numpy as np

from slewbench.sim.render.lanes import (
    FLOATS,
    Lanes,
    absolute,
    as_floats,
    bits,
    cos,
    floor,
    larger,
    load,
    numbers,
    pairs,
    smaller,
    sqrt,
    store,
    where,
    whole,
)
from slewbench.tracker.core.jit import inner_kernel, kernel
from slewbench.tracker.core.types import Array, Floats

ZENITH, HORIZON, CLOUD, CLOUD_BASE, SUN, LEAVES, DRY_LEAVES, EARTH, TARMAC, LINE = range(10)
"""The rows of a palette."""
TEXELS_PER_FEATURE = 12.0
SHADED = 0.56
"""The light in shade, over that in the sun."""
SUN_RAD = 0.0047
Levels = tuple[Lanes, Lanes, Lanes]
Maps = tuple[Floats, Floats, Floats]
"""The noise, the patches of shade and the distance from the road. Each is a square that repeats,
with a last row and column that are its first again."""


class Landscape(NamedTuple):
    """The numbers that the kernel takes."""

    is_open: float
    """If not, the backdrop stays, and only the road, the shade and the haze are added."""
    height_m: float
    edge_m: float
    """Where the floor ends, at the backdrop or the first line of trees."""
    trees_m: float
    cloud: float
    """The density above which there is cloud."""
    bare: float
    """How much earth shows through the floor."""
    road_half_m: float
    road_map_m: float
    """The side of the map of distances from the road, which is centred on the camera."""
    offset: float
    sun_x: float
    sun_y: float
    sun_z: float
    haze_per_m: float
    patches_per_m: float


@inner_kernel
def _sample(table: Floats, u: Lanes, v: Lanes) -> Lanes:
    """Bilinear."""
    stride, left, top = len(table), floor(u), floor(v)
    at = (whole(top, np.uint32) & stride - 2) * stride + (whole(left, np.uint32) & stride - 2)
    (a, b), (c, d) = pairs(table, 0, at), pairs(table, stride, at)
    upper = as_floats(a) + as_floats(b - a) * (u - left)
    lower = as_floats(c) + as_floats(d - c) * (u - left)
    return upper + (lower - upper) * (v - top)


@inner_kernel
def _octaves(noise: Floats, x: Lanes, y: Lanes, pixel: float, gain: float, most: int) -> Lanes:
    """Features of size 1 and successively 3.7 times finer, each `gain` as strong, to `pixel`."""
    total, strength, x, y = x * 0, 1.0, x * TEXELS_PER_FEATURE, y * TEXELS_PER_FEATURE
    for _ in range(most):
        if pixel > 0.7:
            break
        total = total + strength * min((0.7 - pixel) * 2, 1.0) * _sample(noise, x, y)
        x, y = 3.5 * x + 1.2 * y + 37, 3.5 * y - 1.2 * x + 91
        pixel, strength = 3.7 * pixel, strength * gain
    return total


@inner_kernel
def _all(value: float) -> Lanes:
    return numbers(np.float64) * 0 + value


@inner_kernel
def _step(value: Lanes) -> Lanes:
    value = smaller(larger(value, _all(0.0)), _all(1.0))
    return value * value * (3 - 2 * value)


@inner_kernel
def _blend(a: Levels, b: Levels, share: Lanes) -> Levels:
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] + (b[2] - a[2]) * share


@inner_kernel
def _added(a: Levels, b: Levels, share: Lanes) -> Levels:
    return a[0] + b[0] * share, a[1] + b[1] * share, a[2] + b[2] * share


@inner_kernel
def _scaled(levels: Levels, gain: Lanes) -> Levels:
    return levels[0] * gain, levels[1] * gain, levels[2] * gain


@inner_kernel
def _ink(palette: Array, row: int) -> Levels:
    return _all(palette[row, 0]), _all(palette[row, 1]), _all(palette[row, 2])


@inner_kernel
def _hazed(levels: Levels, range_m: float, land: Landscape, palette: Array) -> Levels:
    return _blend(_ink(palette, HORIZON), levels, _all(math.exp(-range_m * land.haze_per_m)))


@inner_kernel
def _sky(
    x: Lanes, y: Lanes, up: float, pixel: float, land: Landscape, noise: Floats, palette: Array
) -> Levels:
    z, haze = max(up, 0.0), _ink(palette, HORIZON)
    sky = _blend(haze, _ink(palette, ZENITH), _all(1.15 * z / (z + 0.15)))
    to_sun = x * land.sun_x + y * land.sun_y + up * land.sun_z
    off_sun = sqrt(larger(2 - 2 * to_sun, _all(0.0)))
    glare = 1 / (1 + off_sun * (9 + 40 * off_sun))
    sky = _blend(sky, _ink(palette, SUN), larger(glare, _step((SUN_RAD - off_sun) / pixel)))
    # A layer that curves away, so that clouds keep some height near the horizon.
    spread = 2.2 / (z + 0.22)
    u, v, pixel = x * spread + land.offset, y * spread, pixel * spread / (z + 0.22)
    density = _octaves(noise, u, v, pixel, 0.36, 6) - land.cloud
    if bits(density > 0):
        higher = _octaves(noise, u - 0.13 * x - 0.03, v - 0.13 * y, pixel, 0.36, 3) - land.cloud
        lit = _step(0.85 + 0.3 * (density - higher) - 0.18 * density)
        cloud = _blend(_ink(palette, CLOUD_BASE), _ink(palette, CLOUD), lit)
        cloud = _blend(cloud, _ink(palette, SUN), glare)
        sky = _blend(sky, cloud, _step(density * 1.3) * z / (z + 0.03))
    return _blend(sky, haze, _all(math.exp(-z / (600 * land.haze_per_m + 1e-9))))


@inner_kernel
def _skyline(
    way: tuple[Lanes, Lanes, Lanes],
    rise: float,
    pixel: float,
    land: Landscape,
    noise: Floats,
    palette: Array,
) -> tuple[Levels, Lanes]:
    """Three lines of trees and then hills: their light, and the share that they leave clear.

    For each metre along the floor, a ray goes `way` in x and y, and `rise` up. The last of `way`
    is its yaw, within half a turn.
    """
    total, clear = (_all(0.0), _all(0.0), _all(0.0)), _all(1.0)
    for line in range(3, -1, -1):
        range_m = land.edge_m * (1 + 0.45 * (3 - line) ** 2) + (3500.0 if line == 0 else 0.0)
        z_m, pixel_m = land.height_m + range_m * rise, range_m * pixel
        tall_m = land.trees_m * (9.0 if line == 0 else 1.0)
        if z_m > 1.8 * tall_m or z_m < -pixel_m:
            continue
        x_m, y_m = way[0] * range_m + 90 * land.offset, way[1] * range_m
        if line == 0:
            top_m = tall_m * (0.6 + 0.3 * _octaves(noise, x_m / 1500, y_m / 1500, 0.0, 0.25, 4))
        else:
            woods = _step(0.9 - 0.15 * line + _octaves(noise, x_m / 160, y_m / 160, 0.0, 0.3, 2))
            top_m = tall_m * woods * (0.8 + 0.15 * _sample(noise, x_m * 0.8, y_m * 0.8))
        is_low = z_m <= top_m + 0.35 * land.trees_m
        if not bits(is_low):
            continue
        crown_m = land.trees_m * (3.0 if line == 0 else 0.4)
        u, v = (x_m + 0.6 * z_m) / crown_m, (y_m + 0.9 * z_m) / crown_m
        along, above = way[2] * range_m / crown_m, _all(z_m / crown_m + 9 * line)
        lumps = _octaves(noise, along, above, pixel_m / crown_m, 0.8, 4)
        cover = _step((top_m - z_m + 0.07 * land.trees_m * lumps) / (1.5 * pixel_m))
        cover = where(is_low, cover, 0.0)
        sunny = lumps - _sample(noise, 12 * along - 1, 12 * above + 2.5)
        light = 0.62 + 0.4 * smaller(z_m / (top_m + 1), _all(1.0))
        light = light * larger(1 + 0.2 * sunny, _all(0.3))
        dry = _step(0.3 + 0.35 * _sample(noise, 4 * u, 4 * v))
        trees = _scaled(_blend(_ink(palette, LEAVES), _ink(palette, DRY_LEAVES), dry), light)
        total = _added(total, _hazed(trees, range_m, land, palette), clear * cover)
        clear = clear * (1 - cover)
        if not bits(clear > 0):
            break
    return total, clear


@inner_kernel
def _ground(
    levels: Levels,
    place: tuple[Lanes, Lanes, Lanes, float, float],
    pixel: float,
    land: Landscape,
    maps: Maps,
    palette: Array,
) -> Levels:
    (x_m, y_m, yaw, down, range_m), (noise, patches, road) = place, maps
    deep_m = pixel * range_m * range_m / land.height_m
    pixel_m, u, v = math.sqrt(deep_m * pixel * range_m), x_m + 50 * land.offset, y_m
    mottle = _octaves(noise, u / 45, v / 45, pixel_m / 45, 0.85, 9)
    if land.is_open:
        # What stands up from the ground is not foreshortened: two octaves of the right angle.
        octave = math.log2(range_m / 0.2)
        fine, part = math.ldexp(1.0, math.floor(octave)), octave - math.floor(octave)
        tufts = _all(0.0)
        for scale, share in (fine, 1 - part), (2 * fine, part):
            finer = _octaves(noise, yaw * scale, _all(down * scale), pixel * scale, 1.3, 3)
            tufts = tufts + share * finer
        worn = _octaves(noise, v / 14 + 5, u / 14, pixel_m / 14, 0.7, 4) + 0.3 * tufts
        levels = _blend(levels, _ink(palette, EARTH), land.bare * _step(0.2 + 0.32 * worn))
        levels = _scaled(levels, larger(1 + 0.04 * mottle + 0.06 * land.bare * tufts, _all(0.2)))
    if land.road_half_m:
        side = len(road) - 1
        cells = side / land.road_map_m
        u, v = x_m * cells + side / 2, y_m * cells + side / 2
        aside_m, is_mapped = (
            _sample(road, u, v),
            larger(absolute(x_m), absolute(y_m)) < 0.49 * land.road_map_m,
        )
        is_near = is_mapped & (aside_m < land.road_half_m + 0.5 + deep_m)
        if bits(is_near):
            step = deep_m * cells / (range_m + 1e-9)
            blur_m = absolute(_sample(road, u + x_m * step, v + y_m * step) - aside_m)
            blur_m, inside_m = blur_m + pixel * range_m, land.road_half_m - aside_m
            worn = 0.05 * mottle + 0.04 * cos(aside_m * 3.6) * _step(1.5 - blur_m)
            tarmac = _ink(palette, TARMAC)
            if land.road_half_m > 2:
                line = _step((0.07 - absolute(inside_m - 0.35)) / blur_m + 0.5)
                tarmac = _blend(
                    tarmac, _ink(palette, LINE), line * smaller(0.2 / blur_m, _all(1.0))
                )
            cover = where(is_near, _step((inside_m + 0.03 * mottle) / blur_m + 0.5), 0.0)
            levels = _blend(levels, _scaled(tarmac, 1 + worn), cover)
    if land.patches_per_m:
        cells = land.patches_per_m * (len(patches) - 1)
        sunlit = _sample(patches, x_m * cells, y_m * cells)
        sunlit = sunlit + (0.6 - sunlit) * _step(_all(deep_m * cells / 24))  # too fine to see
        levels = _scaled(levels, SHADED + (1 - SHADED) * sunlit)
    return _hazed(levels, range_m, land, palette)


@kernel
def landscape(
    planes: Array,
    columns: Array,
    rows: Array,
    focal_px: float,
    values: tuple[float, ...],
    maps: Maps,
    palette: Array,
    ways: Array,
) -> None:
    """Paints over a tile's three planes, whose pixels are at `columns` and `rows` of the panorama.

    `ways` begins as NaN. It keeps each column's last yaw, its sine and cosine, and it again within
    half a turn. A row is a whole number of vectors.
    """
    land, pixel, side = Landscape(*values), 1 / focal_px, rows.shape[1]
    for y in range(len(rows)):
        for x in range(side):
            yaw = (columns[y, x] + 0.5) * pixel
            if yaw != ways[0, x]:
                ways[0, x], ways[1, x], ways[2, x] = yaw, math.sin(yaw), math.cos(yaw)
                ways[3, x] = math.atan2(ways[1, x], ways[2, x])
        end = 0
        while end < side:  # a run of pixels of one pitch, which is mostly the whole row
            first, row = end, rows[y, end]
            while end < side and rows[y, end] == row:
                end += 1
            down = (row + 0.5) * pixel
            level, up = math.cos(down), -math.sin(down)
            slant_m = land.height_m / max(-up, 1e-9)
            range_m = math.hypot(slant_m * level, land.height_m)
            for left in range(first & -FLOATS, end, FLOATS):
                right, ahead = load(ways, side + left) * level, load(ways, 2 * side + left) * level
                trees, clear = (_all(0.0), _all(0.0), _all(0.0)), _all(1.0)
                if land.is_open and land.trees_m and slant_m * level > 0.8 * land.edge_m:
                    flat = level + 1e-9
                    way = right / flat, ahead / flat, load(ways, 3 * side + left)
                    trees, clear = _skyline(way, up / flat, pixel, land, maps[0], palette)
                at = y * side + left
                levels = old = (
                    load(planes, at),
                    load(planes, at + rows.size),
                    load(planes, at + 2 * rows.size),
                )
                if not bits(clear > 0):
                    pass
                elif slant_m * level < land.edge_m or (land.is_open and up < 0):
                    place = right * slant_m, ahead * slant_m, load(ways, left), down, range_m
                    levels = _ground(levels, place, pixel, land, maps, palette)
                elif land.is_open:
                    levels = _sky(right, ahead, up, pixel, land, maps[0], palette)
                else:
                    levels = _hazed(levels, land.edge_m, land, palette)
                levels, x_px = _added(trees, levels, clear), numbers(np.int64) + left
                for plane in range(3):
                    new = where((x_px >= first) & (x_px < end), levels[plane], old[plane])
                    store(planes, at + plane * rows.size, new)
