"""Short random videos of jointed figures, with their true boxes.

They are crude, and as varied as can be: the network must learn what marks off any object, and not
what one looks like.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from slewbench.tracker.core.types import Box

CUBE = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
_STEPS = np.arange(24) + 0.5
_HEIGHTS = 1 - _STEPS / 12
BALL = np.c_[np.cos(2.4 * _STEPS), np.ones(24), np.sin(2.4 * _STEPS)] * 1.05
BALL *= np.c_[np.sqrt(1 - _HEIGHTS**2), _HEIGHTS, np.sqrt(1 - _HEIGHTS**2)]
TEXTURE_PX = 384


class Shot(NamedTuple):
    """One frame, with its truth."""

    image: np.ndarray
    box: Box
    hidden: float
    """The share of the object that is covered."""
    crowded: float
    """How much of the box a look-alike overlaps."""
    shift_px: tuple[float, float]


def spread(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def paint(rng):
    """Most things are dull, and many are dark."""
    grey = 255 * rng.beta(1.0, 1.4)
    return np.clip(grey + rng.normal(0, rng.choice((5, 20, 60)), 3), 5, 250)


def fractal(rng, side_px, slope):
    total = np.zeros((side_px, side_px), np.float32)
    for cells in 2 ** np.arange(2, int(math.log2(side_px)) + 1):
        layer = rng.normal(0, 1, (cells, cells)).astype(np.float32)
        total += cv2.resize(layer, total.shape, interpolation=cv2.INTER_CUBIC) / cells**slope
    return total / total.std()


def dead_leaves(rng):
    """Overlapping shapes of every size, which have the statistics of natural pictures."""
    picture = np.full((TEXTURE_PX, TEXTURE_PX, 3), paint(rng), np.uint8)
    palette, angle_deg = [paint(rng) for _ in range(rng.integers(2, 9))], rng.uniform(0, 180)
    least_px, is_built = spread(rng, 2, 40), rng.random() < 0.5
    sizes_px = np.minimum(least_px / rng.random(int(6000 / least_px**1.5)) ** 0.8, 300)
    for size_px in np.sort(sizes_px)[::-1] if rng.random() < 0.5 else sizes_px:
        colour = palette[rng.integers(len(palette))] * rng.uniform(0.8, 1.2)
        long = spread(rng, 1, 8 if is_built else 2)
        turn_deg = angle_deg + 90 * rng.integers(2) if is_built else rng.uniform(0, 180)
        shape = rng.uniform(0, TEXTURE_PX, 2), (size_px * long, size_px / long), turn_deg
        if is_built:
            cv2.fillConvexPoly(picture, cv2.boxPoints(shape).astype(np.int32), colour.tolist())
        else:
            cv2.ellipse(picture, shape, colour.tolist(), -1)
    grain = 1 + spread(rng, 0.02, 0.3) * fractal(rng, TEXTURE_PX, rng.uniform(0.1, 1))
    return np.clip(picture * grain[..., None], 0, 255).astype(np.uint8)


def clouds(rng):
    """Sky, water or ground: two paints mixed by noise."""
    mix = fractal(rng, TEXTURE_PX, rng.uniform(0.1, 1.3)) * spread(rng, 0.3, 3)
    share = 1 / (1 + np.exp(-mix - rng.normal()))[..., None]
    one = paint(rng)
    other = paint(rng) if rng.random() < 0.5 else one * rng.uniform(0.5, 1.6)
    return np.clip(one * share + other * (1 - share), 0, 255).astype(np.uint8)


def affine(centre, to, scale, angle_rad, squash=1.0):
    cos, sin = scale * math.cos(angle_rad), scale * math.sin(angle_rad)
    linear = np.array(((cos, -sin), (squash * sin, squash * cos)))
    return np.c_[linear, to - linear @ centre]


def body(rng):
    """Parts, as (solid, half sizes, pivot, reach from it, axis of swing, swing, phase, paint)."""
    kind, u = (
        rng.choice(("walker", "rider", "vehicle", "flier", "animal", "lump"), p=KINDS),
        rng.uniform,
    )
    parts = []

    def add(solid, half, pivot, colour, reach=(0, 0, 0), axis=0, swing=0.0, phase=0.0):
        parts.append((solid * half + reach, np.array(pivot, float), axis, swing, phase, colour))

    if kind in ("walker", "rider"):
        wide, stride = u(0.09, 0.15), u(0.05, 0.7)
        add(BALL, (wide * 1.15, 0.21, wide * 0.8), (0, -0.17, 0), 0, swing=u(0, 0.2))
        add(BALL, (0.055, 0.07, 0.06), (0, -0.43, 0), 2)
        add(BALL, (0.058, 0.045, 0.06), (0, -0.47, -0.015), 3)
        shorts, sleeves = rng.choice((1, 1, 2)), rng.choice((0, 2))
        for side in (-1, 1):
            hip, shoulder = (side * wide / 2, -0.02, 0), (side * wide, -0.32, 0)
            add(BALL, (0.055, 0.19, 0.055), hip, 1, (0, 0.12, 0), 0, stride, side * 1.57)
            add(BALL, (0.04, 0.17, 0.04), hip, shorts, (0, 0.37, 0), 0, stride, side * 1.57 - 0.3)
            axis = rng.choice((0, 0, 2))
            add(BALL, (0.035, 0.2, 0.035), shoulder, sleeves, (0, 0.17, 0), axis, u(0, 1.2), -side)
        if kind == "rider":
            for end in (-1, 1):
                half = (0.02, u(0.02, 0.2), u(0.15, 0.25))
                add(BALL, half, (0, 0.38, end * 0.25), 3)
    elif kind == "vehicle":
        wide, high, cabin = u(0.15, 0.24), u(0.06, 0.14), u(0.18, 0.42)
        add(CUBE, (wide, high, 0.5), (0, 0, 0), 0)
        add(CUBE, (wide * 0.9, 0.05, cabin), (0, -high - 0.05, -0.05), 3)
        add(CUBE, (wide * 0.8, 0.01, cabin * 0.75), (0, -high - 0.11, -0.05), rng.choice((0, 0, 1)))
        for x, z in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            add(BALL, (0.03, 0.08, 0.08), (x * wide, high, 0.3 * z), 3)
    elif kind == "flier":
        add(BALL, (u(0.04, 0.15), u(0.04, 0.15), u(0.15, 0.5)), (0, 0, 0), 0)
        add(BALL, (u(0.02, 0.15), u(0.02, 0.1), 0.1), (0, -0.03, -u(0.1, 0.45)), 1)
        half, flap, colour = (
            (u(0.1, 0.3), 0.02, u(0.04, 0.16)),
            u(0, 1) * rng.integers(2),
            rng.integers(2),
        )
        for side in (-1, 1):
            add(BALL, half, (0, 0, 0), colour, (side * half[0], 0, 0), 2, flap, side * 1.57)
    elif kind == "animal":
        add(BALL, (0.13, 0.15, 0.38), (0, 0, 0), 0)
        add(
            BALL, (0.07, 0.09, 0.17), (0, -0.1, 0.3), rng.integers(2), (0, 0, 0.14), 0, 0.7, u(0, 6)
        )
        leg = u(0.05, 0.22)
        for x, z in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            add(
                BALL,
                (0.035, leg, 0.035),
                (0.07 * x, 0.05, 0.25 * z),
                0,
                (0, leg, 0),
                0,
                0.5,
                u(0, 6),
            )
    else:
        add(BALL if rng.random() < 0.6 else CUBE * 0.8, u(0.15, 0.5, 3), (0, 0, 0), 0)
        swing = u(0, 1.5) * rng.integers(2)
        for _ in range(rng.integers(1, 7)):
            solid, colour = BALL if rng.random() < 0.7 else CUBE * 0.7, rng.choice((0, 0, 1, 2, 3))
            reach = rng.normal(0, 0.16, 3)
            add(solid, u(0.04, 0.25, 3), (0, 0, 0), colour, reach, rng.integers(3), swing, u(0, 6))
    return kind, parts


KINDS = (0.24, 0.1, 0.2, 0.14, 0.07, 0.25)


def outlines(parts, turn, phase):
    """Each part's outline and paint, furthest first."""
    drawn = []
    for points, pivot, axis, swing, offset, colour in parts:
        angle = swing * math.sin(phase + offset)
        joint = cv2.Rodrigues(np.eye(3)[axis] * angle)[0]
        placed = (points @ joint.T + pivot) @ turn.T
        drawn.append((-placed[:, 2].sum() / len(placed), len(drawn), placed[:, :2], colour))
    return [(points, colour) for _, _, points, colour in sorted(drawn)]


