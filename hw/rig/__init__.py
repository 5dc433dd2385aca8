"""The rig file. Its larger tables have a module each."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from slewbench.hw.rig.bench import AcceptanceSettings, CalibrationSettings
from slewbench.hw.rig.camera import MAX_SIDE_PX, CameraSettings
from slewbench.hw.rig.connection import SIM
from slewbench.hw.rig.thermal import ThermalSettings
from slewbench.hw.rig.turntable import (
    MAX_STEP_RATE_HZ,
    AxisSettings,
    PotentiometerSettings,
    TurntableSettings,
)
from slewbench.tracker.loss import LossSettings
from slewbench.tracker.settings import Settings

__all__ = [
    "DEFAULT_CONTROLLER",
    "DEFAULT_TRACKER",
    "MAX_SIDE_PX",
    "MAX_STEP_RATE_HZ",
    "SIM",
    "AxisSettings",
    "CameraSettings",
    "Choice",
    "PotentiometerSettings",
    "Rig",
    "ThermalSettings",
    "TurntableSettings",
]
DEFAULT_TRACKER = "fusion"
DEFAULT_CONTROLLER = "predictive"


class HostSettings(Settings):
    compute_s: float = Field(
        0.002, ge=0, le=5, description="Simulated time from a frame's arrival to its command."
    )
    give_up_s: float = Field(
        5.0, ge=0.5, le=3600, description="How long a camera or link may be down before a run ends."
    )
    video_budget_mb: float = Field(
        2000.0, ge=0, description="Recording of a physical camera stops at this size; 0 is none."
    )


class Choice(Settings):
    """A tracker or controller by name. Every other key is one of its own settings."""

    model_config = ConfigDict(extra="allow")
    name: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class TrackerChoice(Choice):
    name: str = Field(DEFAULT_TRACKER, description="Further keys are the tracker's settings.")


class ControllerChoice(Choice):
    name: str = Field(DEFAULT_CONTROLLER, description="Further keys are the controller's settings.")


class Rig(Settings):
    format: Literal[1] = Field(1, description="The version of the file's layout.")
    camera: CameraSettings = CameraSettings()
    turntable: TurntableSettings = TurntableSettings()
    host: HostSettings = HostSettings()
    tracker: TrackerChoice = TrackerChoice()
    controller: ControllerChoice = ControllerChoice()
    loss: LossSettings = LossSettings()
    acceptance: AcceptanceSettings = AcceptanceSettings()
    calibration: CalibrationSettings = CalibrationSettings()
