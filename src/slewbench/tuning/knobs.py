"""The settings that a search may turn, and how far."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from slewbench.scenarios.layers import parse_assignment
from slewbench.tracker.errors import InputError
from slewbench.tracker.predictors import falling_weights

_FORMS = "Write LOW:HIGH, LOW:HIGH:log, LOW:HIGH:int, or a list such as a,b,c."


class Knob(NamedTuple):
    """A range. With `choices` it runs over their indices, so that neighbours count as alike."""

    low: float
    high: float
    log: bool = False
    whole: bool = False
    choices: Sequence[Any] = ()

    @classmethod
    def among(cls, choices: Sequence[Any]) -> "Knob":
        return cls(0, len(choices) - 1, whole=True, choices=choices)

    def value(self, position: float) -> Any:
        if self.choices:
            return self.choices[round(position)]
        return round(position) if self.whole else float(f"{position:.3g}")

    def position(self, value: Any) -> float | None:
        """None if the value is out of this knob's reach."""
        if self.choices:
            return self.choices.index(value) if value in self.choices else None
        return value if isinstance(value, int | float) and self.low <= value <= self.high else None


USUAL: Mapping[str, Mapping[str, Knob]] = {
    "pd": {
        "kp": Knob(1.5, 40.0, log=True),
        "kd": Knob(0.0, 0.5),
        "feed_forward": Knob(0.6, 1.3),
        "lead": Knob(0.0, 2.0),
        "weights": Knob.among([falling_weights(n) for n in (3, 4, 5, 6, 8, 10, 13, 16, 20, 26)]),
    },
    "predictive": {
        "agility": Knob(0.3, 3.0, log=True),
        "pitch_share": Knob(0.1, 1.5, log=True),
        "least_noise_px": Knob(0.05, 2.0, log=True),
        "response": Knob(0.15, 1.0),
        "braking": Knob(0.5, 1.2),
    },
}


def knobs_for(controller: str, ranges: Mapping[str, str | Sequence[Any]]) -> dict[str, Knob]:
    """Those given, or else the usual ones of a built-in controller."""
    if ranges:
        return {key.removeprefix("rig.controller."): _knob(key, ranges[key]) for key in ranges}
    if controller.lower() not in USUAL:
        raise InputError(
            f"{controller} is not built in, so its settings have no known ranges. Give each "
            "argument of its constructor that should be searched, as in --search gain=1:20"
        )
    return dict(USUAL[controller.lower()])


def _knob(key: str, given: str | Sequence[Any]) -> Knob:
    where = f"--search {key}={given}"
    if isinstance(given, str) and ":" in given:
        return _range(where, *given.split(":"))
    if isinstance(given, str):
        listed = parse_assignment(f"{key}=[{given}]")[1]
        words = (parse_assignment(f"{key}={word}")[1] for word in given.split(","))
        given = listed if isinstance(listed, list) else list(words)
    if len(given) < 2:
        raise InputError(f"{where}: one value leaves nothing to search. {_FORMS}")
    return Knob.among(list(given))


def _range(where: str, low_text: str, high_text: str, *kinds: str) -> Knob:
    try:
        low, high = float(low_text), float(high_text)
    except ValueError:
        raise InputError(f"{where}: the ends must be numbers. {_FORMS}") from None
    log, whole = "log" in kinds, "int" in kinds
    if not set(kinds) <= {"log", "int"}:
        raise InputError(f"{where}: only log and int may follow the range. {_FORMS}")
    if not (low < high and math.isfinite(high - low)):
        raise InputError(f"{where}: give two finite ends, the lower first.")
    if log and low <= 0:
        raise InputError(f"{where}: a log range must start above 0.")
    if whole and not (low.is_integer() and high.is_integer()):
        raise InputError(f"{where}: an int range needs whole ends.")
    return Knob(low, high, log, whole)
