from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slewbench.hw.settings.rig import CameraSettings, ThermalSettings
from slewbench.sim.render.sensor import Sensor
from slewbench.sim.scenes.rendered import RenderedScene
from slewbench.sim.scenes.rolled import RolledScene, upright
from slewbench.sim.truth import Aim, Shot, Truth
from slewbench.sim.world import heat
from slewbench.sim.world.object_settings import CarSettings
from slewbench.sim.world.settings import Prop, SceneSettings
from slewbench.tracker.core.errors import InputError
from slewbench.tracker.core.pixels import Levels
from slewbench.tracker.core.settings import dotted, parse
from slewbench.tracker.core.types import STILL, Bounds, YawPitch

WIDTH, HEIGHT = 320, 240
WHOLE = Bounds(0, 0, WIDTH, HEIGHT)
PERFECT = {"noise_k": 0.0, "pixel_pattern_k": 0.0, "column_pattern_k": 0.0, "dead_fraction": 0.0}
BLANK = SceneSettings(floor="blank", backdrop="blank")


def camera(sensor="thermal", **thermal):
    return CameraSettings(
        sensor=sensor, size_px=(WIDTH, HEIGHT), hfov_deg=12.0, thermal=ThermalSettings(**thermal)
    )


def flat_shot(warmth_k):
    """A scene with given temperatures over an ambient of 20 °C."""
    pixels = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    pixels[..., :3] = heat.encoded(np.broadcast_to(warmth_k, (HEIGHT, WIDTH)))
    truth = Truth(STILL, None, None, 0.0, None)
    return Shot(truth, lambda bounds: bounds.crop(pixels), scale_k=heat.scale_k(20.0))


def parked(scene=BLANK, sensor="thermal", **car):
    """The picture, in kelvin if it is thermal, and the true box."""
    lens = camera(sensor, bits=16, **PERFECT)
    staged = RenderedScene(CarSettings(waypoints_m=((0.0, 6.0),), **car), scene, lens, 1)
    shot = staged.shoot(0.0, Aim(staged.first_bearing_deg, STILL))
    return Sensor(lens, 1).picture(shot, 0, WHOLE) / 100, shot.truth.box


def test_a_camera_hung_upside_down_reads_the_same_temperatures():
    lens = camera(bits=16, **PERFECT).model_dump() | {"roll_deg": 180.0}
    lens = CameraSettings.model_validate(lens)
    staged = RenderedScene(CarSettings(waypoints_m=((0.0, 6.0),)), BLANK, upright(lens), 1)
    shot = RolledScene(staged, lens).shoot(0.0, Aim(staged.first_bearing_deg, STILL))
    kelvin = Sensor(lens, 1).picture(shot, 0, WHOLE) / 100
    assert np.abs(kelvin[::-1, ::-1] - parked()[0]).mean() < 0.05


@given(st.floats(-56, 107))
def test_a_temperature_survives_the_three_bytes(warmth_k):
    *per_level_k, black_k = heat.scale_k(20.0)
    read_k = heat.encoded(warmth_k) @ np.array(per_level_k) + black_k
    assert read_k == pytest.approx(293.15 + warmth_k, abs=0.021 if abs(warmth_k) < 5 else 0.21)


def test_sixteen_bits_are_hundredths_of_a_kelvin_with_more_than_256_levels():
    ramp_k = np.linspace(-30, 60, WIDTH * HEIGHT).reshape(HEIGHT, WIDTH)
    frame = Sensor(camera(bits=16, **PERFECT), 1).picture(flat_shot(ramp_k), 0, WHOLE)
    assert frame.dtype == np.uint16
    assert np.abs(frame / 100 - 293.15 - ramp_k).max() < 0.21
    assert len(np.unique(frame)) > 500


def test_the_motor_at_the_tail_is_hottest_and_the_floor_has_no_shadow():
    kelvin, box = parked()
    _, x = np.unravel_index(kelvin.argmax(), kelvin.shape)
    assert box.x < x < box.x + box.w / 4
    assert kelvin.max() > 293.15 + 25
    assert kelvin.min() == pytest.approx(293.15, abs=0.25)


def test_paint_is_invisible_and_a_cold_car_vanishes():
    assert np.array_equal(parked(colour="white")[0], parked(colour="black")[0])
    assert np.ptp(parked(heat=0.0)[0]) < 0.1


def test_the_true_box_is_that_of_the_colour_car():
    assert parked()[1] == pytest.approx(parked(sensor="colour")[1], abs=0.5)


