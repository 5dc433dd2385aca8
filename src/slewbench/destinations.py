"""A file that a command is to write."""

import os
from pathlib import Path

from slewbench.tracker.errors import InputError


def writable(path: Path, flag: str, overwrite: bool) -> Path:
    """Found out now, and not after minutes of work."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Give {flag} the name of a file.")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists. Add --overwrite, or change {flag}.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path}: its folder is missing or read-only. Change {flag}.")
    return path
