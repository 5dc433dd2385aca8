"""The user's rig file again, comments and all, with another `[controller]` table."""

import os
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from slewbench.hw.addresses import redacted
from slewbench.scenarios.trust import CODE, CONNECTIONS
from slewbench.tuning.course import Options


def tuned_rig(
    original: Path | None, home: Path, controller: str, options: Options, comment: str
) -> tomlkit.TOMLDocument:
    """`home` is the new file's folder, from which plug-ins must still be found."""
    document = tomlkit.parse(original.read_text(encoding="utf-8-sig") if original else "")
    for key in [key for key in document if key.lower() == "controller"]:
        del document[key]
    for table, key in _entries(document, CODE):
        table[key] = _seen_from(home, table[key], original.parent if original else Path())
    tuned = tomlkit.table()
    tuned.add(tomlkit.comment(comment))
    tuned.update({"name": _seen_from(home, controller, Path()), **options})
    document.add("controller", tuned)
    return document


def remove_passwords(document: tomlkit.TOMLDocument) -> bool:
    """Whether there were any."""
    found = False
    for table, key in _entries(document, CONNECTIONS):
        if (safe := redacted(table[key])) != table[key]:
            table[key], found = safe, True
    return found


def _entries(
    document: tomlkit.TOMLDocument, paths: tuple[tuple[str, str], ...]
) -> Iterator[tuple[MutableMapping[str, Any], str]]:
    """The table and the key, as they are spelt, of each path that holds text."""
    for name, table in document.items():
        for key in list(table) if isinstance(table, MutableMapping) else ():
            if (name.lower(), key.lower()) in paths and isinstance(table[key], str):
                yield table, key


def _seen_from(home: Path, name: str, folder: Path) -> str:
    file, _, attribute = name.rpartition(":")
    if not file.endswith(".py"):
        return name
    path = (folder / file).resolve()
    if path.anchor == home.resolve().anchor:  # Windows has no relative path to another drive
        path = Path(os.path.relpath(path, home.resolve()))
    return f"{path.as_posix()}:{attribute}"
