"""The command that repeats a run."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from slewbench.hw.addresses import redacted


def repeat_command(
    scenario: str | Path | None, flags: Mapping[str, Any], overrides: Mapping[str, Any]
) -> str:
    words = ["slewbench", "run", *([] if scenario is None else [str(scenario)])]
    for flag, value in flags.items():
        words += [f"--{flag}", str(value)] * (value is not None)
    for key, value in overrides.items():
        words += [] if value is None else ["--set", f"{key}={_inline(value)}"]
    return shlex.join(words)


def _inline(value: Any) -> str:
    """A value as one line of TOML."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}={_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    value = redacted(str(value)) if isinstance(value, str | Path) else value
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()
