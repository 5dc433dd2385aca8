"""A user's own mesh, stood on its path."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np

from slewbench.sim.world import heat
from slewbench.sim.world.bodies.body import Body, flying, placed
from slewbench.sim.world.mesh import Mesh, bgr
from slewbench.sim.world.model_file import Part, read_model
from slewbench.sim.world.object_settings import ModelSettings
from slewbench.sim.world.path import Drive, Pose
from slewbench.sim.world.shapes import joined, shadow_of, smooth_mesh
from slewbench.sim.world.texture import WHITE, Texture, mipmapped
from slewbench.tracker.core.errors import InputError
from slewbench.tracker.core.types import Array, Image, Integers

CREASE_COSINE = 0.75
"""A corner is shaded as sharp if its face turns further than this from its neighbours' mean."""
WHITE_K, BLACK_K = 6.0, 14.0
"""Assumed. A file has no temperatures, so dark parts are taken for warm ones."""
DETAIL_PX = 1.5
"""Vertices nearer together than this, or up to twice this, are drawn as one."""
LEAST_AGREEMENT = 0.9
"""Vertices whose unit normals have a shorter mean than this lie on more than one side of a part."""
WELDING_WEIGHTS = 1.0, math.e, math.pi
"""Points with the same weighted sum are one, though the file repeats it along a seam."""
SHADOW_CELLS, FINEST_CELLS, TEXTURE_CELLS = 14, 512, 8
SIZES_M = 0.01, 200.0


class Model(Body):
    """A rigid mesh from a file."""

    def __init__(self, settings: ModelSettings, thermal: bool) -> None:
        file, warmth = Path(settings.file), settings.heat if thermal else None
        forward = settings.forward or ("-y" if settings.up[-1] == "z" else "z")
        read_model(file)  # for its errors
        self._meshes, sides = _meshes(
            file, file.stat().st_mtime_ns, settings.up, forward, settings.colour, warmth
        )
        self.length_m = settings.length_m or float(sides.max())
        if not SIZES_M[0] <= self.length_m <= SIZES_M[1]:
            raise InputError(f"{file}: is {self.length_m:g} units long. Give its length_m.")
        self._scale, self._attitude = self.length_m / float(sides.max()), settings.attitude
        self.size_m = 1.25 * self._scale * float(np.linalg.norm(sides * (0.5, 0.5, 1)))
        self.middle_m = self._scale * float(sides[2]) / 2

    def mesh(self, px_per_m: float) -> Mesh:
        cells = 1 << int(math.log2(max(px_per_m * self.length_m / DETAIL_PX, 16)))
        return self._meshes(min(cells, FINEST_CELLS))

    def stances(self, drive: Drive, t_s: float, now: Pose, later: Pose) -> Array:
        level = self._attitude == "level"
        lean = (0.0, 0.0) if level else flying(drive, t_s, now, self._attitude == "aircraft")
        return np.array([placed(pose, self._scale, *lean) for pose in (now, later)]).reshape(
            2, 3, 3
        )


@lru_cache(maxsize=8)
def _meshes(
    file: Path, version: int, up: str, forward: str, colour: str, warmth: float | None
) -> tuple[Callable[[int], Mesh], Array]:
    """The mesh, standing on the origin, for a number of cells along it; and its three sides."""
    ahead, above = (np.eye(3)["xyz".index(n[-1])] * (3 - 2 * len(n)) for n in (forward, up))
    turn = np.column_stack([ahead, np.cross(above, ahead), above])
    parts = [part._replace(points=part.points @ turn) for part in read_model(file).parts]
    points = np.concatenate([part.points for part in parts])
    sides = np.ptp(points, axis=0)
    origin = points.min(axis=0) + sides * (0.5, 0.5, 0)
    pictures = {id(part.picture): part.picture for part in parts if part.picture is not None}
    textures = {key: mipmapped(_seen(picture, warmth)) for key, picture in pictures.items()}
    parts = [part._replace(points=part.points - origin) for part in parts]
    firsts = np.cumsum([0, *(len(part.points) for part in parts)])
    triangles = np.concatenate(
        [p.triangles + first for p, first in zip(parts, firsts, strict=False)]
    )
    rough = _coarser(
        Part(points - origin, triangles, None, None, None, False), sides.max() / SHADOW_CELLS, False
    )
    once = np.unique(np.sort(rough.triangles, axis=1), axis=0)
    shadow = shadow_of(smooth_mesh(rough.points, once, rough.points, two_sided=True))

    @cache
    def mesh(cells: int) -> Mesh:
        drawn = (
            parts if cells == FINEST_CELLS else [_coarser(p, sides.max() / cells) for p in parts]
        )
        meshes = [
            _smooth(part, textures.get(id(part.picture), WHITE), colour, warmth)
            for part in ([each for each in drawn if len(each.triangles)] or parts)
        ]
        return joined([*meshes, shadow], np.array([(0, 0, 0, sides[2] / 2)]))

    return mesh, sides


