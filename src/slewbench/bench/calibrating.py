"""`slewbench calibrate`: measure a rig into a rig file, and test that file on a new manoeuvre."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from slewbench.bench import stages
from slewbench.bench.dynamics import measure_dynamics
from slewbench.bench.fitting import PoorFit
from slewbench.bench.job import Job, Out
from slewbench.bench.ledger import Ledger
from slewbench.bench.validation import validate
from slewbench.destinations import writable
from slewbench.reports.bench_result import BenchResult
from slewbench.tracker.types import AXES


def calibrate(
    rig: str | Path | None = None,
    *,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    seed: int | None = None,
    at_deg: Sequence[float] | None = None,
    folder: Out = None,
    overwrite: bool = False,
    report: bool = True,
    progress: bool = False,
    confirm: Callable[[], None] | None = None,
) -> BenchResult:
    """Measure the rig. The rig file `out` is written only if the verdict is "pass".

    `result.calibrated` maps dotted rig keys to their new values. `folder` is for the report.
    """
    path = None if out is None else writable(Path(out), "--out", overwrite)
    job = Job("calibrate", rig, overrides, seed, at_deg, progress, confirm)
    job.result.command += f" --out {path or 'FILE'}"
    with job.recorded(folder, overwrite, report) as result:
        ledger = Ledger(job)
        job.announce(f"The head may turn {job.whole_range()}, and then comes back.")
        try:
            _measure(job, ledger)
        except PoorFit as reason:
            result.verdict, result.headline = "poor fit", f"{reason} No rig file was written."
            result.rows = [row for row in result.rows if row.max is not None]
        else:
            result.verdict = "pass"
            result.headline = "The model predicts a manoeuvre that it was not fitted to."
            result.calibrated = job.changes
            if path:
                _write(job, ledger, path, overwrite)
    return result


def _measure(job: Job, ledger: Ledger) -> None:
    job.say("Finding which way each axis turns.")
    stages.find_signs(job, ledger)
    if any(job.abilities.speeds_deg_s):
        stages.find_speeds(job, ledger)
    with job.connected(job.unmeasured()) as bench:
        lens = stages.find_optics(job, ledger, bench)
        fitted = [axis for axis in (0, 1) if bench.has_potentiometer(axis)]
        if fitted:
            job.say("Sweeping the potentiometers over the whole range.")
            stages.find_potentiometers(job, ledger, bench, fitted, lens is not None)
        if bench.reckons and lens is None:
            raise PoorFit("This head reports no angles, and no camera rides on it to show them.")
        job.say("Timing starts, stops and reversals.")
        plays_deg = [axis.backlash_deg for axis in job.rig.turntable.axes]
        stages.enter_dynamics(job, ledger, bench, measure_dynamics(bench, lens, plays_deg))
        for name in AXES:
            if (key := f"turntable.{name}.backlash_deg") not in job.changes:
                ledger.skip(f"{name} backlash", key, "neither a camera nor a potentiometer sees it")
    job.say("Predicting a manoeuvre that was not fitted.")
    with job.connected({}) as bench:
        validate(bench, job.result, lens)


def _write(job: Job, ledger: Ledger, path: Path, overwrite: bool) -> None:
    table = job.own_table
    calibration = table.get("calibration", {})
    uncertainty = calibration.get("uncertainty", {}) | ledger.uncertainty
    table["calibration"] = calibration | {"uncertainty": uncertainty}
    unseen = [row.name for row in job.result.rows if row.status == "not measurable"]
    comments = ledger.comments | {
        "calibration": f"From `slewbench calibrate` on {date.today()}. A run with the camera in "
        "another mode is warned that this is stale."
        + f" Not measurable, so assumed: {', '.join(unseen)}."
        * bool(unseen),
        "calibration.uncertainty": "One standard deviation of each measured key, as is each ±.",
    }
    job.file.save_as(writable(path, "--out", overwrite), table, comments, shared=False)
    job.result.rig_file = path
