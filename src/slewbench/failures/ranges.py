"""The ranges that `falsify` searches, and the job at any point in them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from slewbench.campaigns.axes import numbers_in
from slewbench.campaigns.job import Job
from slewbench.campaigns.keys import Keys, Point, by_folded_key, is_plug_in_setting, key_path
from slewbench.failures.usual_ranges import usual_ranges
from slewbench.scenarios.schema import MAX_RANGES
from slewbench.tracker.errors import InputError
from slewbench.tracker.types import clamp

SEED = "seed"
_FORM = "Write KEY=LOW:HIGH, as in car.speed_m_s=0.3:0.9"


class Range(NamedTuple):
    key: str
    low: float
    high: float
    plain: float
    """The nearest to the scenario's own value, or the middle if it has none."""
    is_own: bool
    """The scenario has that value already, so the key need not be written."""
    whole: bool

    def at(self, share: float) -> float:
        """The value this far along, to a thousandth of the range, since people will read it."""
        if self.whole:
            return min(math.floor(self.low + share * (self.high - self.low + 1)), int(self.high))
        digits = 3 - math.floor(math.log10(self.high - self.low))
        return clamp(round(self.low + share * (self.high - self.low), digits), self.low, self.high)

    def share(self, value: float) -> float:
        return (value - self.low + self.whole / 2) / (self.high - self.low + self.whole)

    def other_side(self, value: float) -> "Range | None":
        """What is left once the side of the plain value that holds `value` is given up."""
        rest = (
            self._replace(high=self.plain) if value > self.plain else self._replace(low=self.plain)
        )
        return rest if rest.low < rest.high else None


class Space:
    """A scenario's ranges, and the job at any point in them."""

    def __init__(self, job: Job, given: Mapping[str, str | Sequence[float]]) -> None:
        setup = job.setup()
        given = by_folded_key("--range", given)
        ends = setup.scenario.ranges | {key: _ends(key, each) for key, each in given.items()}
        self.declared = bool(ends)
        self.props: dict[str, Any] = {}
        """What the usual ranges add to the scenario, to have something to vary."""
        if not ends:
            self.props, ends = usual_ranges(setup)
        if len(ends) > MAX_RANGES:
            raise InputError(f"There are {len(ends)} ranges; give at most {MAX_RANGES}.")
        self.job = job.but(self.props)
        self.setup = self.job.setup()
        self._keys = Keys(self.job, self.setup)
        places = {
            key: f"--range {key}" if key in given else f"{job.scenario}: ranges.{key}"
            for key in ends
        }
        self.ranges = [self._range(places[key], key, *ends[key]) for key in ends]
        for each in self.ranges:
            for end in (each.low, each.high):
                try:
                    self.job_at({each.key: end}).setup()
                except InputError as error:
                    reason = str(error).removeprefix("--set: ").removeprefix("--seed: ")
                    raise InputError(f"{places[each.key]}: at {end:g}, {reason}") from None

    def job_at(self, point: Point) -> Job:
        """Keys that the point leaves out are plain."""
        values = self.spelt_out(point)
        seed = values.pop(SEED, self.setup.scenario.seed)
        return self._keys.job_at(values, seed)

    def plug_in_ends(self) -> list[Point]:
        """Points that only the tracker or the controller itself can check."""
        ranges = [each for each in self.ranges if is_plug_in_setting(key_path(each.key)[:3])]
        return [{each.key: end} for each in ranges for end in (each.low, each.high)]

    def spelt_out(self, point: Point) -> Point:
        return {each.key: each.plain for each in self.ranges if not each.is_own} | point

    def _range(self, place: str, key: str, low: float, high: float) -> Range:
        path = key_path(key)
        own, whole = self._keys.value(key), self._keys.is_whole(key)
        if is_plug_in_setting(path) and self._keys.stock(path) is None:  # a user's own
            whole = type(own) is int and low % 1 == high % 1 == 0
        if isinstance(own, list) and key.endswith("speed_m_s"):  # one speed stands for them all
            own = own[0] if len(own) == 1 else None
        if not path or path[0] in ("expect", "ranges") or type(own) not in (int, float, type(None)):
            raise InputError(
                f"{place}: only a number of the scenario or the rig can have a range. For an item "
                "of a list, write it as start.offset_deg[0]."
            )
        if whole:
            low, high = math.ceil(low), math.floor(high)
        if not low < high:
            raise InputError(f"{place}: holds fewer than two values. Put the lower end first.")
        plain = float(f"{(low + high) / 2:.6g}") if own is None else clamp(own, low, high)
        return Range(key, low, high, plain, plain == own, whole)


def _ends(key: str, given: str | Sequence[float]) -> tuple[float, float]:
    words = given.split(":") if isinstance(given, str) else list(map(str, given))
    numbers = numbers_in(f"--range {key}", words, _FORM)
    if len(numbers) != 2:
        raise InputError(f"--range {key}: needs two ends. {_FORM}")
    return numbers[0], numbers[1]
