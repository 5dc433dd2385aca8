"""`slewbench tune`."""

from typing import TYPE_CHECKING, Annotated

import typer

from slewbench.cli import campaign_options as campaign
from slewbench.cli import common
from slewbench.importing import lasting_imports

if TYPE_CHECKING:
    from slewbench.reports.tune_result import TuneResult


@campaign.with_shared
def tune(
    shared: campaign.Shared,
    scenarios: Annotated[
        list[str] | None,
        typer.Argument(help="Bundled names or TOML files. Default: followable random drives."),
    ] = None,
    search: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=RANGE",
            help="A setting to search: LOW:HIGH, with :log or :int, or a list (a,b,c). "
            "Repeatable. Default: a built-in controller's usual ones.",
        ),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(metavar="N", help="The search's budget. Default: about a minute's worth."),
    ] = None,
    smoothness: Annotated[
        float,
        typer.Option(metavar="SHARE", help="The error that one reversal a second is worth."),
    ] = 0.1,
    seeds: Annotated[int, typer.Option(metavar="N", help="New seeds to check the best on.")] = 10,
    seed: campaign.FirstSeed = None,
) -> None:
    """Find a controller's best settings, and write a rig file.

    It runs on the simulator. No port or camera is opened, whatever the rig file names. `--out`
    may name a .toml file, for the rig file alone.
    """
    with common.working():
        with lasting_imports():
            from slewbench.tuning.tune import tune as run_tune

        result = run_tune(
            scenarios or (),
            campaign.keyed("--search", search or [], "kp=2:30"),
            runs=runs,
            smoothness=smoothness,
            seeds=seeds,
            seed=seed,
            **shared.keywords(),
        )
    if shared.json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        _print_result(result, has_report=not shared.no_report)
    raise typer.Exit(common.PASSED if result.passed else common.FAILED)


def _print_result(result: "TuneResult", has_report: bool) -> None:
    from slewbench.reports.escaping import one_line
    from slewbench.reports.folder import REPORT

    rows = [[result.controller, "before", "after"], *result.rows]
    lines = [*result.notes, result.headline, result.margin.text]
    if result.after.first_failure:
        lines.append(f"Repeat the first that did not pass: {result.after.first_failure}")
    lines.append(f"Use the settings with: --rig {result.rig_file}")
    if result.folder and has_report:
        lines.append(f"Report: {result.folder / REPORT}")
    typer.echo("\n".join([*campaign.aligned(rows), *map(one_line, lines)]))
