"""`slewbench run`."""

from typing import TYPE_CHECKING, Annotated

import typer

from slewbench.cli import common
from slewbench.importing import lasting_imports

if TYPE_CHECKING:
    from slewbench.scribe import Result

_STATUS = {"pass": common.PASSED, "fail": common.FAILED, "error": common.FAULT}
_COLOURS = {"pass": "green", "fail": "red", "error": "magenta"}
_ALWAYS_SHOWN = ("pointing_rms_deg", "centring_rms_deg", "in_view_fraction", "locked_fraction")


def run(
    scenario: Annotated[
        str | None,
        typer.Argument(help="A bundled name or a TOML file. Without one, follow until stopped."),
    ] = None,
    rig: common.RigFile = None,
    tracker: common.TrackerName = None,
    controller: common.TrackerName = None,
    seed: common.Seed = None,
    assignments: common.Assignments = None,
    box: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="The object in the first frame.")
    ] = None,
    acquire: Annotated[
        str | None, typer.Option(metavar="motion", help="Follow the one thing that moves.")
    ] = None,
    at: common.At = None,
    view: Annotated[bool, typer.Option("--view", help="Open the live window.")] = False,
    out: common.Out = None,
    overwrite: common.Overwrite = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Skip report.html.")] = False,
    video: Annotated[bool, typer.Option("--video", help="Add a video with both boxes.")] = False,
    lossless: Annotated[
        bool, typer.Option("--lossless", help="Record the camera without loss, for exact replay.")
    ] = False,
    json: common.Json = False,
) -> None:
    """Run one scenario in closed loop, for a verdict and a report."""
    with common.working():
        with lasting_imports():
            from slewbench import running

        result = running.run(
            scenario,
            rig=rig,
            tracker=tracker,
            controller=controller,
            seed=seed,
            overrides=common.overrides(assignments),
            box=common.numbers("--box", box, "x,y,w,h"),
            acquire=acquire,
            at_deg=common.numbers("--at", at, "yaw,pitch"),
            view=view,
            lossless=lossless,
            out=out or True,
            overwrite=overwrite,
            report=not no_report,
            video=video,
            progress=True,
        )
    if json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        _print_verdict(result, has_report=not no_report)
    if result.error is not None:
        typer.echo(f"error: {result.error}", err=True)
    raise typer.Exit(_STATUS[result.verdict])


def _print_verdict(result: "Result", has_report: bool) -> None:
    from slewbench.reports.folder import REPORT
    from slewbench.reports.summary import shown
    from slewbench.scenarios.metric_names import METRICS

    for each in result.expectations:
        word = "pass" if each.status == "pass" else "fail"
        line = f"  {_label(word)} {each.metric:<19} {shown(each.value, each.unit):<13} {each.limit}"
        if word == "fail" and each.worst_at_s is not None:
            line += f", worst at {each.worst_at_s:.2f} s"
        typer.echo(line)
    for name in () if result.expectations else _ALWAYS_SHOWN:
        typer.echo(f"        {name:<19} {shown(result.metrics[name], METRICS[name].unit)}")
    stopped = "The head was sent a stop." if result.timing.frames else "No frame was tracked."
    why = stopped if result.error else result.headline
    typer.echo(f"{_label(result.verdict)} {result.title}. {why}")
    assert result.folder is not None
    typer.echo(f"Report: {result.folder / REPORT}" if has_report else f"Record: {result.folder}")


def _label(verdict: str) -> str:
    return typer.style(f"{verdict.upper():<5}", fg=_COLOURS[verdict], bold=True)
