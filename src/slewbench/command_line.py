"""The command that repeats a run."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slewbench.scenarios.inline import inline_toml


def repeat_command(
    scenario: str | Path | None,
    flags: Mapping[str, Any],
    overrides: Mapping[str, Any],
    command: str = "run",
) -> str:
    words = ["slewbench", command, *([] if scenario is None else [str(scenario)])]
    for flag, value in flags.items():
        words += [f"--{flag}", str(value)] * (value is not None)
    for key, value in overrides.items():
        words += [] if value is None else ["--set", f"{key}={inline_toml(value)}"]
    return shlex.join(words)
