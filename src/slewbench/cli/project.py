"""`slewbench init`, `schema` and `list`."""

import json as json_module
from pathlib import Path
from typing import Annotated

import typer

from slewbench.cli import campaign_options as campaign
from slewbench.cli import options
from slewbench.cli.options import option
from slewbench.process.imports import lasting_imports


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Default: here.")] = Path(),
    source: Annotated[
        str | None,
        option(
            "URL",
            "Where CI gets slewbench: git+https://..., or a wheel's address or path. "
            "Default: where this copy came from, if that is an address.",
        ),
    ] = None,
    program: Annotated[
        bool, typer.Option("--program", help="Test a program of your own, and not a tracker.")
    ] = False,
    schemas: Annotated[
        bool, typer.Option("--schemas", help="Add JSON Schemas, for completion in an editor.")
    ] = False,
    jobs: campaign.Jobs = None,
) -> None:
    """Write a starter project, ready for CI.

    It has a scenario, a rig, a tracker, a baseline and a workflow.
    """
    with options.working():
        with lasting_imports():
            from slewbench.project.init import write_project

        lines = write_project(folder, source, jobs, progress=True, program=program, schemas=schemas)
    typer.echo("\n".join(lines))


def schema(
    kind: Annotated[
        str, typer.Argument(metavar="[KIND]", help="scenario, rig, baseline or reference.")
    ] = "scenario",
    docs: Annotated[
        Path | None, option("DIR", "Write all: DIR/schemas/*.json and DIR/reference/settings.md.")
    ] = None,
) -> None:
    """Print a JSON Schema, or the reference of every key."""
    with options.working():
        with lasting_imports():
            from slewbench.project import reference

        if docs is not None:
            text = "".join(f"Wrote {path}\n" for path in reference.write_docs(docs))
        else:
            text = reference.document(kind)
    typer.echo(text, nl=False)


def show(json: options.Json = False) -> None:
    """List the built-in scenarios, parts and metrics."""
    with options.working():
        with lasting_imports():
            from slewbench.plugins.loading import installed
            from slewbench.plugins.protocols import PROTOCOLS
            from slewbench.plugins.registry import CONTROLLERS, TRACKERS
            from slewbench.scenarios.layers import read_layer
            from slewbench.scenarios.loader import BUNDLED, bundled_names
            from slewbench.scenarios.schema import METRICS

        sections = {
            "scenarios": {
                name: read_layer(BUNDLED / f"{name}.toml").table["title"]
                for name in bundled_names()
            },
            **{
                f"{kind.word}s": {name: each.summary for name, each in kind.built_in.items()}
                | installed(kind.word)
                for kind in (TRACKERS, CONTROLLERS)
            },
            "protocols": {name: each.summary for name, each in PROTOCOLS.items()}
            | installed("protocol"),
            "metrics": {
                name: metric.meaning.split(". ")[0].rstrip(".") for name, metric in METRICS.items()
            },
        }
    if json:
        typer.echo(json_module.dumps(sections, indent=2))
        return
    for heading, entries in sections.items():
        typer.secho(heading.capitalize(), bold=True)
        for name, text in entries.items():
            typer.echo(f"  {name:<20} {text}")
