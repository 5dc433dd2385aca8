"""`slewbench emulate`."""

import json as json_module
import signal
from pathlib import Path
from typing import Annotated

import typer

from slewbench.cli import common
from slewbench.tracker.errors import InputError

ANY_FREE_PORT = "127.0.0.1:0"


def emulate(
    scenario: Annotated[
        str, typer.Argument(help="A bundled name or a TOML file.")
    ] = "figure-eight",
    protocol: Annotated[str | None, typer.Option(metavar="P", help="A name from `list`.")] = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="The turntable. Default: a free loopback port."),
    ] = None,
    pty: Annotated[bool, typer.Option("--pty", help="Use a pseudo-terminal instead.")] = False,
    camera_listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve the camera as MJPEG at /.")
    ] = None,
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the true angles as CSV, at 100 Hz.")
    ] = None,
    hold: Annotated[
        float,
        typer.Option(
            metavar="S", min=0, max=3600, help="From the first viewer to the drive's start."
        ),
    ] = 2.0,
    rig: common.RigFile = None,
    seed: common.Seed = None,
    assignments: common.Assignments = None,
    json: common.Json = False,
) -> None:
    """Serve the simulated rig on real ports, in real time, until stopped."""
    with common.working():
        from slewbench.emulator.serving import Emulator
        from slewbench.progress import compile_notice
        from slewbench.scenarios.loader import load

        if listen and pty:
            raise InputError("--listen and --pty both place the turntable. Give one.")
        # A rig file written for the client serves here too: its ports are not ours to open.
        served = {"rig.camera.source": "sim", "rig.turntable.port": "sim"}
        overrides = common.overrides(assignments) | served
        overrides |= {"rig.turntable.protocol": protocol} if protocol else {}
        setup = load(scenario, rig, overrides, seed=seed)
        with compile_notice(True):
            emulator = Emulator(
                setup, None if pty else listen or ANY_FREE_PORT, camera_listen, log, hold
            )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with emulator:
        box = [round(value) for value in emulator.first_box or ()]
        turntable, camera = setup.truth.turntable, emulator.stream and emulator.stream.address
        if json:
            served_at = {"port": emulator.port.address, "camera": camera, "box": box}
            typer.echo(
                json_module.dumps(
                    served_at | {"protocol": turntable.protocol, "baud": turntable.baud}
                )
            )
        else:
            typer.echo(
                f"Turntable: {emulator.port.address} ({turntable.protocol}, {turntable.baud} baud)"
            )
            if camera:
                typer.echo(
                    f"Camera:    {camera} (the car starts at --box {','.join(map(str, box))})"
                )
            typer.echo("Ctrl-C stops.")
        with common.working(interrupted="Stopped."):
            emulator.serve()
