"""The RC car: a 1:10 rally coupé, 0.45 m long before scaling."""

from functools import lru_cache

import numpy as np

from slewbench.sim.world import mesh
from slewbench.sim.world.bodies.body import Body, steered
from slewbench.sim.world.heat import near, thermal_mesh
from slewbench.sim.world.mesh import Face, Mesh, decal, patch
from slewbench.sim.world.object_settings import CarSettings
from slewbench.sim.world.path import Drive, Pose
from slewbench.tracker.core.types import Array

LENGTH_M = 0.45
CENTRE_HEIGHT_SHARE = 0.18
"""The middle of the car's height, as a share of its length."""
GLASS, TYRE, CHROME = "#1c2b3a", "#202124", "#c9ccd1"
WHEEL_RADIUS_M = 0.043
AXLE_M, TRACK_M = 0.135, 0.096
_JOINTS = np.array(
    [(0, 0, 0, 0), *((0, x, y, 0) for x in (AXLE_M, -AXLE_M) for y in (-TRACK_M, TRACK_M))]
)
# Tail to nose: x, half-width, and the heights of sill and deck.
_SECTIONS = (
    (-0.225, 0.082, 0.046, 0.098),
    (-0.175, 0.098, 0.030, 0.106),
    (-0.085, 0.098, 0.028, 0.106),
    (0.085, 0.098, 0.028, 0.104),
    (0.175, 0.096, 0.030, 0.094),
    (0.225, 0.076, 0.036, 0.074),
)
_LEFT, _DECK, _RIGHT = 1, 3, 5
_STRIPES = ((0.28, 0.45), (0.55, 0.72))
# Assumed, for a car driven hard: kelvin over the ambient, then the place and reach of each source.
SHELL_K, TYRE_K, HUB_K = 2.5, 11.0, 4.0
_MOTOR = 45.0, (-0.17, 0.0, 0.08), (0.04, 0.055, 0.04)
_BATTERY = 16.0, (0.02, 0.0, 0.04), (0.06, 0.14, 0.035)
_HEAT_TILE_M = 0.035


class RcCar(Body):
    """A flat-shaded model car whose front wheels steer."""

    def __init__(self, settings: CarSettings, thermal: bool) -> None:
        self.size_m = length_m = settings.length_m
        self.middle_m = CENTRE_HEIGHT_SHARE * length_m
        self._mesh = (
            thermal_car_mesh(settings.heat, length_m)
            if thermal
            else car_mesh(settings.colour, length_m)
        )

    def mesh(self, px_per_m: float) -> Mesh:
        return self._mesh

    def stances(self, drive: Drive, t_s: float, now: Pose, later: Pose) -> Array:
        return steered(now, later)


@lru_cache(maxsize=32)
def car_mesh(paint: str, length_m: float) -> Mesh:
    return mesh.mesh_of(_scaled(_faces(paint), length_m), _JOINTS * (length_m / LENGTH_M))


@lru_cache(maxsize=32)
def thermal_car_mesh(heat: float, length_m: float) -> Mesh:
    """The car to a thermal camera: its motor and battery warm the shell, and its tyres are warm."""

    def warmth_k(face: Face) -> float:
        if face.colour in (TYRE, CHROME):
            return heat * (TYRE_K if face.colour == TYRE else HUB_K)
        points = face.points * LENGTH_M / length_m
        sources_k = (peak_k * near(points, *where) for peak_k, *where in (_MOTOR, _BATTERY))
        return heat * (SHELL_K + sum(sources_k))

    tiles = [
        tile
        for face in _faces("red")
        for tile in ([face] if face.colour == TYRE else mesh.tiled(face, _HEAT_TILE_M))
    ]
    return thermal_mesh(_scaled(tiles, length_m), warmth_k, _JOINTS * (length_m / LENGTH_M))


