"""`slewbench track`, `evaluate` and `export`."""

import json as json_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from slewbench.campaigns.defaults import TRIALS
from slewbench.cli import options
from slewbench.cli.campaign_options import aligned
from slewbench.cli.options import option
from slewbench.process.imports import lasting_imports
from slewbench.tracker.core.errors import InputError, suggest

if TYPE_CHECKING:
    from slewbench.hw.settings.rig import Choice
    from slewbench.reports.results.evaluate import Evaluation

_EVERY_TRACKER = "rig.tracker"


def track(
    source: Annotated[Path, typer.Argument(help="A video file or a folder of numbered pictures.")],
    box: Annotated[str, option("X,Y,W,H", "The object in the first frame, in 0-based pixels.")],
    rig: options.RigFile = None,
    tracker: options.PartName = None,
    assignments: options.Assignments = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    no_video: Annotated[bool, typer.Option("--no-video", help="Write the boxes only.")] = False,
    json: options.Json = False,
) -> None:
    """Run a tracker on footage, and write its boxes and a video."""
    with options.working():
        with lasting_imports():
            from slewbench.offline.track import track as run_tracker
            from slewbench.scenarios.loader import load_tracker

        choice = load_tracker(rig, options.overrides(assignments), tracker)
        result = run_tracker(
            source,
            options.numbers("--box", box, "x,y,w,h") or (),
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
        raise typer.Exit(options.FAULT)


def evaluate(
    folder: Annotated[Path, typer.Argument(help="An annotated sequence, or a folder of them.")],
    trackers: Annotated[
        list[str] | None,
        option(
            "[LABEL=]NAME",
            "A name from `list`, file.py:Name or module:Name. Repeatable.",
            "--tracker",
        ),
    ] = None,
    rig: options.RigFile = None,
    assignments: Annotated[
        list[str] | None,
        option(
            "KEY=VALUE",
            "One tracker's setting, as fct.features=50, or all trackers', as "
            "rig.tracker.search_px=40. Repeatable.",
            "--set",
        ),
    ] = None,
    trials: Annotated[
        int, typer.Option(min=1, metavar="N", help="Passes of each tracker that has a seed.")
    ] = TRIALS,
    seed: Annotated[int | None, option("N", "The first trial's seed.")] = None,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="Sequences at a time.")] = 1,
    no_report: options.NoReport = False,
    json: options.Json = False,
) -> None:
    """Score trackers on annotated footage.

    It reads the layouts of OTB, VOT, LaSOT and GOT-10k.
    """
    with options.working():
        with lasting_imports():
            from slewbench.offline import evaluate as evaluating

        choices = _choices(trackers or [], rig, options.overrides(assignments))
        result = evaluating.evaluate(
            folder,
            {label: choice.name for label, choice in choices.items()},
            settings={label: choice.options for label, choice in choices.items()},
            trials=trials,
            seed=seed,
            out=out or True,
            overwrite=overwrite,
            report=not no_report,
            jobs=jobs,
            timeout_s=options.timeout_s,
            progress=True,
        )
    typer.echo(result.as_json() if json else _table(result, has_report=not no_report))
    for label, error in result.errors.items():
        typer.echo(f"error: {label}: {error}", err=True)
    raise typer.Exit(options.FAULT if result.errors else options.PASSED)


def _choices(typed: list[str], rig: Path | None, overrides: dict[str, Any]) -> dict[str, "Choice"]:
    from slewbench.scenarios.loader import load_tracker

    names: dict[str, str | None] = {}
    for text in typed:
        label, _, name = text.partition("=")
        if not label or label in names:
            raise InputError(f"--tracker {text}: needs a label of its own, as other={name or text}")
        names[label] = name or label
    names = names or {load_tracker(rig, {}, None).name: None}
    shared: dict[str, Any] = {}
    own: dict[str, dict[str, Any]] = {label: {} for label in names}
    for key, value in overrides.items():
        owner, _, setting = key.rpartition(".")
        if owner not in own and owner.lower() != _EVERY_TRACKER:
            raise InputError(
                f"--set {key}: begin the key with a tracker's label, or with {_EVERY_TRACKER} for "
                f"all of them. {suggest(owner or key, [*own, _EVERY_TRACKER])}"
            )
        own.get(owner, shared)[f"{_EVERY_TRACKER}.{setting}"] = value
    return {label: load_tracker(rig, shared | own[label], name) for label, name in names.items()}


def _table(result: "Evaluation", has_report: bool) -> str:
    from slewbench.reports.output import REPORT
    from slewbench.reports.results.otb import HEADINGS, shown_metric

    rows = [["tracker", "trials", *HEADINGS.values()]]
    for label, row in result.ranked.items():
        cells = [shown_metric(*metric) for metric in (row.metrics or {}).items()]
        rows.append([label, str(row.trials), *(cells or ["error"])])
    lines = aligned(rows)
    counts = result.frame_counts
    lines.append(f"Sequences: {len(counts)}. Frames: {sum(counts.values())}.")
    assert result.folder is not None
    lines.append(f"Report: {result.folder / REPORT}" if has_report else f"Scores: {result.folder}")
    return "\n".join(lines)


def export(
    run: Annotated[Path, typer.Argument(help="The folder of a simulated run.")],
    centred: Annotated[
        bool,
        typer.Option("--centred", help="Keep the run's own aim, with the object in the centre."),
    ] = False,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Save a simulated run as PNG frames with true boxes."""
    with options.working():
        with lasting_imports():
            from slewbench.offline import export as exporting

        folder = exporting.export(
            run, out or True, centred=centred, overwrite=overwrite, progress=True
        )
    typer.echo(json_module.dumps({"folder": str(folder)}) if json else f"Sequence: {folder}")
