"""`slewbench list`."""

import json as json_module

import typer

from slewbench.cli import common
from slewbench.importing import lasting_imports


def show(json: common.Json = False) -> None:
    """List the built-in scenarios, parts and metrics."""
    with common.working():
        with lasting_imports():
            from slewbench.loading import installed
            from slewbench.plugins import CONTROLLERS, TRACKERS
            from slewbench.rigs.protocols import PROTOCOLS
            from slewbench.scenarios.layers import read_layer
            from slewbench.scenarios.loader import BUNDLED, bundled_names
            from slewbench.scenarios.metric_names import METRICS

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