def test_ambient_and_a_prop_set_their_own_temperatures():
    wall = Prop(position_m=(0.0, 5.0), size_m=(0.3, 0.1, 1.0), warmth_k=-10.0)
    kelvin, _ = parked(BLANK.model_copy(update={"ambient_c": 0.0, "occluders": (wall,)}))
    assert kelvin[-1, 0] == pytest.approx(273.15, abs=0.03)
    assert 273.15 - 11 < kelvin[HEIGHT // 2, WIDTH // 2] < 273.15 - 7


@pytest.mark.parametrize("bits", [8, 16])
def test_black_hot_is_white_hot_inverted(bits):
    shot = flat_shot(np.linspace(0, 20, WIDTH))
    white, black = (
        Sensor(camera(bits=bits, polarity=polarity), 1).picture(shot, 0, WHOLE).astype(int)
        for polarity in ("white-hot", "black-hot")
    )
    assert np.abs(white + black - (2**bits - 1)).max() <= 1


def test_each_kind_of_noise_has_its_stated_size():
    sizes = {"noise_k": 0.1, "pixel_pattern_k": 0.2, "column_pattern_k": 0.3}
    sensor, shot = Sensor(camera(bits=16, dead_fraction=0.0, **sizes), 1), flat_shot(0.0)
    kelvin = np.array([sensor.picture(shot, index, WHOLE) for index in range(30)]) / 100
    fixed = kelvin.mean(axis=0)
    assert kelvin.std(axis=0, ddof=1).mean() == pytest.approx(0.1, rel=0.05)
    assert fixed.std(axis=0).mean() == pytest.approx(0.2, rel=0.05)
    assert fixed.mean(axis=0).std() == pytest.approx(0.3, rel=0.15)


def test_dead_pixels_stay_put_and_do_not_spoil_the_stretch_to_eight_bits():
    sensor, shot = Sensor(camera(bits=16, dead_fraction=0.01), 1), flat_shot(np.arange(WIDTH) / 80)
    first, second = (sensor.picture(shot, index, WHOLE) for index in (0, 1))
    dead = np.isin(first, (0, 65535))
    assert dead.sum() == 0.01 * WIDTH * HEIGHT
    assert np.array_equal(first[dead], second[dead])
    assert np.ptp(np.median(Levels(first).grey(first), axis=0)) > 220


def test_the_gain_follows_a_step_with_its_time_constant():
    """A 4 K step is half of the least span, 127.5 levels; 0.5 s later, 1/e of it is left."""
    sensor = Sensor(camera(**PERFECT), 1)
    assert sensor.picture(flat_shot(0.0), 0, WHOLE).mean() == pytest.approx(127.5, abs=1)
    warmer = flat_shot(4.0)
    levels = [sensor.picture(warmer, index, WHOLE).mean() for index in range(1, 26)]
    assert levels[-1] == pytest.approx(127.5 * (1 + np.exp(-1)), abs=1)


def test_the_shutter_repeats_one_picture_for_its_time():
    sensor = Sensor(camera(shutter_every_s=0.4, shutter_s=0.1), 1)
    frames = [sensor.picture(flat_shot(index / 10), index, WHOLE) for index in range(50)]
    repeats = [index for index in range(1, 50) if np.array_equal(frames[index], frames[index - 1])]
    assert repeats == [21, 22, 23, 24, 41, 42, 43, 44]


def film(bits, bounds):
    lens = camera(bits=bits, shutter_every_s=0.2, shutter_s=0.1)
    car = CarSettings(waypoints_m=((0.0, 6.0), (2.0, 6.0)), accel_m_s2=50.0)
    scene = SceneSettings(occluders=(Prop(position_m=(0.1, 5.0)),), clutter=2)
    staged, sensor = RenderedScene(car, scene, lens, 1), Sensor(lens, 1)
    shots = {
        index: staged.shoot(index / 50, Aim(YawPitch(index / 6, -10.0), YawPitch(8.0, 2.0)))
        for index in range(0, 20, 3)
    }
    return sensor, shots, [sensor.picture(shot, index, bounds) for index, shot in shots.items()]


whole_film = cache(lambda bits: film(bits, WHOLE)[2])


@settings(max_examples=8)
@given(st.sampled_from([8, 16]), st.integers(0, WIDTH), st.integers(0, HEIGHT), st.integers(0, 150))
def test_a_rectangle_drawn_alone_equals_that_part_of_the_whole_frame(bits, left, top, side):
    """Through gain changes and a freeze; and the whole frames can be drawn later, in any order."""
    bounds = Bounds(left, top, min(left + side, WIDTH), min(top + side, HEIGHT))
    sensor, shots, parts = film(bits, bounds)
    for index, part, whole in reversed(list(zip(shots, parts, whole_film(bits), strict=True))):
        assert np.array_equal(bounds.crop(part), bounds.crop(whole))
        assert np.array_equal(sensor.picture(shots[index], index, WHOLE), whole)


def test_a_shutter_that_never_opens_is_refused():
    with pytest.raises(InputError, match="make shutter_s less"):
        parse(ThermalSettings, {"shutter_every_s": 1.0, "shutter_s": 1.0}, dotted)
