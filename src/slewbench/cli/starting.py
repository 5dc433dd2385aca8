"""`slewbench init` and `slewbench schema`."""

from pathlib import Path
from typing import Annotated

import typer

from slewbench.cli import campaign_options as campaign
from slewbench.cli import common
from slewbench.importing import lasting_imports


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Default: here.")] = Path(),
    source: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Where CI gets slewbench: git+https://..., or a wheel's address or path. "
            "Default: where this copy came from, if that is an address.",
        ),
    ] = None,
    jobs: campaign.Jobs = None,
) -> None:
    """Write a starter project, ready for CI.

    It has a scenario, a rig, a tracker, a baseline and a workflow.
    """
    with common.working():
        with lasting_imports():
            from slewbench.starter.project import write_project

        lines = write_project(folder, source, jobs, progress=True)
    typer.echo("\n".join(lines))


def schema(
    kind: Annotated[
        str, typer.Argument(metavar="[KIND]", help="scenario, rig, baseline or reference.")
    ] = "scenario",
    docs: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write all: DIR/schemas/*.json and DIR/reference.md."),
    ] = None,
) -> None:
    """Print a JSON Schema, or the reference of every key."""
    with common.working():
        with lasting_imports():
            from slewbench import reference

        if docs is not None:
            text = "".join(f"Wrote {path}\n" for path in reference.write_docs(docs))
        else:
            text = reference.document(kind)
    typer.echo(text, nl=False)
