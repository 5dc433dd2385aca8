"""The simulated world of a set-up: its scene, and where the head starts."""

import math
from collections.abc import Callable
from pathlib import Path

from slewbench.scenarios.loader import Setup
from slewbench.sim.media.annotations import AnnotatedClip
from slewbench.sim.render.sensor import Sensor
from slewbench.sim.scenes.footage import FootageScene
from slewbench.sim.scenes.rendered import RenderedScene
from slewbench.sim.scenes.rolled import RolledScene, upright
from slewbench.sim.truth import Aim, Scene
from slewbench.sim.world.demands import shortfalls
from slewbench.sim.world.path import Drive
from slewbench.sim.world.settings import Prop
from slewbench.tracker.core.pixels import MIN_BOX_PX
from slewbench.tracker.core.types import STILL, Array, YawPitch, clamp

STARTS_HIDDEN = (
    "Over a quarter of the object is out of sight in the first picture, so the first box is a poor "
    "one. Start it in the clear."
)
LEAST_FIRST_VISIBLE = 0.75


class World:
    """Builds a set-up's scene, aims the head at it, and notes what the rig cannot follow."""

    def __init__(self, setup: Setup, aimed: bool = True) -> None:
        """Unless `aimed` at the object, the head starts at `start.offset_deg`."""
        scenario, camera = setup.scenario, upright(setup.truth.camera)
        self._camera = setup.truth.camera
        self.start_zoom = min(scenario.start.zoom, camera.max_zoom)
        self.no_first_box: str | None = None
        """Why the truth cannot stand for the operator's first box, if it cannot."""
        self.scene: Scene
        self._rendered: RenderedScene | None = None
        self.legs: Callable[[float], list[tuple[Array, Array]]]
        """Times and the bearings to follow, until a time: one pair between each two handovers."""
        self.props: list[Prop] = []
        self.drive: Drive | None = None
        if scenario.followed is not None:
            self.scene = self._rendered = rendered = RenderedScene(
                scenario.followed,
                scenario.scene,
                camera,
                scenario.seed,
                scenario.duration_s,
                scenario.handovers,
            )
            self.props, self.drive, self.truth_source = rendered.props, rendered.drive, "simulator"
            self.duration_s = rendered.duration_s
            self.legs = rendered.legs
        else:
            clip = AnnotatedClip(Path(str(scenario.scene.footage)))
            self.scene = footage = FootageScene(clip, scenario.scene, camera)
            self.truth_source = "annotations"
            self.duration_s = min(scenario.duration_s or math.inf, self.scene.duration_s)
            self.legs = lambda duration_s: [footage.bearings(duration_s)]
        if camera is not self._camera:
            self.scene = RolledScene(self.scene, self._camera)
        self.frame_count = max(math.ceil(self.duration_s * camera.fps - 1e-6), 1)
        self.start_deg, visible_fraction = YawPitch(*scenario.start.offset_deg), 1.0
        if aimed:
            self.start_deg, visible_fraction = self._aimed_at_the_object(setup)
        limits = setup.truth.turntable.limits
        self.notes = [
            note for leg in self.legs(self.duration_s) for note in shortfalls(*leg, limits)
        ]
        self.notes += [
            f"The run ends before the handover at {each.at_s:g} s."
            for each in scenario.handovers
            if each.at_s >= self.duration_s
        ]
        if self.drive and visible_fraction < LEAST_FIRST_VISIBLE and not self.no_first_box:
            self.notes.append(STARTS_HIDDEN)
        if self.duration_s < (scenario.duration_s or 0):
            self.notes.append(f"The footage ends at {self.duration_s:.1f} s, and the run with it.")

    def car_deg(self, t_s: float, head_deg: YawPitch) -> YawPitch | None:
        """The object's true bearing, for logs. None for footage, which only plays forwards."""
        return self.scene.shoot(t_s, Aim(head_deg, STILL)).truth.car_deg if self.drive else None

    def warm_up(self) -> None:
        """Compile the renderer's kernels, with the object at the picture's edge and centre.

        It is for a run in real time, whose frames may not be held up.
        """
        for aside_deg in (self._camera.hfov_deg / 2, 0.0):
            self.draw_aside(aside_deg)
        if self._rendered and self._camera.max_zoom > 1:
            for zoom in self.start_zoom, self._camera.max_zoom:
                self.draw_aside(0.0, zoom)
            self._rendered.octaves.in_real_time = True

    def draw_aside(self, yaw_deg: float, zoom: float = 1.0) -> None:
        """Draw a picture that nobody gets, from so far to the right of the head's start."""
        aim = Aim(self.start_deg._replace(yaw=self.start_deg.yaw + yaw_deg), STILL, zoom)
        sensor = Sensor(self._camera, 0)
        sensor.picture(self.scene.shoot(0.0, aim), 0, sensor.whole)

    def _aimed_at_the_object(self, setup: Setup) -> tuple[YawPitch, float]:
        """Where the head starts, and how much of the object it then sees."""
        limits, offset_deg = setup.truth.turntable.limits, setup.scenario.start.offset_deg
        rough_deg = self.scene.first_bearing_deg
        car_deg = self.scene.shoot(0.0, Aim(rough_deg, STILL)).truth.car_deg or rough_deg
        start_deg = YawPitch._make(
            clamp(angle + offset, axis.low_deg, axis.high_deg)
            for angle, offset, axis in zip(car_deg, offset_deg, limits, strict=True)
        )
        first = self.scene.shoot(0.0, Aim(start_deg, STILL, self.start_zoom)).truth
        box = first.box
        if box is None or min(box.clipped(*setup.truth.camera.size_px)[2:]) < 2 * MIN_BOX_PX:
            self.no_first_box = (
                f"{setup.name}: the {setup.scenario.noun} is not in the first picture. It is at "
                f"yaw {car_deg.yaw:.1f}°, pitch {car_deg.pitch:.1f}°, and the head starts at "
                f"{start_deg.yaw:.1f}°, {start_deg.pitch:.1f}°. Start it where the head can "
                "see it, at least 2 pixels across, or reduce start.offset_deg."
            )
        return start_deg, first.visible_fraction
