"""Any key of a job, items of lists included, as car.pauses[0].duration_s."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from slewbench import built_in
from slewbench.campaigns.job import Job
from slewbench.scenarios.layers import CHOICES, folded_key
from slewbench.scenarios.loader import Setup
from slewbench.tracker.errors import InputError
from slewbench.tracker.settings import KeyPath, dotted

Point = dict[str, Any]
Value = TypeVar("Value")
_STEP = re.compile(r"\[(\d{1,9})\]|([^.\[\]]+)")


class Keys:
    def __init__(self, job: Job, setup: Setup) -> None:
        self._job = job
        self._rigs = {"rig": setup.rig, "truth": setup.truth}
        self._scenario = setup.scenario

    def is_whole(self, key: str) -> bool:
        """Whether the key takes only whole numbers. A gain that happens to be 2 is not a count."""
        path = key_path(key)
        return type(self.stock(path) if is_plug_in_setting(path) else self.value(key)) is int

    def value(self, key: str) -> Any:
        """None if the key is not set and has no default."""
        path = key_path(key)
        try:
            return value_at(self._table(), path)
        except (LookupError, TypeError):
            return self.stock(path) if is_plug_in_setting(path) else None

    def stock(self, path: KeyPath) -> Any:
        """The default of a built-in tracker's or controller's setting."""
        name = getattr(self._rigs["rig"], str(path[1])).name
        return stock_settings(name).get(str(path[2]).lower())

    def job_at(self, point: Point, seed: int) -> Job:
        overrides: dict[str, Any] = {}
        for key, value in point.items():
            path = key_path(key)
            cut = next((i for i, step in enumerate(path) if isinstance(step, int)), None)
            if cut is None:
                overrides[key] = value
                continue
            try:  # an override replaces a list whole
                whole = overrides.setdefault(dotted(path[:cut]), self._list_at(path[:cut]))
                holder = value_at(whole, path[cut:-1])
                if isinstance(path[-1], int) and not isinstance(holder, list):
                    raise LookupError
                holder[path[-1]] = value
            except (LookupError, TypeError):
                raise InputError(
                    f"{key}: {self._job.scenario} has no such item. Lists count from 0, and "
                    "the item must be in the scenario or in a --set."
                ) from None
        return self._job.but(overrides, seed=seed)

    def _list_at(self, path: KeyPath) -> Any:
        try:  # as it was written, to keep the repeat command short
            return value_at(self._table(exclude_unset=True), path)
        except LookupError:
            return value_at(self._table(), path)

    def _table(self, exclude_unset: bool = False) -> dict[str, Any]:
        models = {"": self._scenario, **self._rigs}
        tables = {
            key: model.model_dump(mode="json", exclude_none=True, exclude_unset=exclude_unset)
            for key, model in models.items()
        }
        return tables.pop("") | tables


def key_path(key: str) -> KeyPath:
    """In the case that the loader gives it."""
    path: KeyPath = ()
    for index, word in _STEP.findall(key):
        path += (int(index) if index else folded_key(path, word),)
    return path


def by_folded_key(flag: str, table: Mapping[str, Value]) -> dict[str, Value]:
    """Of two spellings of one key, only the later would take effect."""
    folded = {}
    for key, value in table.items():
        if (name := dotted(key_path(key))) in folded:
            raise InputError(f"{flag} {name}: is given twice. Put all its values in one option.")
        folded[name] = value
    return folded


def value_at(value: Any, path: KeyPath) -> Any:
    for step in path:
        value = value[step]
    return value


def is_plug_in_setting(path: KeyPath) -> bool:
    return len(path) == 3 and path[0] == "rig" and path[1] in CHOICES


def stock_settings(name: str) -> dict[str, Any]:
    """The defaults of a built-in tracker or controller. A user's own has none that are known."""
    known = (built_in.TRACKERS | built_in.CONTROLLERS).get(name.lower())
    return known.settings().model_dump(mode="json", exclude_none=True) if known else {}
