"""Which scenarios a suite holds, and the job that runs each."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from slewbench.campaigns import fingerprints
from slewbench.campaigns.job import Job
from slewbench.plugins import built_in
from slewbench.scenarios.baseline import BASELINE, Entry
from slewbench.scenarios.loader import Setup, bundled_names, find_scenario, loose_limits
from slewbench.tracker.core.errors import InputError

MAX_SCENARIOS = 1000
_RESULT_MARKS = {"summary.json", "suite.json", "plan.json", "pyvenv.cfg"}
_NEVER_SCENARIOS = ("*baseline*.toml", "pyproject.toml", "rig.toml", ".*")


class Member(NamedTuple):
    """A scenario of a suite."""

    name: str
    job: Job
    setup: Setup
    fingerprint: str
    entry: Entry | None


def find_scenarios(paths: Sequence[str | Path], not_these: Sequence[Path]) -> dict[str, str]:
    """By name: what `run` would be given. No paths means the bundled set."""
    skipped = {path.resolve() for path in not_these}
    found: dict[str, str] = {}
    for given in paths or bundled_names():
        if paths and Path(given).is_dir():
            files = (file for file in _files_under(Path(given)) if file.resolve() not in skipped)
            named = [(file.relative_to(given).with_suffix("").as_posix(), file) for file in files]
            if not named:
                raise InputError(f"{given}: holds no scenarios. Add a .toml file, or try `init`.")
        elif _is_baseline(file := find_scenario(given), skipped):
            continue  # as the shell gives it for scenarios/*.toml
        else:
            named = [(file.stem, Path(given))]
        for name, file in named:
            other = found.setdefault(name.lower(), str(file))
            if Path(other).resolve() != file.resolve():
                raise InputError(f"{other} and {file} are both named '{name}'. Rename one.")
    if len(found) > MAX_SCENARIOS:
        raise InputError(f"The suite has over {MAX_SCENARIOS} scenarios. Split it.")
    return dict(sorted(found.items()))


def _is_baseline(file: Path, skipped: set[Path]) -> bool:
    return file.name == BASELINE or file.resolve() in skipped


def _files_under(folder: Path) -> Iterator[Path]:
    for place, folders, files in os.walk(folder):
        if _RESULT_MARKS.intersection(files) and Path(place) != folder:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in files:
            if fnmatch(name.lower(), "*.toml") and not matches(name, _NEVER_SCENARIOS):
                yield Path(place, name)


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name.lower(), pattern.lower()) for pattern in patterns)


def member(name: str, job: Job, entry: Entry | None, updating: bool) -> Member:
    """A baseline that was made with a bundled scenario's loose limits is still judged by them."""
    setup, fingerprint = job.setup(), fingerprints.of_scenario(job.scenario)
    if entry is not None:
        job = job if setup.rig.program else _pinned(job, setup, entry)
        limits = {} if updating else loose_limits(job.scenario)
        if limits and entry.fingerprint == fingerprints.of_scenario(job.scenario, expect=limits):
            for metric, limit in limits.items():  # one may have been raised since
                if "max" in limit and (present := setup.scenario.expect.get(metric)):
                    limit["max"] = max(limit["max"], present.max or 0)
            job, fingerprint = job.under({"expect": limits}), entry.fingerprint
    return Member(name, job, setup, fingerprint, None if updating else entry)


def _pinned(job: Job, setup: Setup, entry: Entry) -> Job:
    """Where nothing names a tracker or controller, the baseline's takes the default's place."""
    for kind, ours in (("tracker", built_in.TRACKERS), ("controller", built_in.CONTROLLERS)):
        pinned, choice = getattr(entry, kind), getattr(setup.rig, kind)
        if pinned.lower() == choice.name or any(
            layer.depth_of((kind, "name")) == 2
            for layer in setup.rig_layers
            if layer.source != "the defaults"
        ):
            continue
        if pinned.lower() not in ours:
            raise InputError(
                f"{setup.name}: its baseline was made with the {kind} {pinned!r:.200}, and a "
                f"baseline never loads code. Name a {kind} with --{kind}, or in a --rig file."
            )
        settings = {f"rig.{kind}.{key}": value for key, value in choice.options.items()}
        job = job.but(settings, **{kind: pinned.lower()})
    return job
