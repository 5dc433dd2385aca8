"""Values as they would be typed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from slewbench.hw.addresses import redacted


def inline_toml(value: Any) -> str:
    """A value as one line of TOML."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}={inline_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inline_toml, value)) + "]"
    value = redacted(str(value)) if isinstance(value, str | Path) else value
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()
