"""The rig file. Rate, ranges and torque are the turntable's specification; the rest is assumed."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from slewbench.hw.thermal import ThermalSettings
from slewbench.tracker.lens import Lens
from slewbench.tracker.loss import LossSettings
from slewbench.tracker.settings import AnyCase, Settings
from slewbench.tracker.types import Limits

DEFAULT_TRACKER = "fusion"
DEFAULT_CONTROLLER = "predictive"
SIM = "sim"
USUAL_BAUD = {"pelco-d": 9600, "visca": 9600}
MAX_SIDE_PX = 4096
MAX_STEP_RATE_HZ = 1e6
SAME_MODE_FPS_SHARE = 0.12
Side = Annotated[int, Field(ge=32, le=MAX_SIDE_PX)]
Angle = Annotated[float, Field(ge=-170, le=170)]


def _connection(value: Any) -> Any:
    """A device's index as text, and `sim` in any case."""
    if type(value) is int:
        return str(value)
    return SIM if isinstance(value, str) and value.strip().lower() == SIM else value


Connection = BeforeValidator(_connection)


class CameraSettings(Settings):
    source: Annotated[str, Connection] = Field(
        SIM, description="`sim`, a device's index or path, a stream's URL, or a video file."
    )
    backend: Annotated[
        Literal["any", "v4l2", "msmf", "dshow", "avfoundation", "ffmpeg", "gstreamer"], AnyCase
    ] = Field("any", description="OpenCV's capture backend, for a physical camera.")
    sensor: Annotated[Literal["colour", "grey", "thermal"], AnyCase] = Field(
        "colour", description="BGR frames, or one channel of light or of temperature."
    )
    size_px: tuple[Side, Side] = Field((640, 480), description="Width and height, 32 to 4096.")
    fps: float = Field(50.0, ge=1, le=500, description="Frames a second.")
    hfov_deg: float = Field(
        24.0, ge=1, le=120, description="Horizontal field of view, before distortion."
    )
    distortion_k1: float = Field(
        0.0, ge=-5, le=5, description="Radial distortion, as OpenCV's k1. Negative is barrel."
    )
    flip: Annotated[Literal["none", "horizontal", "vertical"], AnyCase] = Field(
        "none", description="The picture is a mirror image, left to right or top to bottom."
    )
    roll_deg: float = Field(
        0.0, ge=-180, le=180, description="The picture is turned clockwise; 180 is upside down."
    )
    latency_s: float = Field(0.04, ge=0, le=2, description="Middle of the exposure to delivery.")
    jitter_s: float = Field(0.002, ge=0, le=0.2, description="Standard deviation of the latency.")
    exposure_s: float = Field(
        0.008, ge=0, le=1, description="Shutter time; a frame period is the most that applies."
    )
    readout_s: float = Field(
        0.01, ge=0, le=1, description="Rolling shutter, top row to bottom; likewise. 0 is global."
    )
    noise_levels: float = Field(
        2.0, ge=0, le=50, description="Standard deviation of the noise at mid grey, of 255."
    )
    height_m: float = Field(1.2, ge=0.05, le=100, description="The lens above the floor.")
    thermal: ThermalSettings = ThermalSettings()

    @property
    def lens(self) -> Lens:
        return Lens(self.size_px, self.hfov_deg, self.distortion_k1, self.roll_deg, self.flip)

    @model_validator(mode="after")
    def _lens_does_not_fold(self) -> Self:
        least_k1 = -0.12 / self.lens.corner_r**2
        if self.distortion_k1 < least_k1:
            raise ValueError(
                f"distortion_k1 folds the corners of this picture; keep it above {least_k1:.3f}."
            )
        return self


