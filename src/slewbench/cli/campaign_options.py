"""The options and the tables of commands that do many runs."""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

import slewbench
from slewbench.campaigns.defaults import TIMEOUT_S
from slewbench.cli import options
from slewbench.cli.options import option
from slewbench.process.imports import lasting_imports
from slewbench.reports.results.escaping import one_line
from slewbench.tracker.core.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

Jobs = Annotated[int | None, option("N", "Runs at once. Default: one for each core.")]
Cluster = Annotated[str | None, option("ADDRESS", "Run on this Dask scheduler's workers.")]
Timeout = Annotated[float, option("SECONDS", "Stop a run that makes no progress for this long.")]
FirstSeed = Annotated[int | None, option("N", "The first seed. Default: the scenario's.")]


class Shared(NamedTuple):
    """The options that every campaign's command ends with."""

    rig: options.RigFile = None
    tracker: options.PartName = None
    controller: options.PartName = None
    assignments: options.Assignments = None
    out: options.Out = None
    overwrite: options.Overwrite = False
    no_report: options.NoReport = False
    jobs: Jobs = None
    cluster: Cluster = None
    timeout: Timeout = TIMEOUT_S
    json: options.Json = False

    def call(self, name: str, *arguments: Any, **own: Any) -> Any:
        """Call the Python function of that name, with these options added to its own."""
        alike = ("rig", "tracker", "controller", "overwrite", "jobs", "cluster")
        return function(name)(
            *arguments,
            **{key: getattr(self, key) for key in alike},
            **own,
            overrides=options.overrides(self.assignments),
            out=self.out or True,
            report=not self.no_report,
            timeout_s=self.timeout,
            progress=True,
        )

    def last_line(self, folder: Path, otherwise: str) -> str:
        """Where the report is, or without one, the file named."""
        return (
            f"Result: {folder / otherwise}"
            if self.no_report
            else f"Report: {folder / 'report.html'}"
        )


class Answer(NamedTuple):
    """What a command prints, as JSON or as text, and its exit status."""

    result: "BaseModel"
    lines: Sequence[str]
    status: int = options.PASSED

    def give(self, json: bool) -> None:
        typer.echo(self.result.model_dump_json(indent=2) if json else "\n".join(self.lines))
        raise typer.Exit(self.status)


def function(name: str) -> Any:
    with lasting_imports():
        return getattr(slewbench, name)


def with_shared(command: Callable[..., Answer]) -> Callable[..., None]:
    """Makes a command of a function whose first parameter is a `Shared`."""

    @wraps(command)
    def answering(shared: Shared, **own: Any) -> None:
        with options.working():
            answer = command(shared, **own)
        answer.give(shared.json)

    return options.spelt_out(answering)


def keyed(flag: str, typed: Sequence[str], example: str) -> dict[str, str]:
    """A repeatable KEY=VALUES option."""
    table = {}
    for given in typed:
        key, equals, values = (part.strip() for part in given.partition("="))
        if not (equals and key and values):
            raise InputError(f"{flag} {given}: write KEY=VALUES, as in {example}")
        if key in table:
            raise InputError(f"{flag} {key}: is given twice. Put all its values in one list.")
        table[key] = values
    return table


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Plain columns that never wrap, so that a CI log reads as a terminal does."""
    rows = [list(map(one_line, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
