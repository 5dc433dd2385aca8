"""The background memory and the box network, on pictures whose contents are known."""

import cv2
import numpy as np
import pytest
from scipy import signal

from slewbench.tracker.core.pixels import Levels
from slewbench.tracker.core.types import Box, Hint
from slewbench.tracker.vision.fusion import box_network
from slewbench.tracker.vision.fusion.background import SIDE, UNLIKE, Background
from slewbench.tracker.vision.fusion.evidence import View
from slewbench.tracker.vision.fusion.geometry import Roi, RotatedBox
from slewbench.tracker.vision.fusion.model import AppearanceModel

_COARSE = np.random.default_rng(0).integers(60, 150, (30, 40, 3), np.uint8)
GROUND = cv2.resize(_COARSE, (400, 300), interpolation=cv2.INTER_CUBIC)
OWN = Box(170, 130, 60, 40)
POSE = RotatedBox.of(OWN)


def roi(*boxes, ground=GROUND, wall=None):
    image = ground.copy()
    for x, y, w, h in boxes:
        cv2.ellipse(image, ((x + w / 2 - 0.5, y + h / 2 - 0.5), (w, h), 0), (30, 30, 220), -1)
    if wall:
        image[:, wall] = 200, 120, 30
    return Roi(image, None, Levels(image))


def compare(background, picture, box):
    view = View.of(picture, box.scaled(3, 3))
    background.compare(view.patch, view.region, box)


def difference_at(background, x, y):
    """Where the scenery is known. The mean is over a few of the memory's pixels."""
    across, down = background.region.offset(POSE.at(x, y))
    column, row = round(SIDE * (across + 0.5)), round(SIDE * (down + 0.5))
    difference, known = background.maps[row - 1 : row + 1, column - 1 : column + 1, :2].mean((0, 1))
    assert known > 0.4
    return difference / known


@pytest.mark.parametrize("hinted_px", [9, 7, 0], ids=["exact hint", "rough hint", "no hint"])
def test_scenery_cancels_after_a_pan_and_a_change_of_light(hinted_px):
    background = Background(POSE)
    compare(background, roi(OWN), POSE)
    background.learn(POSE)
    later = cv2.convertScaleAbs(np.roll(GROUND, 9, axis=1), alpha=0.8)
    background.advance(Hint(0.02, (hinted_px, 0.0)), POSE)
    compare(background, roi(Box(250, 135, 30, 30), ground=later), POSE.at(209, 150))
    assert background.region.x == pytest.approx(209, abs=0.5)
    assert difference_at(background, 150, 110) < UNLIKE[0]
    assert difference_at(background, 265, 150) > 0.8


def test_what_the_object_hides_is_not_known():
    background = Background(POSE)
    for _ in range(2):
        compare(background, roi(OWN), POSE)
        background.learn(POSE)
    assert background.maps[SIDE // 2, SIDE // 2, 1] == 0


def test_the_network_agrees_with_scipy_s_correlation():
    maps = expected = np.random.default_rng(1).random((48, 48, 8), np.float32)
    *convolutions, dense, last = box_network.layers()
    for layer, stride in zip(convolutions, box_network.STRIDES, strict=True):
        padded = np.pad(expected, ((1, 1), (1, 1), (0, 0)))
        side = round((len(layer) // padded.shape[2]) ** 0.5)
        kernels = layer[:-1].T.reshape(-1, side, side, padded.shape[2])
        sums = np.dstack([signal.correlate(padded, each, "valid") for each in kernels])
        expected = np.maximum(sums[::stride, ::stride] + layer[-1], 0)
    expected = np.append(np.maximum(np.append(expected, 1) @ dense, 0), 1) @ last
    assert box_network.BoxNetwork().outputs(maps) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def rate(picture, pose=POSE):
    appearance = AppearanceModel(roi(OWN), POSE)
    view = View.of(picture, appearance.window(pose))
    appearance.background.compare(view.patch, view.region, pose)
    return appearance.rate(view, pose)


@pytest.mark.parametrize("side", range(4))
def test_the_network_finds_the_side_that_has_moved(side):
    moved = 0.15 * np.eye(4)[side]
    rating = rate(roi(tuple(map(round, POSE.grown(*moved).upright()))))
    assert rating.sides == pytest.approx(moved, abs=0.05)
    assert rating.on_object > 0.9
    assert rating.hidden < 0.1


def test_the_network_tells_scenery_an_occluder_and_a_twin_from_the_object():
    assert rate(roi()).on_object < 0.1
    assert rate(roi(OWN, wall=slice(200, 260))).hidden > 0.3
    assert rate(roi(OWN, OWN._replace(x=205, y=145))).crowded > 0.5 > rate(roi(OWN)).crowded