def _faces(paint: str) -> list[Face]:
    trim = "black" if sum(mesh.bgr(paint)) > 600 else "white"
    faces = _body(paint, trim) + _cabin(paint, trim) + _wing(paint)
    for x in (-AXLE_M, AXLE_M):
        for y in (-TRACK_M, TRACK_M):
            faces += _wheel(x, y)
    outline = [mesh.rectangle((-0.215, 0.215), (-0.112, 0.112), 0.0)]
    outline.append(mesh.rectangle((-0.21, 0.17), (-0.09, 0.09), 0.11))
    *sides, _, roof = mesh.solid(outline, paint)
    return faces + mesh.shadow([*sides, roof])


def _scaled(faces: list[Face], length_m: float) -> list[Face]:
    scale = length_m / LENGTH_M
    return [face._replace(points=face.points * scale) for face in faces]


def _section(x: float, half: float, sill: float, deck: float) -> Array:
    shoulder, inner = deck - 0.016, half - 0.018
    side = [(x, half, sill), (x, half, shoulder), (x, inner, deck)]
    mirrored = [(x, -y, z) for _, y, z in side[::-1]]
    return np.array([mirrored[-1], *side, *mirrored[:-1]])


def _body(paint: str, trim: str) -> list[Face]:
    rings = [_section(*section) for section in _SECTIONS]
    bands = mesh.skin(rings, paint)
    faces = mesh.solid(rings, paint)
    for band in (*bands[:2], *bands[3:]):
        faces += [decal(band[_DECK], patch(stripe, (0, 1)), trim) for stripe in _STRIPES]
    for door in (bands[2][_LEFT], bands[2][_RIGHT]):
        faces.append(decal(door, 0.5 + mesh.circle(10) * (0.42, 0.16), trim))
        number = "black" if trim == "white" else "white"
        faces.append(decal(door, patch((0.24, 0.76), (0.47, 0.53)), number, layer=2))
    nose, tail = Face(rings[-1][[0, 1, 2, 5]], paint), Face(rings[0][[1, 0, 5, 2]], paint)
    for side in ((0.04, 0.27), (0.73, 0.96)):
        faces.append(decal(nose, patch(side, (0.25, 1.15)), "#fff6c8"))
        faces.append(decal(tail, patch(side, (0.55, 1.0)), "#ffa020"))
    faces.append(decal(nose, patch((0.32, 0.68), (0.1, 0.9)), "black"))
    faces.append(decal(tail, patch((0.36, 0.64), (0.25, 0.7)), trim))
    return faces


def _cabin(paint: str, trim: str) -> list[Face]:
    base = mesh.rectangle((-0.145, 0.09), (-0.08, 0.08), 0.103)
    roof = mesh.rectangle((-0.078, 0.028), (-0.063, 0.063), 0.158)
    right, front, left, rear = walls = mesh.skin([base, roof], paint)[0]
    top = Face(roof, paint)
    height = (0.14, 0.88)
    return [
        *walls,
        top,
        *(decal(wall, patch((0.07, 0.93), height), GLASS) for wall in (front, rear)),
        *(
            decal(wall, patch(pane, height), GLASS)
            for wall in (left, right)
            for pane in ((0.08, 0.47), (0.53, 0.92))
        ),
        *(decal(top, patch((0, 1), stripe), trim) for stripe in _STRIPES),
    ]


def _wing(paint: str) -> list[Face]:
    faces = mesh.block((-0.232, -0.188), (-0.09, 0.09), (0.136, 0.142), "black")
    for y in (-0.094, 0.088):
        faces += mesh.block((-0.226, -0.19), (y, y + 0.006), (0.098, 0.148), paint)
    return faces


def _wheel(x: float, y: float) -> list[Face]:
    def ring(radius: float, across: float, sides: int = 10) -> Array:
        up, forward = (radius * mesh.circle(sides)).T
        return np.column_stack([x + forward, np.full(sides, y + across), WHEEL_RADIUS_M + up])

    faces = mesh.solid([ring(WHEEL_RADIUS_M, -0.02), ring(WHEEL_RADIUS_M, 0.02)], TYRE)
    outward = 1 if y > 0 else -1
    faces.append(Face(ring(0.026, outward * 0.022)[::outward], CHROME))
    faces.append(Face(ring(0.009, outward * 0.024, 6)[::outward], TYRE))
    return [face._replace(joint=1 + (y > 0) + 2 * (x < 0)) for face in faces]
