"""The `fusion` tracker, as its callers see it. docs/reference/fusion.md describes the parts."""

import math
from collections.abc import Sequence

from slewbench.tracker.core.errors import NOT_STARTED, InputError
from slewbench.tracker.core.pixels import check_image, first_box
from slewbench.tracker.core.types import Box, Hint, Image, Observation
from slewbench.tracker.vision.fusion.settings import FusionSettings
from slewbench.tracker.vision.fusion.track import Track

NO_HINT = Hint(1 / 30)  # a still camera at a common frame rate
MAX_HINT = 1e12  # anything larger would overflow the motion model
MAX_SCALE = 100.0  # more than any lens


class FusionTracker:
    """The default tracker: a correlation filter, colour and templates, with re-detection."""

    def __init__(self, settings: FusionSettings) -> None:
        self._settings = settings
        self._track: Track | None = None

    def init(self, image: Image, box: Sequence[float]) -> None:
        self._track = Track(image, first_box(image, box), self._settings)

    def window(self, hint: Hint | None = None) -> Box | None:
        return self._track.window(_usable(hint)) if self._track else None

    def update(self, image: Image, hint: Hint | None = None) -> Observation:
        if self._track is None:
            raise InputError(NOT_STARTED)
        check_image(image)
        return self._track.update(image, _usable(hint))

    def correct(self, image: Image, box: Sequence[float], found_elsewhere: bool) -> Observation:
        """Move to another tracker's box, straight after `update` on the same image."""
        if self._track is None:
            raise InputError(NOT_STARTED)
        return self._track.correct(image, Box(*box), found_elsewhere)


def _usable(hint: Hint | None) -> Hint:
    """No hint is better than an absurd one. NaN fails the comparison too."""
    if hint is None or not math.hypot(hint.dt_s, *hint.shift_px) < MAX_HINT:
        return NO_HINT
    if not 1 / MAX_SCALE < hint.scale < MAX_SCALE:
        return NO_HINT
    return hint if hint.dt_s >= 0 else hint._replace(dt_s=0.0)
