"""`slewbench explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slewbench.cli import campaign_options as campaign
from slewbench.cli import common
from slewbench.importing import lasting_imports
from slewbench.reports.escaping import one_line

if TYPE_CHECKING:
    from slewbench.reports.explanation import Explanation

Again = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Your own, if the run used it. A folder never loads code."),
]


def explain(
    run: Annotated[Path, typer.Argument(help="The folder of a failed simulated run.")],
    tracker: Again = None,
    controller: Again = None,
    protocol: Again = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Repeat a text setting of your own code."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write here, and leave the run untouched.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier explanation.")
    ] = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Leave report.html.")] = False,
    jobs: Annotated[int, typer.Option(metavar="N", help="Runs at once.")] = 1,
    cluster: campaign.Cluster = None,
    timeout: campaign.Timeout = campaign.TIMEOUT_S,
    json: common.Json = False,
) -> None:
    """Name the cause of a failed run."""
    with common.working("Interrupted."):
        with lasting_imports():
            from slewbench.failures.explain import explain as explain_run

        explanation = explain_run(
            run,
            tracker=tracker,
            controller=controller,
            protocol=protocol,
            overrides=common.overrides(assignments),
            out=out,
            overwrite=overwrite,
            report=not no_report,
            jobs=jobs,
            cluster=cluster,
            timeout_s=timeout,
            progress=True,
        )
    if json:
        typer.echo(explanation.model_dump_json(indent=2))
    else:
        _print_explanation(explanation, has_report=not no_report)


def _print_explanation(explanation: "Explanation", has_report: bool) -> None:
    from slewbench.reports.folder import REPORT

    rows = [[" + ".join(trial.parts), trial.result, trial.figures] for trial in explanation.trials]
    table = campaign.aligned([["made ideal", "result", ""], *rows]) if rows else []
    lines = [explanation.headline, *explanation.notes]
    if moment := explanation.first_bad:
        lines.insert(0, f"First bad moment: {moment.t_s:.2f} s, when {moment.text}.")
    if others := [cure.cause for cure in explanation.causes[1:]]:
        lines.append(f"Less likely, but also a cure: {', '.join(others)}.")
    if has_report and explanation.folder and (explanation.folder / REPORT).is_file():
        lines.append(f"Report: {explanation.folder / REPORT}")
    typer.echo("\n".join([*table, *map(one_line, lines)]))
