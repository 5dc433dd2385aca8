"""What a user can set in `fusion`."""

from typing import Self

from pydantic import Field, model_validator

from slewbench.tracker.core.settings import Settings


class FusionSettings(Settings):
    """The settings of `fusion`."""

    hidden_below: float = Field(
        0.3, ge=0, le=1, description="With less confidence the box coasts and nothing is learned."
    )
    tracking_above: float = Field(
        0.55, ge=0, le=1, description="With less confidence the state is `occluded`."
    )
    found_above: float = Field(
        0.95,
        ge=0,
        le=3,
        description="The score at which a search accepts a place. Higher is slower and safer.",
    )
    coast_s: float = Field(
        1.5,
        gt=0,
        le=60,
        description="How long a hidden object is `occluded`, its box slowing, before it is `lost`.",
    )
    learning: float = Field(
        1.0, ge=0, le=3, description="Scales how fast the object's appearance is learned."
    )
    search: bool = Field(True, description="Look over the whole picture for a hidden object.")
    glance: bool = Field(
        True,
        description="While tracking is steady, follow two frames in three by the template alone.",
    )
    resize: bool = Field(True, description="Follow the object's size, shape and angle.")
    rotate: bool = Field(True, description="Follow an object that turns in the picture's plane.")

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.hidden_below >= self.tracking_above:
            raise ValueError("hidden_below is not below tracking_above; lower it.")
        return self
