"""`slewbench.track`: a tracker alone, on recorded video."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_high
from time import perf_counter
from typing import Any, Literal

from slewbench.hw.rig import DEFAULT_TRACKER
from slewbench.plugins import TRACKERS, for_pixels_alone
from slewbench.progress import compile_notice, progress_bar
from slewbench.reports import folder as names
from slewbench.reports.frames import csv_line
from slewbench.reports.overlay import annotated
from slewbench.reports.summary import UNFINISHED
from slewbench.reports.video import BrowserVideo
from slewbench.sim.clips import Clip
from slewbench.tracker.errors import Fault
from slewbench.tracker.interfaces import Tracker
from slewbench.tracker.pixels import Levels, first_box
from slewbench.tracker.types import Box, Hint, Image, Observation, State

BOX_COLUMNS = (
    "frame",
    "t_s",
    "state",
    "confidence",
    "box_x_px",
    "box_y_px",
    "box_w_px",
    "box_h_px",
)


@dataclass
class Tracked:
    source: str
    tracker: str
    folder: Path | None = None
    observations: list[Observation] = field(default_factory=list, repr=False)
    """One for each frame, the first included."""
    update_ms: list[float] = field(default_factory=list, repr=False)
    error: str | None = UNFINISHED

    @property
    def summary(self) -> dict[str, Any]:
        states = Counter(seen.state for seen in self.observations)
        return {
            "format": 1,
            "source": self.source,
            "tracker": self.tracker,
            "error": self.error,
            "frames": len(self.observations),
            "states": {state.value: states[state] for state in State},
            "median_update_ms": median_high(self.update_ms) if self.update_ms else None,
        }

    def save_summary(self) -> None:
        if self.folder:
            names.write_whole(
                self.folder / names.SUMMARY, json.dumps(self.summary, indent=2) + "\n"
            )


def track(
    source: str | Path,
    box: Sequence[float],
    *,
    tracker: Any = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | Literal[True] | None = None,
    overwrite: bool = False,
    video: bool = True,
    progress: bool = False,
) -> Tracked:
    """Follow what is in `box` through a video file or a folder of pictures.

    With `out`, the boxes are written as CSV, with an annotated video unless `video` is false.
    """
    clip = Clip(Path(source))
    names.spare_inputs(out if overwrite else None, source)
    start = first_box(clip.first, box)
    made = TRACKERS.make(DEFAULT_TRACKER if tracker is None else tracker, settings or {})
    part = for_pixels_alone(made)
    folder = (
        None if out is None else names.result_folder(out, Path(source).resolve().stem, overwrite)
    )
    result = Tracked(str(source), made.name, folder)
    result.save_summary()
    with ExitStack() as stack:
        stack.callback(result.save_summary)
        stack.enter_context(compile_notice(progress))
        advance = stack.enter_context(
            progress_bar(Path(source).name, clip.frame_count or None, progress)
        )
        boxes = film = None
        if folder:
            boxes = stack.enter_context((folder / names.BOXES).open("w", 1, "utf-8", newline=""))
            boxes.write(csv_line(BOX_COLUMNS))
            film = stack.enter_context(closing(BrowserVideo(folder, clip.fps))) if video else None
        levels = Levels(clip.first)
        try:
            for number, (image, seen) in enumerate(_follow(clip, start, part, result.update_ms)):
                result.observations.append(seen)
                t_s = number / clip.fps
                if boxes:
                    boxes.write(csv_line((number, t_s, seen.state, seen.confidence, *seen.box)))
                if film:
                    film.add(annotated(image, levels, seen, t_s, optical_centre=False), t_s)
                advance(number + 1)
            result.error = None
        except Fault as fault:
            result.error = str(fault)
    return result


def _follow(
    clip: Clip, box: Box, tracker: Tracker, update_ms: list[float]
) -> Iterator[tuple[Image, Observation]]:
    images, hint = iter(clip), Hint(1 / clip.fps)
    image = next(images)
    tracker.init(image, box)
    yield image, Observation(box)
    for image in images:
        began_s = perf_counter()
        seen = tracker.update(image, hint)
        update_ms.append(1000 * (perf_counter() - began_s))
        yield image, seen