def fill(canvas, points, value):
    hull = cv2.convexHull((16 * points - 7.5).astype(np.int32))
    cv2.fillConvexPoly(canvas, hull, value, cv2.LINE_8, 4)


class Video:
    """One figure. `cut` moves on to a much later time, and `shoot` gives the next frame."""

    def __init__(self, rng, textures):
        self.rng, self.textures, u = rng, textures, rng.uniform
        self.kind, self.parts = body(rng)
        tumbles = self.kind in ("flier", "lump")
        self.angles = np.array([u(0, 6.3), u(0, 1.0) ** 2, rng.normal(0, 0.6 if tumbles else 0.08)])
        self.turning = np.array([1.0, 0.25, 0.5 if tumbles else 0.12]) * spread(rng, 0.2, 1.5)
        self.paints = np.array([paint(rng) for _ in range(4)])
        self.paints[3] *= u(0.1, 0.6)
        if rng.random() < 0.25:
            self.paints = self.paints[0] * u(0.7, 1.2, (4, 1))
        self.skin, self.skin_share = self._texture(), spread(rng, 0.1, 1.5)
        self.is_grey = rng.random() < 0.25
        self.slack = 1 + rng.uniform(0, 0.45) * (rng.random() < 0.15) + rng.normal(0.01, 0.01, 2)
        """Some people draw loose boxes."""
        self.bearer = self.kind == "lump" and rng.random() < 0.45
        """The figure is a part of something larger, as a head is."""
        self.bearer_paint = paint(rng)
        self.shadow = rng.normal(0, 0.5, 2) * (1, 0.3), u(0.3, 0.8) if rng.random() < 0.4 else 1.0
        self.size_px, self.noise = min(spread(rng, 12, 80), 56), spread(rng, 0.4, 5)
        self.blur, self.jpeg = spread(rng, 0.25, 1.1), int(u(30, 130))
        self.ground, self.phase, self.gain = self._texture(), u(0, 6), np.ones(3)
        self.ground_scale, self.ground_turn = spread(rng, 0.6, 4), rng.normal(0, 0.3)
        if rng.random() < 0.2:  # camouflage
            self.paints[rng.integers(2)] = np.array(cv2.mean(self.ground)[:3]) * u(0.7, 1.3)
        self.scroll, self.stretch = u(0, 999, 2), np.ones(2)
        self.halo = u(0.3, 1.5) * (rng.random() < 0.25)
        """Sharpening, or a thermal camera's local contrast, rings the figure."""
        self.halo_px, self.glare = spread(rng, 1, 6), 0.0
        self._restage(first=True)

    def _texture(self):
        rng = self.rng
        texture = self.textures[rng.integers(len(self.textures))]
        mean, contrast = np.array(cv2.mean(texture)[:3]), rng.uniform(0.15, 1.2)
        saturation = rng.uniform(0.2, 1.1)
        mix = contrast * (saturation * np.eye(3)[rng.permutation(3)] + (1 - saturation) / 3)
        return cv2.transform(texture, np.c_[mix, 0.7 * paint(rng) + 0.3 * 128 - mix @ mean])

    def cut(self):
        rng = self.rng
        much = rng.random()
        self.angles += much * self.turning * rng.normal(0, 1.5, 3)
        self.gain = np.exp(much * (rng.normal(0, 0.25) + rng.normal(0, 0.04, 3)))
        self.size_px = float(np.clip(self.size_px * math.exp(much * rng.normal(0, 0.4)), 8, 60))
        self.scroll += rng.normal(0, 200, 2)
        self.stretch = np.exp(much * rng.normal(0, 0.15, 2))
        self.glare = rng.uniform(0, 90) * (rng.random() < 0.12)
        if rng.random() < 0.4 * much:
            self.ground = self._texture()
        self._restage(first=False)

    def _restage(self, first):
        rng, u = self.rng, self.rng.uniform
        self.velocity = rng.normal(0, 1, 2) * (1, 0.4) * spread(rng, 1, 25) * (rng.random() < 0.85)
        self.rates = self.turning * rng.normal(0, 0.07, 3)
        self.stretching = (rng.normal(0, 0.012) + rng.normal(0, 0.01, 2)) * rng.integers(2)
        travels = rng.random() < 0.5
        self.warp = travels * rng.normal(0, 1, 2) * spread(rng, 0.002, 0.03)
        self.ripple = travels * spread(rng, 0.01, 0.5) * (rng.random() < 0.5)
        self.others = []
        for _ in range(0 if first and rng.random() < 0.7 else rng.poisson(0.9)):
            kind = rng.choice(("twin", "twin", "post", "wall"))
            same = rng.random() < (0.6 if kind == "twin" else 0.35)
            colour = self.paints[rng.integers(2)] * u(0.8, 1.2) if same else paint(rng)
            place = rng.normal(0, 1, 2) * (45, 25) + self.velocity * u(2, 7)
            velocity = rng.normal(0, 5, 2) + self.velocity * u(-1, 1) if kind == "twin" else 0
            half = spread(rng, 2, 12) if kind == "post" else spread(rng, 12, 45)
            halves = (half, 150 if kind == "post" else spread(rng, 10, 100))
            slab = cv2.boxPoints(((0, 0), 2 * np.array(halves), rng.normal(0, 8)))
            ahead = rng.random() < 0.6 and not first
            self.others.append([kind, ahead, place, velocity, colour, slab, same, rng.normal(0, 1)])

    def shoot(self, steps=1.0):
        rng = self.rng
        self.angles += steps * self.rates
        self.phase += steps * 0.7
        self.scroll += steps * self.velocity
        self.gain *= math.exp(rng.normal(0, 0.01))
        turn = Rotation.from_euler("yxz", self.angles * (1, -1, 1)).as_matrix()
        self.stretch = np.clip(self.stretch * np.exp(steps * self.stretching), 0.6, 1.4)
        drawn = outlines(self.parts, np.r_[self.stretch, 1][:, None] * turn, self.phase)
        points = np.concatenate([each for each, _ in drawn])
        extent = np.ptp(points, axis=0)
        if not hasattr(self, "unit_px"):
            self.unit_px = 46 / math.sqrt(extent.prod())
            self.canvas = tuple(
                int(np.clip(2.3 * side * self.unit_px + 60, 150, 280)) for side in extent
            )
        size, middle = self.canvas, np.array(self.canvas) / 2
        shake = rng.normal(0, 1.5, 2)
        self.ground_scale *= math.exp(self.warp[0])
        self.ground_turn += self.warp[1]
        matrix = affine(np.zeros(2), np.zeros(2), 1 / self.ground_scale, self.ground_turn)
        if not hasattr(self, "anchor"):
            self.anchor, self.scrolled = self.scroll.copy(), self.scroll.copy()
        moved = self.scroll + shake - self.scrolled
        self.anchor, self.scrolled = self.anchor + matrix[:, :2] @ moved, self.scroll + shake
        matrix[:, 2] = self.anchor % (2 * TEXTURE_PX) - matrix[:, :2] @ middle
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        image = cv2.warpAffine(
            self.ground, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT
        )
        if self.ripple:
            other = np.roll(image, rng.integers(-9, 10, 2), (0, 1))
            image = cv2.addWeighted(image, 1 - self.ripple, other, self.ripple, 0)

        centre = middle - shake
        placed = [(each * self.unit_px + centre, colour) for each, colour in drawn]
        own, twins, covers = np.zeros((3, size[1], size[0]), np.uint8)
        if self.shadow[1] < 1:
            floor = points[:, 1].max() * self.unit_px + centre[1]
            for each, _ in placed:
                up = floor - each[:, 1:]
                fill(
                    own,
                    np.c_[each[:, 0], 0.85 * floor + 0.15 * each[:, 1]] + up * self.shadow[0],
                    1,
                )
            cv2.copyTo(cv2.convertScaleAbs(image, alpha=self.shadow[1]), own, image)
            own[:] = 0
        layer, things = image, np.zeros_like(own)
        for other in self.others:
            other[2] = other[2] + steps * (other[3] - self.velocity)
        self._draw_others(False, layer, things, twins, covers, centre)
        if self.bearer:
            below = np.add(centre, (0, extent[1] * self.unit_px * 1.35))
            for canvas, value in ((layer, self.bearer_paint.tolist()), (things, 1)):
                fill(canvas, BALL[:, :2] * extent * self.unit_px + below, value)
        for number, (each, colour) in enumerate(placed):
            fill(layer, each, (self.paints[colour] * (0.85 + 0.3 * number / len(placed))).tolist())
            fill(own, each, 1)
        things |= own
        self._draw_others(True, layer, things, twins, covers, centre)
        matrix = affine(middle, np.array((190 + 25 * self.angles[0], 190)), 1.5, -self.angles[2])
        skin = cv2.warpAffine(self.skin, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT)
        level = self.skin_share * sum(cv2.mean(self.skin)[:3]) / 3
        cv2.copyTo(cv2.addWeighted(layer, 1, skin, self.skin_share, -level), things, image)

        x, y, w, h = cv2.boundingRect(own)
        hidden = cv2.countNonZero(own & covers) / max(cv2.countNonZero(own), 1)
        crowded = cv2.countNonZero(twins[y : y + h, x : x + w]) / max(cv2.countNonZero(own), 1)
        small = tuple(max(round(side * self.size_px / 52), 24) for side in size)
        scale = np.array(small) / size
        box = Box.around(*((x + w / 2, y + h / 2) * scale), *((w, h) * scale * self.slack))
        return Shot(self._expose(image, small), box, hidden, crowded, tuple(-moved * scale))

    def _draw_others(self, ahead, layer, things, twins, covers, centre):
        for kind, is_ahead, place, _, colour, slab, same, offset in self.others:
            if is_ahead != ahead:
                continue
            shapes = [(slab, colour)]
            if kind == "twin":
                turn = Rotation.from_euler("yxz", self.angles * (1, -1, 1) + (offset, 0, 0))
                paints = self.paints if same else np.r_[[colour], self.paints[[0, 2, 3]]]
                drawn = outlines(self.parts, turn.as_matrix(), self.phase + 3 * offset)
                shapes = [(each * self.unit_px, paints[number]) for each, number in drawn]
            for points, shade in shapes:
                fill(layer, points + place + centre, shade.tolist())
                # Scenery takes none of the figure's texture, which would move with the figure.
                is_twin = int(kind == "twin")
                for mask, value in ((things, is_twin), (twins, is_twin * same), (covers, ahead)):
                    fill(mask, points + place + centre, int(value))

    def _expose(self, image, size):
        rng = self.rng
        image = cv2.resize(cv2.blur(image, (max(round(52 / self.size_px), 1) | 1,) * 2), size)
        smear = self.blur + abs(self.velocity[0]) / 20 * rng.random()
        image = cv2.GaussianBlur(image, (0, 0), smear, sigmaY=self.blur)
        mix = np.full((1, 3), self.gain[0] / 3) if self.is_grey else np.diag(self.gain)
        image = cv2.transform(image, mix)
        noise = rng.standard_normal(image.shape, np.float32)
        if self.halo:
            blurred = cv2.blur(image, (round(2 * self.halo_px) | 1,) * 2)
            image = cv2.addWeighted(image, 1 + self.halo, blurred, -self.halo, 0)
        image = cv2.addWeighted(image, 1, noise, self.noise, self.glare, dtype=cv2.CV_8U)
        if self.jpeg < 100:
            data = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, self.jpeg))[1]
            image = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
        return image
