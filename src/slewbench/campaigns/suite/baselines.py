"""A suite's baseline: which file it is, updating it, and how the suite differs from it."""

import shlex
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from slewbench.campaigns.job import Job
from slewbench.campaigns.suite.judging import answered_only
from slewbench.campaigns.suite.selection import Member
from slewbench.reports.output import write_whole
from slewbench.reports.record.summary import notes_on_upgrade
from slewbench.reports.results.suite import Case
from slewbench.scenarios.baseline import (
    BASELINE,
    BUNDLED_BASELINE,
    Entry,
    as_columns,
    baseline_text,
)
from slewbench.scenarios.loader import BUNDLED, find_scenario
from slewbench.tracker.core.errors import InputError

_RENEW = "--update-baseline ends that."


def file_for(
    paths: Sequence[str | Path], baseline: str | Path | bool, updating: bool
) -> Path | None:
    if not isinstance(baseline, bool):
        if not updating and not Path(baseline).exists():
            raise InputError(f"{baseline}: no such baseline. Make it with --update-baseline.")
        return Path(baseline)
    usual = _usual(paths) if baseline else None
    if updating and usual in (None, BUNDLED_BASELINE):
        raise InputError("--update-baseline: say where it goes, with --baseline FILE.")
    return usual if updating or (usual and usual.exists()) else None


def _usual(paths: Sequence[str | Path]) -> Path | None:
    """The bundled one, or baseline.toml in the folder that holds all of the scenarios."""
    homes = {
        Path(each) if Path(each).is_dir() else find_scenario(each).parent for each in paths
    } or {BUNDLED}
    if len({home.resolve() for home in homes}) > 1:
        if any((home / BASELINE).is_file() for home in homes):
            raise InputError(
                "The scenarios are in several folders, and one has a baseline. "
                "Choose with --baseline FILE or --no-baseline, or run each folder alone."
            )
        return None
    home = min(homes)
    return BUNDLED_BASELINE if home.resolve() == BUNDLED.resolve() else home / BASELINE


def _options(base: Job) -> str:
    words = shlex.split(base.but(tracker=None, controller=None, seed=None).command)
    return shlex.join(words[3:])


def update(
    file: Path, kept: dict[str, Entry], cases: Sequence[Case], base: Job, gone: Sequence[str]
) -> str:
    if any(case.status == "error" for case in cases):
        return f"{file} was not written, because some runs broke down."
    for case in cases:
        first = case.finished[0]
        kept[case.name] = Entry(
            fingerprint=case.fingerprint,
            truth_source=first.truth_source,
            tracker=first.tracker,
            network=first.network,
            controller=first.controller,
            version=version("slewbench"),
            options=_options(base),
            seeds=tuple(case.by_seed),
            compute_s={str(run.seed): run.compute_s for run in case.finished if run.compute_s},
            metrics=as_columns(case.by_seed),
        )
        # One with no expectations is checked from now on, against this.
        if case.status == "unchecked" and not any(run.doubts for run in case.finished):
            case.status, case.findings = "pass", []
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, baseline_text(kept))
    return f"Wrote {file}." + (f" Removed from it: {', '.join(gone)}." if gone else "")


def notes_on(
    members: Sequence[Member], cases: Sequence[Case], base: Job, file: Path | None
) -> list[str]:
    if file is None:
        return ["No baseline: only the expectations were checked."]
    notes = []
    for member, case in zip(members, cases, strict=False):
        if member.entry and case.finished:
            then, now = member.entry, case.finished[0]
            for what, old, new in (
                ("tracker", then.tracker, now.tracker),
                ("network", then.network or "none", now.network or "none"),
                ("controller", then.controller, now.controller),
                ("options", then.options or "none", _options(base) or "none"),
            ):
                if old.lower() != new.lower():
                    notes.append(f"The baseline's {what}: {old}. This suite's: {new}.")
            if "expect" in member.job.overrides.keys() - base.overrides.keys():
                notes.append(f"The baseline keeps the bundled scenarios' looser limits. {_RENEW}")
            if answered_only(member) and any(run.timing.frames_missed for run in case.finished):
                notes.append(
                    f"The baseline, like this comparison, skips untracked frames. {_RENEW}"
                )
            # The bundled baseline is renewed with the code, whichever release last wrote it.
            if case.status == "regressed" and file != BUNDLED_BASELINE:
                notes += notes_on_upgrade("The baseline", then.version)
    better = [
        case.name
        for case in cases
        if case.passed and any(each.verdict == "better" for each in case.changes)
    ]
    if better:
        notes.append(
            f"Better than the baseline: {', '.join(better)}. --update-baseline keeps that."
        )
    return list(dict.fromkeys(notes))
