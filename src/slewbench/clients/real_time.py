"""A user's unmodified program, run against the emulated rig on the wall clock."""

import time
from contextlib import ExitStack

from slewbench.emulator.refereed import refereed
from slewbench.emulator.serving import ANY_FREE_PORT, Emulator
from slewbench.engine.recorder import Result
from slewbench.episode import Episode, bench_side
from slewbench.hw.settings.connection import ONVIF
from slewbench.hw.settings.host import ProgramSettings
from slewbench.process.program import Program, command_words
from slewbench.process.progress import heartbeat
from slewbench.reports.output import PROGRAM_LOG
from slewbench.tracker.core.errors import InputError

WATCHING_S, WATCHING_IN_SILENCE_S = 1.0, 4.0
"""A program is ready once it moves the head, or has taken frames this long: so long if it has
spoken to the head, and so long if it has only opened its port."""
STEADY_S, LAST_SILENCE_S = 0.5, 2.0


def emulate_for(episode: Episode, settings: ProgramSettings, has_options: bool) -> Result:
    command_words(settings, {})  # before any folder is made
    plan, recorder = bench_side(episode)
    for is_asked, what in (
        (not plan.in_lockstep, "a physical camera or turntable"),
        (has_options, "--box, --acquire or --view"),
        (plan.setup.scenario.safe_stop, "safe_stop, which is the bench's own stop,"),
    ):
        if is_asked:
            raise InputError(
                f"In real time a program has the emulated rig to itself, so {what} cannot be "
                "used. Remove that, or use --lockstep."
            )
    # An ONVIF camera has its RTSP stream.
    mjpeg = None if plan.setup.rig.turntable.protocol.lower() == ONVIF else ANY_FREE_PORT
    emulator = Emulator(plan, ANY_FREE_PORT, mjpeg, hold_s=None, recorder=recorder)
    assert emulator.stream
    places = {"camera": emulator.stream.address, "turntable": emulator.port.address}
    places["at"] = ",".join(f"{angle_deg:.2f}" for angle_deg in emulator.start_deg)
    if settings.first_box:
        places["box"] = ",".join(map(str, emulator.first_box))

    def attend() -> None:
        with ExitStack() as stack:
            log = recorder.folder and recorder.folder / PROGRAM_LOG
            program = Program(settings, places, log, is_told=bool(plan.setup.scenario.handovers))
            emulator.hand_over = lambda box: program.tell(",".join(map(str, box)))
            stack.callback(program.close)
            stack.callback(emulator.close)  # the stream's end is a program's cue to finish
            _await(emulator, program, settings.timeout_s)
            emulator.begin()
            patience_s = plan.setup.rig.host.give_up_s
            while emulator.serve_for(0.1):
                _check(emulator, program, patience_s)
            _check(emulator, program, min(patience_s, LAST_SILENCE_S))

    return refereed(emulator, recorder, attend)


def _await(emulator: Emulator, program: Program, timeout_s: float) -> None:
    assert emulator.stream
    watching_since_s = began_s = time.perf_counter()
    while not emulator.has_moved:
        emulator.serve_for(0.01)
        heartbeat.get()(0.0)
        now_s, opened = time.perf_counter(), emulator.port.openings
        if now_s - emulator.stream.taken_at_s > STEADY_S + emulator.period_s:
            watching_since_s = now_s
        needed_s = WATCHING_S if emulator.heard_at_s > began_s else WATCHING_IN_SILENCE_S
        if opened and now_s - watching_since_s >= needed_s:
            return
        is_watching = now_s > watching_since_s
        if program.has_ended or (now_s - began_s > timeout_s and not (opened and is_watching)):
            undone = ["read SLEWBENCH_CAMERA"] * (not is_watching)
            undone += ["open SLEWBENCH_TURNTABLE"] * (not opened)
            raise program.fault(
                f"did not {' or '.join(undone)} in {timeout_s:g} s. If it speaks the lock-step "
                "protocol, add --lockstep; if it is slow to start, raise program.timeout_s"
            )


def _check(emulator: Emulator, program: Program, patience_s: float) -> None:
    """Waiting for a frame that a fault holds back is not hanging."""
    assert emulator.stream
    active_at_s = max(emulator.stream.taken_at_s, emulator.heard_at_s)
    silent_s = emulator.published_at_s - active_at_s
    if program.has_ended or silent_s > patience_s:
        raise program.fault(f"has hung: it took no frame and sent nothing for {silent_s:.1f} s")
