"""The command line. Each command imports what it needs when it is called, so --help is instant."""

import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from slewbench.cli import bench, emulate, footage, project, run, search, suite
from slewbench.cli.options import with_figures, with_timeout
from slewbench.process.plugin_calls import NeedsSupervision, must_supervise
from slewbench.tracker.core.redaction import redacted

_BY_TASK: dict[str, dict[str, Callable[..., None]]] = {
    "Try it": {
        "run": with_figures(with_timeout(run.run)),
        "list": project.show,
        "view": run.view,
    },
    "Set up a turntable or a camera": {
        "firmware": bench.firmware,
        "emulate": with_figures(with_timeout(emulate.emulate)),
        "check": with_figures(with_timeout(bench.check)),
        "calibrate": with_figures(with_timeout(bench.calibrate)),
        "accept": with_figures(with_timeout(bench.accept)),
    },
    "Tune the loop": {
        "tune": with_figures(search.tune),
        "response": with_figures(search.response),
    },
    "Test it in CI": {
        "init": project.init,
        "suite": with_figures(suite.suite),
        "compare": with_figures(suite.compare),
        "schema": project.schema,
    },
    "Find and explain failures": {
        "sweep": with_figures(search.sweep),
        "falsify": with_figures(search.falsify),
        "explain": with_figures(search.explain),
        "replay": with_timeout(run.replay),
    },
    "Compare methods, and work on footage": {
        "benchmark": with_figures(suite.benchmark),
        "track": with_timeout(footage.track),
        "evaluate": with_figures(with_timeout(footage.evaluate)),
        "export": footage.export,
    },
}


class _Commands(typer.core.TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, commands in _BY_TASK.items():
            with formatter.section(task):
                formatter.write_dl(
                    [
                        (name.ljust(width), str(command.__doc__).splitlines()[0])
                        for name, command in commands.items()
                    ]
                )

    def invoke(self, ctx: Any) -> Any:
        """Usage errors quote what was typed, which may be an address with a password."""
        try:
            return super().invoke(ctx)
        except Exception as error:  # its class is Click's or Typer's own, by version
            if hasattr(error, "format_message"):
                vars(error)["message"] = redacted(vars(error)["message"])
            raise


app = typer.Typer(
    cls=_Commands,
    help="A test bench for pan-tilt tracking cameras. Try: slewbench run figure-eight",
    epilog="Exit status: 0 pass, 1 an expectation failed, 2 bad input, 3 rig or plug-in fault, "
    "130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _commands in _BY_TASK.values():
    for _name, _command in _commands.items():
        app.command(_name)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"slewbench {version('slewbench')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    # Our own messages name the cause; the libraries' logs only bury them.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


def main() -> None:
    must_supervise.set(True)
    try:
        app(prog_name="slewbench")
    except NeedsSupervision as need:
        plugin = str(need)
    from slewbench.cli.supervision import supervise

    sys.exit(supervise(sys.argv[1:], plugin))