class PotentiometerSettings(Settings):
    fitted: bool = Field(True, description="Without one, a head must be told its angles: `--at`.")
    span_deg: float = Field(
        330.0, ge=10, le=3600, description="Electrical travel; its middle is the axis's zero."
    )
    linearity: float = Field(
        0.01, ge=0, le=0.05, description="The largest error, as a share of the span."
    )
    adc_bits: int = Field(10, ge=6, le=16, description="Resolution of the converter.")
    noise_counts: float = Field(
        1.0, ge=0, le=100, description="Standard deviation of one sample; a reading averages 16."
    )
    reversed: bool = Field(False, description="The voltage falls as the angle grows.")
    curve_deg: tuple[tuple[float, float], ...] = Field(
        (), max_length=1000, description="Measured pairs of an angle and what is read there."
    )
    curve_error_deg: float = Field(
        0.1, ge=0, le=20, description="The largest error left where the curve applies."
    )

    @field_validator("curve_deg")
    @classmethod
    def _rises(cls, curve: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
        if len(curve) == 1 or any(a[0] >= b[0] or a[1] >= b[1] for a, b in pairwise(curve)):
            raise ValueError("give two pairs or more, each with both values above the last pair's.")
        return curve

    @property
    def count_deg(self) -> float:
        return self.span_deg / (1 << self.adc_bits)


class AxisSettings(Settings):
    range_deg: tuple[Angle, Angle] = Field(
        (-80.0, 80.0), description="The soft limits, which the guard enforces."
    )
    overtravel_deg: float = Field(
        5.0, ge=0, le=360, description="How far beyond the range the mechanical stops lie."
    )
    max_rate_deg_s: float = Field(10.0, ge=0.01, le=1000, description="Top speed.")
    max_accel_deg_s2: float = Field(60.0, ge=0.1, le=10_000, description="The ramp's slope.")
    backlash_deg: float = Field(0.05, ge=0, le=10, description="Total play at the output shaft.")
    reversed: bool = Field(False, description="Positive steps turn the axis left, or down.")
    full_step_deg: float = Field(1.8, ge=0.1, le=30, description="One full step of the motor.")
    microsteps: int = Field(16, ge=1, le=256, description="Microsteps in a full step.")
    gear_ratio: float = Field(9.0, ge=0.5, le=1000, description="Motor turns for one of the axis.")
    torque_nm: float = Field(2.0, gt=0, le=1e4, description="Holding torque at the output shaft.")
    inertia_kg_m2: float = Field(0.02, gt=0, le=1e4, description="Of the load, about the axis.")
    imbalance_nm: float = Field(
        0.0, ge=-1e4, le=1e4, description="A steady torque pulling left, or down."
    )
    friction_nm: float = Field(0.05, ge=0, le=1e4, description="Dry friction at the output shaft.")
    speeds_deg_s: tuple[Annotated[float, Field(gt=0, le=1000)], ...] = Field(
        (),
        max_length=256,
        description="The speed of each index, on a head that takes indices. Default: assumed.",
    )
    max_disagreement_deg: float = Field(
        1.3, ge=0.1, le=10, description="Feedback may contradict the motor by this before a stop."
    )
    potentiometer: PotentiometerSettings = PotentiometerSettings()

    @property
    def steps_per_deg(self) -> float:
        """Microsteps for one degree of the axis; negative when it is reversed."""
        return (-1 if self.reversed else 1) * self.microsteps * self.gear_ratio / self.full_step_deg

    @property
    def limits(self) -> Limits:
        return Limits(*self.range_deg, self.max_rate_deg_s, self.max_accel_deg_s2)

    @field_validator("speeds_deg_s")
    @classmethod
    def _rises(cls, speeds: tuple[float, ...]) -> tuple[float, ...]:
        if list(speeds) != sorted(speeds):
            raise ValueError("give the slowest first, and none slower than the one before.")
        return speeds

    @field_validator("range_deg")
    @classmethod
    def _ascends(cls, range_deg: tuple[float, float]) -> tuple[float, float]:
        if range_deg[0] >= range_deg[1]:
            raise ValueError("put the lower limit first, as in [-80, 80].")
        return range_deg

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if max(map(abs, self.range_deg)) >= self.potentiometer.span_deg / 2:
            raise ValueError("range_deg passes the potentiometer's ends; raise its span_deg.")
        if abs(self.steps_per_deg) * self.max_rate_deg_s > MAX_STEP_RATE_HZ:
            raise ValueError("top speed needs over a million steps a second; lower microsteps.")
        return self


class PitchSettings(AxisSettings):
    range_deg: tuple[Angle, Angle] = Field(
        (-20.0, 20.0), description="The soft limits, which the guard enforces."
    )


class TurntableSettings(Settings):
    port: Annotated[str, Connection] = Field(
        SIM, description="`sim`, COM3, a device's path, or any pyserial URL."
    )
    protocol: str = Field("native", description="A name from `slewbench list`, or file.py:Name.")
    baud: int = Field(
        115_200, ge=1200, le=4_000_000, description="8N1. The default is the protocol's usual one."
    )
    device: Annotated[Literal["model", "firmware"], AnyCase] = Field(
        "model", description="When simulated: a model, or the real `native` firmware under simavr."
    )
    options: dict[str, Any] = Field({}, description="The protocol's own settings.")
    extra_delay_s: float = Field(
        0.0,
        ge=0,
        le=1,
        description="From a command to its effect, beyond the protocol's own delay.",
    )
    watchdog: bool | None = Field(
        None, description="It stops by itself when commands cease. Default: as its protocol does."
    )
    swapped_motors: bool = Field(False, description="Each motor is on the other's connector.")
    swapped_potentiometers: bool = Field(False, description="Likewise the potentiometers.")
    yaw: AxisSettings = AxisSettings()
    pitch: PitchSettings = PitchSettings()

    @model_validator(mode="before")
    @classmethod
    def _usual_baud(cls, table: Any) -> Any:
        protocol = str(table.get("protocol")).lower() if isinstance(table, dict) else None
        return {"baud": USUAL_BAUD[protocol]} | table if protocol in USUAL_BAUD else table

    @property
    def axes(self) -> tuple[AxisSettings, AxisSettings]:
        return self.yaw, self.pitch

    @property
    def limits(self) -> tuple[Limits, Limits]:
        return self.yaw.limits, self.pitch.limits

    @property
    def byte_s(self) -> float:
        return 10 / self.baud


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
