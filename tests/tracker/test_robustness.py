"""What every built-in tracker of pixels must survive."""

import cv2
import numpy as np
import pytest

import slewbench
from slewbench.plugins.built_in import TRACKERS
from slewbench.tracker.core.types import Box, Hint, State

pytestmark = pytest.mark.parametrize("name", sorted(TRACKERS.keys() - {"ideal", "network"}))

WIDTH, HEIGHT = 400, 300
BOX = Box(180, 134, 40, 32)
_RNG = np.random.default_rng(0)
GROUND = cv2.resize(_RNG.integers(20, 110, (30, 40, 3), np.uint8), (WIDTH, HEIGHT))
TARGET = cv2.resize(_RNG.integers(130, 256, (4, 5, 3), np.uint8), BOX[2:])


def picture(dx=0, dy=0):
    """The target moved from BOX, perhaps out of the picture."""
    move = np.array([[1.0, 0, BOX.x + dx], [0, 1, BOX.y + dy]])
    frame = GROUND.copy()
    cv2.warpAffine(TARGET, move, (WIDTH, HEIGHT), frame, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)
    return frame


DRIFT = [picture(2 * step, step) for step in range(12)]
GREY_DRIFT = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in DRIFT]


def follow(name, frames, box=BOX, hint=None):
    tracker = slewbench.create_tracker(name)
    tracker.init(frames[0], box)
    observations = [tracker.update(frame, hint) for frame in frames[1:]]
    for seen in observations:
        assert np.isfinite(seen.box).all()
        assert min(seen.box.w, seen.box.h) > 0
        assert 0 <= seen.confidence <= 1
        assert isinstance(seen.state, State)
    return observations


def assert_followed_the_drift(observations):
    assert observations[-1].box.centre == pytest.approx(np.add(BOX.centre, (22, 11)), abs=4)


def test_follows_a_plain_drift(name):
    assert_followed_the_drift(follow(name, DRIFT))


@pytest.mark.parametrize("way", [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)])
def test_the_target_may_leave_by_any_edge(name, way):
    follow(name, [picture(way[0] * 8 * step, way[1] * 6 * step) for step in range(36)])


@pytest.mark.parametrize(
    "box",
    [
        *((200, 150, 1, 1), (0, 0, 1, 1), (WIDTH - 1, HEIGHT - 1, 1, 1), (200.4, 150.6, 2.5, 1.5)),
        *((200, 20, 1, 250), (20, 150, 350, 1), (0, 0, WIDTH, 2), (WIDTH - 3, 0, 3, HEIGHT)),
        *((0, 0, WIDTH, HEIGHT), (-50, -50, 2 * WIDTH, 2 * HEIGHT), (WIDTH - 9, -20, 40, 30)),
    ],
    ids=str,
)
def test_the_box_may_be_tiny_thin_or_the_whole_frame(name, box):
    follow(name, DRIFT[:5], box)


@pytest.mark.parametrize("shape", [(1, 1), (2, 50), (5, 5, 3)], ids=str)
def test_the_picture_may_be_tiny(name, shape):
    frames = np.random.default_rng(1).integers(0, 256, (4, *shape), np.uint8)
    follow(name, frames, (0, 0, shape[1], shape[0]))


@pytest.mark.parametrize("level", [np.uint8(0), np.uint8(255), np.uint16(0), np.uint16(65535)])
def test_every_frame_may_be_blank(name, level):
    follow(name, [np.full((HEIGHT, WIDTH), level)] * 9)


@pytest.mark.parametrize("level", [0, 255])
def test_blank_frames_may_interrupt(name, level):
    follow(name, [*DRIFT[:4], *[np.full_like(GROUND, level)] * 8, *DRIFT[4:]])


@pytest.mark.parametrize("shift_px", [(1e5, 0.0), (-1e5, -1e5)], ids=str)
def test_a_hint_may_point_far_outside(name, shift_px):
    follow(name, DRIFT[:5], hint=Hint(0.02, shift_px))


def read_only(frame):
    view = frame.view()
    view.flags.writeable = False
    return view


@pytest.mark.parametrize("frames", [DRIFT, GREY_DRIFT], ids=["colour", "grey"])
@pytest.mark.parametrize(
    "laid_out",
    [
        np.asfortranarray,
        lambda frame: np.repeat(frame, 2, axis=1)[:, ::2],
        lambda frame: np.flip(np.flip(frame).copy()),
        read_only,
    ],
    ids=["by columns", "strided", "backwards", "read-only"],
)
def test_the_layout_in_memory_changes_nothing(name, frames, laid_out):
    assert follow(name, [laid_out(frame) for frame in frames]) == follow(name, frames)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_grey_gives_the_same_in_any_number_of_channels(name, channels, depth):
    frames = [frame.astype(depth) for frame in GREY_DRIFT]
    assert follow(name, [np.dstack([frame] * channels) for frame in frames]) == follow(name, frames)


@pytest.mark.parametrize("low", [0, 29_000, 65_450])
def test_follows_in_a_narrow_band_of_sixteen_bits_with_dead_pixels(name, low):
    frames = [frame // 4 + np.uint16(low) for frame in GREY_DRIFT]
    for frame in frames:
        frame[::23, ::29], frame[11::23, 14::29] = 0, 65535
    assert_followed_the_drift(follow(name, frames))


@pytest.mark.parametrize("box", [BOX, (150.3, 140.6, 121, 9), (198, 148, 3, 3)], ids=str)
def test_update_reads_nothing_outside_its_window(name, box):
    """While the target drifts, jumps, vanishes and returns, noise fills the rest of each frame."""
    offsets = [(3 * step, -step) for step in range(8)]
    offsets += [(50, 10), (80, 30), *[(999, 0)] * 6, *[(70, 20)] * 6]
    noise = np.random.default_rng(2).integers(0, 256, GROUND.shape, np.uint8)
    seeing, blinkered = slewbench.create_tracker(name), slewbench.create_tracker(name)
    seeing.init(picture(), box)
    blinkered.init(picture(), box)
    for step, offset in enumerate(offsets):
        frame, hint = picture(*offset), Hint(0.02, (2.6, -1.3)) if step % 3 else None
        window = blinkered.window(hint) or Box(0, 0, WIDTH, HEIGHT)
        masked, bounds = noise.copy(), window.bounds(WIDTH, HEIGHT)
        bounds.crop(masked)[:] = bounds.crop(frame)
        assert blinkered.update(masked, hint) == seeing.update(frame, hint)


def test_a_second_init_forgets_the_first(name):
    tracker = slewbench.create_tracker(name)
    tracker.init(GREY_DRIFT[5], (10, 10, 90, 20))
    tracker.update(GREY_DRIFT[6])
    tracker.init(DRIFT[0], BOX)
    assert [tracker.update(frame) for frame in DRIFT[1:]] == follow(name, DRIFT)


def test_misuse_is_an_input_error(name):
    tracker = slewbench.create_tracker(name)
    with pytest.raises(slewbench.InputError, match="init"):
        tracker.update(GROUND)
    with pytest.raises(slewbench.InputError, match="off the"):
        tracker.init(GROUND, (WIDTH, 0, 10, 10))
    tracker.init(GROUND, BOX)
    with pytest.raises(slewbench.InputError, match="image"):
        tracker.update(None)
