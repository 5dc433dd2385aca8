"""A logged path: a CSV of time, x, y and perhaps height."""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from slewbench.sim.media.csv_table import Row, Table
from slewbench.sim.world.object_settings import MAX_DURATION_S, MAX_REACH_M
from slewbench.tracker.core.types import Array

_HEADING = re.compile(
    r"(timestamp|time|t|x|y|z|height|h|altitude|alt|elevation|up)(?:[\W_]+([a-z]+))?[\W_]*"
)
_HEIGHT = re.compile(r"(.*[\W_])?(z|height|alt|altitude|elevation|agl)([\W_].*)?")
_SECONDS = {None: 1.0, "s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3}
_METRES = {None: 1.0, "m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 1e-2, "mm": 1e-3}
_METRES |= {"km": 1e3, "ft": 0.3048, "feet": 0.3048}
_DEEPEST_M = -1.0
"""A height may stray this far below the floor, as a barometer's does."""


def read_path(path: Path) -> Array:
    """Rows of seconds from the first, then x, y and, unless it is always 0, z in metres."""
    table = Table(path, min_numbers=3)
    columns, scales = _columns(table)
    numbers = (table.number(row, column) for row in table for column in columns)
    points = np.fromiter(numbers, np.float64).reshape(-1, len(columns))
    with np.errstate(all="ignore"):  # what overflows is refused below
        points[:, 0] -= points[0, 0]
        points *= scales
        points.round(9, out=points)  # a finer step would overflow the interpolation
        latest_s = np.maximum.accumulate(points[:, 0])
        is_new = np.diff(latest_s, prepend=-1) > 0
    # A logger that polls its receiver writes some rows twice. Those are dropped.
    first_at_its_time = points[np.minimum(np.searchsorted(latest_s, points[:, 0]), len(points) - 1)]
    checks = (
        (~np.isfinite(points).all(axis=1), "holds NaN or infinity; remove the row"),
        (
            (first_at_its_time != points).any(axis=1),
            "time does not increase; sort or remove the row",
        ),
        (
            points[:, 0] > MAX_DURATION_S,
            "is over 6 hours in; if times are in ms, head them time_ms",
        ),
        (np.abs(points[:, 1:]).max(axis=1) > MAX_REACH_M, "is over 20 km away; give metres"),
        ((points[:, 3:] < _DEEPEST_M).any(axis=1), "is below the floor; heights count up from 0"),
    )
    for wrong, problem in checks:
        if wrong.any():
            raise table.error(next(islice(table, int(wrong.argmax()), None)), problem)
    return np.asarray(points[is_new, : 4 if points[:, 3:].any() else 3])


def _columns(table: Table) -> tuple[list[int], list[float]]:
    """Where time, x, y and any z are, and what turns each into seconds or metres."""
    headers = [row for row in table.above if sum(map(bool, row.cells)) >= 3]
    named = [row for row in headers if any(_HEADING.fullmatch(cell.lower()) for cell in row.cells)]
    if headers:
        header = (named or headers)[-1]
        below = [
            cell.lower().strip("()[]")
            for row in headers
            if row.line > header.line
            for cell in row.cells
        ]
        if set(below) & {"ms", "cm", "mm", "km", "ft"}:
            raise table.error(header, "has its units on the next row; join them, as time_ms")
        return _named_columns(table, header)
    first = next(iter(table))
    filled = [column for column, cell in enumerate(first.cells) if cell]
    if len(filled) != 3:  # four could be decimal commas, as well as a height
        raise table.error(first, "has no header and not three columns; head them time, x, y and z")
    return filled, [1.0, 1.0, 1.0]


def _named_columns(table: Table, header: Row) -> tuple[list[int], list[float]]:
    found: dict[str, tuple[int, float]] = {}
    for column, cell in enumerate(header.cells):
        if match := _HEADING.fullmatch(cell.lower()):
            name = {"t": "time", "x": "x", "y": "y"}.get(match[1][0], "z")
            units = _SECONDS if name == "time" else _METRES
            if match[2] not in units:
                continue
            if name in found:
                raise table.error(header, f"two columns could be {name}; rename or remove one")
            found[name] = column, units[match[2]]
    for name in ("time", "x", "y"):
        if name not in found:
            raise table.error(header, f"no column is headed {name}; head them time_s, x_m and y_m")
    for cell in header.cells if "z" not in found else ():
        if _HEIGHT.fullmatch(cell.lower()):
            raise table.error(header, f"'{cell:.40}' may be a height; head it z_m, or remove it")
    ordered = [found[name] for name in ("time", "x", "y", "z") if name in found]
    return [column for column, _ in ordered], [scale for _, scale in ordered]
