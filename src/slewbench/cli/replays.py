"""`slewbench replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slewbench.cli import common
from slewbench.importing import lasting_imports
from slewbench.reports.escaping import printable
from slewbench.tracker.errors import InputError

if TYPE_CHECKING:
    from slewbench.reports.replay_result import ReplayResult


def replay(
    run: Annotated[Path, typer.Argument(help="A folder that `run` wrote.")],
    to_scenario: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Rebuild the object's path as a scenario instead."),
    ] = None,
    rig: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the tracker and controller from this rig file."),
    ] = None,
    tracker: common.TrackerName = None,
    controller: common.TrackerName = None,
    assignments: common.Assignments = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="PIXELS", help="For the tracker's box. Default: 4, or 0 on lossless video."
        ),
    ] = None,
    no_tracker: Annotated[
        bool, typer.Option("--no-tracker", help="Check the controller alone, which is quick.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the result, and the first picture that differs."),
    ] = None,
    overwrite: common.Overwrite = False,
    json: common.Json = False,
) -> None:
    """Rerun a recording, and show the first frame that differs.

    No port or camera is opened, and no code that the folder names is loaded.
    """
    if to_scenario is not None:
        others = rig, tracker, controller, assignments or None, tolerance, out, no_tracker or None
        _convert(run, to_scenario, any(each is not None for each in others), overwrite, json)
        return
    with common.working("Interrupted."):
        with lasting_imports():
            from slewbench.replaying import rerun

        result = rerun.replay(
            run,
            rig=rig,
            tracker=tracker,
            controller=controller,
            overrides=common.overrides(assignments),
            tolerance_px=tolerance,
            check_tracker=not no_tracker,
            out=out,
            overwrite=overwrite,
            progress=True,
        )
    if json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        _print_lines([*_comparisons(result), *result.notes, *[f"Result: {out}"] * bool(out)])
    raise typer.Exit(common.PASSED if result.same else common.FAILED)


def _convert(run: Path, file: Path, has_other_options: bool, overwrite: bool, json: bool) -> None:
    with common.working():
        if has_other_options:
            raise InputError(
                "--to-scenario takes only --overwrite and --json. Give the other options to "
                "`slewbench run`, with the new scenario."
            )
        with lasting_imports():
            from slewbench.replaying.to_scenario import to_scenario

        converted = to_scenario(run, file, overwrite=overwrite)
    if json:
        typer.echo(converted.model_dump_json(indent=2))
    else:
        wrote = f"Wrote {converted.scenario}, {converted.duration_s:g} s long, and {converted.rig}."
        _print_lines([wrote, *converted.notes, f"Run it as recorded: {converted.command}"])


def _comparisons(result: "ReplayResult") -> list[str]:
    lines = []
    for word, comparison in ("Controller", result.controller), ("Tracker", result.tracker):
        first, *rest = comparison.lines
        lines += [f"{word} {comparison.name}: {first}", *rest]
    return lines


def _print_lines(lines: list[str]) -> None:
    typer.echo("\n".join(map(printable, lines)))
