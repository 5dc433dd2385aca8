"""`slewbench falsify`."""

from typing import TYPE_CHECKING, Annotated

import typer

from slewbench.cli import campaign_options as campaign
from slewbench.cli import common
from slewbench.importing import lasting_imports
from slewbench.reports.escaping import one_line

if TYPE_CHECKING:
    from slewbench.reports.falsification import Falsification


@campaign.with_shared
def falsify(
    shared: campaign.Shared,
    scenario: Annotated[str, typer.Argument(help="A bundled name or a TOML file.")],
    ranges: Annotated[
        list[str] | None,
        typer.Option(
            "--range", metavar="KEY=LOW:HIGH", help="Adds to the scenario's [ranges]. Repeatable."
        ),
    ] = None,
    runs: Annotated[int, typer.Option(metavar="N", help="The most to spend searching.")] = 200,
    failures: Annotated[int, typer.Option(metavar="N", help="Stop after this many.")] = 3,
    shrink_runs: Annotated[
        int, typer.Option(metavar="N", help="The most to spend shrinking each.")
    ] = 80,
    batch: Annotated[
        int, typer.Option(metavar="N", help="Runs chosen together. Raise it to fill more cores.")
    ] = 4,
    random: Annotated[bool, typer.Option("--random", help="Sample without guidance.")] = False,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Fixes the search. Default: the scenario's.")
    ] = None,
) -> None:
    """Search for failing runs, and shrink each to a scenario file.

    With no ranges declared, the usual ones are searched. To resume, or to go on with more --runs,
    repeat the command with the same --out.
    """
    with common.working():
        with lasting_imports():
            from slewbench.failures.falsify import falsify as search

        result = search(
            scenario,
            campaign.keyed("--range", ranges or (), "car.speed_m_s=0.3:0.9"),
            runs=runs,
            failures=failures,
            shrink_runs=shrink_runs,
            batch=batch,
            random=random,
            seed=seed,
            **shared.keywords(),
        )
    if shared.json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        _print_failures(result, has_report=not shared.no_report)
    # A rig that stops is a failure like any other here; code that breaks down is not.
    if any(each.summary.error and not each.summary.cause for each in result.failures):
        raise typer.Exit(common.FAULT)
    raise typer.Exit(common.PASSED if result.passed else common.FAILED)


def _print_failures(result: "Falsification", has_report: bool) -> None:
    from slewbench.reports.falsification import RESULT
    from slewbench.reports.folder import REPORT
    from slewbench.reports.summary import shown

    lines = []
    for number, failure in enumerate(result.failures, 1):
        details = failure.text, f"Repeat: {failure.command}", f"Its run, to explain: {failure.run}"
        lines.append(one_line(f"{number}. {failure.summary.title}"))
        lines += [f"   {one_line(each)}" for each in details]
    if result.passed and result.nearest:
        nearest = [each.expectation for each in result.nearest.values()]
        rows = [[each.metric, shown(each.value, each.unit), each.limit] for each in nearest]
        lines += campaign.aligned([["expectation", "nearest", "limit"], *rows])
    assert result.folder is not None
    file = (
        f"Report: {result.folder / REPORT}" if has_report else f"Result: {result.folder / RESULT}"
    )
    typer.echo("\n".join([*lines, *map(one_line, result.notes), result.headline, file]))
