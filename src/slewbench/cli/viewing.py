"""`slewbench view`."""

from pathlib import Path
from typing import Annotated

import typer

from slewbench.cli import common
from slewbench.importing import lasting_imports


def view(run: Annotated[Path, typer.Argument(help="A run's folder.")]) -> None:
    """Play a run back in a window."""
    with common.working():
        with lasting_imports():
            from slewbench.playback import Recording
            from slewbench.window.player import Player

        Player(Recording(run)).loop()
