"""Things that stay in one place, and the plain shapes among them."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from slewbench.sim.world import mesh, plants, structures
from slewbench.sim.world.bodies.body import PROBE_S, placed
from slewbench.sim.world.bodies.road_car import road_car_mesh
from slewbench.sim.world.heat import thermal_mesh
from slewbench.sim.world.mesh import Face, Mesh
from slewbench.sim.world.object_settings import ROAD_LENGTH_M
from slewbench.sim.world.path import Pose
from slewbench.sim.world.settings import Prop
from slewbench.tracker.core.types import Array, clamp

FACET_RAD = 0.04
"""Only a face's corners go through the lens, so faces are cut up until their edges barely bend."""
MAX_FACETS = 40
ROUND_SIDES = 14
BAND = (0.55, 0.72)
"""The stripe round a prop, as shares of its height."""
SIDES_DIFFER_K = 0.5
VARIANTS = 6
SPRAY_PX, SPRAYS = 4.0, (256, 8192)
"""A plant has about as many sprays of leaves as are each this large, within these bounds."""
SWAY_RAD_PER_M_S = 0.012


class PlacedProp:
    """A prop's mesh and stance. Only a plant, in a wind, moves."""

    def __init__(self, prop: Prop, thermal: bool, wind_m_s: float = 0.0) -> None:
        self._prop, self._warmth_k = prop, prop.warmth_k if thermal else None
        x_m, y_m = prop.position_m
        self._variant = int(abs(x_m * 131 + y_m * 71)) % VARIANTS
        heading_rad = math.atan2(-y_m, -x_m) if prop.is_plant else -math.radians(prop.heading_deg)
        self.pose = Pose(x_m, y_m, heading_rad, 0.0)
        self.nearest_m = math.hypot(x_m, y_m) - math.hypot(*prop.size_m[:2]) / 2
        self.size_m = 1.4 * max(prop.size_m)
        self.sway_rad = wind_m_s * SWAY_RAD_PER_M_S * prop.is_plant
        joints = 1 + plants.BRANCHES if prop.is_plant else 5 if prop.shape == "car" else 1
        self._still = np.zeros((2, 2 + joints, 3))
        self._still[:, :3] = np.reshape(placed(self.pose), (3, 3))
        if prop.is_plant:
            self._still[:, 1] = prop.size_m[1], prop.size_m[0], prop.size_m[2]
        elif prop.shape == "car":
            self._still[:, 1] = prop.size_m[0] / ROAD_LENGTH_M

    def mesh(self, focal_px: float) -> Mesh:
        prop = self._prop
        if not prop.is_plant:
            return self._rigid_mesh
        across_px = focal_px * max(prop.size_m) / max(math.hypot(*prop.position_m), 0.1)
        sprays = clamp(1 << round(2 * math.log2(1 + across_px / SPRAY_PX)), *SPRAYS)
        warmth_k = None if self._warmth_k is None else round(self._warmth_k)
        is_tree = prop.shape == "tree"
        return plants.plant_mesh(
            is_tree, self._variant, sprays, prop.density, prop.colour, warmth_k
        )

    def stances(self, t_s: float) -> Array:
        if not self.sway_rad:
            return self._still
        phases = self.pose.x_m + 2.4 * np.arange(3 * plants.BRANCHES).reshape(-1, 3)
        t = np.array([t_s, t_s + PROBE_S])[:, None, None] * (1 + 0.3 * np.sin(phases))
        stances = self._still.copy()
        stances[:, 3:] = self.sway_rad * (np.sin(3.1 * t + phases) + 0.4 * np.sin(8.3 * t - phases))
        return stances

    @cached_property
    def _rigid_mesh(self) -> Mesh:
        prop, warmth_k = self._prop, self._warmth_k
        if prop.shape == "building":
            return structures.building(prop.size_m, prop.colour, self._variant, warmth_k)
        if prop.shape in ("fence", "lamp"):
            build = structures.fence if prop.shape == "fence" else structures.lamp
            return build(prop.size_m, prop.colour, warmth_k)
        if prop.shape == "car":
            heat = None if warmth_k is None else round(clamp(warmth_k / 12, 0.2, 1.0), 1)
            return road_car_mesh(("saloon", "hatchback")[self._variant % 2], prop.colour, heat)
        return mesh.mesh_of(_faces(prop)) if warmth_k is None else _thermal_mesh(prop)


def _thermal_mesh(prop: Prop) -> Mesh:
    """A prop to a thermal camera: nearer the ambient at its foot, and warmer on one side."""

    def warmth_k(face: Face) -> float:
        x, y, z = face.points.mean(axis=0) / prop.size_m
        return float(prop.warmth_k * (0.7 + 0.3 * z) + SIDES_DIFFER_K * (y - 2 * x))

    return thermal_mesh(_faces(prop), warmth_k)


def _faces(prop: Prop) -> list[Face]:
    width_m, depth_m, height_m = prop.size_m
    facet_m = FACET_RAD * math.hypot(*prop.position_m)

    def cuts(length_m: float) -> Array:
        count = min(math.ceil(length_m / max(facet_m, 1e-3)), MAX_FACETS)
        return np.linspace(0.0, 1.0, count + 1)

    if prop.shape == "box":
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)], np.float64)
        sides = zip(pairwise(corners), (width_m, depth_m) * 2, strict=True)
        outline = np.vstack([a + np.outer(cuts(side_m)[:-1], b - a) for (a, b), side_m in sides])
    else:
        outline = mesh.circle(ROUND_SIDES)
    outline = outline * (width_m / 2, depth_m / 2)
    taper = 0.88 if prop.shape == "cone" else 0.0
    levels = np.union1d(cuts(height_m), BAND)
    rings = [
        np.column_stack([outline * (1 - taper * level), np.full(len(outline), level * height_m)])
        for level in levels
    ]
    faces = []
    for level, band in zip(levels, mesh.skin(rings, prop.colour), strict=False):
        if not BAND[0] <= level < BAND[1]:
            faces += band
        elif prop.shape == "box":
            faces += [face._replace(shade=0.8) for face in band]
        else:
            faces += [face._replace(colour="white") for face in band]
    lid = Face(rings[-1], prop.colour)
    return [*faces, lid, *mesh.shadow([*mesh.skin([rings[0], rings[-1]], prop.colour)[0], lid])]
