"""A full-size car, 4.5 m long before scaling: one smooth shell, painted from four sides."""

from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from slewbench.sim.world import heat
from slewbench.sim.world.bodies.body import Body, steered
from slewbench.sim.world.mesh import COLOUR, NORMAL, POINT, Face, Mesh, bgr, mesh_of, rectangle
from slewbench.sim.world.object_settings import ROAD_LENGTH_M, CarSettings
from slewbench.sim.world.path import Drive, Pose
from slewbench.sim.world.shapes import joined, loft, rounded, shadow_of, smooth_mesh
from slewbench.sim.world.texture import Texture, as_bytes, fractal, mipmapped
from slewbench.tracker.core.types import Array, Image

WHEEL_M, AXLE_M, HALF_WIDTH_M, SILL_M = 0.33, 1.36, 0.9, 0.2
PX_PER_M, SIDE_PX = 108, 512
SIDE, ABOVE, FRONT, REAR = range(4)
_ORIGINS_PX = {SIDE: (256, 240), ABOVE: (256, 372), FRONT: (128, 752), REAR: (384, 752)}
_WHEEL_AT_PX, _WHEEL_PX = (256, 896), 100
_JOINTS = np.array([(0, 0, 0, 0), *((0, x, y, 0) for x in (AXLE_M, -AXLE_M) for y in (-0.8, 0.8))])


class Outline(NamedTuple):
    """A body from the side, in metres."""

    roof: tuple[tuple[float, float], ...]
    """x and height from tail to nose. The 3rd to 6th points are the corners of the cabin."""
    waist_m: float
    pillars_m: tuple[float, ...]
    glazed_from_m: float


OUTLINES = {
    "saloon": Outline(
        (
            (-2.25, 0.8),
            (-2.15, 1.02),
            (-1.68, 1.06),
            (-0.88, 1.43),
            (0.3, 1.45),
            (1.15, 1.0),
            (2.02, 0.84),
            (2.25, 0.62),
        ),
        0.96,
        (-0.28, -1.05),
        -1.45,
    ),
    "hatchback": Outline(
        (
            (-2.25, 0.75),
            (-2.21, 0.98),
            (-2.17, 1.1),
            (-1.75, 1.58),
            (0.3, 1.62),
            (1.15, 1.1),
            (2.05, 0.95),
            (2.25, 0.68),
        ),
        1.06,
        (-0.25, -1.2),
        -1.85,
    ),
    "van": Outline(
        (
            (-2.25, 0.8),
            (-2.24, 1.1),
            (-2.23, 1.25),
            (-2.13, 1.92),
            (0.8, 1.92),
            (1.52, 1.2),
            (2.1, 1.02),
            (2.25, 0.7),
        ),
        1.18,
        (),
        0.2,
    ),
}


class RoadCar(Body):
    """A saloon, hatchback or van whose front wheels steer."""

    def __init__(self, settings: CarSettings, thermal: bool) -> None:
        body, self.size_m = str(settings.body), settings.length_m
        self.middle_m = OUTLINES[body].roof[4][1] / 2 * self.size_m / ROAD_LENGTH_M
        self._mesh = road_car_mesh(body, settings.colour, settings.heat if thermal else None)

    def mesh(self, px_per_m: float) -> Mesh:
        return self._mesh

    def stances(self, drive: Drive, t_s: float, now: Pose, later: Pose) -> Array:
        return steered(now, later, self.size_m / ROAD_LENGTH_M)


@lru_cache(maxsize=32)
def road_car_mesh(body: str, paint: str, warmth: float | None) -> Mesh:
    outline = OUTLINES[body]
    texture = _painted(outline, paint, warmth)
    x_m = np.union1d(np.transpose(outline.roof)[0], (-2.0, -1.3, -0.3, 0.72, 1.6, 2.17))
    sections = np.array([_section(outline, x) for x in x_m])
    rings = rounded(sections)
    caps = [
        rings[end].mean(axis=0) + (rings[end] - rings[end].mean(axis=0)) * 1e-3 for end in (0, -1)
    ]
    parts = [_wrapped(loft(np.concatenate([caps[:1], rings, caps[1:]])), texture)]
    for x, y, joint in (1, -1, 1), (1, 1, 2), (-1, -1, 3), (-1, 1, 4):
        parts.append(_wheel(x * AXLE_M, y, joint, texture))
    for y in (-1, 1):
        corner = np.array((outline.roof[5][0] - 0.32, y * 0.97, outline.waist_m + 0.07))
        around = np.linspace(0, 2 * np.pi, 7)
        ring = np.column_stack([0.05 * np.cos(around), 0.11 * np.sin(around), np.zeros(7)])
        mirror = [
            corner + ring * size + (0, 0, z)
            for size, z in ((0.3, -0.06), (1, -0.04), (1, 0.04), (0.1, 0.06))
        ]
        parts.append(loft(np.array(mirror), gloss=50))
        parts[-1].vertices[:, COLOUR] = bgr(paint) if warmth is None else heat.encoded(warmth)
    beneath = mesh_of([Face(rectangle((-2.15, 2.15), (-0.95, 0.95), 0.0), paint)])
    grounded = sections[::2] * np.where(sections[::2, :, 2:] > 0.45, 1, (1, 1, 0))
    return joined([*parts, shadow_of(loft(grounded)), shadow_of(beneath)], _JOINTS)


