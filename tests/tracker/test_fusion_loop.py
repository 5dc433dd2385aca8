"""The fusion tracker in closed loop on the rendered car."""

import pytest

import slewbench

BEHIND_A_WALL = """
[car]
waypoints_m = [[-1.0, 6.0], [0.0, 6.1], [1.2, 6.0]]
speed_m_s = 0.7
[[scene.occluders]]
position_m = [0.0, 5.0]
size_m = [0.6, 0.1, 1.0]
"""
U_TURN = """
[car]
waypoints_m = [[0.0, 6.0], [0.6, 6.1], [0.9, 6.5], [0.6, 6.9], [0.0, 7.0]]
speed_m_s = 0.7
"""


class WithoutWindow:
    """Has no `window`, so the whole of every frame is drawn."""

    def __init__(self):
        self._tracker = slewbench.create_tracker("fusion")

    def init(self, image, box):
        self._tracker.init(image, box)

    def update(self, image, hint=None):
        return self._tracker.update(image, hint)


class WithWindow(WithoutWindow):
    def window(self, hint=None):
        return self._tracker.window(hint)


def run(folder, text, **options):
    (folder / "scenario.toml").write_text(text)
    return slewbench.run(folder / "scenario.toml", report=False, **options)


def test_drawing_only_the_window_changes_nothing(tmp_path):
    for tracker in (WithWindow, WithoutWindow):
        run(tmp_path, BEHIND_A_WALL, tracker=tracker(), out=tmp_path / tracker.__name__)
    windowed, whole = (tmp_path / name / "frames.csv" for name in ("WithWindow", "WithoutWindow"))
    assert "occluded" in whole.read_text()
    assert windowed.read_bytes() == whole.read_bytes()


def test_a_car_that_starts_behind_a_post_in_its_colour_is_taken_up_as_it_comes_out(tmp_path):
    text = """
    [car]
    waypoints_m = [[0.05, 5.0], [-1.0, 5.0]]
    [[scene.occluders]]
    position_m = [0.08, 3.5]
    size_m = [0.24, 0.1, 1.0]
    colour = "red"
    """
    frames = run(tmp_path, text, tracker="fusion").frames
    assert frames["visible_fraction"][0] < 0.4
    assert frames["box_x_px"][-1] == pytest.approx(frames["true_box_x_px"][-1], abs=5)


def test_locks_again_after_full_occlusion(tmp_path):
    result = run(tmp_path, BEHIND_A_WALL, tracker="fusion")
    assert result.frames["visible_fraction"].min() == 0
    assert result.metrics["reacquire_s"] <= 0.5
    assert result.metrics["false_lock_s"] == 0


@pytest.mark.parametrize("sensor", ["colour", "grey"])
def test_the_box_fits_the_car_through_a_u_turn(tmp_path, sensor):
    result = run(tmp_path, U_TURN, tracker="fusion", overrides={"rig.camera.sensor": sensor})
    widths_px = result.frames["true_box_w_px"]
    assert widths_px.max() > 1.8 * widths_px.min()
    assert result.metrics["overlap_mean"] > 0.8
    assert result.metrics["centre_error_px"] < 4
