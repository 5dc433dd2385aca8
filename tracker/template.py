"""Local template matching (Sun 2012, Eq 12): the least sum of absolute differences."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from slewbench.tracker.jit import kernel
from slewbench.tracker.pixels import Levels
from slewbench.tracker.types import Box, Image

MAX_PIXELS = 8192
"""A larger template is compared on evenly spaced rows only, which bounds the cost."""


class Template:
    """A grey picture of the object that is slowly refreshed."""

    def __init__(self, image: Image, box: Box, levels: Levels, search_px: int) -> None:
        self._levels = levels
        self._search_px = search_px
        self._width, self._height = max(round(box.w), 1), max(round(box.h), 1)
        self._row_step = math.ceil(self._width * self._height / MAX_PIXELS)
        left, top = self._corner(*box.centre)
        # The template is cut on whole pixels; this is where the object's centre lies within it.
        self._centre_px = box.centre[0] - left, box.centre[1] - top
        self._picture = self._cut(image, left, top, 0)[:: self._row_step].astype(np.float32)

    def refine(self, image: Image, x: float, y: float, blend: float) -> tuple[float, float]:
        """The best centre near (x, y). That share of what is there is blended into the template."""
        left, top = self._corner(x, y)
        left, top = left - self._search_px // 2, top - self._search_px // 2
        area = self._cut(image, left, top, self._search_px - 1)
        dx, dy = _match(area, self._picture, self._row_step, self._search_px, blend)
        return left + dx + self._centre_px[0], top + dy + self._centre_px[1]

    def _corner(self, x: float, y: float) -> tuple[int, int]:
        return round(x - self._width / 2), round(y - self._height / 2)

    def _cut(self, image: Image, left: int, top: int, extra_px: int) -> Image:
        """A grey patch, with the picture's edge repeated where the patch passes it."""
        width, height = self._width + extra_px, self._height + extra_px
        inside = Box(left, top, width, height).bounds(image.shape[1], image.shape[0])
        if inside.empty:
            return np.zeros((height, width), np.uint8)
        patch = self._levels.grey(inside.crop(image))
        if patch.shape == (height, width):
            return patch
        above, below = inside.top - top, top + height - inside.bottom
        before, after = inside.left - left, left + width - inside.right
        return cv2.copyMakeBorder(patch, above, below, before, after, cv2.BORDER_REPLICATE)


@kernel
def differences(
    area: NDArray[np.uint8], picture: NDArray[np.float32], row_step: int, search: int
) -> NDArray[np.int32]:
    """The sum of absolute differences at each [dy, dx] offset of the picture within the area.

    The picture is laid out with the area's row length and a mask over the gaps, so that each
    offset is one long run of bytes, which compiles to the processor's own instruction for it.
    """
    rows, columns = picture.shape
    stride = area.shape[1]
    length = (rows * stride + 255) // 256 * 256  # whole vectors: the scalar tail would dominate
    laid_out, mask = np.zeros(length, np.uint8), np.zeros(length, np.uint8)
    for row in range(rows):
        for column in range(columns):
            laid_out[np.uint64(row * stride + column)] = np.uint8(picture[row, column] + 0.5)
            mask[np.uint64(row * stride + column)] = 255
    sums = np.empty((search, search), np.int32)
    band = np.zeros(length + search, np.uint8)
    for dy in range(search):
        for row in range(rows):
            line, copy = area[dy + row * row_step], band[row * stride :]
            for column in range(stride):
                copy[column] = line[column]
        for dx in range(search):
            shifted = band[dx:]
            total = np.int32(0)
            for at in range(length):
                gap = np.int32(np.int32(shifted[at] & mask[at]) - np.int32(laid_out[at]))
                total = np.int32(total + np.int32(abs(gap)))
            sums[dy, dx] = total
    return sums


@kernel
def _between(before: int, lowest: int, after: int) -> float:
    """The tip of a V through three sums: absolute differences rise linearly from their minimum."""
    rise = max(before, after) - lowest
    return (before - after) / (2 * rise) if rise > 0 and lowest > 0 else 0.0


@kernel
def _match(
    area: NDArray[np.uint8], picture: NDArray[np.float32], row_step: int, search: int, blend: float
) -> tuple[float, float]:
    sums = differences(area, picture, row_step, search)
    middle = best_x = best_y = search // 2
    for dy in range(search):
        for dx in range(search):
            nearer = (
                math.hypot(dx - middle, dy - middle) < math.hypot(best_x - middle, best_y - middle)
                if sums[dy, dx] == sums[best_y, best_x]
                else False
            )
            if nearer or sums[dy, dx] < sums[best_y, best_x]:
                best_x, best_y = dx, dy
    x, y, lowest = float(best_x), float(best_y), sums[best_y, best_x]
    if 0 < best_x < search - 1:
        x += _between(sums[best_y, best_x - 1], lowest, sums[best_y, best_x + 1])
    if 0 < best_y < search - 1:
        y += _between(sums[best_y - 1, best_x], lowest, sums[best_y + 1, best_x])
    for row in range(picture.shape[0]):
        seen, kept = area[best_y + row * row_step, best_x:], picture[row]
        for column in range(len(kept)):
            kept[column] += np.float32(blend) * (np.float32(seen[column]) - kept[column])
    return x, y
