"""A failing scenario as a table that can be cut down, and written as a file of its own."""

import copy
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from slewbench.campaigns.job import Job, digest
from slewbench.campaigns.keys import Point, key_path, value_at
from slewbench.failures.ranges import Range, Space
from slewbench.reports.folder import INPUTS, write_whole
from slewbench.scenarios.files import file_keys
from slewbench.scenarios.inline import inline_toml, toml_key
from slewbench.scenarios.layers import CHOICES, Table, leaves
from slewbench.scenarios.loader import scenario_table
from slewbench.scenarios.schema import WORDS_ONLY
from slewbench.scenarios.trust import CODE, CONNECTIONS, is_own_code, text_settings
from slewbench.tracker.settings import KeyPath

_ORDER = ("car", "scene", "start", "rig", "truth", "expect")
_NEVER_CUT = ("expect", "safe_stop", "duration_s")


class Culprit(NamedTuple):
    """Stands in a table for a value that the failure needs."""

    range: Range
    value: float


class Draft(NamedTuple):
    table: Table
    job: Job
    """Holds what only a command line may say: the rig file, and code."""

    @classmethod
    def at(cls, space: Space, point: Point) -> "Draft":
        job = space.job_at(point)
        table = scenario_table(job.scenario, job.overrides, job.tracker, job.controller, job.seed)
        table = {key: value for key, value in table.items() if key not in WORDS_ONLY}
        for each in space.ranges:
            if each.key in point:
                *above, last = key_path(each.key)
                value_at(table, tuple(above))[last] = Culprit(each, point[each.key])
        rig, typed = table.get("rig", {}), {}
        used = job.setup().rig
        for kind in rig.keys() & CHOICES:  # choosing another drops the settings of the default
            choice = dict(getattr(used, kind))
            rig[kind] = {key: value for key, value in rig[kind].items() if key in choice}
            if is_own_code(kind, choice["name"]):  # it may have been the rig file that named it
                rig[kind]["name"] = choice["name"]
        for part, key in (*CONNECTIONS, *CODE):
            value = rig.get(part, {}).get(key)
            if value is not None and ((part, key) in CONNECTIONS or is_own_code(part, value)):
                # A plug-in's name stays for now, so that its settings can be cut one by one.
                typed[f"rig.{part}.{key}"] = value if part in CHOICES else rig[part].pop(key)
        options = rig.get("turntable", {}).get("options", {})
        if is_own_code("turntable", used.turntable.protocol):
            for key in text_settings(options):
                typed[f"rig.turntable.options.{key}"] = options.pop(key)
        return cls(table, Job(scenario="", rig=job.rig, overrides=typed, stall_s=job.stall_s))

    def culprits(self) -> dict[KeyPath, Culprit]:
        return {path: each for path, each in _walk(self.table) if isinstance(each, Culprit)}

    def but(self, path: KeyPath, value: Any) -> "Draft":
        """A copy with one value changed, or removed if that is None."""
        table = copy.deepcopy(self.table)
        holder = value_at(table, path[:-1])
        if value is None:
            del holder[path[-1]]
        else:
            holder[path[-1]] = value
        return self._replace(table=table)

    def removable(self) -> list[KeyPath]:
        """Outermost first, and in a list the last first, so that large cuts are tried first."""
        needed = [*self.culprits(), *(("rig", kind, "name") for kind in CHOICES)]
        paths = [
            path
            for path, value in _walk(self.table)
            if path[0] not in _NEVER_CUT
            and not any(each[: len(path)] == path and self._has(each) for each in needed)
            and (isinstance(path[-1], str) or isinstance(value, dict | list))
        ]
        paths.reverse()
        return sorted(paths, key=len)

    def _has(self, path: KeyPath) -> bool:
        return any(path == each for each, _ in _walk(self.table))

    def written(self, folder: Path, name: str = "", plain: bool = False) -> Job:
        """Write the file, unless it is there. `plain` gives the twin, with no key at fault."""
        table = _filled(self.table, plain)
        overrides: Table = {}
        for kind in CHOICES:  # a file cannot name code, and settings go only with their name
            if f"rig.{kind}.name" in self.job.overrides:
                overrides |= {
                    f"rig.{kind}.{key}": value for key, value in table["rig"].pop(kind).items()
                }
        folder.mkdir(parents=True, exist_ok=True)
        for holder, keys in file_keys(table):
            if keys[-1] != "footage":
                source = Path(holder[str(keys[-1])])
                holder[str(keys[-1])] = beside = f"{INPUTS}/{digest(source)[:6]}-{source.name}"
                if not (folder / beside).exists():
                    (folder / INPUTS).mkdir(exist_ok=True)
                    shutil.copyfile(source, folder / beside)
        path = folder / f"{name or digest(table)}.toml"
        if not path.exists():
            write_whole(path, toml_text(table))
        return self.job.but(overrides, scenario=str(path))


def toml_text(table: Table) -> str:
    """As people write a scenario: a table for each top key, and each list on one line."""

    def lines(holder: Table) -> str:
        return "".join(
            f"{toml_key(*keys)} = {inline_toml(each)}\n" for keys, each in leaves(holder)
        )

    tables = {key: value for key, value in table.items() if isinstance(value, dict)}
    top = {key: value for key, value in table.items() if key not in tables}
    blocks = [lines(dict(sorted(top.items(), key=lambda item: item[0] != "title")))]
    for key in sorted(tables, key=_ORDER.index):
        if body := lines(tables[key]):
            blocks.append(f"[{key}]\n{body}")
    return "\n".join(blocks)


def _walk(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if path:
        yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(item, (*path, key))


def _filled(value: Any, plain: bool) -> Any:
    if isinstance(value, Culprit):
        return value.range.plain if plain else value.value
    if isinstance(value, dict):
        return {key: _filled(item, plain) for key, item in value.items() if item is not None}
    return [_filled(item, plain) for item in value] if isinstance(value, list) else value
