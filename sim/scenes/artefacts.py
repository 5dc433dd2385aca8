"""What is in a camera's picture and not in its scene: dirt, a burnt-in overlay, a relay's noise.

Each draws any part of a frame alike, so a window's pixels equal the whole frame's.
"""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from slewbench.hw.settings.rig import CameraSettings
from slewbench.sim.render.processing import compressed, jpeg_bounds
from slewbench.sim.rng import stream
from slewbench.tracker.core.types import Bounds, Floats, Image

Draw = Callable[[Bounds], Image]
CLOCK_START = datetime(2026, 6, 1, 12, 0, 0)
LABEL = "CAM 01"
LINES_PER_PICTURE = 22
MUD_BGRA = (38, 52, 66, 255)
QUALITY_SWING = 8
"""An encoder's rate control never gives two frames quite the same quality."""


class Decal(NamedTuple):
    """A partly transparent patch at a fixed place in the picture."""

    left: int
    top: int
    opacity: Floats
    paint: Floats
    """Already multiplied by the opacity."""

    def within(self, bounds: Bounds) -> Bounds:
        """The pixels that it shares with `bounds`."""
        height_px, width_px = self.opacity.shape[:2]
        return Bounds(
            max(self.left, bounds.left),
            max(self.top, bounds.top),
            min(self.left + width_px, bounds.right),
            min(self.top + height_px, bounds.bottom),
        )

    def blend(self, pixels: Image, bounds: Bounds) -> None:
        """Paint it over `pixels`, which are those of `bounds`."""
        shared = self.within(bounds)
        if not shared.empty:
            own = _relative(shared, self.left, self.top)
            under = np.atleast_3d(_relative(shared, *bounds[:2]).crop(pixels))
            under[:] = under * (1 - own.crop(self.opacity)) + own.crop(self.paint) + 0.5


def _relative(bounds: Bounds, x: int, y: int) -> Bounds:
    return Bounds(bounds.left - x, bounds.top - y, bounds.right - x, bounds.bottom - y)


def dirt(camera: CameraSettings, seed: int) -> list[Decal]:
    """Mostly faint dust, with some splashes of mud. The glass is far out of focus."""
    rng, (width_px, height_px) = stream(seed, "dirt"), camera.size_px
    spots = []
    for index in range(camera.dirt_spots):
        mud = index % 3 == 0
        radius_px = width_px * (rng.uniform(0.015, 0.04) if mud else rng.uniform(0.008, 0.03))
        reach_px = math.ceil(2.5 * radius_px) + 1
        y, x = np.mgrid[-reach_px:reach_px, -reach_px:reach_px] / radius_px
        cover = np.zeros(x.shape, np.float32)
        for drop in range(9 if mud else 1):  # a splash is a heap of ever smaller drops
            at_x, at_y = np.clip(rng.normal(0, 0.2 * drop**0.7, 2), -1.6, 1.6)
            cover += np.hypot(x - at_x, (y - at_y) * rng.uniform(0.8, 1.1)) < 0.85 / (1 + drop / 3)
        blurred = cv2.GaussianBlur(1 - 0.25**cover, (0, 0), (0.13 if mud else 0.25) * radius_px)
        opacity = np.float32(rng.uniform(0.8, 1.0) if mud else rng.uniform(0.12, 0.35)) * blurred
        left, top = (int(rng.integers(side)) - reach_px for side in (width_px, height_px))
        opacity = opacity[..., None]
        spots.append(Decal(left, top, opacity, opacity * np.array(MUD_BGRA, np.float32)))
    return spots


def through(spots: list[Decal], draw: Draw, bounds: Bounds) -> Image:
    """The scene's light, behind the dirt."""
    light = draw(bounds).copy()
    for spot in spots:
        spot.blend(light, bounds)
    return light


