"""A user's function from a picture to boxes."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from slewbench.hw.settings.host import DetectorSettings
from slewbench.plugins.adapters import finite_numbers
from slewbench.plugins.loading import find, guarded, name_of
from slewbench.tracker.core.errors import InputError, PluginFault
from slewbench.tracker.core.pixels import MIN_BOX_PX
from slewbench.tracker.core.types import Box, Image


class Detector:
    """Calls a function, or an object of a class that is built once, and checks its boxes."""

    def __init__(self, given: Any, settings: DetectorSettings, where: str) -> None:
        options = settings.model_extra or {}
        if given is None or isinstance(given, str):
            if settings.name is None:
                raise InputError(
                    f"{where}: names no function, and a run folder never loads code. Give "
                    "--detector file.py:Name."
                )
            self.name, found = settings.name, find("detector", settings.name, (), where)
        else:
            self.name, found = name_of(given), given
        self._what = f"The detector {self.name}"
        if not callable(found):
            raise InputError(f"{where}: {self.name} is not a function or a class. Name one.")
        is_class = inspect.isclass(found)
        try:
            inspect.signature(found).bind(*() if is_class else ("image",), **options)
        except TypeError as error:
            raise InputError(f"{where}: {self.name} {error}. Match the keys to it.") from None
        self._call: Callable[[Image], Any] = (
            guarded(self._what, found, **options) if is_class else partial(found, **options)
        )

    def boxes(self, image: Image) -> list[Box]:
        """Those that lie in the picture, the best first."""
        answer = guarded(self._what, self._call, image)
        items = guarded(self._what, list, () if answer is None else answer)
        rows = [finite_numbers(each, 5) or finite_numbers(each, 4) or [] for each in items]
        if not all(rows):
            raise PluginFault(
                f"{self._what} returned {answer!r:.200}. Return a list of (x, y, w, h) or of "
                "(x, y, w, h, score), which is empty if there is nothing."
            )
        rows.sort(key=lambda row: row[4:], reverse=True)
        boxes = [Box(*row[:4]).clipped(image.shape[1], image.shape[0]) for row in rows]
        return [box for box in boxes if min(box.w, box.h) >= 2 * MIN_BOX_PX]