def _section(outline: Outline, x_m: float) -> Array:
    """A ring round the shell, from under its middle and up the left side."""
    top_m = float(np.interp(x_m, *np.transpose(outline.roof)))
    half_m = HALF_WIDTH_M * float(
        np.interp(abs(x_m), (1.5, 2.0, 2.17, 2.25), (1, 0.95, 0.86, 0.68))
    )
    low_m = float(np.interp(abs(x_m), (1.7, 2.17, 2.25), (SILL_M, 0.26, 0.34)))
    waist_m = min(outline.waist_m, top_m - 0.09)
    roof_m = half_m - 0.09 - 0.2 * min((top_m - waist_m) / 0.45, 1.0)
    side = [
        *((0, low_m), (half_m - 0.08, low_m), (half_m - 0.01, low_m + 0.07)),
        *((half_m, (low_m + waist_m) / 2 + 0.05), (half_m - 0.035, waist_m)),
        *((roof_m + 0.04, top_m - 0.06), (roof_m - 0.08, top_m - 0.015), (0, top_m + 0.015)),
    ]
    return np.array([(x_m, y, z) for y, z in (*side, *((-y, z) for y, z in side[-2::-1]))])


def _wrapped(shell: Mesh, texture: Texture) -> Mesh:
    """Each face takes its part of the view from the side that it faces most."""
    quads = shell.vertices[shell.indices].reshape(-1, 4, shell.vertices.shape[1])
    points, normals = quads[..., POINT], quads[..., NORMAL]
    facing = np.cross(points[:, 2] - points[:, 0], points[:, 3] - points[:, 1])
    axis = (np.abs(facing) * (0.75, 1.1, 1)).argmax(axis=1)
    views = np.where(axis == 0, np.where(facing[:, 0] > 0, FRONT, REAR), axis - 1)
    across = np.where((axis == 0)[:, None], points[..., 1], points[..., 0])
    up = np.where((axis == 2)[:, None], points[..., 1], points[..., 2])
    origins_px = np.array(list(_ORIGINS_PX.values()))[views, None]
    uv = (origins_px + np.stack([across, -up], axis=-1) * PX_PER_M) / (SIDE_PX, 2 * SIDE_PX)
    polygons = np.arange(4 * len(quads)).reshape(-1, 4)
    points, normals, uv = points.reshape(-1, 3), normals.reshape(-1, 3), uv.reshape(-1, 2)
    return smooth_mesh(points, polygons, normals, uv, texture, gloss=55)


def _wheel(x_m: float, side: int, joint: int, texture: Texture) -> Mesh:
    angles = np.linspace(0, 2 * np.pi, 17) * side
    circle = np.column_stack([np.sin(angles), np.cos(angles)])
    profile = ((0.01, 0.66), (1, 0.68), (1, 0.88), (0.9, 0.915), (0.01, 0.915))
    rings = [
        np.insert((x_m, WHEEL_M) + circle * WHEEL_M * share, 1, side * y_m, axis=1)
        for share, y_m in profile
    ]
    shares = np.array([0.98, 0.98, 0.98, 0.9, 0.01])[:, None, None]
    uv = (_WHEEL_AT_PX + circle * shares * _WHEEL_PX) / (SIDE_PX, 2 * SIDE_PX)
    return loft(np.array(rings), uv, texture, joints=(joint, 0, 0), gloss=6)