class Overlay:
    """White marks with a dark outline, as a camera's on-screen display draws them."""

    def __init__(self, camera: CameraSettings) -> None:
        width_px, height_px = camera.size_px
        self._line_px = line_px = max(min(height_px, width_px) // LINES_PER_PICTURE, 10)
        self._has_clock = "clock" in camera.overlay
        self._fixed = []
        if "label" in camera.overlay:
            ink = _text(LABEL, line_px)
            left = width_px - ink.shape[1] - line_px // 2
            self._fixed.append(_outlined(ink, left, height_px - 3 * line_px // 2))
        if "crosshair" in camera.overlay:
            arm_px, half_px = 2 * line_px, max(line_px // 20, 1)
            ink = np.zeros((2 * arm_px, 2 * arm_px), np.uint8)
            ink[arm_px - half_px : arm_px + half_px, 2:-2] = 255
            ink[:, arm_px - line_px // 2 : arm_px + line_px // 2] = 0
            left, top = width_px // 2 - arm_px, height_px // 2 - arm_px
            self._fixed.append(_outlined(ink | ink.T, left, top))

    def burnt_in(self, draw: Draw, t_s: float, bounds: Bounds) -> Image:
        frame, decals, margin_px = draw(bounds), self._fixed, self._line_px // 2
        if self._has_clock and bounds.top < margin_px + self._line_px:
            clock = f"{CLOCK_START + timedelta(seconds=t_s):%Y-%m-%d %H:%M:%S.%f}"[:-4]
            decals = [*decals, _outlined(_text(clock, self._line_px), margin_px, margin_px)]
        for decal in decals:
            decal.blend(bounds.crop(frame), bounds)
        return frame


def _text(text: str, line_px: int) -> Image:
    return np.hstack([_glyph(letter, line_px) for letter in text])


@lru_cache(maxsize=256)
def _glyph(letter: str, line_px: int) -> Image:
    """In a cell of fixed width, so that a running clock's digits keep their places."""
    cell = np.zeros((96, 60), np.uint8)
    (width_px, _), _ = cv2.getTextSize(letter, cv2.FONT_HERSHEY_SIMPLEX, 2.5, 6)
    cv2.putText(cell, letter, (32 - width_px // 2, 74), cv2.FONT_HERSHEY_SIMPLEX, 2.5, (255,), 6)
    return cv2.resize(cell, (round(0.62 * line_px), line_px), interpolation=cv2.INTER_AREA)


def _outlined(ink: Image, left: int, top: int) -> Decal:
    white = np.atleast_3d(ink).astype(np.float32)
    outline = np.atleast_3d(cv2.dilate(ink, np.ones((3, 3), np.uint8))) * np.float32(0.7)
    opacity = (white + outline * (1 - white / 255)) / 255
    return Decal(left, top, opacity.astype(np.float32), white)


def relayed(
    draw: Draw, noise_levels: float, quality: int | None, key: tuple[int, int], bounds: Bounds
) -> Image:
    """A held picture, as a frame grabber digitises it again or a relay encodes it again.

    `key` is the seed and the frame's number.
    """
    frame = np.zeros_like(draw(Bounds(0, 0, 0, 0)))
    padded = jpeg_bounds(bounds, (frame.shape[1], frame.shape[0]))
    pixels, rng = padded.crop(draw(padded)), stream(key[0], f"relay {key[1]}")
    swing = int(rng.integers(-QUALITY_SWING, QUALITY_SWING + 1))
    if noise_levels:
        # Each row reads one table from a place of its own, which is far quicker than fresh noise.
        table = noise_levels * rng.standard_normal(4 * frame.shape[1], np.float32)
        starts = rng.integers(3 * frame.shape[1], size=len(frame))[padded.top : padded.bottom]
        noise = table[starts[:, None] + np.arange(padded.left, padded.right)]
        noisy = pixels + (noise[..., None] if pixels.ndim == 3 else noise) + 0.5
        pixels = noisy.clip(0, np.iinfo(frame.dtype).max).astype(frame.dtype)
    if quality and frame.dtype == np.uint8:
        pixels = compressed(pixels, quality + swing)
    bounds.crop(frame)[:] = _relative(bounds, *padded[:2]).crop(pixels)
    return frame
