"""One run's loop with its bookkeeping. A runner supplies the frames, the bytes and the time."""

import math
import traceback
from array import array
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import ConfigDict, Field, SkipValidation

from slewbench.hw.protocols.native import NativeDriver
from slewbench.hw.rig import Rig
from slewbench.key_frames import KeyFrames
from slewbench.loop import Loop
from slewbench.reports import folder as names
from slewbench.reports.frames import COLUMNS, Columns, as_columns, frame_row
from slewbench.reports.metrics import score, separation_deg
from slewbench.reports.overlay import annotated
from slewbench.reports.record import Record
from slewbench.reports.summary import Summary, Timing
from slewbench.reports.video import VideoFile
from slewbench.scenarios.schema import Scenario
from slewbench.sim.chance import stream
from slewbench.sim.ideal import IdealTracker
from slewbench.sim.truth import Truth
from slewbench.stopwatch import Stopwatch
from slewbench.tracker.errors import PluginFault
from slewbench.tracker.history import Command, Fix
from slewbench.tracker.interfaces import Controller, Tracker
from slewbench.tracker.pixels import Levels
from slewbench.tracker.types import Bounds, Box, Frame, Image, YawPitch

WARM_UP_FRAMES = 2
"""The first init and the first update load the kernels, so stage times leave them out."""
_DECIDED = COLUMNS.index("decided_at_s")


class Result(Summary):
    """A run's summary, with its frames as columns and its folder, if it has one."""

    model_config = ConfigDict(arbitrary_types_allowed=True)
    folder: Path | None = Field(None, exclude=True)
    frames: SkipValidation[Columns] = Field({}, exclude=True, repr=False)


class Capture(NamedTuple):
    """A frame as a runner hands it over."""

    number: int
    t_s: float
    """The middle of the exposure: the true time where that is known."""
    arrived_at_s: float
    draw: Callable[[Bounds], Image]
    """The frame, with at least these pixels in it."""
    truth: Truth | None = None
    lost_steps: float = math.nan


class Outputs(NamedTuple):
    record: Record | None = None
    key_frames: bool = False
    video: VideoFile | None = None
    progress: Callable[[float], None] = lambda t_s: None


class Session:
    def __init__(
        self,
        scenario: Scenario,
        rig: Rig,
        tracker: Tracker,
        controller: Controller,
        outputs: Outputs,
    ) -> None:
        self.loop = Loop(rig, tracker, controller, NativeDriver(rig.turntable).abilities)
        self.stopwatch = Stopwatch()
        self._scenario = scenario
        self._rig = rig
        self._outputs = outputs
        self._record = outputs.record
        self._ideal = tracker if isinstance(tracker, IdealTracker) else None
        if self._ideal:
            self._ideal.rng = stream(scenario.seed, "ideal tracker")
        self._key_frames = KeyFrames() if outputs.key_frames else None
        self._values = array("d")
        self._unfinished_row: list[float] = []
        self._frame_count = 0

    def see(self, capture: Capture, first_box: Box | None) -> Frame:
        """Run the tracker. `first_box` stands for the operator's click, and is used once."""
        exposed_at_s = capture.arrived_at_s - self._rig.camera.latency_s
        if self._ideal and capture.truth:
            self._ideal.truth = capture.truth
        window = self.loop.expect(exposed_at_s)
        self.stopwatch.lap("tracker")
        image = capture.draw(self.loop.whole if self._outputs.video else window)
        frame = Frame(image, capture.arrived_at_s, exposed_at_s)
        self.stopwatch.lap("camera")
        if self.loop.begun:
            self.loop.see(frame)
        else:
            assert first_box is not None
            self._levels = Levels(image)
            self.loop.begin(frame, first_box)
        self.stopwatch.lap("tracker")
        return frame

    def steer(self, capture: Capture, frame: Frame, now_s: float) -> YawPitch:
        """Run the controller. Follow with `log`, once the wanted rates are on their way."""
        self._finish_row()
        situation = self.loop.situation(now_s)
        wanted_deg_s = self.loop.steer(situation)
        self.stopwatch.lap("controller")
        self._seen = situation.seen
        self._unfinished_row = frame_row(
            capture.number,
            capture.t_s,
            frame,
            situation,
            capture.truth,
            capture.lost_steps,
            wanted_deg_s,
        )
        return wanted_deg_s

    def log(self, capture: Capture, frame: Frame) -> None:
        if self._key_frames:
            truth = capture.truth
            error_deg = (
                separation_deg(*truth.head_deg, *truth.car_deg) if truth and truth.car_deg else 0
            )
            self._key_frames.offer(
                capture.number, partial(capture.draw, self.loop.whole), float(error_deg)
            )
        self._outputs.progress(capture.t_s)
        self.stopwatch.lap("record")
        if self._outputs.video:
            self._outputs.video.add(annotated(frame.image, self._levels, self._seen, capture.t_s))
            self.stopwatch.lap("video")
        self._frame_count += 1
        if self._frame_count == WARM_UP_FRAMES:
            self.stopwatch.restart()

    def sent(self, data: bytes, command: Command) -> None:
        self.loop.history.commands.append(command)
        self._finish_row()
        if self._record:
            self._record.add_traffic(command.t_s, "sent", data)
            self._record.add_command(command)

    def received(self, data: bytes, now_s: float) -> None:
        if self._record:
            self._record.add_traffic(now_s, "received", data)

    def located(self, fix: Fix, now_s: float) -> None:
        self.loop.history.fixes.append(fix)
        if self._record:
            self._record.add_fix(fix, now_s)

    def _finish_row(self) -> None:
        """A row ends with the first command after its frame, or NaN if the link had no room."""
        if self._unfinished_row:
            commands, decided_at_s = self.loop.history.commands, self._unfinished_row[_DECIDED]
            sent = commands and commands[-1].t_s >= decided_at_s
            row = [*self._unfinished_row, *(commands[-1].rates_deg_s if sent else (math.nan,) * 2)]
            self._unfinished_row = []
            self._values.extend(row)
            if self._record:
                self._record.add_frame(row)

    def finish(self, summary: Summary, error: BaseException | None) -> Result:
        """Score whatever was recorded, and close the files."""
        self._finish_row()
        frames: Columns = as_columns(self._values)
        timed = self._frame_count - WARM_UP_FRAMES
        summary.timing = Timing(
            frames=len(frames["t_s"]),
            run_s=frames["t_s"][-1] + 1 / self._rig.camera.fps if self._values else 0.0,
            wall_s=self.stopwatch.total_s,
            stage_ms=self.stopwatch.mean_ms(timed) if timed > 0 else {},
        )
        message = None if error is None else str(error) or "Interrupted."
        summary.conclude(score(frames, self._rig), self._scenario.expect, message)
        if self._outputs.video:
            self._outputs.video.close()
        if self._record:
            self._record.close()
            self._record.write_summary(summary)
            if isinstance(error, PluginFault) and error.__cause__:
                trace = "".join(traceback.format_exception(error.__cause__))
                names.write_whole(self._record.folder / names.TRACEBACK, trace)
            for number, draw in self._key_frames.chosen().items() if self._key_frames else ():
                self._record.add_key_frame(number, self._levels.native(draw()))
        folder = self._record.folder if self._record else None
        return Result.model_construct(**dict(summary), folder=folder, frames=frames)
