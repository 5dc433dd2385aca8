"""`slewbench firmware`."""

from pathlib import Path
from typing import Annotated

import typer

from slewbench.cli import common
from slewbench.destinations import writable


def firmware(
    flash: Annotated[
        str | None, typer.Option(metavar="PORT", help="Write it to the Uno or Nano on this port.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save it as Intel HEX, for another tool.")
    ] = None,
    baud: Annotated[
        int, typer.Option(metavar="N", min=1200, help="The rig file's turntable.baud.")
    ] = 115_200,
    old_bootloader: Annotated[
        bool, typer.Option("--old-bootloader", help="Flash at 57600 baud, as many Nanos need.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Build the turntable's Arduino firmware, and flash it if asked."""
    with common.working():
        from slewbench.hw.firmware import build

        hex_file = build.image(baud, "--baud")
        if out:
            writable(out, "--out", overwrite).write_bytes(hex_file.read_bytes())
    typer.echo(f"Built for {baud} baud: {out or hex_file}")
    if flash:
        with common.working():
            build.flash(hex_file, flash, old_bootloader)
        typer.echo(f"Flashed and verified on {flash}.")
