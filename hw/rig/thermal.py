"""The `[camera.thermal]` table. The values are assumed, after small uncooled cameras."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from slewbench.tracker.settings import AnyCase, Settings


class ThermalSettings(Settings):
    bits: Literal[8, 16] = Field(
        8, description="8 with automatic gain, or 16 in hundredths of a kelvin without it."
    )
    polarity: Annotated[Literal["white-hot", "black-hot"], AnyCase] = Field(
        "white-hot", description="Black-hot counts down from the largest value."
    )
    noise_k: float = Field(
        0.05, ge=0, le=10, description="Standard deviation from frame to frame (NETD)."
    )
    pixel_pattern_k: float = Field(
        0.04, ge=0, le=10, description="Standard deviation of each pixel's fixed offset."
    )
    column_pattern_k: float = Field(
        0.04, ge=0, le=10, description="Standard deviation of each column's fixed offset."
    )
    dead_fraction: float = Field(
        0.0002, ge=0, le=0.05, description="Share of the pixels that are stuck black or white."
    )
    gain_settle_s: float = Field(
        0.5, ge=0, le=1e6, description="Time constant of the automatic gain."
    )
    min_span_k: float = Field(
        8.0, ge=0.1, le=200, description="The gain spreads at least this much over the 8 bits."
    )
    shutter_every_s: float = Field(
        60.0, ge=0.1, le=1e6, description="How often the shutter closes to recalibrate."
    )
    shutter_s: float = Field(
        0.4, ge=0, le=10, description="How long it repeats one picture then. 0 is never."
    )

    @model_validator(mode="after")
    def _shutter_opens(self) -> Self:
        if self.shutter_s >= self.shutter_every_s:
            raise ValueError("the shutter never opens; make shutter_s less than shutter_every_s.")
        return self
