"""The physical turntable, whichever electronics drive it."""

from slewbench.hw.rig import TurntableSettings
from slewbench.sim.chance import stream
from slewbench.sim.turntable.mechanics import StepperAxis
from slewbench.sim.turntable.potentiometer import Potentiometer
from slewbench.tracker.types import AXES, YawPitch


class Turntable:
    def __init__(
        self, truth: TurntableSettings, angles_deg: YawPitch, now_s: float, seed: int
    ) -> None:
        self.settings = truth
        self.eeprom: dict[int, float] = {}
        """What its electronics keep through a restart."""
        self.axes = [
            StepperAxis(axis, angle_deg, now_s)
            for axis, angle_deg in zip(truth.axes, angles_deg, strict=True)
        ]
        self.potentiometers = [
            Potentiometer(axis.potentiometer, stream(seed, f"{name} potentiometer"))
            for name, axis in zip(AXES, truth.axes, strict=True)
        ]

    def angles_deg(self, t_s: float) -> YawPitch:
        yaw, pitch = self.axes
        return YawPitch(yaw.angle_deg(t_s), pitch.angle_deg(t_s))

    def lost_steps(self, t_s: float) -> int:
        yaw, pitch = self.axes
        return yaw.lost_steps(t_s) + pitch.lost_steps(t_s)
