"""A box that can lean."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from slewbench.tracker.types import Box

CORNER_SHARE = 0.3
"""A leaning object's upright box lies this far from an ellipse's towards a rectangle's."""


class Pose(NamedTuple):
    """A rectangle by its centre and size in pixels, turned clockwise about that centre."""

    x: float
    y: float
    w: float
    h: float
    angle_rad: float = 0.0

    @classmethod
    def of(cls, box: Box) -> "Pose":
        return cls(*box.centre, box.w, box.h)

    @property
    def size_px(self) -> float:
        return math.sqrt(self.w * self.h)

    def at(self, x: float, y: float) -> "Pose":
        return Pose(x, y, self.w, self.h, self.angle_rad)

    def scaled(self, across: float, down: float) -> "Pose":
        return Pose(self.x, self.y, self.w * across, self.h * down, self.angle_rad)

    def point(self, across: float, down: float) -> tuple[float, float]:
        """From its centre along its own axes, by shares of its width and height."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        across_px, down_px = across * self.w, down * self.h
        return self.x + cos * across_px - sin * down_px, self.y + sin * across_px + cos * down_px

    def grown(self, sides: Sequence[float]) -> "Pose":
        """With its left, right, top and bottom moved outwards by shares of its size."""
        left, right, top, bottom = sides
        x, y = self.point((right - left) / 2, (bottom - top) / 2)
        return Pose(x, y, self.w * (1 + left + right), self.h * (1 + top + bottom), self.angle_rad)

    def offset(self, other: "Pose") -> tuple[float, float]:
        """The arguments of `point` that lead to the centre of `other`."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        x, y = other.x - self.x, other.y - self.y
        return (cos * x + sin * y) / self.w, (cos * y - sin * x) / self.h

    def upright(self, corner_share: float = 1.0) -> Box:
        """The upright box around it, or with a smaller share, around a rounder shape."""
        cos, sin = abs(math.cos(self.angle_rad)), abs(math.sin(self.angle_rad))
        w, h = [
            math.hypot(a, b) + corner_share * (a + b - math.hypot(a, b))
            for a, b in ((cos * self.w, sin * self.h), (sin * self.w, cos * self.h))
        ]
        return Box.around(self.x, self.y, w, h)
