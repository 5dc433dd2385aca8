import numpy as np
import pytest

from slewbench.hw.settings.rig import CameraSettings
from slewbench.sim.faults import ScheduledFault
from slewbench.sim.scenes.camera import Delivery, SimCamera
from slewbench.sim.scenes.rendered import RenderedScene
from slewbench.sim.world.object_settings import CarSettings
from slewbench.sim.world.settings import SceneSettings
from slewbench.tracker.core.types import Bounds, YawPitch

WHOLE = Bounds(0, 0, 320, 240)
MARKED = {"overlay": ("clock", "label", "crosshair"), "dirt_spots": 12}


def frames(freeze=None, **keys):
    """Three frames, 0.1 s and 1° apart."""
    settings = CameraSettings(size_px=WHOLE[2:], **keys)
    scene = RenderedScene(CarSettings(waypoints_m=((0.0, 6.0),)), SceneSettings(), settings, 1)
    faults = [] if freeze is None else [ScheduledFault(kind="frozen-frames", **freeze)]
    camera = SimCamera(settings, scene, lambda t_s: YawPitch(10 * t_s, -10.0), 1, faults)
    return [camera.expose(Delivery(5 * n, n / 10, n / 10, bool(faults)))[1] for n in range(3)]


@pytest.mark.parametrize("sensor", ["colour", "grey", "thermal"])
@pytest.mark.parametrize("freeze", [None, {"noise_levels": 2.0, "quality": 60}])
def test_a_windows_pixels_are_the_whole_frames(sensor, freeze):
    draw = frames(freeze, sensor=sensor, **MARKED)[2]
    for part in (Bounds(37, 9, 171, 133), Bounds(250, 201, 320, 240), Bounds(0, 0, 5, 7)):
        assert np.array_equal(part.crop(draw(part)), part.crop(draw(WHOLE)))


def test_dirt_keeps_its_place_while_the_scene_moves():
    dirty, clean = frames(dirt_spots=6, noise_levels=0), frames(noise_levels=0)
    first, last = ((dirty[n](WHOLE) != clean[n](WHOLE)).any(axis=2) for n in (0, 2))
    assert 0.005 < first.mean() < 0.2
    assert (first & last).sum() > 0.85 * (first | last).sum()


def test_the_clock_runs_on_over_a_frozen_picture():
    first, _, last = (draw(WHOLE) for draw in frames({}, overlay=("clock",)))
    rows, columns = np.nonzero((first != last).any(axis=2))
    assert rows.max() < 20
    assert np.ptp(columns) < 8  # from .00 to .20 is one digit


def test_each_repeat_has_fresh_noise_of_the_stated_size():
    _, second, third = (draw(WHOLE).astype(float) for draw in frames({"noise_levels": 3.0}))
    assert np.std(third - second) == pytest.approx(3 * 2**0.5, rel=0.06)


def test_repeats_that_are_encoded_again_differ_a_little():
    _, second, third = (draw(WHOLE).astype(float) for draw in frames({"quality": 60}))
    assert 0 < np.std(third - second) < 4
