"""`slewbench.run`: one closed-loop run, from a scenario to a verdict."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import tomli_w

from slewbench.hw.rig import Choice
from slewbench.lockstep import Lockstep
from slewbench.plugins import CONTROLLERS, TRACKERS, Kind, Made
from slewbench.progress import compile_notice, progress_bar, say
from slewbench.reports import folder as names
from slewbench.reports.record import Record
from slewbench.reports.summary import Summary, versions
from slewbench.reports.video import VideoFile
from slewbench.scenarios.loader import Setup, load
from slewbench.session import Outputs, Result, Session
from slewbench.tracker.errors import Fault, InputError
from slewbench.world import World


def run(
    scenario: str | Path,
    *,
    rig: str | Path | None = None,
    tracker: Any = None,
    controller: Any = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    out: str | Path | Literal[True] | None = None,
    overwrite: bool = False,
    report: bool = True,
    video: bool = False,
    progress: bool = False,
) -> Result:
    """Run a bundled scenario or a TOML file.

    `tracker` and `controller` are names, classes or objects. `overrides` maps dotted keys to
    values, as `--set` does. Nothing is written unless `out` names a folder, or is True for a new
    one under runs/. Bad input raises InputError; a fault in the run gives the verdict "error".
    """
    if video and out is None:
        raise InputError("A video needs a folder to go in. Pass out= as well.")
    named = _name(tracker), _name(controller)
    setup = load(scenario, rig, overrides, *named, seed)
    made_tracker = _make(TRACKERS, tracker, setup.rig.tracker, setup)
    made_controller = _make(CONTROLLERS, controller, setup.rig.controller, setup)
    with compile_notice(progress):
        world = World(setup)
        summary = Summary(
            scenario=setup.name,
            title=setup.scenario.title,
            seed=setup.scenario.seed,
            tracker=made_tracker.name,
            controller=made_controller.name,
            truth_source=world.truth_source,
            command=_command(scenario, rig, *named, setup.scenario.seed, overrides or {}),
            notes=world.notes,
            versions=versions(),
        )
        record = None
        if out is not None:
            record = Record(names.result_folder(out, setup.name, overwrite))
            resolved = {
                kind: type(choice)(name=made.name, **made.options)
                for kind, choice, made in (
                    ("tracker", setup.rig.tracker, made_tracker),
                    ("controller", setup.rig.controller, made_controller),
                )
            }
            record.write_setup(setup, setup.rig.model_copy(update=resolved), world.props)
            record.write_summary(summary)
        for note in world.notes if progress else ():
            say(note)
        film = (
            VideoFile(record.folder / names.VIDEO, setup.truth.camera.fps)
            if record and video
            else None
        )
        error: BaseException | None = None
        with progress_bar(setup.name, world.duration_s, progress) as advance:
            outputs = Outputs(record, bool(record and report), film, advance)
            session = Session(
                setup.scenario, setup.rig, made_tracker.part, made_controller.part, outputs
            )
            try:
                Lockstep(setup, world, session).run()
            except BaseException as raised:  # the record is closed whatever went wrong
                error = raised
        result = session.finish(summary, error)
    if error is not None and not isinstance(error, Fault):
        raise error
    if record and report:
        from slewbench.reports.page import write_report  # Matplotlib is slow to import

        write_report(record.folder)
    return result


def _name(given: Any) -> str | None:
    return given if isinstance(given, str) else None


def _make(kind: Kind, given: Any, choice: Choice, setup: Setup) -> Made:
    """An object from the caller takes no settings from files, which were meant for another."""
    if given is None or isinstance(given, str):
        return kind.make(choice.name, choice.options, setup.name_rig_key)
    return kind.make(given, {})


def _command(
    scenario: str | Path,
    rig: str | Path | None,
    tracker: str | None,
    controller: str | None,
    seed: int,
    overrides: Mapping[str, Any],
) -> str:
    words = ["slewbench", "run", str(scenario)]
    options = {"--rig": rig, "--tracker": tracker, "--controller": controller, "--seed": seed}
    words += [
        word for flag, value in options.items() if value is not None for word in (flag, str(value))
    ]
    for key, value in overrides.items():
        words += ["--set", f"{key}={_inline(value)}"] * (value is not None)
    return shlex.join(words)


def _inline(value: Any) -> str:
    """A value as one line of TOML."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}={_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"v": str(value) if isinstance(value, Path) else value})[4:].strip()
