"""A scenario may come from a stranger, so it cannot load code, or open or alter a physical part."""

from collections.abc import Mapping, Sequence
from functools import reduce
from importlib.metadata import entry_points
from typing import Any, TypeVar

from slewbench.hw.rig import SIM
from slewbench.scenarios.layers import CHOICES, Layer, Table, leaves
from slewbench.tracker.errors import InputError

Key = TypeVar("Key")
CONNECTIONS = (("camera", "source"), ("turntable", "port"))
CODE = (*((kind, "name") for kind in CHOICES), ("turntable", "protocol"))


def refuse_reaching_out(scenario: Layer) -> None:
    rig = scenario.under("rig")
    for path in CONNECTIONS:
        if rig.depth_of(path) == len(path):
            raise InputError(
                f"{rig.name(path)}: a scenario cannot open a port or a camera. "
                "Move the key to a rig file, and name that with --rig."
            )
    for table, key in CODE:
        if ":" in str(rig.under(table).table.get(key, "")):
            raise InputError(
                f"{rig.name((table, key))}: a scenario cannot load code. "
                "Name it on the command line, or in a rig file."
            )


def physical_parts(rig: Table) -> list[str]:
    return [
        part
        for part, key in CONNECTIONS
        if isinstance(rig.get(part), dict) and str(rig[part].get(key, SIM)).strip().lower() != SIM
    ]


def dropped(layers: Sequence[Layer], tables: Sequence[str]) -> list[str]:
    """Remove tables that must not reach a physical rig, and say so."""
    return [
        f"{layer.name((table,))} is not used, as the rig is physical."
        for table in tables
        for layer in layers
        if layer.table.pop(table, None)
    ]


def is_own_code(table: str, name: str) -> bool:
    """Whether a name in this table of a rig is a user's plug-in: by path, module or entry point."""
    kind = table if table in CHOICES else "protocol"
    return ":" in name or bool(entry_points(group=f"slewbench.{kind}s", name=name))


def settings_path(table: str) -> tuple[str, ...]:
    """Where a rig holds the settings of the code that one of its tables names."""
    return (table,) if table in CHOICES else (table, "options")


def text_settings(settings: Mapping[Key, Any]) -> dict[Key, Any]:
    """A user's own code may take text for a file to load, so a stranger gives it numbers only."""
    return {k: v for k, v in settings.items() if not isinstance(v, int | float)}


def refuse_text_for_plug_ins(rig: Layer, scenario_rig: Layer) -> None:
    for table, name_key in CODE:
        given, used = (
            reduce(Layer.under, settings_path(table), each) for each in (scenario_rig, rig)
        )
        in_force = dict(leaves(used.table))
        for path, value in text_settings(dict(leaves(given.table))).items():
            applies = (table, *path) not in CODE and in_force.get(path) == value
            if applies and is_own_code(table, str(rig.under(table).table.get(name_key))):
                raise InputError(
                    f"{given.name(path)}: a scenario cannot give your own code anything but "
                    "numbers. Move the key to the rig file, or to --set."
                )
