"""The options and the tables of commands that do many runs."""

from collections.abc import Sequence
from typing import Annotated

import typer

from slewbench.tracker.errors import InputError

TIMEOUT_S = 60.0
Jobs = Annotated[
    int | None, typer.Option(metavar="N", help="Runs at once. Default: one for each core.")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Timeout = Annotated[
    float,
    typer.Option(metavar="SECONDS", help="Stop a run that makes no progress for this long."),
]
FirstSeed = Annotated[
    int | None, typer.Option(metavar="N", help="The first seed. Default: the scenario's.")
]


def keyed(flag: str, options: Sequence[str], example: str) -> dict[str, str]:
    """A repeatable KEY=VALUES option."""
    table = {}
    for option in options:
        key, equals, values = (part.strip() for part in option.partition("="))
        if not (equals and key and values):
            raise InputError(f"{flag} {option}: write KEY=VALUES, as in {example}")
        if key in table:
            raise InputError(f"{flag} {key}: is given twice. Put all its values in one list.")
        table[key] = values
    return table


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Plain columns that never wrap, so that a CI log reads as a terminal does."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
