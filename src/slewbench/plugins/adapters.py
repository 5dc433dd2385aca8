"""Users' trackers and controllers, made to keep the loop's contract.

Whatever they raise, and any answer that breaks the contract, becomes a PluginFault.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from slewbench.plugins.loading import guarded
from slewbench.sim.media.annotations import MAX_COORDINATE_PX
from slewbench.tracker.core.errors import PluginFault
from slewbench.tracker.core.interfaces import Situation
from slewbench.tracker.core.pixels import first_box
from slewbench.tracker.core.types import Box, Hint, Image, Observation, State, YawPitch


def finite_numbers(value: Any, count: int) -> list[float] | None:
    """Exactly that many finite numbers, or None."""
    try:
        numbers = [float(item) for item in value if not isinstance(item, str)]
        sound = len(numbers) == len(value) == count and all(map(math.isfinite, numbers))
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if sound else None


def _box(value: Any) -> Box | None:
    numbers = finite_numbers(value, 4)
    if numbers and min(numbers[2:]) >= 0 and max(map(abs, numbers)) <= MAX_COORDINATE_PX:
        return Box(*numbers)
    return None


def _takes_hint(method: Callable[..., Any]) -> bool:
    try:
        return "hint" in inspect.signature(method).parameters
    except (TypeError, ValueError):  # compiled methods, such as OpenCV's, have no signature
        return False


class ForeignTracker:
    """Has `init(image, box)` and `update(image)`, which gives (ok, box) or an Observation."""

    def __init__(self, name: str, inner: Any) -> None:
        self._name = f"The tracker {name}"
        self._inner = inner
        self._update_takes_hint = _takes_hint(inner.update)
        window = getattr(inner, "window", None)
        self._window = window if inspect.ismethod(window) else None
        self._window_takes_hint = bool(self._window and _takes_hint(self._window))

    def init(self, image: Image, box: Sequence[float]) -> None:
        self._box = first_box(image, box)
        left, top = round(self._box.x), round(self._box.y)
        right, bottom = round(self._box.x + self._box.w), round(self._box.y + self._box.h)
        whole_pixels = Box(left, top, max(right - left, 1), max(bottom - top, 1))  # for OpenCV
        if guarded(self._name, self._inner.init, image, whole_pixels) is False:
            raise PluginFault(f"{self._name} refused the first box: its init returned False.")

    def window(self, hint: Hint | None = None) -> Box | None:
        if self._window is None:
            return None
        keywords = {"hint": hint} if self._window_takes_hint else {}
        window = guarded(self._name, self._window, **keywords)
        box = _box(window)
        if window is not None and box is None:
            raise self._bad_answer("window", window, "(x, y, w, h) or None")
        return box

    def update(self, image: Image, hint: Hint | None = None) -> Observation:
        keywords = {"hint": hint} if self._update_takes_hint else {}
        answer = guarded(self._name, self._inner.update, image, **keywords)
        seen = self._as_observation(answer)
        if seen is None:
            raise self._bad_answer(
                "update",
                answer,
                "(ok, (x, y, w, h)), or an Observation with a confidence from 0 to 1, "
                "in finite numbers and with a box that has an area",
            )
        self._box = seen.box
        return seen

    def _as_observation(self, answer: Any) -> Observation | None:
        if hasattr(answer, "box"):
            box, state = answer.box, getattr(answer, "state", State.TRACKING)
            confidence = finite_numbers([getattr(answer, "confidence", 1.0)], 1)
        elif isinstance(answer, tuple | list) and len(answer) == 2:
            if not isinstance(answer[0], int | np.bool_):
                return None
            # OpenCV gives a meaningless box with a failure.
            box, state = (answer[1], State.TRACKING) if answer[0] else (None, State.LOST)
            confidence = [float(bool(answer[0]))]
        else:
            return None
        if not (isinstance(state, str) and state in tuple(State)):
            return None
        found = self._box if box is None and state == State.LOST else _box(box)
        if found is None or confidence is None or not 0 <= confidence[0] <= 1:
            return None
        has_area = found.w > 0 and found.h > 0
        return (
            Observation(found, confidence[0], State(state))
            if has_area or state == State.LOST
            else None
        )

    def _bad_answer(self, method: str, answer: Any, wanted: str) -> PluginFault:
        return PluginFault(f"{self._name} returned {answer!r:.200} from {method}. Return {wanted}.")


class ForeignController:
    """Anything with `update(situation)`, which gives two rates."""

    def __init__(self, name: str, inner: Any) -> None:
        self._name = f"The controller {name}"
        self._inner = inner

    def update(self, situation: Situation) -> YawPitch:
        answer = guarded(self._name, self._inner.update, situation)
        rates = finite_numbers(answer, 2)
        if rates is None:
            raise PluginFault(
                f"{self._name} returned {answer!r:.200} from update. "
                "Return two finite numbers: the yaw and pitch rates in degrees a second."
            )
        return YawPitch(*rates)
