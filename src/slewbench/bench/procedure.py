"""What the three procedures share: their set-up, their connections and their record."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from slewbench.bench.moves import Allowances, Bench, open_loop
from slewbench.engine.connect import Plan
from slewbench.engine.operator import confirmed_angles
from slewbench.engine.runner import Runner
from slewbench.hw.driver import SETTINGS_ADVICE
from slewbench.hw.settings.addresses import without_secrets
from slewbench.hw.settings.rig import SIM, AxisSettings, Rig
from slewbench.process.interrupts import terminate_as_interrupt
from slewbench.process.progress import compile_notice, say
from slewbench.reports import output as names
from slewbench.reports.folder_locks import folder_locks
from slewbench.reports.record.summary import versions
from slewbench.reports.results.bench import FILES, BenchResult, ProcedureName
from slewbench.reports.rig_file import RigFile
from slewbench.scenarios.layers import Layer, Table, merged, override_layer
from slewbench.scenarios.loader import Setup, load
from slewbench.scenarios.repeat_command import repeat_command
from slewbench.tracker.core.errors import Fault, InputError
from slewbench.tracker.core.settings import dotted, parse
from slewbench.tracker.core.types import AXES, YawPitch, clamp

Out = str | Path | Literal[True] | None
STILL_SCENE = {"car.waypoints_m": [[0.0, -6.0]], "scene.backdrop_height_m": 8.0, "duration_s": 3600}
"""For a rendered camera: a high wall, and the car parked out of sight."""
LONG_LENS_DEG, SHARP_HEDGE_DEG = 16.0, 8.0
ANY_DISAGREEMENT_DEG, ANY_LINEARITY = 10.0, 0.05
"""The most that a rig file allows."""
_SEE_CHECK = re.compile(r"(?<=\.) (?:(?!\. ).)*`slewbench check`.*?\.(?= |$)")


def _scene_for_a_long_lens(setup: Setup) -> dict[str, Any]:
    """Magnified, the wall is bare paint. So the head is aimed at a hedge, the further the finer."""
    camera, scene = setup.truth.camera, setup.scenario.scene
    if camera.source != SIM or camera.hfov_deg / camera.max_zoom >= LONG_LENS_DEG:
        return {}
    distance_m = scene.backdrop_distance_m * max(SHARP_HEDGE_DEG / camera.hfov_deg, 1.0)
    up_deg = math.degrees(math.atan2(0.4 * scene.backdrop_height_m - camera.height_m, distance_m))
    low_deg, high_deg = setup.truth.turntable.pitch.range_deg
    return {
        "scene.backdrop": "hedge",
        "scene.backdrop_distance_m": min(distance_m, 2000.0),
        "start.offset_deg": [0.0, clamp(up_deg, low_deg, high_deg)],
    }


def _with_changes(table: Table, changes: Mapping[str, Any]) -> Table:
    layers = (override_layer("measured", key, value) for key, value in changes.items())
    return merged([Layer("the rig", table), *layers])


def _changed(rig: Rig, changes: Mapping[str, Any]) -> Rig:
    return parse(Rig, _with_changes(rig.model_dump(exclude_none=True), changes), dotted)


class BenchRun:
    """One run of `check`, `calibrate` or `accept`: its rig, connections and result.

    The keywords are those that all three take. `confirm` is called before a physical head moves,
    and may raise to prevent that.
    """

    def __init__(
        self,
        name: ProcedureName,
        rig: str | Path | None,
        *,
        overrides: Mapping[str, Any] | None = None,
        seed: int | None = None,
        at_deg: Sequence[float] | None = None,
        out: Out = None,
        overwrite: bool = False,
        report: bool = True,
        progress: bool = False,
        confirm: Callable[[], None] | None = None,
    ) -> None:
        self._out, self._overwrite, self._report = out, overwrite, report
        self.setup = load(None, rig, STILL_SCENE | dict(overrides or {}), seed=seed)
        if scene := _scene_for_a_long_lens(self.setup):
            self.setup = load(None, rig, STILL_SCENE | scene | dict(overrides or {}), seed=seed)
        self.rig = self.setup.rig
        """The rig file, with what has been found so far."""
        self.file, self._path = RigFile(rig), rig
        self.changes: dict[str, Any] = {}
        self.at_deg = confirmed_angles(at_deg, self.rig)
        self._home_deg: YawPitch | None = None
        self.allowances = Allowances()
        self.allowances.lag_s += self.rig.camera.latency_s
        self.abilities = Plan(self.setup, aimed=False).abilities
        self.open_loop = open_loop(self.abilities)
        self.sees = False
        """Its camera has been found to ride on its head."""
        self.physical_head = self.rig.turntable.port != SIM
        self.physical_camera = self.rig.camera.source != SIM
        self.say: Callable[[str], None] = say if progress else lambda text: None
        self._progress, self._confirm = progress, confirm
        flags = {"rig": rig, "seed": seed, "at": at_deg and ",".join(map(str, at_deg))}
        self.result = BenchResult(
            procedure=name,
            command=repeat_command(None, flags, overrides or {}, name),
            camera=without_secrets(self.rig.camera.source),
            port=without_secrets(self.rig.turntable.port),
            notes=list(self.setup.notes),
            versions=versions(),
        )
        if not (self.physical_head or self.physical_camera):
            self.result.notes.append(
                "This was the simulator. Name your own rig with --rig FILE or --port PORT."
            )

    @property
    def own_table(self) -> Table:
        """What the user set, and what has been found. Defaults stay defaults."""
        return _with_changes(merged(self.setup.rig_layers[1:]), self.changes)

    def learn(self, changes: Mapping[str, Any]) -> None:
        self.rig = _changed(self.rig, changes)
        self.changes |= changes

    def rescale(self, factors: YawPitch, centre_deg: Sequence[float]) -> None:
        """The places that are remembered keep their meaning as the head's scale changes."""

        def rescaled(angles_deg: YawPitch) -> YawPitch:
            each_axis = zip(angles_deg, factors, centre_deg, strict=True)
            return YawPitch._make(at + factor * (angle - at) for angle, factor, at in each_axis)

        self.at_deg = self.at_deg and rescaled(self.at_deg)
        self._home_deg = self._home_deg and rescaled(self._home_deg)

    def announce(self, moves: str) -> None:
        """Say how far the head will move, and on a physical one let the user refuse."""
        self.result.moves = moves
        self.say(moves)
        if self._confirm and self.physical_head:
            self._confirm()

    def whole_range(self) -> str:
        spans = (
            f"{name} from {low:g}° to {high:g}° at up to {rate:g}°/s"
            for name, (low, high, rate, _) in zip(
                AXES, self.rig.turntable.working_limits, strict=True
            )
        )
        return " and ".join(spans)

    def on_each_axis(self, key: str, value_of: Callable[[AxisSettings], Any]) -> dict[str, Any]:
        axes = zip(AXES, self.rig.turntable.axes, strict=True)
        return {f"turntable.{name}.{key}": value_of(axis) for name, axis in axes}

    def allowing_for_backlash(self) -> dict[str, Any]:
        """Short-lived changes, so that backlash yet to be measured is not taken for a stall."""
        return self.on_each_axis(
            "max_disagreement_deg",
            lambda axis: min(
                axis.max_disagreement_deg + self.allowances.take_up_deg, ANY_DISAGREEMENT_DEG
            ),
        )

    def unmeasured(self) -> dict[str, Any]:
        """Likewise for potentiometers of another scale or curve than the file's."""
        return {
            **self.on_each_axis("potentiometer.linearity", lambda _: ANY_LINEARITY),
            **self.on_each_axis("potentiometer.curve_deg", lambda _: []),
            **self.allowing_for_backlash(),
        }

    @contextmanager
    def connected(self, temporary: Mapping[str, Any], returns: bool = True) -> Iterator[Bench]:
        """The rig, with some keys changed for now. Any way out of the block stops the head."""
        with self._runner(temporary, self.at_deg) as runner:
            bench = Bench(runner, self.allowances, self._home_deg)
            self._home_deg = bench.home_deg
            try:
                yield bench
                if returns:
                    runner.go_to(bench.home_deg)
            finally:
                self.at_deg = self.at_deg and bench.angles_deg

    @contextmanager
    def connected_unchecked(self) -> Iterator[Bench]:
        """For moves too small to do harm, on a head whose feedback may contradict them."""
        at_deg = self.at_deg
        if self.result.procedure == "check" or self.result.findings:  # no larger move will follow
            limits = self.rig.turntable.limits
            at_deg = at_deg or YawPitch._make(sum(each[:2]) / 2 for each in limits)
        tolerant = self.on_each_axis("max_disagreement_deg", lambda _: ANY_DISAGREEMENT_DEG)
        with self._runner(tolerant, at_deg) as runner:
            self.sees, self.abilities = runner.camera.rides_on_head, runner.abilities
            yield Bench(runner, self.allowances, None)

    @contextmanager
    def _runner(self, temporary: Mapping[str, Any], at_deg: YawPitch | None) -> Iterator[Runner]:
        # A table that is being measured or judged must stay as it is.
        guessed = not all(axis.speeds_deg_s for axis in self.rig.turntable.axes)
        if not (guessed and self.result.procedure == "accept"):
            temporary = {"turntable.learn_speeds": False, **temporary}
        plan = Plan(self.setup._replace(rig=_changed(self.rig, temporary)), aimed=False)
        with plan.connect(at_deg) as runner:
            began_s = runner.now_s
            try:
                runner.zoom_out()  # all else is measured at the widest view
                yield runner
            finally:
                self.result.rig_time_s += runner.now_s - began_s
                notes = self.result.notes
                advice = (event.text for event in runner.events if event.kind == SETTINGS_ADVICE)
                notes += [text for text in advice if text not in notes]

    @contextmanager
    def recorded(self) -> Iterator[BenchResult]:
        """Keeps the result however the block ends. A fault becomes the verdict "error"."""
        result, out = self.result, self._out
        with folder_locks():
            if out is not None:
                names.spare_inputs(out, self._path)
                result.folder = names.result_folder(out, result.procedure, self._overwrite, FILES)
                result.save()
            try:
                with terminate_as_interrupt(), compile_notice(self._progress):
                    yield result
            except (Fault, InputError) as error:
                result.verdict, result.headline = "error", str(error)
                if result.procedure == "check":  # messages that a run shares send the user here
                    result.headline = _SEE_CHECK.sub("", result.headline)
                if isinstance(error, InputError):
                    raise
            finally:
                result.save()
            if result.folder and self._report:
                from slewbench.reports.pages.bench import write_page  # Matplotlib imports slowly

                write_page(result)
