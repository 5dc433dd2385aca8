"""The head's side of a recording, played into a history as the loop received it."""

import csv
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from slewbench.playback import Recording
from slewbench.reports import folder as names
from slewbench.reports.record import COMMAND_COLUMNS, READING_COLUMNS
from slewbench.tracker.errors import InputError
from slewbench.tracker.history import Command, Fix, HeadHistory
from slewbench.tracker.types import Abilities, AxisReading, Reading, YawPitch

LARGEST = 1e9
"""No time, angle or count of a real run comes near this."""
_NEEDED = (
    *("frame", "confidence", "box_x_px", "box_y_px", "box_w_px", "box_h_px"),
    *("t_s", "exposed_at_s", "arrived_at_s", "decided_at_s", "selected", "overruled"),
    *("readings_at_arrival", "readings_known", "commands_known"),
    *("wanted_yaw_deg_s", "wanted_pitch_deg_s"),
)
_MAY_BE_EMPTY = ("steps_deg", "pot_deg")
_REMEDY = "Copy the whole folder again, or record the run again."


class Tape:
    def __init__(self, recording: Recording) -> None:
        folder, frames = recording.folder, recording.frames
        for column in _NEEDED:
            limit = math.inf if column.startswith("wanted") else LARGEST
            if not (usable := np.abs(frames[column]) < limit).all():
                raise InputError(
                    f"{folder / names.FRAMES}: line {usable.argmin() + 2} has no usable {column}. "
                    + _REMEDY
                )
        self.abilities = _abilities(folder / names.ABILITIES)
        self.fixes = list(map(_fix, _rows(folder / names.READINGS, READING_COLUMNS)))
        self.commands = [
            Command(row[0], YawPitch(*row[1:3]), YawPitch(*row[3:]))
            for row in _rows(folder / names.COMMANDS, COMMAND_COLUMNS)
        ]
        whole = frames["readings_known"] <= len(self.fixes)
        whole &= frames["commands_known"] <= len(self.commands)
        whole &= frames["readings_at_arrival"] >= 1
        self.count = recording.count if whole.all() else int(whole.argmin())
        """The frames that have all their readings, which a killed run's last few may not."""
        if not self.count:
            raise InputError(f"{folder}: its readings end before its first frame. {_REMEDY}")

    def wind(self, history: HeadHistory, fixes: float, commands: float = 0) -> None:
        """Fill a history until it has had this many of each."""
        for fix in self.fixes[history.fixes.total : int(fixes)]:
            history.fixes.append(fix)
        for command in self.commands[history.commands.total : int(commands)]:
            history.commands.append(command)


def _abilities(path: Path) -> Abilities:
    try:
        abilities = TypeAdapter(Abilities).validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        raise InputError(f"{path}: is missing or damaged. {_REMEDY}") from None
    numbers = abilities.exchange_s, abilities.command_delay_s, *sum(abilities.speeds_deg_s, ())
    if not all(0 <= each < LARGEST for each in numbers):
        raise InputError(f"{path}: holds an impossible time or speed. {_REMEDY}")
    return abilities


def _rows(path: Path, columns: Sequence[str]) -> Iterator[list[float]]:
    """An empty cell is NaN."""
    if not path.is_file():
        raise InputError(f"{path}: is missing. {_REMEDY}")
    optional = [name.endswith(_MAY_BE_EMPTY) for name in columns]
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        rows = csv.reader(line for line in file if line.endswith("\n"))  # not a half-written line
        try:
            if next(rows, None) != list(columns):
                raise ValueError
            for row in rows:
                values = [float(cell or "nan") for cell in row]
                for value, cell, may_be_empty in zip(values, row, optional, strict=True):
                    if not (abs(value) < LARGEST or (may_be_empty and not cell)):
                        raise ValueError
                yield values
        except (ValueError, csv.Error):
            raise InputError(f"{path}: line {rows.line_num} is damaged. {_REMEDY}") from None


def _fix(row: Sequence[float]) -> Fix:
    yaw, pitch = (
        AxisReading(t_s, *(None if math.isnan(angle) else angle for angle in angles_deg))
        for t_s, *angles_deg in (row[1:4], row[4:7])
    )
    return Fix(Reading(yaw, pitch), YawPitch(*row[7:]))
