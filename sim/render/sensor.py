"""From light to the numbers that a camera delivers."""

import cv2
import numpy as np
from numpy.typing import NDArray

from slewbench.hw.rig import CameraSettings
from slewbench.sim.chance import stream
from slewbench.sim.truth import Shot
from slewbench.tracker.jit import kernel
from slewbench.tracker.types import Bounds, Image

NOISE_STARTS = 1 << 18
_UNIT = 32
"""One standard deviation, in the table of noise."""
_LUMA = (0.114, 0.587, 0.299)


class Sensor:
    def __init__(self, camera: CameraSettings, seed: int) -> None:
        self._width_px, self._height_px = camera.size_px
        self._channels = 3 if camera.sensor == "colour" else 1
        self._noise_levels = camera.noise_levels
        rng = stream(seed, "sensor noise")
        normal = rng.standard_normal(NOISE_STARTS + 3 * self._width_px, np.float32)
        self._noise = np.clip(np.rint(normal * _UNIT), -127, 127).astype(np.int8)
        self._key = int(rng.integers(1 << 62))
        self.whole = Bounds(0, 0, self._width_px, self._height_px)

    def picture(self, shot: Shot, frame_index: int, bounds: Bounds) -> Image:
        """A whole frame, black outside `bounds`."""
        shape = self._height_px, self._width_px * self._channels
        frame = (np.empty if bounds == self.whole else np.zeros)(shape, np.uint8)
        if not bounds.empty:
            colour = self._channels == 3
            light = cv2.cvtColor(
                shot.draw(bounds), cv2.COLOR_BGRA2BGR if colour else cv2.COLOR_BGRA2GRAY
            )
            gains = shot.gains if colour else (float(np.dot(shot.gains, _LUMA)),) * 3
            _develop(
                light.reshape(len(light), -1),
                frame,
                bounds.left * self._channels,
                bounds.top,
                gains,
                self._noise,
                self._noise_levels,
                self._key + frame_index * self._height_px,
            )
        return frame.reshape(self._height_px, self._width_px, 3) if self._channels == 3 else frame


@kernel
def _develop(
    light: Image,
    frame: NDArray[np.uint8],
    left: int,
    top: int,
    gains: tuple[float, float, float],
    noise: NDArray[np.int8],
    noise_levels: float,
    key: int,
) -> None:
    """Apply gain, add noise that grows with the light as shot noise does, and clip.

    Each row of each frame reads the noise table from a place of its own, found by hashing.
    """
    width = light.shape[1]
    row_gains = np.empty(width, np.float32)
    for at in range(width):
        row_gains[at] = gains[at % 3]
    # Half of the stated noise in the dark, all of it at level 128.
    floor, slope = np.float32(noise_levels / 2 / _UNIT), np.float32(noise_levels / 256 / _UNIT)
    for row in range(len(light)):
        mixed = np.uint64(key + top + row) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
        start = np.int64(mixed >> np.uint64(40)) % NOISE_STARTS
        line, out, grain = light[row], frame[top + row, left:], noise[start + left :]
        for at in range(width):
            level = np.float32(line[at]) * row_gains[at]
            level += np.float32(grain[at]) * (floor + slope * level) + np.float32(0.5)
            out[at] = min(max(np.int32(level), np.int32(0)), np.int32(255))
