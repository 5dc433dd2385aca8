"""`slewbench.run`: one closed-loop run, from a scenario to a verdict."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec

from slewbench.clients.pipeline_client import follow
from slewbench.engine.recorder import Result
from slewbench.episode import Episode, bench_side
from slewbench.process.progress import compile_notice
from slewbench.reports.record.summary import PROGRAM

P = ParamSpec("P")


def _with_parameters_of(
    build: Callable[P, Episode],
) -> Callable[[Callable[..., Result]], Callable[P, Result]]:
    """For `help`, editors and type checkers."""

    def decorate(function: Callable[..., Result]) -> Callable[P, Result]:
        vars(function)["__signature__"] = inspect.signature(build).replace(return_annotation=Result)
        return function

    return decorate


@_with_parameters_of(Episode)
def run(scenario: str | Path | None = None, **keywords: Any) -> Result:
    """Run a bundled scenario or a TOML file; or, with a physical camera, follow until stopped.

    `tracker`, `controller` and `detector` are names, classes or objects; a `program` replaces all
    three. `overrides` maps dotted keys to values, as `--set` does. Nothing is written unless `out`
    names a folder, or is True for a new one under runs/. Bad input raises InputError; a fault in
    the run gives the verdict "error".
    """
    has_options = any(map(keywords.get, ("box", "acquire", "view")))
    with compile_notice(keywords.get("progress", False)):
        return play(Episode(scenario, **keywords), has_options)


def play(episode: Episode, has_options: bool) -> Result:
    """With the client that the rig names. `has_options` is for the operator."""
    if (settings := episode.rig.program) is None:
        follow(episode)
        return episode.result
    summary = bench_side(episode)[1].summary
    summary.tracker = summary.controller = PROGRAM
    if settings.lockstep:
        from slewbench.clients.lockstep import serve  # few runs need these two's libraries

        serve(episode, settings)
    else:
        from slewbench.clients.real_time import emulate_for

        return emulate_for(episode, settings, has_options)
    return episode.result