def _painted(outline: Outline, paint: str, warmth: float | None) -> Texture:
    """The four views and a wheel. Each mark has a colour, and assumed kelvin over the ambient."""
    picture = np.empty((2 * SIDE_PX, SIDE_PX, 3), np.uint8)
    picture[:] = bgr(paint) if warmth is None else (40, 0, 0)

    def ink(colour: str, warmth_k: float) -> tuple[int, ...]:
        return bgr(colour) if warmth is None else (round(20 + 5 * warmth_k), 0, 0)

    def mark(view: int, points_m: ArrayLike, colour: str, warmth_k: float = 4.0) -> None:
        points = np.rint((_ORIGINS_PX[view] + np.multiply(points_m, (1, -1)) * PX_PER_M) * 16)
        cv2.fillPoly(picture, [points.astype(np.int32)], ink(colour, warmth_k), cv2.LINE_AA, 4)

    def bar(view: int, x: tuple[float, float], z: tuple[float, float], *how: Any) -> None:
        mark(view, [(x[0], z[0]), (x[1], z[0]), (x[1], z[1]), (x[0], z[1])], *how)

    glass, trim, lamp, red = "#161d24", "#17181a", "#d9dee2", "#8f1414"
    tail, back, rear_top, front_top, scuttle, nose = outline.roof[1:7]
    waist_m = outline.waist_m
    bar(ABOVE, (scuttle[0] + 0.1, 2.1), (-0.55, 0.55), paint, 13)
    panes = [
        (outline.glazed_from_m, waist_m + 0.05),
        (max(rear_top[0] + 0.08, outline.glazed_from_m), rear_top[1] - 0.11),
    ]
    mark(
        SIDE,
        [*panes, (front_top[0] - 0.05, front_top[1] - 0.1), (scuttle[0] - 0.17, waist_m + 0.01)],
        glass,
        0,
    )
    for x in outline.pillars_m:
        bar(SIDE, (x - 0.04, x + 0.04), (waist_m + 0.03, rear_top[1] - 0.11), "#08090a")
    for x in outline.pillars_m or (0.1, -1.0):
        bar(SIDE, (x - 0.004, x + 0.004), (0.3 if x > -0.5 else 0.7, waist_m), trim)
        bar(SIDE, (x + 0.1, x + 0.3), (waist_m - 0.14, waist_m - 0.11), "#9a9da1")
    bar(SIDE, (0.9, 0.908), (0.3, waist_m), trim)
    bar(SIDE, (-2.3, 2.3), (-0.1, 0.29), trim, 9)
    angles = np.linspace(0, 2 * np.pi, 24)
    for x in (-AXLE_M, AXLE_M):
        mark(
            SIDE,
            np.column_stack([x + 0.39 * np.cos(angles), WHEEL_M + 0.39 * np.sin(angles)]),
            "#060607",
            20,
        )
    mark(
        SIDE,
        [
            (1.78, nose[1] - 0.06),
            (2.3, nose[1] - 0.14),
            (2.3, nose[1] - 0.25),
            (1.98, nose[1] - 0.19),
        ],
        lamp,
    )
    mark(
        SIDE,
        [
            (-1.9, waist_m - 0.06),
            (-2.3, waist_m - 0.04),
            (-2.3, waist_m - 0.2),
            (-2.0, waist_m - 0.17),
        ],
        red,
    )
    for view, low, high in (FRONT, scuttle, front_top), (REAR, back, rear_top):
        mark(
            view,
            [
                (-0.72, low[1] + 0.03),
                (0.72, low[1] + 0.03),
                (0.56, high[1] - 0.08),
                (-0.56, high[1] - 0.08),
            ],
            glass,
            0,
        )
        inset = 0.12 * (low[0] - high[0])
        mark(
            ABOVE,
            [
                (low[0] - inset / 2, -0.72),
                (low[0], 0),
                (low[0] - inset / 2, 0.72),
                (high[0] + inset, 0.55),
                (high[0] + inset, -0.55),
            ],
            glass,
            0,
        )
        bar(view, (-1, 1), (-0.1, 0.34), trim, 14)
    bar(FRONT, (-0.38, 0.38), (nose[1] - 0.26, nose[1] - 0.1), trim, 26)
    bar(FRONT, (-0.6, 0.6), (0.36, 0.49), trim, 20)
    bar(FRONT, (-0.25, 0.25), (0.43, 0.53), lamp)
    bar(REAR, (-0.25, 0.25), (tail[1] - 0.4, tail[1] - 0.29), lamp)
    bar(REAR, (-1, 1), (0.55, 0.56), trim)
    for y in (-1, 1):
        bar(FRONT, (0.45 * y, 0.9 * y), (nose[1] - 0.22, nose[1] - 0.09), lamp, 10)
        bar(REAR, (0.42 * y, 0.9 * y), (waist_m - 0.2, waist_m - 0.05), red)
        bar(REAR, (0.5 * y, 0.6 * y), (0.28, 0.35), "#55585c", 45 if y > 0 else 14)
    _paint_wheel(
        picture, [ink(*each) for each in (("#1d1e20", 16), ("#aeb2b7", 11), ("#1a1a1c", 24))]
    )
    if warmth is not None:
        warmth_k = (cv2.GaussianBlur(picture[..., 0].astype(np.float32), (0, 0), 3) - 20) / 5
        return mipmapped(heat.encoded(warmth * warmth_k))
    dirt = 1 + 0.025 * np.tile(fractal("dirt"), (4, 2))
    for view in SIDE, FRONT, REAR:  # low panels reflect the road, not the sky
        row = _ORIGINS_PX[view][1]
        dirt[row - 80 : row] *= np.linspace(1, 0.85 if view else 0.7, 80, dtype=np.float32)[:, None]
    return mipmapped(as_bytes(picture * dirt[..., None]))


def _paint_wheel(picture: Image, inks: list[tuple[int, ...]]) -> None:
    tyre, rim, gaps = inks
    picture[_WHEEL_AT_PX[1] - _WHEEL_PX - 20 :] = tyre
    cv2.circle(picture, _WHEEL_AT_PX, round(0.68 * _WHEEL_PX), rim, cv2.FILLED, cv2.LINE_AA)
    for degrees in range(0, 360, 45):
        reach = (round(0.6 * _WHEEL_PX),) * 2
        cv2.ellipse(picture, _WHEEL_AT_PX, reach, degrees, 0, 24, gaps, cv2.FILLED, cv2.LINE_AA)
    cv2.circle(picture, _WHEEL_AT_PX, round(0.2 * _WHEEL_PX), rim, cv2.FILLED, cv2.LINE_AA)
