"""`slewbench.to_scenario`: a failure in the field as a closed-loop regression test.

The rig goes in a file of its own. A scenario's `[rig]` table outranks a rig file, so gains that
were written there could never be replaced by tuned ones.
"""

import shlex
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from slewbench.engine.recording import HeadLog, Recording
from slewbench.hw.settings.rig import SIM, Rig
from slewbench.offline.rebuild import Rebuilt, less_its_lean, rebuild
from slewbench.plugins import built_in
from slewbench.plugins.protocols import PROTOCOLS
from slewbench.reports import output as names
from slewbench.reports.record.tables import csv_line
from slewbench.scenarios.files import copy_input
from slewbench.scenarios.repeat_command import toml_text
from slewbench.scenarios.trust import CLIENTS, CONNECTIONS
from slewbench.sim.world.object_settings import PathSettings
from slewbench.tracker.core.errors import InputError
from slewbench.tracker.core.types import AXES, clamp

PATH_KEYS = PathSettings.model_fields.keys() - {"heat"}
PATH = "path.csv"
RMS_SHARE_OF_VIEW = 1 / 48
MOST_REVERSALS_PER_S, LEAST_IN_VIEW = 5.0, 0.99
MAX_GAPS_LISTED = 20
MAX_COMPUTE_S, MAX_LATENCY_S = 5.0, 2.0


class Converted(BaseModel):
    """What `slewbench.to_scenario` wrote."""

    scenario: Path
    rig: Path
    duration_s: float
    unseen_s: list[tuple[float, float]]
    notes: list[str]
    command: str
    """Runs the scenario with the recorded settings."""


def to_scenario(run: str | Path, file: str | Path, *, overwrite: bool = False) -> Converted:
    """Write `file`, and the path and the rig in a folder of the same name beside it."""
    file = Path(file)
    if file.suffix.lower() != ".toml":
        raise InputError(f"--to-scenario {file}: name a .toml file, as field-failure.toml")
    beside = file.with_suffix("")
    if (beside / names.FRAMES).exists() or (file.parent / names.FRAMES).exists():
        raise InputError(
            f"--to-scenario {file}: would write in a run's folder. Choose another name."
        )
    for path in file, beside / PATH, beside / names.RIG:
        if path.exists() and not overwrite:
            raise InputError(f"{path}: already exists. Add --overwrite, or choose another name.")
    recording = Recording(Path(run))
    rebuilt = rebuild(recording, HeadLog(recording))
    rig, notes = _simulated(recording)
    truth = _truth(recording.setup.rig, rebuilt)
    converted = Converted(
        scenario=file,
        rig=beside / names.RIG,
        duration_s=round(float(rebuilt.t_s[-1]), 2),
        unseen_s=rebuilt.unseen_s,
        notes=[*_path_notes(rebuilt, truth), *notes],
        command=shlex.join(["slewbench", "run", str(file), "--rig", str(beside / names.RIG)]),
    )
    table = rebuilt.followed.model_dump(mode="json", exclude_defaults=True, exclude=set(PATH_KEYS))
    table |= {"path_csv": f"{beside.name}/{PATH}", "altitude_m": 0.0}
    if "file" in table:
        copy = copy_input(Path(table["file"]), beside / Path(table["file"]).name)
        table["file"] = copy.relative_to(file.parent).as_posix()
    scenario = {
        "title": f"the path recorded in {recording.folder.resolve().name}"[:500],
        "duration_s": converted.duration_s,
        rebuilt.followed.kind: table,
        "start": {"offset_deg": [round(each, 2) for each in rebuilt.start_offset_deg]}
        | ({"zoom": recording.zooms[0]} if recording.zooms[0] > 1 else {}),
        **({"truth": truth} if truth else {}),
        "expect": _expectations(recording),
    }
    heading = [f"With the recorded settings: {converted.command}", *converted.notes]
    comments = "".join(f"# {' '.join(line.split())}\n" for line in heading)
    beside.mkdir(parents=True, exist_ok=True)
    names.write_whole(beside / PATH, _path_table(rebuilt))
    if rebuilt.followed.kind in ("drone", "model"):
        rebuilt = less_its_lean(rebuilt, beside / PATH, recording.setup.rig.camera)
        names.write_whole(beside / PATH, _path_table(rebuilt))
    names.write_whole(converted.rig, toml_text(rig))
    names.write_whole(file, comments + toml_text(scenario))
    return converted


