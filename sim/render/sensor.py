"""From light, or heat, to the numbers that a camera delivers."""

import math
from functools import lru_cache, partial

import cv2
import numpy as np
from numpy.typing import NDArray

from slewbench.hw.settings.rig import CameraSettings
from slewbench.sim.render import processing
from slewbench.sim.render.frame_pool import FramePool
from slewbench.sim.render.lanes import prefetch
from slewbench.sim.render.processing import LUMA, AutoGain
from slewbench.sim.render.thermal import ThermalCore
from slewbench.sim.rng import stream
from slewbench.sim.truth import Shot
from slewbench.tracker.core.jit import inner_kernel, kernel
from slewbench.tracker.core.types import Bounds, Floats, Image

NOISE_STARTS = 1 << 18
CACHE_LINE_BYTES = 64
_UNIT = 32
"""One standard deviation, in the table of noise."""


class Sensor:
    """Applies focus, gain, noise, quantisation and compression to a shot."""

    def __init__(self, camera: CameraSettings, seed: int) -> None:
        self._width_px, self._height_px = camera.size_px
        self._channels = 3 if camera.sensor == "colour" else 1
        rng = stream(seed, "sensor noise")
        normal = rng.standard_normal(NOISE_STARTS + 3 * self._width_px, np.float32)
        self._noise = np.clip(np.rint(normal * _UNIT), -127, 127).astype(np.int8)
        self._key = int(rng.integers(1 << 62))
        self._core = ThermalCore(camera, seed) if camera.sensor == "thermal" else None
        self._camera = camera
        self._frames = FramePool(camera.size_px[::-1] + (3,) * (self._channels == 3))
        self._auto = (
            AutoGain(camera, seed)
            if camera.auto_exposure_s or camera.auto_white_balance_s
            else None
        )
        self.whole = Bounds(0, 0, self._width_px, self._height_px)

    def picture(self, shot: Shot, frame_index: int, bounds: Bounds) -> Image:
        """A whole frame, black outside `bounds`."""
        camera = self._camera
        if (blur_px := processing.defocus_px(camera, frame_index / camera.fps)) > 0.5:
            shot = shot._replace(
                draw=partial(processing.defocused, shot.draw, blur_px, camera.size_px)
            )
        if camera.jpeg_quality is None or bounds.empty:
            return self._uncompressed(shot, frame_index, bounds)
        blocks = processing.jpeg_bounds(bounds, camera.size_px)
        wider = self._uncompressed(shot, frame_index, blocks)
        blocks.crop(wider)[:] = processing.compressed(blocks.crop(wider), camera.jpeg_quality)
        frame = np.zeros(wider.shape, wider.dtype)
        bounds.crop(frame)[:] = bounds.crop(wider)
        return frame

    def _uncompressed(self, shot: Shot, frame_index: int, bounds: Bounds) -> Image:
        if self._core:
            return self._thermal_picture(self._core, shot, frame_index, bounds)
        noise_levels = self._camera.noise_levels
        if self._auto:
            added = self._auto.gains(shot, frame_index / self._camera.fps)
            shot = shot._replace(gains=tuple((added * shot.gains).tolist()))
            noise_levels *= math.sqrt(max(added[1], 1.0))  # gain makes up for missing photons
        frame = self._frames.black_outside(bounds)
        if not bounds.empty:
            colour = self._channels == 3
            light = cv2.cvtColor(
                shot.draw(bounds), cv2.COLOR_BGRA2BGR if colour else cv2.COLOR_BGRA2GRAY
            )
            gains = shot.gains if colour else (float(np.dot(shot.gains, LUMA)),) * 3
            _digitise(
                light.reshape(len(light), -1),
                frame.reshape(self._height_px, -1),
                bounds.left * self._channels,
                bounds.top,
                _row_gains(gains, self._width_px),
                self._noise,
                noise_levels,
                self._key + frame_index * self._height_px,
            )
        return frame

    def _thermal_picture(
        self, core: ThermalCore, shot: Shot, frame_index: int, bounds: Bounds
    ) -> Image:
        shot, frame_index, zero_k, counts_per_k = core.exposure(shot, frame_index)
        frame = np.zeros(core.pattern_k.shape, np.uint8 if core.settings.bits == 8 else np.uint16)
        if not bounds.empty:
            _digitise_thermal(
                np.ascontiguousarray(shot.draw(bounds).view(np.uint32)[..., 0]),
                frame,
                bounds.left,
                bounds.top,
                np.array([*shot.scale_k[:3], shot.scale_k[3] - zero_k], np.float32),
                core.pattern_k,
                self._noise,
                core.settings.noise_k,
                self._key + frame_index * self._height_px,
                counts_per_k,
                core.full_scale,
            )
        return frame


@lru_cache(1)
def _row_gains(gains: tuple[float, ...], width_px: int) -> Floats:
    return np.tile(np.array(gains, np.float32), width_px)


@inner_kernel
def _noise_start(row_key: int) -> np.int64:
    """Each row of each frame reads the noise table from a place of its own, found by hashing."""
    mixed = np.uint64(row_key) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.int64(mixed >> np.uint64(40)) % NOISE_STARTS


@kernel
def _digitise_thermal(
    heat: NDArray[np.uint32],
    frame: Image,
    left: int,
    top: int,
    scale_k: Floats,
    pattern_k: Floats,
    noise: NDArray[np.int8],
    noise_k: float,
    key: int,
    counts_per_k: float,
    full_scale: int,
) -> None:
    """Decode temperatures, add the fixed pattern and the noise, apply the gain, and clip."""
    blue_k, green_k, red_k, black_k = scale_k[0], scale_k[1], scale_k[2], scale_k[3]
    grain_k, gain = np.float32(noise_k / _UNIT), np.float32(counts_per_k)
    for row in range(len(heat)):
        line, out, offsets_k = heat[row], frame[top + row, left:], pattern_k[top + row, left:]
        grain = noise[_noise_start(key + top + row) + left :]
        for at in range(len(line)):
            pixel = line[at]
            kelvin = black_k + blue_k * np.float32(np.uint8(pixel))
            kelvin += green_k * np.float32(np.uint8(pixel >> 8))
            kelvin += red_k * np.float32(np.uint8(pixel >> 16))
            kelvin += offsets_k[at] + grain_k * np.float32(grain[at])
            count = np.int32(kelvin * gain + np.float32(0.5))
            out[at] = min(max(count, np.int32(0)), np.int32(full_scale))


@kernel
def _digitise(
    light: Image,
    frame: NDArray[np.uint8],
    left: int,
    top: int,
    gains: Floats,
    noise: NDArray[np.int8],
    noise_levels: float,
    key: int,
) -> None:
    """Apply gain, add noise that grows with the light as shot noise does, and clip."""
    width = light.shape[1]
    # Half of the stated noise in the dark, all of it at level 128.
    floor, slope = np.float32(noise_levels / 2 / _UNIT), np.float32(noise_levels / 256 / _UNIT)
    for row in range(len(light)):
        start = _noise_start(key + top + row)
        line, out, grain = light[row], frame[top + row, left:], noise[start + left :]
        next_start = _noise_start(key + top + row + 1)
        for at in range(left, left + width, CACHE_LINE_BYTES):
            prefetch(noise, next_start + at)
            prefetch(frame, (top + row + 1) * frame.shape[1] + at)
        for at in range(width):
            level = np.float32(line[at]) * gains[at]
            level += np.float32(grain[at]) * (floor + slope * level) + np.float32(0.5)
            out[at] = min(max(np.int32(level), np.int32(0)), np.int32(255))
