"""`slewbench track`."""

import json as json_module
from pathlib import Path
from typing import Annotated

import typer

from slewbench.cli import common
from slewbench.importing import lasting_imports


def track(
    source: Annotated[Path, typer.Argument(help="A video file or a folder of numbered pictures.")],
    box: Annotated[
        str,
        typer.Option(metavar="X,Y,W,H", help="The object in the first frame, in 0-based pixels."),
    ],
    rig: common.RigFile = None,
    tracker: common.TrackerName = None,
    assignments: common.Assignments = None,
    out: common.Out = None,
    overwrite: common.Overwrite = False,
    no_video: Annotated[bool, typer.Option("--no-video", help="Write the boxes only.")] = False,
    json: common.Json = False,
) -> None:
    """Run a tracker on footage, and write its boxes and a video."""
    with common.working():
        with lasting_imports():
            from slewbench import tracking
            from slewbench.scenarios.loader import load_tracker

        choice = load_tracker(rig, common.overrides(assignments), tracker)
        result = tracking.track(
            source,
            common.numbers("--box", box, "x,y,w,h") or (),
            tracker=choice.name,
            settings=choice.options,
            out=out or True,
            overwrite=overwrite,
            video=not no_video,
            progress=True,
        )
    summary = result.summary
    if json:
        typer.echo(json_module.dumps(summary, indent=2))
    else:
        states = ", ".join(f"{count} {state}" for state, count in summary["states"].items())
        typer.echo(f"{summary['frames']} frames: {states}.\nResults: {result.folder}")
    if result.error is not None:
        typer.echo(f"error: {result.error}", err=True)
        raise typer.Exit(common.FAULT)
