import numpy as np
import pytest

import slewbench
from slewbench.tracker.core.types import Box, Observation, State
from slewbench.tracker.vision.networks import assisted
from slewbench.tracker.vision.networks.assisted import AssistedTracker

BOX = Box(100, 80, 32, 32)
SENSORS = {
    "colour": lambda bgr: bgr,
    "grey": lambda bgr: bgr[..., 2],
    "16 bits": lambda bgr: bgr[..., 2] // 4 + np.uint16(29_000),
}


def picture(x=100, y=80, side=32):
    image = np.full((240, 320, 3), 40, np.uint8)
    image[y : y + side, x : x + side, 2] = 250
    return image


class Stuck:
    """In the place of `fusion`: it stays where it is put."""

    def init(self, image, box):
        self.seen, self.corrections = Observation(Box(*box)), []

    def window(self, hint):
        return self.seen.box

    def update(self, image, hint):
        return self.seen

    def correct(self, image, box, found_elsewhere):
        self.corrections.append(found_elsewhere)
        self.seen = Observation(box) if found_elsewhere else self.seen._replace(box=box)
        return self.seen


@pytest.fixture
def pair(lightfc):
    network = slewbench.create_tracker("network", network=lightfc).network
    tracker = AssistedTracker(stuck := Stuck(), network, resizes=True)
    tracker.init(picture(), BOX)
    return tracker, stuck


def after(tracker, image, consultations=1):
    while consultations:
        consultations -= tracker._frames_left == 1
        seen = tracker.update(image)
    return seen


def test_a_small_error_is_offset_and_a_large_one_corrected(pair):
    tracker, stuck = pair
    assert after(tracker, picture(x=103)).box == pytest.approx((102.7, 80, 32, 32), abs=0.6)
    assert stuck.corrections == []
    assert after(tracker, picture(side=44)).box == pytest.approx((100, 80, 42.7, 42.7), abs=1)
    assert stuck.corrections == [False]


@pytest.mark.parametrize(("side", "corrections"), [(32, [True]), (0, [])])
def test_an_object_elsewhere_is_taken_only_if_the_network_is_sure(pair, side, corrections):
    tracker, stuck = pair
    seen = after(tracker, picture(x=135, side=side))
    assert stuck.corrections == corrections
    assert seen.box.x == pytest.approx(135 if side else 100, abs=1)


def test_a_score_under_its_usual_one_does_not_move_fusion(pair):
    tracker, stuck = pair
    after(tracker, picture(x=103), 2)
    assert after(tracker, picture(x=104, y=84, side=20)).box.w < 24
    assert stuck.corrections == []


def test_after_long_agreement_only_a_lasting_difference_counts(pair):
    tracker, stuck = pair
    after(tracker, picture(), assisted.HISTORY)
    assert after(tracker, picture(x=135), assisted.HISTORY // 2).box == BOX
    assert after(tracker, picture(x=135)).box.x == pytest.approx(135, abs=1)
    assert stuck.corrections == [True]


def test_a_look_alike_is_not_taken_while_an_agreed_object_is_hidden(pair):
    tracker, stuck = pair
    after(tracker, picture(), 2)
    stuck.seen = stuck.seen._replace(state=State.OCCLUDED)
    assert after(tracker, picture(x=135), 6) == stuck.seen._replace(box=BOX)


def test_the_whole_picture_is_asked_for_just_when_the_network_looks(pair, monkeypatch):
    tracker, _ = pair
    search, asked, looked = tracker._template.search, [], []
    monkeypatch.setattr(tracker._template, "search", lambda *a: looked.append(n) or search(*a))
    for n in range(30):
        asked += [n] * (tracker.window() is None)
        tracker.update(picture(side=32 * (n < 10)))
    assert asked == looked == [2, 11, 20, 23, 26, 29]


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("kind", ["lightfc", "nanotrack"])
def test_either_network_corrects_the_size_with_any_sensor(request, kind, sensor):
    network = slewbench.create_tracker("network", network=request.getfixturevalue(kind)).network
    tracker = AssistedTracker(Stuck(), network, resizes=True)
    tracker.init(SENSORS[sensor](picture()), BOX)
    seen = after(tracker, SENSORS[sensor](picture(side=44)))
    assert seen.box == pytest.approx((100, 80, 42.6, 42.6), abs=1)  # 32 × (44/32)^0.9


def test_fusion_goes_on_from_where_it_was_put(lightfc):
    tracker = slewbench.create_tracker("fusion", network=lightfc, search=False)
    tracker.init(picture()[..., 2], BOX)
    leapt = picture(x=140)[..., 2]
    leapt[80:112, 100:132] = 130  # a dimmer square holds `fusion`, and not the network
    after(tracker, leapt, 3)
    assert tracker.update(leapt).box.centre == pytest.approx((156, 96), abs=3)


def test_a_box_that_may_not_change_its_size_does_not(lightfc):
    tracker = slewbench.create_tracker("fusion", network=lightfc, resize=False)
    tracker.init(picture(), BOX)
    assert after(tracker, picture(side=44), 2).box[2:] == pytest.approx(BOX[2:])


def test_a_wrong_folder_is_explained(tmp_path):
    with pytest.raises(slewbench.InputError, match=r"^tracker\.network: .*holds no \.onnx file"):
        slewbench.create_tracker("fusion", network=tmp_path)


def test_a_run_repeats_exactly_and_names_its_network(lightfc):
    keys = {"duration_s": 0.5, "rig.tracker.network": str(lightfc)}
    first, again = (slewbench.run("figure-eight", overrides=keys) for _ in range(2))
    assert first.network.startswith("LightFC ")
    for column in "box_x_px", "box_w_px", "true_yaw_deg":
        assert np.array_equal(first.frames[column], again.frames[column])
