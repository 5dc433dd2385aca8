"""`slewbench check`: is the rig wired and mounted as its file says?"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2

from slewbench.bench.check import diagnosis
from slewbench.bench.check.probe import identify, probes
from slewbench.bench.check.scale import KIND, scale_findings
from slewbench.bench.measure.optics import NO_TEXTURE
from slewbench.bench.measure.small_moves import SmallMove, make_small_moves
from slewbench.bench.measure.watchdog import try_watchdog
from slewbench.bench.procedure import BenchRun
from slewbench.hw.transport import port_names
from slewbench.reports import output as names
from slewbench.reports.results.bench import PICTURE, BenchResult, CheckFinding, Row
from slewbench.tracker.core.errors import RigFault
from slewbench.tracker.core.types import AXES

SMALL_MOVES = "Each axis will turn less than 2° from where it stands, slowly, and come back."
NOT_ON_THE_HEAD = "no camera rides on the head"
_POTENTIOMETER_FAULTS = {
    "open-potentiometer": "reads a supply rail",
    "noisy-potentiometer": "jumps about by degrees",
}
_WATCHDOG = "turntable.watchdog"


def check(rig: str | Path | None = None, **options: Any) -> BenchResult:
    """Find the protocol, then reversed or swapped axes, a turned picture and dead parts.

    `options` are the keywords of `BenchRun`. `result.fixes` maps dotted rig keys to the values
    that put the findings right.
    """
    run = BenchRun("check", rig, **options)
    with run.recorded() as result:
        if "://" not in run.rig.turntable.port:
            result.ports = port_names()
            run.say(f"Serial ports here: {', '.join(result.ports) or 'none'}.")
        _check_link(run)
        run.announce(SMALL_MOVES)
        moves = probe_wiring(run)
        add_findings(run, diagnosis.wiring_findings(run.rig, moves))
        add_findings(run, scale_findings(run.rig, moves, run.open_loop))
        _add_rows(run, moves)
        _check_watchdog(run)
        result.notes += _next_steps(run, moves)
        _conclude(run)
    return result


def add_findings(run: BenchRun, findings: Sequence[CheckFinding]) -> None:
    for finding in findings:
        run.result.findings.append(finding)
        run.learn(finding.fix)


def probe_wiring(run: BenchRun) -> list[SmallMove]:
    """The small moves. Dead parts go into the findings; the wiring is left to the caller."""
    for _ in range(len(AXES) + 1):
        try:
            with run.connected_unchecked() as bench:
                if run.result.folder and bench.sees:
                    picture = bench.pixels(next(bench.frames(0.0)))
                    jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
                    (run.result.folder / PICTURE).write_bytes(jpeg)
                moves = make_small_moves(bench)
            break
        except RigFault as fault:
            if fault.cause not in _POTENTIOMETER_FAULTS:
                raise
            axis = int(str(fault).startswith("The pitch"))
            symptom = _POTENTIOMETER_FAULTS[fault.cause]
            add_findings(run, [diagnosis.dead_potentiometer(axis, symptom)])
    add_findings(run, list(diagnosis.feedback_findings(run.rig, moves)))
    return moves


def _check_link(run: BenchRun) -> None:
    turntable = run.rig.turntable
    believed = turntable.protocol.lower(), turntable.baud
    if not run.physical_head:
        note = "simulated"
    elif believed[0] not in probes(turntable) or run.open_loop:
        note = "as given; other protocols were not tried"
    else:
        note = "answers"
        protocol, baud = identify(turntable, run.say)
        if (protocol, baud) != believed:
            fix: dict[str, Any] = {"turntable.protocol": protocol, "turntable.baud": baud}
            text = f"The turntable speaks {protocol} at {baud} baud."
            if protocol != believed[0] and turntable.options:
                text += " Remove [turntable.options], which is another protocol's, and check again."
                raise RigFault(text, "link")
            add_findings(run, [CheckFinding(kind="link", text=text, fix=fix)])
    found = run.rig.turntable
    note = f"{found.link_name}, {note}"
    run.result.rows.append(Row(name="link", status="measured", note=note))


def _add_rows(run: BenchRun, moves: list[SmallMove]) -> None:
    for axis, (name, move) in enumerate(zip(AXES, moves, strict=True)):
        row = Row(name=f"{name}: picture moved", unit="px", status="measured")
        if move.shift_px is not None:
            row.value = float(sum(move.shift_px**2) ** 0.5)
            row.note = f"for {abs(move.read_deg):.2f}° read"
        elif run.sees:
            row.status, row.note = "not measured", NO_TEXTURE
        else:
            row.status, row.note = "not measurable", NOT_ON_THE_HEAD
        run.result.rows.append(row)
        if move.scale:
            value, sigma = round(move.scale.value, 2), max(round(move.scale.sigma, 2), 0.01)
            row = Row(name=f"{name}: scale", value=value, sigma=sigma, status="measured")
            row.note = "degrees in the picture for each degree read"
            run.result.rows.append(row)
        elif move.picture_moved:
            note = "backlash, or coarse readings, took up too much of so small a move"
            run.result.rows.append(Row(name=f"{name}: scale", status="not measurable", note=note))
        if changes_deg := [abs(deg) for each in moves if (deg := each.pots_deg[axis]) is not None]:
            name = f"{name}: potentiometer moved"
            run.result.rows.append(
                Row(name=name, value=max(changes_deg), unit="°", status="measured")
            )


def _check_watchdog(run: BenchRun) -> None:
    row = Row(name="runs on without commands", unit="s", status="not measured")
    run.result.rows.append(row)
    if any(not each.fix or (each.kind == KIND and each.doubt) for each in run.result.findings):
        row.note = "Put the findings right first."
        return
    with run.connected_unchecked() as bench:
        watchdog = try_watchdog(bench)
        bench.travel(bench.home_deg, bench.allowances.slow_deg_s)
    if watchdog is None:
        row.status = "not measurable" if bench.open_loop and not bench.sees else "not measured"
        row.note = "Nothing showed how far yaw turned, or it had no room to."
    elif watchdog.stopped:
        row.status, row.value, row.note = "measured", watchdog.ran_on_s, "then it stops by itself"
    else:
        row.status, row.note = "measured", f"all of {watchdog.silence_s:.1f} s: it has no watchdog"
        if run.rig.turntable.watchdog is not False:
            text = (
                "The head has no watchdog: it keeps turning when commands cease. It is sent a stop "
                "however a run ends, but a pulled cable leaves it turning, so keep its power "
                "switch in reach. The line records that you know."
            )
            add_findings(run, [CheckFinding(kind="watchdog", text=text, fix={_WATCHDOG: False})])


def _next_steps(run: BenchRun, moves: list[SmallMove]) -> Iterator[str]:
    """What a run would otherwise be the first to say."""
    if None in moves[0].pots_deg and not run.abilities.knows_zero:
        yield "The head cannot tell where it stands. Centre it, and give other commands --at 0,0."
    tables = zip(run.rig.turntable.axes, run.abilities.speeds_deg_s, strict=True)
    if any(speeds and not axis.speeds_deg_s for axis, speeds in tables):
        yield "The head's speeds are assumed. Have `slewbench calibrate` measure them before a run."


def _conclude(run: BenchRun) -> None:
    result = run.result
    count, unmeasured = len(result.findings), [r for r in result.rows if r.status == "not measured"]
    result.verdict = "fail" if count or unmeasured else "pass"
    if count:
        result.headline = (
            f"{count} {'thing differs' if count == 1 else 'things differ'} from the rig file."
        )
    elif unmeasured:
        result.headline = f"The check is incomplete. {unmeasured[0].note}"
    elif any(row.status == "not measurable" for row in result.rows):
        result.headline = "All that this rig can show agrees with the rig file."
    else:
        rig = "rig" if run.physical_head else "simulated rig"
        result.headline = f"The {rig} is wired and mounted as its file says."
    if result.folder and run.changes:
        comments = dict.fromkeys(run.changes, "Found by `slewbench check`.")
        result.rig_file = result.folder / names.RIG
        result.notes += run.file.save_as(result.rig_file, run.own_table, comments, shared=True)
