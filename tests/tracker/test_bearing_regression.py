import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slewbench.tracker.control.bearing_regression import BearingRegression

AHEAD_S, PIXEL_DEG = 0.1, 0.04


def forecasts(t_s, seen_deg, given_deg, size_deg=None, regression=None):
    """`given_deg` is the forecast that is to be corrected."""
    regression = regression or BearingRegression(np.median(np.diff(t_s)))
    sizes_deg = np.ones_like(t_s) if size_deg is None else size_deg
    return np.array(
        [
            given + regression.update(t, seen, size, PIXEL_DEG, AHEAD_S, (given, 0.0, 0.0))[0]
            for t, seen, given, size in zip(t_s, seen_deg, given_deg, sizes_deg, strict=True)
        ]
    )


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def swaying_deg(t_s):
    return 2 * t_s + 0.3 * np.sin(2 * np.pi * 1.7 * t_s)


@pytest.mark.parametrize(("fps", "dropped"), [(15, 0.0), (50, 0.0), (50, 0.2), (400, 0.0)])
def test_a_sway_is_foretold_at_any_frame_rate(fps, dropped):
    """Carrying on at the present rate would miss by 0.12° RMS."""
    t_s = np.flatnonzero(np.random.default_rng(0).random(6 * fps) >= dropped) / fps
    errors_deg = forecasts(t_s, swaying_deg(t_s), swaying_deg(t_s)) - swaying_deg(t_s + AHEAD_S)
    assert rms(errors_deg[t_s > 4]) < 0.03


def test_a_forecast_that_is_right_is_left_alone_however_noisy_the_sightings():
    t_s = np.arange(500) / 50
    noise_deg = np.random.default_rng(0).normal(0, 0.1, 500)
    true_deg = np.zeros(500)
    assert rms(forecasts(t_s, noise_deg, true_deg)[t_s > 2]) < 0.02


def test_a_change_of_size_that_comes_before_each_move_is_used():
    t_s = np.arange(750) / 50
    path_deg = np.cumsum(np.random.default_rng(0).normal(0, 0.1, 755))
    seen_deg, later_deg = path_deg[:-5], path_deg[5:]
    blind, warned = (
        rms((forecasts(t_s, seen_deg, seen_deg, size_deg) - later_deg)[t_s > 10])
        for size_deg in (None, 2 * later_deg)
    )
    assert warned < 0.4 * blind


def test_an_interruption_keeps_what_was_learnt_and_forgetting_does_not():
    t_s, misses_deg = np.arange(300) / 50, {}
    later_s = 20 + t_s[:65]
    for name in "interrupt", "forget":
        regression = BearingRegression(0.02)
        forecasts(t_s, swaying_deg(t_s), swaying_deg(t_s), regression=regression)
        getattr(regression, name)()
        seen_deg = swaying_deg(later_s) - 100
        errors_deg = forecasts(later_s, seen_deg, seen_deg, regression=regression)
        misses_deg[name] = np.abs(errors_deg - swaying_deg(later_s + AHEAD_S) + 100)
    assert misses_deg["interrupt"][-10:].max() < 0.05
    assert misses_deg["forget"][0] == pytest.approx(swaying_deg(20.1) - swaying_deg(20))


@given(st.lists(st.tuples(st.floats(-170, 170), st.floats(0, 60), st.floats(1e-4, 4)), max_size=60))
def test_the_correction_is_finite_whatever_is_seen(sightings):
    regression, t_s = BearingRegression(0.02), 0.0
    for bearing_deg, size_deg, dt_s in sightings:
        t_s += dt_s
        answer = regression.update(t_s, bearing_deg, size_deg, PIXEL_DEG, AHEAD_S, (0.0, 0.0, 0.0))
        assert np.isfinite(answer).all()
