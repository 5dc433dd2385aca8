"""A run folder, opened for rerunning. It may come from a stranger, so it is never obeyed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from slewbench.campaigns.job import Job, base_job
from slewbench.hw.rig import SIM
from slewbench.playback import Recording
from slewbench.reports import folder as names
from slewbench.reports.frames import Columns
from slewbench.reports.summary import UNFINISHED, Summary
from slewbench.scenarios.layers import CHOICES, read_layer
from slewbench.scenarios.loader import CODE, Setup
from slewbench.tracker.errors import InputError


class Recorded(NamedTuple):
    folder: Path
    summary: Summary
    setup: Setup
    frames: Columns


def open_run(folder: Path) -> Recorded:
    """Refuses a run that cannot be simulated again."""
    path = folder / names.SUMMARY
    if not path.is_file():
        raise InputError(f"{folder}: has no {names.SUMMARY}. Name a folder that `run` wrote.")
    try:
        summary = Summary.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path}: is damaged, or is not a run's. Repeat the run.") from None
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
        raise InputError(f"{path}: does not match {names.SCENARIO} beside it. Repeat the run.")
    return Recorded(folder, summary, recording.setup, recording.frames)


def job_of(
    run: Recorded, named: Mapping[str, str | None], typed: Mapping[str, Any], timeout_s: float
) -> Job:
    """The job that repeats a run. Only the user's word loads code, or gives it text to act on."""
    file = run.folder / names.RIG
    written, rig = read_layer(file), run.setup.rig
    overrides: dict[str, Any] = {}
    owed: dict[str, Any] = {}
    for table, key in CODE:
        part, kind = getattr(rig, table), table if table in CHOICES else key
        name, given = getattr(part, key), named[kind]
        if ":" not in name:
            if given is not None and given.lower() != name.lower():
                raise InputError(
                    f"--{kind} {given}: the run used {name}. Remove the option, or make a new run."
                )
            continue
        if given is None:
            raise InputError(
                f"{file}: {table}.{key} is {written.under(table).table[key]!r:.200}, and a run "
                f"folder never loads code. If you trust that {kind}, name it again with --{kind}."
            )
        place = f"rig.{table}" if table in CHOICES else f"rig.{table}.options"
        # A new name drops the recorded settings, so they are given again.
        overrides |= {f"rig.{table}.{key}": given} | {place: part.options}
        owed |= {
            f"{place}.{k}": v for k, v in part.options.items() if not isinstance(v, int | float)
        }
    for key in sorted(typed.keys() - owed.keys()):
        raise InputError(f"--set {key}: only repeats a text setting of your own code. Remove it.")
    for key in sorted(owed.keys() - typed.keys()):
        raise InputError(
            f"{file}: {key.removeprefix('rig.')} is {owed[key]!r:.200}, and a run folder gives "
            f"your own code only numbers. If you trust that value, repeat it with --set {key}=..."
        )
    overrides |= typed
    return base_job(run.folder / names.SCENARIO, file, None, None, None, overrides, timeout_s)
