"""`slewbench accept`: does the rig meet the specification in its file?"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from slewbench.bench.accept.manoeuvres import Manoeuvres
from slewbench.bench.check import diagnosis
from slewbench.bench.check.check import NOT_ON_THE_HEAD, probe_wiring
from slewbench.bench.measure import potentiometers
from slewbench.bench.measure.dynamics import Dynamics, measure_dynamics, measure_frames
from slewbench.bench.measure.fitting import Measured, PoorFit
from slewbench.bench.measure.optics import measure_optics
from slewbench.bench.measure.travel import measure_range
from slewbench.bench.measure.watchdog import try_watchdog
from slewbench.bench.moves import Bench
from slewbench.bench.procedure import BenchRun
from slewbench.reports.output import JUNIT, write_whole
from slewbench.reports.results.bench import BenchResult, Row
from slewbench.tracker.core.lens import Lens
from slewbench.tracker.core.types import AXES

LEAST_PLAY_DEG, LEAST_DELAY_S = 0.02, 0.005
"""The finest differences that the measurements resolve."""


def accept(rig: str | Path | None = None, **options: Any) -> BenchResult:
    """Test the rig against its file. Each of `result.rows` is a value, a unit and a limit.

    `options` are the keywords of `BenchRun`.
    """
    run = BenchRun("accept", rig, **options)
    try:
        with run.recorded() as result:
            run.announce(f"The head will turn {run.whole_range()}, and then come back.")
            if _is_wired_right(run):
                run.say("Driving to each end of the range.")
                result.rows += measure_range(run, run.allowing_for_backlash())
                with run.connected(run.unmeasured()) as bench:
                    result.rows += _try_all(run, bench)
            _conclude(run)
    finally:
        if run.result.folder:
            write_whole(run.result.folder / JUNIT, run.result.junit())
    return result


def _is_wired_right(run: BenchRun) -> bool:
    run.say("Checking the wiring.")
    moves, findings = probe_wiring(run), run.result.findings
    findings += diagnosis.wiring_findings(run.rig, moves)
    note = "so nothing else was tried; see `slewbench check`" if findings else ""
    run.result.rows.append(Row.judged("wiring faults", len(findings), "", max=0, note=note))
    return not findings


def _try_all(run: BenchRun, bench: Bench) -> Iterator[Row]:
    spec = bench.rig.acceptance
    row = Row.judged("frame rate", None, "frames/s", spec.rate_share * run.rig.camera.fps)
    if bench.sees or run.physical_camera:
        yield Row.judged(row.name, measure_frames(bench).delivered_fps, row.unit, row.min)
    else:
        yield _unmeasured(bench, row)
    run.say("Measuring backlash, acceleration and delay.")
    lens, plays = _lens_and_backlash(run, bench)
    dynamics = _dynamics(run, bench, lens, plays)
    latency, row = _delay(bench, dynamics)
    yield row
    run.say("Trying rates, steps and sine waves.")
    manoeuvres = Manoeuvres(bench, lens, latency)
    for axis, (name, settings) in enumerate(zip(AXES, bench.rig.turntable.axes, strict=True)):
        found = dynamics.axes[axis] if dynamics else None
        yield from manoeuvres.rate(axis)
        least = spec.accel_share * settings.max_accel_deg_s2
        yield Row.judged(f"{name} acceleration", found and found.accel_deg_s2.value, "°/s²", least)
        play = found.play_deg if found and bench.indexed and lens else plays[axis]
        most_deg = (1 + spec.excess_share) * settings.backlash_deg + LEAST_PLAY_DEG
        row = Row.judged(f"{name} backlash", play and play.value, "°", max=most_deg)
        yield row if play else _unmeasured(bench, row)
        yield from manoeuvres.step(axis)
        yield from manoeuvres.frequency_response(axis)
    yield from manoeuvres.repeatability()
    run.result.charts += sorted(manoeuvres.charts, key=lambda chart: chart.title, reverse=True)
    yield _watchdog(bench)


def _lens_and_backlash(run: BenchRun, bench: Bench) -> tuple[Lens | None, list[Measured | None]]:
    """The lens is measured afresh, so that the picture is a true gauge whatever the file says."""
    if bench.sees and bench.open_loop:
        return bench.rig.camera.lens, [None, None]
    if bench.sees:
        try:
            optics = measure_optics(bench)
        except PoorFit as reason:
            run.result.notes.append(f"The picture could not be used. {reason}")
        else:
            return optics.lens, [None, None] if bench.indexed else [*optics.backlash_deg]
    fitted = [bench.has_potentiometer(axis) for axis in (0, 1)]
    if not any(fitted):
        return None, [None, None]
    ends = [
        (mid - room, mid + room) for mid, room in zip(bench.middle_deg, bench.room_deg, strict=True)
    ]
    log = potentiometers.sweep(bench, ends, laps=3)
    return None, [potentiometers.fit_backlash(log, a) if fitted[a] else None for a in (0, 1)]


def _dynamics(
    run: BenchRun, bench: Bench, lens: Lens | None, plays: list[Measured | None]
) -> Dynamics | None:
    if bench.open_loop and lens is None:
        return None
    try:
        return measure_dynamics(bench, lens, [play.value if play else 0.0 for play in plays])
    except PoorFit as reason:
        run.result.notes.append(f"Acceleration and delay could not be measured. {reason}")
        return None


def _delay(bench: Bench, dynamics: Dynamics | None) -> tuple[Measured | None, Row]:
    """The camera's share of the delay, and the row for the whole of it."""
    command_s, total = bench.abilities.command_delay_s, dynamics and dynamics.total_delay_s
    most_s = (1 + bench.rig.acceptance.excess_share) * (command_s + bench.rig.camera.latency_s)
    most_s += max(LEAST_DELAY_S, bench.abilities.exchange_s / 10)
    note = "from a command to the frame that shows it"
    if not (dynamics and total):
        return None, _unmeasured(bench, Row.judged("delay", None, "s", max=most_s))
    if dynamics.latency_s:
        note += f"; {dynamics.latency_s.value:.3f} s of it is the camera's"
    latency = dynamics.latency_s or total._replace(value=total.value - command_s)
    return latency, Row.judged("delay", total.value, "s", max=most_s, note=note)


