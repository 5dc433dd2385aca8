"""The scenario file, composed of the settings that each layer owns."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from slewbench.scenarios.layers import leaves
from slewbench.scenarios.metric_names import METRICS
from slewbench.sim.faults import ScheduledFault
from slewbench.sim.world.settings import MAX_DURATION_S, CarSettings, SceneSettings, StartSettings
from slewbench.tracker.errors import Cause, suggest
from slewbench.tracker.settings import AnyCase, Settings

MAX_RANGES = 50
WORDS_ONLY = ("title", "expected_failure", "format", "ranges")
"""The keys that have no effect on a run."""


class Limit(Settings):
    min: float | None = Field(None, description="The least value that passes.")
    max: float | None = Field(None, description="The greatest value that passes.")

    @model_validator(mode="after")
    def _can_be_met_and_missed(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("sets no limit; write { max = 0.4 } or { min = 0.9 }.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max; swap them.")
        return self


class Scenario(Settings):
    """Everything in a scenario file but its `[rig]` and `[truth]` tables."""

    format: Literal[1] = Field(1, description="The version of the file's layout.")
    title: str = Field("", max_length=500, description="The situation. Default: the file's name.")
    duration_s: float | None = Field(
        None,
        gt=0,
        le=MAX_DURATION_S,
        description="Default: the drive, one lap of a loop, the footage, or 5 s for a parked car.",
    )
    seed: int = Field(1, ge=0, lt=1 << 63, description="Fixes all noise and clutter.")
    car: CarSettings | None = None
    scene: SceneSettings = SceneSettings()
    start: StartSettings = StartSettings()
    faults: tuple[ScheduledFault, ...] = Field((), max_length=1000)
    safe_stop: Annotated[Cause, AnyCase] | None = Field(
        None, description="The run passes only if the rig is stopped for this cause."
    )
    expect: dict[str, Limit] = Field({}, description="Limits on metrics, as name = { max = 0.4 }.")
    expected_failure: str | None = Field(
        None,
        min_length=1,
        max_length=500,
        description="Why the expectations cannot be met yet. A suite then tolerates the miss.",
    )
    ranges: dict[str, tuple[float, float]] = Field(
        {},
        max_length=MAX_RANGES,
        description='What `falsify` may vary, as "car.speed_m_s" = [0.3, 0.9]. A run ignores it.',
    )

    @field_validator("ranges", mode="before")
    @classmethod
    def _dotted_keys(cls, ranges: object) -> object:
        """Without quotes, TOML makes a dotted key into tables within tables."""
        if isinstance(ranges, dict):
            return {".".join(keys): ends for keys, ends in leaves(ranges)}
        return ranges

    @field_validator("expect", mode="before")
    @classmethod
    def _known_metrics(cls, expect: object) -> object:
        for name, limit in expect.items() if isinstance(expect, dict) else ():
            if name not in METRICS:
                raise ValueError(f"'{name}' is not a metric. {suggest(name, METRICS)}")
            if not isinstance(limit, dict | Limit):
                raise ValueError(f"say which way the limit goes: {name} = {{ max = ... }} or min.")
        return expect

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if self.car is not None and self.scene.footage is not None:
            raise ValueError("scene.footage replaces the car; remove one of them.")
        return self
