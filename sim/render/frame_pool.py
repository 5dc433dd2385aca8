"""Frames that are black but for a window, without clearing a whole one each time.

Clearing takes longer than drawing a small window does, and empties the processor's cache.
"""

import math
import threading
import weakref

import numpy as np

from slewbench.tracker.core.types import Bounds, Image

KEPT_FRAMES = 4


class FramePool:
    """Uses a frame's memory again once nothing refers to the frame or to a part of it."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._whole = shape, Bounds(0, 0, shape[1], shape[0])
        self._lent: list[tuple[weakref.ref[Image], bytearray, Bounds]] = []
        self._lock = threading.Lock()

    def black_outside(self, bounds: Bounds) -> Image:
        """What is inside the bounds is for the caller to fill."""
        if bounds == self._whole:
            return np.empty(self._shape, np.uint8)
        with self._lock:
            at = next((at for at, each in enumerate(self._lent) if each[0]() is None), None)
            free = None if at is None else self._lent.pop(at)
            memory = free[1] if free else bytearray(math.prod(self._shape))
            # Over a buffer, so that NumPy's views of it refer to it and not to an array behind it.
            frame: Image = np.ndarray(self._shape, np.uint8, memory)
            self._lent[KEPT_FRAMES - 1 :] = []
            self._lent.insert(0, (weakref.ref(frame), memory, bounds))
        if free:
            free[2].crop(frame)[:] = 0
        return frame