def _unmeasured(bench: Bench, row: Row) -> Row:
    if not bench.sees:
        row.status, row.note = "not measurable", NOT_ON_THE_HEAD
    return row


def _watchdog(bench: Bench) -> Row:
    most_s = bench.rig.acceptance.watchdog_s
    bench.travel(bench.middle_deg)
    found = try_watchdog(bench, 2 * most_s)
    note = "how long it turns on once commands cease"
    if found and not found.stopped:
        note = "no watchdog: it turned for as long as it was left"
    row = Row.judged("watchdog", found and found.ran_on_s, "s", max=most_s, note=note)
    if not (bench.rig.turntable.watchdog or bench.abilities.has_watchdog) and row.status != "pass":
        row.status = "waived"
        row.note += "; the rig file specifies none"
    return row


def _conclude(run: BenchRun) -> None:
    result, waive = run.result, run.rig.acceptance.waive
    for row in result.rows:
        if row.status != "pass" and any(words in row.name for words in waive):
            row.status = "waived"
    failed = [row.name for row in result.rows if row.status == "fail"]
    missing = [row.name for row in result.rows if row.status.startswith("not ")]
    waived = [row.name for row in result.rows if row.status == "waived"]
    met = sum(row.status == "pass" for row in result.rows)
    result.verdict = "fail" if failed or missing else "pass"
    lists = {"Failed": failed, "Not measured, so not met": missing, "Waived": waived}
    result.headline = f"{met} of {len(result.rows)} limits met." + "".join(
        f" {title}: {'; '.join(names)}." for title, names in lists.items() if names
    )
    if missing:
        result.notes.append("To accept a rig without a row, list its name in acceptance.waive.")
