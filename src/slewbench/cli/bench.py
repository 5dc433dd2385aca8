"""`slewbench check`, `calibrate`, `accept` and `firmware`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, NoReturn

import typer

from slewbench.cli import options
from slewbench.cli.options import option
from slewbench.process.imports import lasting_imports
from slewbench.tracker.core.errors import InputError

if TYPE_CHECKING:
    from slewbench.reports.results.bench import BenchResult

Port = Annotated[
    str | None, option("PORT", "A serial port or an address, in place of the rig file's.", "--port")
]
Seed = Annotated[int | None, option("N", "For the simulated parts.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Move a physical head without asking.")]
_COLOURS = {"PASS": "green", "ERROR": "magenta", "WAIVED": "yellow", "NOT MEASURABLE": "yellow"}


class Shared(NamedTuple):
    """The options of `check`, `calibrate` and `accept`."""

    rig: options.RigFile = None
    port: Port = None
    assignments: options.Assignments = None
    seed: Seed = None
    at: options.At = None
    yes: Yes = False
    out: options.Out = None
    overwrite: options.Overwrite = False
    no_report: options.NoReport = False
    json: options.Json = False

    def keywords(self) -> dict[str, Any]:
        """For the Python function of the same name."""
        port = {"rig.turntable.port": self.port} if self.port else {}
        return {
            "overrides": options.overrides(self.assignments) | port,
            "seed": self.seed,
            "at_deg": options.numbers("--at", self.at, "yaw,pitch"),
            "out": self.out or True,
            "overwrite": self.overwrite,
            "report": not self.no_report,
            "progress": True,
            "confirm": _ask if not self.yes and sys.stdin.isatty() else None,
        }


@options.spelt_out
def check(shared: Shared) -> None:
    """Find the protocol and any miswiring, moving less than 2°."""
    with options.working():
        with lasting_imports():
            from slewbench.bench.check import check as checking

        result = checking.check(shared.rig, **shared.keywords())
    _finish(result, shared)


@options.spelt_out
def calibrate(
    shared: Shared,
    out: Annotated[Path, option("FILE", "The rig file to write.")],
    report: Annotated[
        Path | None, option("DIR", "The report's folder. Default: a new one in runs/.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the file, and a result in --report.")
    ] = False,
) -> None:
    """Measure the rig into a rig file.

    Aim the camera at a still, textured scene some metres away.
    """
    with options.working():
        with lasting_imports():
            from slewbench.bench.calibrate import calibrate as calibrating

        own: dict[str, Any] = {"out": out, "folder": report or True, "overwrite": overwrite}
        result = calibrating.calibrate(shared.rig, **shared.keywords() | own)
    _finish(result, shared)


@options.spelt_out
def accept(
    shared: Shared,
    junit: Annotated[Path | None, option("FILE", "A copy of the folder's junit.xml.")] = None,
) -> None:
    """Test the rig against the specification in its file."""
    with options.working():
        with lasting_imports():
            from slewbench.bench.accept import accept as accepting
            from slewbench.reports.output import writable, write_whole

        if junit:
            writable(junit, "--junit", shared.overwrite)
        result = accepting.accept(shared.rig, **shared.keywords())
        if junit:
            write_whole(junit, result.junit())
    _finish(result, shared)


def _ask() -> None:
    try:
        clear = typer.confirm("Is it clear to move?", err=True)
    except typer.Abort:
        raise KeyboardInterrupt from None
    if not clear:
        raise InputError("Nothing was moved. Clear the head's path, or narrow its range_deg.")


def _finish(result: "BenchResult", shared: Shared) -> NoReturn:
    if shared.json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        _print(result, shared.no_report)
    if result.verdict == "error":
        typer.echo(f"error: {result.headline}", err=True)
    raise typer.Exit(options.status_of(result.verdict))


def _print(result: "BenchResult", no_report: bool) -> None:
    from slewbench.reports.output import REPORT
    from slewbench.reports.results.bench import toml_lines

    cells = [(row.label, row.name, row.shown, row.limit or row.note) for row in result.rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row, (label, name, shown, last) in zip(result.rows, cells, strict=True):
        why = f"; {row.note}" if row.limit and row.note and row.status != "pass" else ""
        line = f"{name:<{widths[1]}}  {shown:<{widths[2]}}  {last}{why}"
        typer.echo(f"  {_label(label, widths[0])} {line}".rstrip())
    for finding in result.findings:
        typer.echo("\n    ".join([finding.text, *toml_lines(finding.fix)]))
        if finding.alternative:
            typer.echo("\n    ".join([finding.doubt, *toml_lines(finding.alternative)]))
    for note in result.notes:
        typer.echo(note)
    stopped = "The head was sent a stop." if result.rig_time_s else "Nothing was moved."
    why = stopped if result.verdict == "error" else result.headline
    typer.echo(f"{_label(result.verdict.upper(), 0)} {why}")
    if result.rig_file:
        typer.echo(f"Use the rig file with: --rig {result.rig_file}")
    assert result.folder is not None
    typer.echo(f"Record: {result.folder}" if no_report else f"Report: {result.folder / REPORT}")


def _label(word: str, width: int) -> str:
    return typer.style(f"{word:<{width}}", fg=_COLOURS.get(word, "red"), bold=True)


def firmware(
    flash: Annotated[
        str | None, option("PORT", "Write it to the Uno or Nano on this port.")
    ] = None,
    out: Annotated[Path | None, option("FILE", "Save it as Intel HEX, for another tool.")] = None,
    baud: Annotated[
        int, typer.Option(metavar="N", min=1200, help="The rig file's turntable.baud.")
    ] = 115_200,
    old_bootloader: Annotated[
        bool, typer.Option("--old-bootloader", help="Flash at 57600 baud, as many Nanos need.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Build the turntable's Arduino firmware, and flash it if asked."""
    with options.working():
        from slewbench.hw.firmware import build

        hex_file = build.image(baud, "--baud")
        if out:
            from slewbench.reports.output import writable

            writable(out, "--out", overwrite).write_bytes(hex_file.read_bytes())
    typer.echo(f"Built for {baud} baud: {out or hex_file}")
    if flash:
        with options.working():
            build.flash(hex_file, flash, old_bootloader)
        typer.echo(f"Flashed and verified on {flash}.")
