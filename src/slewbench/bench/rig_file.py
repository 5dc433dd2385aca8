"""A rig with some keys changed, and as a commented file."""

import os
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from slewbench.hw.rig import Rig
from slewbench.scenarios.layers import CHOICES, Layer, Table, merged, override_layer
from slewbench.scenarios.loader import Setup
from slewbench.tracker.settings import dotted, parse

WIDTH = 98


def changed(rig: Rig, changes: Mapping[str, Any]) -> Rig:
    table = _overlaid([Layer("the rig", rig.model_dump(exclude_none=True))], changes)
    return parse(Rig, table, dotted)


def own_table(setup: Setup, changes: Mapping[str, Any], folder: Path) -> Table:
    """What the user set, and the changes, for a file in this folder. Defaults stay defaults."""
    table = _overlaid(list(setup.rig_layers[1:]), changes)
    for name, key in (*((kind, "name") for kind in CHOICES), ("turntable", "protocol")):
        file, code, attribute = str(table.get(name, {}).get(key, "")).rpartition(".py:")
        if code:  # a plug-in's file is found from the rig file's folder
            place = Path(file).resolve()
            near = place.anchor == folder.resolve().anchor
            place = Path(os.path.relpath(place, folder.resolve())) if near else place
            table[name] = table[name] | {key: f"{place.as_posix()}{code}{attribute}"}
    return table


def _overlaid(layers: list[Layer], changes: Mapping[str, Any]) -> Table:
    return merged([*layers, *(override_layer("measured", *each) for each in changes.items())])


def commented(table: Table, heading: str, comments: Mapping[str, str]) -> str:
    """As TOML. `comments` go above the dotted keys that they belong to."""
    return "\n".join([*_comment(heading), *_lines(table, (), comments)]) + "\n"


def _lines(table: Table, path: tuple[str, ...], comments: Mapping[str, str]) -> Iterator[str]:
    values = {key: value for key, value in table.items() if not isinstance(value, dict)}
    if path and values:
        yield ""
        yield from _comment(comments.get(".".join(path), ""))
        yield f"[{'.'.join(map(_key, path))}]"
    for key, value in values.items():
        yield from _comment(comments.get(".".join((*path, key)), ""))
        yield f"{_key(key)} = {_value(value)}"
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _lines(value, (*path, key), comments)


def _comment(text: str) -> list[str]:
    return [f"# {line}" for part in text.splitlines() for line in textwrap.wrap(part, WIDTH)]


def _key(key: str) -> str:
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_key(key)} = {_value(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, list | tuple):
        return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()
    items = [_value(each) for each in value]
    if len(one_line := f"[{', '.join(items)}]") < WIDTH - 20:
        return one_line
    each_line = max(WIDTH // (max(map(len, items)) + 3), 1)
    rows = (", ".join(items[at : at + each_line]) for at in range(0, len(items), each_line))
    return "[\n" + "".join(f"    {row},\n" for row in rows) + "]"
