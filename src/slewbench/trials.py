"""One tracker's passes over one annotated sequence."""

from collections.abc import Mapping, Sequence
from time import process_time
from typing import Any

import cv2
import numpy as np
from numba.core import event

from slewbench.plugins import TRACKERS, for_pixels_alone
from slewbench.progress import NumbaEvents, compile_notice
from slewbench.reports.accuracy import accuracy
from slewbench.reports.evaluation import Trial
from slewbench.sim.footage import Annotation
from slewbench.tracker.errors import Fault, InputError, PluginFault
from slewbench.tracker.interfaces import Tracker
from slewbench.tracker.types import Box, Hint, Image, Observation


class _Pass:
    def __init__(self, tracker: Tracker, loads: NumbaEvents) -> None:
        self._tracker, self._loads = tracker, loads
        self.seen: list[Observation] = []
        self.update_ms: list[float] = []

    def see(self, image: Image, first_box: Box, hint: Hint) -> None:
        image = image.copy()  # a tracker may draw on its frame
        if not self.seen:
            self._tracker.init(image, first_box)
            self.seen.append(Observation(first_box))
            return
        loads, began_s = self._loads.count, process_time()
        self.seen.append(self._tracker.update(image, hint))
        if self._loads.count == loads:  # no kernel was compiled, or read from the cache
            self.update_ms.append(1000 * (process_time() - began_s))


def run_trials(
    tracker: Any, settings: Sequence[Mapping[str, Any]], notice: bool, annotation: Annotation
) -> list[Trial]:
    """One trial for each table of settings. They go side by side, so a frame is decoded once."""
    clip, loads = annotation.open(), NumbaEvents()
    passes = [_Pass(for_pixels_alone(TRACKERS.make(tracker, each)), loads) for each in settings]
    threads, hint = cv2.getNumThreads(), Hint(1 / clip.fps)
    cv2.setNumThreads(1)  # idle helper threads spin, which would count as CPU time
    try:
        with compile_notice(notice), event.install_listener("numba:compiler_lock", loads):
            for number, image in enumerate(clip.checked_frames()):
                try:
                    for each in passes:
                        each.see(image, clip.first_box, hint)
                except Exception as error:  # even a fault of our own costs only its tracker's row
                    explained = isinstance(error, Fault | InputError)
                    cause = error if explained else f"{type(error).__name__}: {error}"
                    raise PluginFault(f"{annotation.name}, frame {number}: {cause}") from error
    finally:
        cv2.setNumThreads(threads)
    true_boxes = np.array([box or (np.nan,) * 4 for box in clip.boxes], np.float64)
    trials = []
    for each in passes:
        boxes = np.array([seen.box for seen in each.seen], np.float64)
        scores = accuracy(boxes, true_boxes, float(np.mean(each.update_ms or [0.0])))
        trials.append(Trial(boxes, [seen.state for seen in each.seen], scores))
    return trials
