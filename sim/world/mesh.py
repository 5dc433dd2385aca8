"""Meshes of convex faces, and shapes built from flat, single-coloured ones.

A shape's own x is forward, y left and z up. Its vertices hang on a tree of joints, whose first is
the root. A stance places it: a row for its position, one for its scale along its own axes, and one
of roll, pitch and yaw for each joint. Positive pitch lowers the nose.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slewbench.sim.world.colours import COLOURS
from slewbench.sim.world.texture import WHITE, Texture
from slewbench.tracker.core.types import Array, Integers

FLAT, SHADOW, SMOOTH = 0, 1, 2
"""A face has one colour, or is cast on the floor, or is textured and lit at its corners."""
POINT, NORMAL, COLOUR, UV, JOINTS = slice(3), slice(3, 6), slice(6, 9), slice(9, 11), slice(11, 14)
VERTEX_COLUMNS = 14
MAX_CORNERS = 200
"""Of one face. The renderer has room for no more."""
FIRST, END, KIND, TEXTURE, GLOSS, TWO_SIDED, SAMPLES_COVERED = range(7)
RIGID = np.zeros((1, 4))
DECAL_LIFT = 0.002


class Face(NamedTuple):
    """One flat polygon of a shape."""

    points: Array
    """Anticlockwise, seen from outside."""
    colour: str
    kind: int = FLAT
    joint: int = 0
    shade: float = 1.0
    marking: bool = False
    """Only paint, on another face."""


class Mesh(NamedTuple):
    """A shape in the arrays that the renderer takes."""

    vertices: Array
    """A point, a normal, a colour, a place in the texture, two joints and the second's weight."""
    indices: Integers
    faces: Integers
    """Its span of `indices`, kind, texture, gloss in percent, 1 if its back shows, and a bit for
    each of a pixel's eight samples that it covers. It takes the colour of its first vertex."""
    joints: Array
    """The parent, which comes earlier, and the pivot."""
    textures: tuple[Texture, ...]


def bgr(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(COLOURS.get(colour, colour)[1:])[::-1])


def _normals(points: Array, starts: Integers) -> Array:
    """Newell's method, which suits faces that are not quite flat."""
    following = np.arange(1, len(points) + 1)
    following[starts[1:] - 1] = starts[:-1]
    sums = np.add.reduceat(np.cross(points, points[following]), starts[:-1])
    return np.asarray(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-15))


def mesh_of(faces: Sequence[Face], joints: Array = RIGID) -> Mesh:
    points = np.concatenate([face.points for face in faces])
    starts = np.cumsum([0, *(len(face.points) for face in faces)])
    assert np.diff(starts).max() <= MAX_CORNERS
    rest = [
        (*(level * face.shade for level in bgr(face.colour)), 0, 0, face.joint, 0, 0)
        for face in faces
    ]
    of_faces = np.hstack([_normals(points, starts), rest])
    styles = [(face.kind, 0, 0, 0, 0xFF) for face in faces]
    return Mesh(
        np.hstack([points, np.repeat(of_faces, np.diff(starts), axis=0)]),
        np.arange(len(points)),
        np.column_stack([starts[:-1], starts[1:], styles]),
        joints,
        (WHITE,),
    )


def skin(rings: Sequence[Array], colour: str) -> list[list[Face]]:
    """Quadrilaterals between successive rings, which wind anticlockwise seen from the last."""
    return [
        [Face(quad, colour) for quad in np.stack([a, np.roll(a, -1, 0), np.roll(b, -1, 0), b], 1)]
        for a, b in pairwise(rings)
    ]


def solid(rings: Sequence[Array], colour: str) -> list[Face]:
    """A skin with both ends closed."""
    caps = [Face(rings[0][::-1], colour), Face(rings[-1], colour)]
    return [face for band in skin(rings, colour) for face in band] + caps


def rectangle(x: tuple[float, float], y: tuple[float, float], z: float) -> Array:
    """A level ring."""
    return np.array([(x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z)])


def block(
    x: tuple[float, float], y: tuple[float, float], z: tuple[float, float], colour: str
) -> list[Face]:
    return solid([rectangle(x, y, z[0]), rectangle(x, y, z[1])], colour)


def circle(sides: int) -> Array:
    """Points round the unit circle, anticlockwise."""
    angles = (np.arange(sides) + 0.5) * (2 * np.pi / sides)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def decal(face: Face, outline: ArrayLike, colour: str, layer: int = 1) -> Face:
    """A marking on a quadrilateral, whose points are (0, 0), (1, 0), (1, 1) and (0, 1)."""
    lift = layer * DECAL_LIFT * _normals(face.points, np.array([0, 4]))
    return face._replace(points=_within(face, outline) + lift, colour=colour, marking=True)


def tiled(face: Face, side: float) -> list[Face]:
    """A quadrilateral cut into tiles no longer than `side`, so that each can have its own shade."""
    if len(face.points) != 4:
        return [face]
    lengths = np.linalg.norm(face.points[[1, 3]] - face.points[0], axis=1)
    us, vs = (np.linspace(0, 1, int(length / side) + 2) for length in lengths)
    return [
        face._replace(points=_within(face, patch(u, v))) for u in pairwise(us) for v in pairwise(vs)
    ]


def _within(face: Face, outline: ArrayLike) -> Array:
    u, v = np.asarray(outline, np.float64).T
    weights = np.column_stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v])
    return np.asarray(weights @ face.points)


def patch(u: tuple[float, float], v: tuple[float, float]) -> Array:
    """A rectangular outline for `decal`."""
    return rectangle(u, v, 0.0)[:, :2]


def shadow(faces: Iterable[Face]) -> list[Face]:
    """Faces that the renderer lays on the floor, along the light."""
    return [face._replace(kind=SHADOW) for face in faces]
