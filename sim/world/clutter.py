"""Props that the seed scatters: small things for a model car, and real ones out of doors."""

import math
from typing import NamedTuple

import numpy as np

from slewbench.sim.world.colours import COLOURS
from slewbench.sim.world.settings import Prop, Shape
from slewbench.tracker.core.types import Array, clamp

CLEARANCE_M = 0.3
WARM_K, COOL_K = (4.0, 20.0), (-2.5, 2.0)
MAX_SPAN_RAD = 0.3
"""Out of doors, nothing is put so near that it looks larger than this."""
_TRIES_PER_PROP = 30


class Stock(NamedTuple):
    """One sort of clutter."""

    shape: Shape
    least_m: tuple[float, float, float]
    most_m: tuple[float, float, float]
    colours: tuple[str, ...] = tuple(COLOURS)


_SMALL = (
    Stock("box", (0.15, 0.15, 0.1), (0.5, 0.4, 0.35)),
    Stock("post", (0.08, 0.08, 0.12), (0.3, 0.3, 0.45)),
    Stock("cone", (0.14, 0.14, 0.2), (0.22, 0.22, 0.32)),
)
_GREENS = ("#4c6332", "#3b532e", "#66733a", "#6f6838")
_WALLS = ("#d9d2c0", "#a9694f", "#b9b6ae", "#c8ab84", "#e8e6e0", "#8d5a48")
_PAINTS = ("#d8d8d6", "#25272b", "#8f959b", "#2b3d63", "#8c2020")
_OUTDOORS = (
    *[Stock("tree", (5.0, 5.0, 6.0), (11.0, 11.0, 14.0), _GREENS)] * 5,
    *[Stock("bush", (1.0, 1.0, 0.6), (3.5, 3.5, 2.2), _GREENS)] * 3,
    *[Stock("building", (8.0, 6.0, 4.5), (20.0, 10.0, 13.0), _WALLS)] * 2,
    Stock("car", (4.1, 1.8, 1.5), (4.7, 1.8, 1.5), _PAINTS),
    Stock("fence", (4.0, 0.1, 0.9), (11.0, 0.1, 1.3), ("#7a6a55", "#9a968c")),
    Stock("lamp", (0.14, 0.14, 4.5), (0.2, 0.2, 8.0), ("#7d8185", "#33373a")),
)


def scatter_clutter(
    count: int,
    tracks_m: list[Array],
    object_m: float,
    camera_height_m: float,
    full_size: bool,
    rng: np.random.Generator,
) -> list[Prop]:
    """Clutter near the first track, off every track, and never between the camera and the first."""
    driven_m, (x_m, y_m, z_m) = np.vstack(tracks_m)[:, :2], tracks_m[0].T
    yaws, ranges_m = np.unwrap(np.arctan2(x_m, y_m)), np.hypot(x_m, y_m)
    beside_rad = clamp(60 / (ranges_m.max() + 1e-9), 0.03, 0.4) if full_size else 0.25
    stocks = _OUTDOORS if full_size else _SMALL
    props: list[Prop] = []
    taken: list[tuple[tuple[float, float], float]] = []
    for _ in range(count * _TRIES_PER_PROP):
        yaw = rng.uniform(yaws.min() - beside_rad, yaws.max() + beside_rad)
        if full_size:
            ends_m = 0.6 * ranges_m.min() + 1, 1.5 * ranges_m.max() + 150
            range_m = math.exp(rng.uniform(*np.log(ends_m)))
        else:
            range_m = rng.uniform(0.65 * ranges_m.min(), 1.25 * ranges_m.max() + 2)
        shape, least_m, most_m, colours = stocks[rng.integers(len(stocks))]
        width_m, depth_m, height_m = rng.uniform(least_m, most_m, size=3).tolist()
        position_m = range_m * math.sin(yaw), range_m * math.cos(yaw)
        reach_m = math.hypot(width_m, depth_m) / 2 + object_m / 2
        if full_size and max(width_m, height_m) > MAX_SPAN_RAD * range_m:
            continue
        on_a_track = np.hypot(*(driven_m - position_m).T).min() < reach_m + CLEARANCE_M
        in_line = (np.abs(yaws - yaw) * range_m < reach_m) & (ranges_m > range_m)
        slopes = (z_m - camera_height_m) / (ranges_m + 1e-9)
        sight_m = camera_height_m + slopes * range_m - np.abs(slopes) * reach_m
        if on_a_track or (in_line & (sight_m < height_m)).any():
            continue
        if full_size:  # a crown may overhang, but nothing stands in anything else
            radius_m = math.hypot(width_m, depth_m) / (8 if shape == "tree" else 2)
            if any(math.dist(position_m, at_m) < radius_m + other_m for at_m, other_m in taken):
                continue
            taken.append((position_m, radius_m))
        is_round = shape in ("post", "cone", "tree", "bush")
        props.append(
            Prop.model_construct(
                position_m=position_m,
                size_m=(width_m, width_m if is_round else depth_m, height_m),
                shape=shape,
                colour=str(rng.choice(colours)),
                heading_deg=rng.uniform(0, 180),
            )
        )
        if len(props) == count:
            break
    return props


def with_temperatures(props: list[Prop], warm_share: float, rng: np.random.Generator) -> list[Prop]:
    """The same clutter, each piece with a temperature. Plants stay near the air's."""
    ranges_k = [WARM_K if rng.random() < warm_share and not p.is_plant else COOL_K for p in props]
    return [
        prop.model_copy(update={"warmth_k": rng.uniform(*range_k)})
        for prop, range_k in zip(props, ranges_k, strict=True)
    ]
