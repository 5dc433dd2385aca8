"""The tables that `calibrate` writes and `accept` reads."""

from typing import Annotated

from pydantic import Field

from slewbench.hw.rig.camera import CameraSettings, Side
from slewbench.tracker.settings import Settings

SAME_MODE_FPS_SHARE = 0.12


class CalibrationSettings(Settings):
    size_px: tuple[Side, Side] | None = Field(
        None, description="The picture's size when `calibrate` measured the camera."
    )
    fps: float | None = Field(None, ge=1, le=500, description="Its frame rate then.")
    uncertainty: dict[str, Annotated[float, Field(ge=0)]] = Field(
        {},
        description='One standard deviation of each measured key, as "camera.latency_s" = 0.001.',
    )

    def staleness(self, camera: CameraSettings) -> list[str]:
        """A warning, if this is not the mode that was measured."""
        size_px, fps = self.size_px or camera.size_px, self.fps or camera.fps
        if size_px == camera.size_px and abs(camera.fps / fps - 1) <= SAME_MODE_FPS_SHARE:
            return []
        return [
            "The calibration is stale: it was made at {}×{} and {:g} frames/s, and the camera now "
            "gives {}×{} at {:g}. Its field of view and delay may differ. Run `slewbench "
            "calibrate` again.".format(*size_px, fps, *camera.size_px, camera.fps)
        ]


class AcceptanceSettings(Settings):
    """What `accept` allows, beside the values in the rest of the file."""

    rate_share: float = Field(0.95, gt=0, le=1, description="Of each top rate, and of `fps`.")
    accel_share: float = Field(0.85, gt=0, le=1, description="Of each acceleration.")
    excess_share: float = Field(0.1, ge=0, le=10, description="More backlash or delay than stated.")
    range_margin_deg: float = Field(
        1.5, ge=0, le=90, description="Short of a limit, beyond what the guard keeps clear."
    )
    overshoot_deg: float = Field(0.2, ge=0, le=10, description="Past the end of a step.")
    settle_band_deg: float = Field(0.1, gt=0, le=2, description="A step has settled within this.")
    repeatability_deg: float = Field(0.1, gt=0, le=10, description="Spread of returns to a place.")
    watchdog_s: float = Field(0.5, gt=0, le=1.5, description="Turning on, once commands cease.")
    waive: tuple[Annotated[str, Field(min_length=3)], ...] = Field(
        (), description="Rows whose names hold any of these are shown and not required."
    )