def _simulated(recording: Recording) -> tuple[dict[str, Any], list[str]]:
    """Without its connections, or any code that it names: `--rig` would trust both."""
    rig, notes = recording.setup.rig.model_dump(mode="json", exclude_none=True), []
    took_s = np.nanmedian(recording.frames["decided_at_s"] - recording.frames["arrived_at_s"])
    rig["host"]["compute_s"] = round(clamp(float(took_s), 0.0, MAX_COMPUTE_S), 4)
    for part, key in CONNECTIONS:
        rig[part][key] = SIM
    for word, known in ("tracker", built_in.TRACKERS), ("controller", built_in.CONTROLLERS):
        if rig[word]["name"].lower() not in known:
            notes.append(f"The {word} is not built in, so it was left out. Add --{word} to use it.")
            del rig[word]
    for word in (word for word in CLIENTS if rig.pop(word, None) is not None):
        notes.append(f"The {word} was left out. Add --{word} to use it.")
    if rig["turntable"]["protocol"].lower() not in PROTOCOLS:
        notes.append("The protocol is not built in, so native stands in for it.")
        rig["turntable"] |= {"protocol": "native", "options": {}}
    return rig, notes


def _truth(recorded: Rig, rebuilt: Rebuilt) -> dict[str, Any]:
    """Where the pictures refute the recorded rig file."""
    truth: dict[str, Any] = {}
    if rebuilt.extra_delay_s:
        latency_s = recorded.camera.latency_s + rebuilt.extra_delay_s
        truth["camera"] = {"latency_s": round(clamp(latency_s, 0.0, MAX_LATENCY_S), 3)}
    for name, axis, found_deg in zip(
        AXES, recorded.turntable.axes, rebuilt.backlash_deg, strict=True
    ):
        if found_deg != axis.backlash_deg:
            truth.setdefault("turntable", {})[name] = {"backlash_deg": round(found_deg, 2)}
    return truth


def _expectations(recording: Recording) -> dict[str, dict[str, float]]:
    """Limits that any sound run meets, under those that the run was judged by."""
    most_rms_deg = round(RMS_SHARE_OF_VIEW * recording.setup.rig.camera.hfov_deg, 3)
    own = recording.setup.scenario.expect
    return {
        "pointing_rms_deg": {"max": most_rms_deg},
        "reversals_per_s": {"max": MOST_REVERSALS_PER_S},
        "in_view_fraction": {"min": LEAST_IN_VIEW},
    } | {name: limit.model_dump(exclude_none=True) for name, limit in own.items()}


def _path_notes(rebuilt: Rebuilt, truth: dict[str, Any]) -> list[str]:
    notes = []
    if gaps := rebuilt.unseen_s:
        spans = ", ".join(f"{start:.2f} to {end:.2f} s" for start, end in gaps[:MAX_GAPS_LISTED])
        more = " and more" * (len(gaps) > MAX_GAPS_LISTED)
        notes.append(f"The object was unseen from {spans}{more}; its path there is a guess.")
    if rebuilt.points_m[:, 2].any():
        notes.append(
            f"It is drawn as a {rebuilt.followed.kind}, at a distance guessed from its size."
        )
    if truth:
        notes.append(
            "The pictures show another delay or backlash than the rig file gave; [truth] has the "
            "estimate. `slewbench calibrate` measures them properly."
        )
    return notes


def _path_table(rebuilt: Rebuilt) -> str:
    seen = rebuilt.t_s >= 0
    for start_s, end_s in rebuilt.unseen_s:
        seen &= (rebuilt.t_s <= start_s) | (rebuilt.t_s >= end_s) & (end_s < rebuilt.t_s[-2])
    rows = zip(rebuilt.t_s.round(3), *rebuilt.points_m.round(5).T, seen.astype(int), strict=True)
    return "".join(map(csv_line, [("time_s", "x_m", "y_m", "z_m", "seen"), *rows]))
