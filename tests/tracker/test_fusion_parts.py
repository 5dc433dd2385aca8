"""The fusion tracker's parts, against arithmetic and NumPy's own transforms."""

import math

import cv2
import numpy as np
import pytest

from slewbench.tracker.core.pixels import Levels
from slewbench.tracker.core.types import Box, Hint
from slewbench.tracker.vision.fusion.correlation import (
    CELLS,
    CorrelationFilter,
    WindowTransform,
    mirrored,
)
from slewbench.tracker.vision.fusion.features import (
    BIN_COUNT,
    MIRRORED,
    bins_of,
    cells_of,
    planes_of,
)
from slewbench.tracker.vision.fusion.geometry import Roi, RotatedBox
from slewbench.tracker.vision.fusion.motion import MotionModel
from slewbench.tracker.vision.fusion.templates import align, cut_template, no_mismatch

_COARSE = np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8)
PICTURE = cv2.resize(_COARSE, (240, 240), interpolation=cv2.INTER_CUBIC)
ROI = Roi(PICTURE, None, Levels(PICTURE))


def cells_at(left, top, side=4 * CELLS):
    return cells_of(planes_of(PICTURE[top : top + side, left : left + side]))


def peak_of(response):
    row, column = np.unravel_index(response.argmax(), response.shape)
    return column, row


def test_a_quarter_turn_swaps_a_pose_s_sides_and_axes():
    pose = RotatedBox(10, 20, 8, 4, math.pi / 2)
    assert pose.upright() == pytest.approx((8, 16, 4, 8))
    assert pose.point(0.5, 0) == pytest.approx((10, 24))
    assert pose.offset(pose.at(10, 24)) == pytest.approx((0.5, 0))


def test_a_patch_at_full_size_is_the_pixels_themselves():
    patch = ROI.patch(RotatedBox.of(Box(30, 50, 16, 8)), 16, 8)
    assert np.array_equal(patch, PICTURE[50:58, 30:46])


def test_the_features_of_a_mirror_image_are_the_mirrored_features():
    mirror = cells_of(planes_of(PICTURE[:64, 63::-1]))
    assert mirror == pytest.approx(cells_at(0, 0, 64)[MIRRORED, :, ::-1], abs=1e-4)


def test_the_most_extreme_colours_have_bins():
    corners = np.array(
        [[[b, g, r] for b in (0, 255) for g in (0, 255) for r in (0, 255)]], np.uint8
    )
    assert bins_of(planes_of(corners), True).max() < BIN_COUNT
    assert bins_of(planes_of(corners[..., 2:]), False).max() < BIN_COUNT


def test_the_matrix_transforms_agree_with_numpy():
    rng = np.random.default_rng(1)
    taps, across, down = rng.random((CELLS, CELLS)), rng.random(CELLS), rng.random(CELLS).round()
    transform, spectrum = WindowTransform(across, down), np.fft.rfft2(taps).astype(np.complex64)
    assert transform.inverse(spectrum) == pytest.approx(taps, abs=1e-4)
    kept = np.fft.rfft2(taps * np.outer(down, across))
    assert transform.confined(spectrum) == pytest.approx(kept, abs=1e-3)


def test_the_filter_peaks_where_its_object_went():
    """Learned between cells 13 and 14; the window then moves 2.5 cells left and 1.5 down."""
    learned = CorrelationFilter(cells_at(60, 60), (10.0, 10.0))
    moved = cells_at(50, 66)
    assert peak_of(learned.response(learned.weights, learned.spectrum(moved))) == (16, 12)
    flipped = learned.spectrum(moved[MIRRORED, :, ::-1].copy())
    assert peak_of(learned.response(mirrored(learned.weights), flipped)) == (CELLS - 1 - 16, 12)
    assert peak_of(learned.scan(learned.weights, cells_at(2, 10, 192))) == (28, 26)


@pytest.mark.parametrize("part", range(5))
def test_alignment_measures_each_kind_of_small_change(part):
    """A box that moves one way sees its object move the other."""
    old, change = RotatedBox(120, 120, 60, 60), np.eye(5)[part] * 0.03
    new = RotatedBox(*old.point(*change[:2]), *(60 * (1 + change[2:4])), change[4])
    found = np.array(align(cut_template(ROI, old), cut_template(ROI, new), new, no_mismatch(), 1))
    assert np.abs(found).argmax() == part
    assert -0.05 < found[part] < -0.015


def test_suspect_sightings_do_not_turn_a_steady_course():
    hint, motion = Hint(0.02), MotionModel(0.0, 0.0)
    for frame in range(1, 101):
        motion.follow(hint, 2.0 * frame, 0.0, 50.0, 0.0)
    assert motion.expected(hint) == pytest.approx((202, 0), abs=0.01)
    for _ in range(5):  # stuck on something that stands at 200
        motion.follow(hint, 200.0, 0.0, 50.0, 1.0)
    assert motion.expected(hint)[0] > 209


def test_a_box_grows_by_the_sides_of_its_upright_box_at_any_angle():
    for pose in (RotatedBox(50, 40, 20, 10), RotatedBox(50, 40, 10, 20, math.pi / 2)):
        assert pose.grown(0.1, 0.4, -0.2, 0.0).upright() == pytest.approx((38, 37, 30, 8))
