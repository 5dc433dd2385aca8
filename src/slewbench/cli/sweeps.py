"""`slewbench sweep`."""

from typing import TYPE_CHECKING, Annotated

import typer

from slewbench.cli import campaign_options as campaign
from slewbench.cli import common
from slewbench.importing import lasting_imports
from slewbench.reports.escaping import one_line

if TYPE_CHECKING:
    from slewbench.reports.sweep_result import SweepResult


@campaign.with_shared
def sweep(
    shared: campaign.Shared,
    scenario: Annotated[str | None, typer.Argument(help="A bundled name or a TOML file.")] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUES",
            help="A list (1,2,4), a range (FIRST:LAST:COUNT), uniform(LOW,HIGH), "
            "loguniform(LOW,HIGH) or normal(MEAN,DEVIATION). Repeatable.",
        ),
    ] = None,
    envelope: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT",
            help="Find where passing ends: speed, occlusion, wait, delay, all, or KEY=EASY:HARD.",
        ),
    ] = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="Draws from the distributions. Default: 100.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Runs at each point. Default: 5, or 1 a draw.")
    ] = None,
    seed: campaign.FirstSeed = None,
    pass_rate: Annotated[
        float, typer.Option(metavar="SHARE", help="Of the seeds, to be inside the envelope.")
    ] = 1.0,
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="The metric to draw. The CSV files have all.")
    ] = "pointing_rms_deg",
) -> None:
    """Vary keys over many runs, or find the operating envelope.

    To resume, repeat the command with the same --out.
    """
    with common.working():
        with lasting_imports():
            from slewbench.campaigns.sweep import sweep as run_sweep

        result = run_sweep(
            scenario,
            campaign.keyed("--vary", vary or [], "car.speed_m_s=0.4,0.8"),
            envelope=envelope or (),
            samples=samples,
            seeds=seeds,
            seed=seed,
            pass_rate=pass_rate,
            metric=metric,
            **shared.keywords(),
        )
    if shared.json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        _print_sweep(result, has_report=not shared.no_report)
    # Failing points are what a sweep is for, so only a run that broke down sets the status.
    if result.faults or result.refused:
        raise typer.Exit(common.FAULT if result.faults else common.BAD_INPUT)


def _print_sweep(result: "SweepResult", has_report: bool) -> None:
    from slewbench.reports.folder import REPORT
    from slewbench.reports.summary import shown
    from slewbench.reports.sweep_result import RUNS, label

    rows = [
        [*map(label, row.at.values()), row.tally.text, shown(row.mean, "")] for row in result.points
    ]
    heading = [*result.keys, "passed (95% interval)", f"mean {result.metric}"]
    lines = campaign.aligned([heading, *rows]) if rows else []
    for edge in result.edges:
        where = ", ".join(filter(None, (edge.scenario, edge.place)))
        lines.append(one_line(f"{edge.title} ({where}): {edge.text}."))
        if edge.failure:
            lines.append(f"  Repeat: {one_line(str(edge.failure.command))}")
    assert result.folder is not None
    file = f"Report: {result.folder / REPORT}" if has_report else f"Runs: {result.folder / RUNS}"
    typer.echo("\n".join([*lines, *map(one_line, result.notes), result.headline, file]))
