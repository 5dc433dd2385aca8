"""A baseline file: each scenario's metrics, seed by seed, as they were when last approved."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from slewbench.hw.settings.host import Schedule
from slewbench.scenarios.layers import read_layer
from slewbench.scenarios.repeat_command import toml_text
from slewbench.scenarios.schema import METRICS
from slewbench.tracker.core.errors import InputError, suggest
from slewbench.tracker.core.settings import AnyCase, Settings, parse

BASELINE = "baseline.toml"
BUNDLED_BASELINE = Path(__file__).with_name(BASELINE)
MAX_SEEDS = 100
DECIMALS = 4
Metrics = Mapping[str, float | None]
_Value = Annotated[float, Field(allow_inf_nan=True)]
_HEADER = """\
# Written by `slewbench suite --update-baseline`. Commit it, and review its changes.
# Each metric has one value for each seed; nan means not measured.
"""


class Entry(Settings):
    """One scenario's approved results."""

    fingerprint: Annotated[str, AnyCase] = Field(
        description="A hash of the keys that the scenario sets, and of the files that it names."
    )
    truth_source: Annotated[str, AnyCase] = Field(
        description="Runs whose truth came from elsewhere are never compared with these."
    )
    tracker: str = Field(description="A built-in one is used again unless another is named.")
    controller: str = Field(description="Likewise.")
    network: str = Field("", description="The tracker's network: its kind and checksums.")
    version: str = Field("0.1.0", description="Of the slewbench that made it.")
    options: str = Field("", description="The --rig and --set that were given, as a reminder.")
    seeds: tuple[Annotated[int, Field(ge=0, lt=1 << 63)], ...] = Field(
        min_length=1, max_length=MAX_SEEDS, description="The seeds that were run."
    )
    compute_s: dict[Annotated[str, Field(pattern=r"^\d+$")], Schedule] = Field(
        {}, description="By seed, the compute times that were charged, where they were measured."
    )
    metrics: dict[str, tuple[_Value, ...]] = Field(
        min_length=1, description="For each metric, a value for each seed; nan if not measured."
    )

    @model_validator(mode="after")
    def _one_value_a_seed(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("a seed is listed twice; remove one, with its values.")
        for name, values in self.metrics.items():
            if name not in METRICS:
                raise ValueError(f"'{name}' is not a metric. {suggest(name, METRICS)}")
            if len(values) != len(self.seeds):
                raise ValueError(
                    f"{name} has {len(values)} values for {len(self.seeds)} seeds; give one each."
                )
            if any(abs(value) > 1e15 for value in values):
                raise ValueError(f"{name} holds a value that is too large; restore the file.")
        return self

    @property
    def by_seed(self) -> dict[int, Metrics]:
        return {
            seed: {
                name: None if math.isnan(values[index]) else values[index]
                for name, values in self.metrics.items()
            }
            for index, seed in enumerate(self.seeds)
        }


class Baseline(Settings):
    """A baseline file."""

    format: Literal[1] = Field(description="The version of the file's layout.")
    scenarios: dict[str, Entry] = Field(description="By name, in lower case.")


def as_columns(by_seed: Mapping[int, Metrics]) -> dict[str, tuple[float, ...]]:
    """Metrics as an entry stores them."""
    return {
        name: tuple(
            math.nan if (value := metrics.get(name)) is None else round(value, DECIMALS) + 0.0
            for metrics in by_seed.values()
        )
        for name in METRICS
    }


def read_baseline(path: Path) -> dict[str, Entry]:
    layer = read_layer(path)
    if isinstance(found := layer.table.get("format"), int) and found > 1:
        raise InputError(f"{path}: has format {found}, from a later slewbench. Upgrade this one.")
    if "scenarios" not in layer.table:
        raise InputError(f"{path}: is not a baseline; it has no [scenarios]. Name another file.")
    return parse(Baseline, layer.table, layer.name).scenarios


def baseline_text(entries: Mapping[str, Entry]) -> str:
    """A line for each metric, so that a change reads well in a diff."""
    tables = {name: entries[name].model_dump(exclude_defaults=True) for name in sorted(entries)}
    return _HEADER + "format = 1\n\n" + toml_text(tables, "scenarios")
