"""A run folder, opened for rerunning. It may come from a stranger, so it is never obeyed."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from slewbench.campaigns.job import Job, base_job
from slewbench.failures import vouching
from slewbench.hw.rig import SIM
from slewbench.playback import Recording
from slewbench.plugins import CONTROLLERS, TRACKERS
from slewbench.reports import folder as names
from slewbench.reports.frames import Columns
from slewbench.reports.summary import UNFINISHED, Summary, read_summary
from slewbench.rigs.protocols import PROTOCOLS
from slewbench.scenarios.layers import CHOICES
from slewbench.scenarios.loader import Setup
from slewbench.scenarios.trust import CODE, settings_path
from slewbench.tracker.errors import InputError

_BUILT_IN: dict[str, Container[str]] = {
    "tracker": TRACKERS.built_in,
    "controller": CONTROLLERS.built_in,
    "protocol": PROTOCOLS,
}


class Recorded(NamedTuple):
    folder: Path
    summary: Summary
    setup: Setup
    frames: Columns


def open_run(folder: Path) -> Recorded:
    """Refuses a run that cannot be simulated again."""
    summary = read_summary(folder)
    if summary.error in (UNFINISHED, "Interrupted."):
        raise InputError(f"{folder}: the run was cut short, so it has no verdict. Repeat it.")
    recording = Recording(folder)
    rig = recording.setup.rig
    if (rig.camera.source, rig.turntable.port) != (SIM, SIM):
        raise InputError(
            f"{folder}: was run on physical parts, which cannot be made ideal. Turn it into a "
            "scenario with `slewbench replay --to-scenario`, run that, and explain it."
        )
    if [each.metric for each in summary.expectations] != list(recording.setup.scenario.expect):
        raise InputError(
            f"{folder}: its {names.SUMMARY} does not match its {names.SCENARIO}. Repeat the run."
        )
    return Recorded(folder, summary, recording.setup, recording.frames)


def job_of(
    run: Recorded, named: Mapping[str, str | None], typed: Mapping[str, Any], timeout_s: float
) -> Job:
    """The job that repeats a run, with the code and the text that the user has vouched for."""
    overrides: dict[str, Any] = {}
    texts: dict[str, Any] = {}
    for table, key in CODE:
        part, kind = getattr(run.setup.rig, table), table if table in CHOICES else key
        name, given = getattr(part, key), named[kind]
        if ":" in name and given is None:
            raise InputError(vouching.not_loaded(run.folder, kind, name))
        if ":" not in name and given is not None and given.lower() != name.lower():
            raise InputError(
                f"--{kind} {given}: the run used {name}. Remove the option, or make a new run."
            )
        place = ".".join(("rig", *settings_path(table)))
        if name.lower() not in _BUILT_IN[kind]:  # an installed one needs no naming, but is not ours
            texts |= vouching.text_keys(place, part.options)
        if ":" in name:  # a new name drops the recorded settings, so they are given again
            overrides |= {f"rig.{table}.{key}": given, place: part.options}
    for key in sorted(typed.keys() - texts.keys()):
        raise InputError(f"--set {key}: only repeats a text setting of your own code. Remove it.")
    vouching.refuse_unrepeated(texts, typed)
    scenario, rig = run.folder / names.SCENARIO, run.folder / names.RIG
    return base_job(scenario, rig, None, None, None, {**overrides, **typed}, timeout_s)
