"""Trackers and controllers with one thing wrong, for benchmarks/suite_alarms.py."""

from collections import deque

import cv2
import numpy as np

import slewbench
from slewbench import Box, Observation, State


class Wrapped:
    def __init__(self, inner="fast-meanshift"):
        self.inner = slewbench.create_tracker(inner)

    def init(self, image, box):
        self.inner.init(image, box)

    def window(self, hint=None):
        return self.inner.window(hint)

    def update(self, image, hint=None):
        return self.inner.update(image, hint)


class Disturbed(Wrapped):
    """No regression: each value in a frame moves by up to one level, as on another machine."""

    def init(self, image, box):
        shape = image.shape
        self.rng = np.random.default_rng(int(image.sum()))
        noise = self.rng.integers(-1, 2, (2 * shape[0], *shape[1:]))
        self.up, self.down = ((noise == step).astype(image.dtype) for step in (1, -1))
        self.inner.init(self._disturbed(image), box)

    def update(self, image, hint=None):
        return self.inner.update(self._disturbed(image), hint)

    def _disturbed(self, image):
        rows = slice(top := int(self.rng.integers(len(image))), top + len(image))
        return cv2.subtract(cv2.add(image, self.up[rows]), self.down[rows])


class AlwaysLocked(Wrapped):
    def update(self, image, hint=None):
        return Observation(self.inner.update(image, hint).box, 1.0, State.TRACKING)


class Biased(Wrapped):
    def update(self, image, hint=None):
        seen = self.inner.update(image, hint)
        return seen._replace(box=Box(seen.box.x, seen.box.y + 4, seen.box.w, seen.box.h))


class Steering:
    def __init__(self):
        self.inner = slewbench.create_controller("pd")


class FlippedPitch(Steering):
    def update(self, situation):
        yaw, pitch = self.inner.update(situation)
        return yaw, -pitch


class Late(Steering):
    """Each command goes out a frame late."""

    def __init__(self):
        super().__init__()
        self.queue = deque([(0.0, 0.0)])

    def update(self, situation):
        self.queue.append(self.inner.update(situation))
        return self.queue.popleft()


class Capped(Steering):
    def update(self, situation):
        return np.clip(self.inner.update(situation), -8.0, 8.0)
