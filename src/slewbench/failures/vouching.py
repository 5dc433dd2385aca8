"""A run folder may come from a stranger. Only the user's word loads the code that it names, or
gives that code text, which it might take for a file to load."""

from collections.abc import Collection, Mapping
from typing import Any

from slewbench.tracker.errors import InputError


def not_loaded(kind: str, name: str) -> str:
    return (
        f"The run's {kind} {name!r:.200} is not built in, and a run folder never loads code. "
        f"If you trust it, name it again with --{kind}."
    )


def text_settings(table: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a plug-in's recorded settings that are not numbers, by their keys in --set."""
    return {f"{table}.{k}": v for k, v in options.items() if not isinstance(v, int | float)}


def refuse_unrepeated(texts: Mapping[str, Any], typed: Collection[str]) -> None:
    for key in sorted(texts.keys() - typed):
        raise InputError(
            f"The run had {key} = {texts[key]!r:.200}, and a run folder gives your own code only "
            f"numbers. If you trust that value, repeat it with --set {key}=..."
        )