def _coarser(part: Part, cell: float, keep_thin: bool = True) -> Part:
    """The vertices in each cell of a grid move to their mean. Seams of the texture stay."""
    cells = np.floor(part.points / cell) @ (1, 1 << 12, 1 << 24)
    if keep_thin:  # or a wing would be pressed flat, and a strut of long triangles would vanish
        cells += _sides(part, cells) * (1 << 36)
        corners = part.points[part.triangles]
        pinned = part.triangles[np.ptp(corners, axis=1).max(axis=1) > 3 * cell]
        cells[pinned] = (1 << 40) + pinned
    _, owners, counts = np.unique(cells, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(owners, axis) / counts for axis in part.points.T])[owners]
    seams = (
        np.zeros(len(cells))
        if part.uv is None
        else np.floor(part.uv * TEXTURE_CELLS) @ (1, 1 << 20)
    )
    a, b, c = cells[part.triangles].T
    kept = part.triangles[(a != b) & (b != c) & (c != a)]
    _, chosen, merged = np.unique(cells + 1j * seams, return_index=True, return_inverse=True)
    of_each = part.colours is not None and part.colours.ndim == 2
    return part._replace(
        points=means[chosen],
        triangles=merged[kept],
        colours=part.colours[chosen] if part.colours is not None and of_each else part.colours,
        uv=None if part.uv is None else part.uv[chosen],
    )


def _sides(part: Part, cells: Array) -> Array:
    """In a cell whose surfaces face different ways, the octant that each vertex faces; else 0."""
    _, welded = np.unique(part.points @ WELDING_WEIGHTS, return_inverse=True)
    _, normals = _normals(part.points, part.triangles, welded)
    normals = (normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30))[welded]
    _, owners, counts = np.unique(cells, return_inverse=True, return_counts=True)
    agreement = np.linalg.norm([np.bincount(owners, axis) for axis in normals.T], axis=0) / counts
    return np.asarray((agreement < LEAST_AGREEMENT)[owners] * ((normals > 0) @ (1.0, 2.0, 4.0)))


def _normals(points: Array, triangles: Integers, groups: Integers) -> tuple[Array, Array]:
    """The area vector of each corner's triangle, and their sum for each group of vertices."""
    a, b, c = points[triangles.T]
    of_faces, corners = np.repeat(np.cross(b - a, c - a), 3, axis=0), groups[triangles.ravel()]
    return of_faces, np.column_stack([np.bincount(corners, x, len(points)) for x in of_faces.T])


def _seen(colours: Image, warmth: float | None) -> Image:
    if warmth is None:
        return colours
    grey = cv2.cvtColor(colours.astype(np.float32), cv2.COLOR_BGR2GRAY) / 255
    return heat.encoded(warmth * (BLACK_K + (WHITE_K - BLACK_K) * grey))


def _smooth(part: Part, texture: Texture, colour: str, warmth: float | None) -> Mesh:
    plain = bgr(colour) if part.picture is None else (255, 255, 255)
    colours = np.broadcast_to(plain if part.colours is None else part.colours, part.points.shape)
    if warmth is not None:
        colours = (
            _seen(colours[None], warmth)[0] if part.picture is None else np.full_like(colours, 255)
        )
    sources, normals, triangles = _creased(part.points, part.triangles)
    return smooth_mesh(
        part.points[sources],
        triangles,
        normals,
        0.0 if part.uv is None else part.uv[sources],
        texture,
        colours[sources],
        gloss=15,
        two_sided=not part.closed,
    )


def _creased(points: Array, triangles: Integers) -> tuple[Integers, Array, Integers]:
    """Vertices are shared on curves and split at creases. Gives each one's point and normal."""
    of_faces, means = _normals(points, triangles, np.arange(len(points)))
    corners = triangles.ravel()
    lengths = np.linalg.norm(means[corners], axis=1) * np.linalg.norm(of_faces, axis=1)
    sharp = np.flatnonzero((means[corners] * of_faces).sum(axis=1) < CREASE_COSINE * lengths)
    split = corners.copy()
    split[sharp] = len(points) + np.arange(len(sharp))
    sources = np.concatenate([np.arange(len(points)), corners[sharp]])
    return sources, np.concatenate([means, of_faces[sharp]]), split.reshape(-1, 3)
