"""The simulated camera: when each frame is exposed and delivered, and what is in it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from slewbench.hw.rig import CameraSettings
from slewbench.sim.chance import stream
from slewbench.sim.render.sensor import Sensor
from slewbench.sim.render.view import Optics
from slewbench.sim.truth import Aim, Scene, Truth
from slewbench.tracker.types import Bounds, Image, YawPitch

MIN_RATE_SPAN_S = 0.004
"""The head's rate is taken over at least this long, so that single microsteps do not swamp it."""


class Delivery(NamedTuple):
    number: int
    exposed_at_s: float
    arrives_at_s: float


class SimCamera:
    def __init__(
        self,
        truth: CameraSettings,
        scene: Scene,
        angles_at: Callable[[float], YawPitch],
        seed: int,
    ) -> None:
        self._truth = truth
        self._scene = scene
        self._angles_at = angles_at
        self._sensor = Sensor(truth, seed)
        self._jitter = stream(seed, "camera jitter")
        self._open_s = max(Optics(truth).open_s, MIN_RATE_SPAN_S)

    def deliveries(self, frame_count: int) -> Iterator[Delivery]:
        """Frames never overtake each other, or arrive before the middle of their exposure."""
        arrives_at_s = 0.0
        for number in range(frame_count):
            exposed_at_s = number / self._truth.fps
            latency_s = self._jitter.normal(self._truth.latency_s, self._truth.jitter_s)
            arrives_at_s = max(arrives_at_s, exposed_at_s + max(latency_s, 0.0))
            yield Delivery(number, exposed_at_s, arrives_at_s)

    def expose(self, number: int, t_s: float) -> tuple[Truth, Callable[[Bounds], Image]]:
        """A frame's truth, and a function that draws any part of the frame."""
        before, after = (self._angles_at(t_s + side * self._open_s) for side in (-0.5, 0.5))
        rates = YawPitch(
            (after.yaw - before.yaw) / self._open_s, (after.pitch - before.pitch) / self._open_s
        )
        shot = self._scene.shoot(t_s, Aim(self._angles_at(t_s), rates))
        return shot.truth, partial(self._sensor.picture, shot, number)
