"""A frame that repeats while the head turns is stale: following it would run the head away."""

import math

import numpy as np

from slewbench.hw.rig import Rig
from slewbench.rigs.runner import Capture
from slewbench.tracker.types import Bounds, Box, Image, YawPitch

PROBE_PX = 8
MOVED_PX = 2.0


def visible_turn_deg(rig: Rig) -> float:
    """The least turn of a motor that must change the picture."""
    play_deg = max(axis.backlash_deg for axis in rig.turntable.axes)
    return play_deg + math.degrees(MOVED_PX / rig.camera.lens.focal_px)


class Staleness:
    """Whole frames are compared only when a small probe of them is unchanged."""

    def __init__(self, rig: Rig) -> None:
        self._whole = Bounds(0, 0, *rig.camera.size_px)
        self._moved_deg = visible_turn_deg(rig)
        self._original: tuple[Capture, YawPitch] | None = None
        self._probe: tuple[Bounds, bytes] = Bounds(0, 0, 0, 0), b""

    def is_stale(self, capture: Capture, image: Image, drawn: Bounds, head_deg: YawPitch) -> bool:
        """Whether this frame is an earlier one again, though the head has turned since."""
        probe, before = self._probe
        comparable = drawn[0] <= probe[0] and drawn[1] <= probe[1]
        comparable = comparable and drawn[2] >= probe[2] and drawn[3] >= probe[3]
        if self._original and (not comparable or probe.crop(image).tobytes() == before):
            original, original_deg = self._original
            if np.array_equal(original.draw(self._whole), capture.draw(self._whole)):
                return math.dist(head_deg, original_deg) > self._moved_deg
        x, y = (drawn.left + drawn.right) // 2, (drawn.top + drawn.bottom) // 2
        probe = Box.around(x, y, PROBE_PX, PROBE_PX).bounds(*self._whole[2:])
        self._original, self._probe = (capture, head_deg), (probe, probe.crop(image).tobytes())
        return False
