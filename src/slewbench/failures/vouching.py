"""A run folder may come from a stranger. Only the user's word loads the code that it names, or
gives that code text, which it might take for a file to load."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from slewbench.scenarios.trust import text_settings
from slewbench.tracker.errors import InputError


def not_loaded(folder: Path, kind: str, name: str) -> str:
    name = name.removeprefix(f"{folder}{os.sep}")  # as it was typed, not as the loader anchors it
    return (
        f"The run's {kind} {name!r:.200} is not built in, and a run folder never loads code. "
        f"If you trust it, name it again with --{kind}."
    )


def text_keys(place: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """A plug-in's recorded text settings, by their keys in --set."""
    return {f"{place}.{key}": value for key, value in text_settings(options).items()}


def refuse_unrepeated(texts: Mapping[str, Any], typed: Collection[str]) -> None:
    for key in sorted(texts.keys() - typed):
        raise InputError(
            f"The run had {key} = {texts[key]!r:.200}, and a run folder gives your own code only "
            f"numbers. If you trust that value, repeat it with --set {key}=..."
        )
