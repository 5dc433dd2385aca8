"""`slewbench suite`, `benchmark` and `compare`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slewbench.campaigns.defaults import BASELINE_SEEDS, BENCHMARK_SEEDS, METRIC, SUITE_SEEDS
from slewbench.cli import campaign_options as campaign
from slewbench.cli import options
from slewbench.cli.campaign_options import Answer
from slewbench.cli.options import option
from slewbench.reports.results.escaping import one_line
from slewbench.tracker.core.errors import InputError

if TYPE_CHECKING:
    from slewbench.reports.results.suite import SuiteResult

Paths = Annotated[
    list[str] | None,
    typer.Argument(metavar="PATH", help="Folders, files or names. Default: all bundled."),
]


@campaign.with_shared
def suite(
    shared: campaign.Shared,
    paths: Paths = None,
    baseline: Annotated[
        Path | None, option("FILE", "Default: baseline.toml beside the scenarios.")
    ] = None,
    no_baseline: Annotated[
        bool, typer.Option("--no-baseline", help="Check only the expectations.")
    ] = False,
    update_baseline: Annotated[
        bool, typer.Option("--update-baseline", help="Make these results the baseline.")
    ] = False,
    only: Annotated[list[str] | None, option("PATTERN", "Names to run, as 'paper-*'.")] = None,
    seeds: Annotated[
        int | None,
        option("N", f"Seeds for each. Default: {SUITE_SEEDS}; for a baseline, {BASELINE_SEEDS}."),
    ] = None,
    seed: campaign.FirstSeed = None,
    junit: Annotated[Path | None, option("FILE", "Put a copy of junit.xml here.")] = None,
) -> Answer:
    """Run scenarios over several seeds, against a baseline."""
    if no_baseline and (baseline or update_baseline):
        raise InputError("--no-baseline contradicts the other baseline options. Remove one.")
    if junit:
        _refuse_other_file(junit)
    result = shared.call(
        "suite",
        paths or (),
        baseline=baseline or not no_baseline,
        update_baseline=update_baseline,
        only=only or (),
        seeds=seeds,
        seed=seed,
    )
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes((result.folder / "junit.xml").read_bytes())
    return Answer(result, list(_suite_lines(result)), options.status_of(result.verdict))


def _refuse_other_file(junit: Path) -> None:
    if junit.exists() and junit.stat().st_size:
        with junit.open("rb") as file:
            if b"<testsuite" not in file.read(1000):
                raise InputError(f"--junit {junit}: holds something else. Name another file.")


def _suite_lines(result: "SuiteResult") -> Iterator[str]:
    from slewbench.reports.pages.suite import against_baseline, explanation
    from slewbench.reports.results.suite import HEADLINE_METRICS, INDEX

    rows = [["", "", *HEADLINE_METRICS]] + [
        [case.status.upper(), case.name, *(against_baseline(case, m) for m in HEADLINE_METRICS)]
        for case in result.cases
    ]
    heading, *lines = campaign.aligned(rows)
    yield heading
    for case, line in zip(result.cases, lines, strict=True):
        colour = None if case.status == "pass" else "yellow" if case.passed else "red"
        yield typer.style(line, fg=colour)
    for case in result.cases:
        if case.status not in ("pass", "expected failure"):
            name = typer.style(f"{case.status.upper()} {one_line(case.name)}", bold=True)
            yield f"\n{name}" + f": {one_line(case.title)}" * bool(case.title)
            yield from (f"  {line}" for line in explanation(case))
    word = typer.style(result.verdict.upper(), fg="green" if result.passed else "red", bold=True)
    yield from ("", *map(one_line, result.notes), f"{word}  {result.headline}")
    yield f"Report: {Path(result.folder or '', INDEX)}"


@campaign.with_shared
def benchmark(
    shared: campaign.Shared,
    paths: Paths = None,
    trackers: Annotated[list[str] | None, option("NAME", "Repeatable.", "--tracker")] = None,
    controllers: Annotated[list[str] | None, option("NAME", "Repeatable.", "--controller")] = None,
    rigs: Annotated[list[Path] | None, option("FILE", "Repeatable.", "--rig")] = None,
    metrics: Annotated[
        list[str] | None, option("NAME", f"Repeatable. Default: {METRIC}.", "--metric")
    ] = None,
    seeds: Annotated[int, option("N", "Seeds for each.")] = BENCHMARK_SEEDS,
    seed: campaign.FirstSeed = None,
) -> Answer:
    """Compare trackers, controllers or rigs, in a table and a plot."""
    lists = {"trackers": trackers, "controllers": controllers, "rigs": rigs, "metrics": metrics}
    given = {name: each for name, each in lists.items() if each}
    result = shared.call("benchmark", paths or (), seeds=seeds, seed=seed, **given)
    lines = []
    for metric in result.metrics:
        lines += [result.caption(metric), *campaign.aligned(list(result.rows(metric))), ""]
    lines += [*map(one_line, result.notes), shared.last_line(result.folder, "table.csv")]
    return Answer(result, lines, options.FAULT if result.errors else options.PASSED)


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="A run's folder, or a suite's.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another of the same kind.")],
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Say where run or suite B is better or worse than A."""
    with options.working("Interrupted."):
        result = campaign.function("compare")(a, b, out=out or True, overwrite=overwrite)
    from slewbench.reports.record.summary import shown
    from slewbench.reports.results.compare import PAGE

    rows = [["", "", "A", "B", ""]] + [
        [
            pair.name,
            each.metric,
            shown(each.before, ""),
            shown(each.now, ""),
            each.verdict.removeprefix("same"),
        ]
        for pair in result.pairs
        for each in pair.changes
        if each.verdict != "same" or result.kind == "runs"
    ]
    table = campaign.aligned([row[result.kind == "runs" :] for row in rows]) if rows[1:] else []
    lines = [*table, *map(one_line, result.notes), result.headline]
    Answer(result, [*lines, f"Report: {result.folder / PAGE}"]).give(json)
