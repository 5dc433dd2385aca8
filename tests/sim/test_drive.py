import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slewbench import InputError
from slewbench.sim.world.demands import bearings_deg
from slewbench.sim.world.object_settings import CarSettings, DroneSettings, Pause, PersonSettings
from slewbench.sim.world.path import Drive
from slewbench.sim.world.path_csv import read_path
from slewbench.sim.world.random_path import random_drive

LINE = ((0.0, 5.0), (2.0, 5.0), (4.0, 5.0))
CIRCLE = tuple((math.cos(a), 6 + math.sin(a)) for a in np.arange(12) * math.tau / 12)


def speed_m_s(drive, t_s):
    return math.dist(drive.pose(t_s - 0.02)[:2], drive.pose(t_s + 0.02)[:2]) / 0.04


def test_a_straight_drive_takes_distance_over_speed_plus_the_ramps():
    drive = Drive(CarSettings(waypoints_m=LINE, speed_m_s=0.5, accel_m_s2=1.0))
    assert drive.duration_s == pytest.approx(4 / 0.5 + 0.5 / 1.0, abs=0.01)
    assert drive.pose(0.4)[:5] == pytest.approx((0.4**2 / 2, 5, 0, 0, 0), abs=1e-3)
    assert drive.pose(100.0)[:2] == pytest.approx(LINE[-1])


def test_a_pause_holds_the_car_on_its_waypoint():
    drive = Drive(CarSettings(waypoints_m=LINE, pauses=(Pause(waypoint=1, duration_s=3.0),)))
    assert drive.duration_s == pytest.approx(2 * 4.5 + 3, abs=0.01)
    assert drive.pose(4.6) == drive.pose(7.4)
    assert drive.pose(6.0)[:2] == pytest.approx(LINE[1])


def test_speeds_can_differ_at_each_waypoint():
    drive = Drive(CarSettings(waypoints_m=LINE, speed_m_s=(0.2, 1.0, 0.2), accel_m_s2=5.0))
    assert speed_m_s(drive, drive.duration_s / 2) == pytest.approx(1.0, abs=0.02)
    assert speed_m_s(drive, 0.3) < 0.25


@given(st.floats(1.0, 500.0))
def test_a_loop_goes_on_at_a_steady_speed_facing_along_its_path(t_s):
    drive = Drive(CarSettings(waypoints_m=CIRCLE, loop=True))
    x, y, heading_rad, steer_rad, *_ = drive.pose(t_s)
    assert speed_m_s(drive, t_s) == pytest.approx(0.5, abs=0.005)
    assert math.remainder(heading_rad - math.atan2(y - 6, x), math.tau) == pytest.approx(
        math.pi / 2, abs=0.01
    )
    assert steer_rad == pytest.approx(math.atan(0.27 / 1.0), abs=0.02)


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_random_drives_are_followable_and_near_the_bounds(seed):
    t_s, xy_m = Drive(random_drive(CarSettings(random=True), np.random.default_rng(seed))).track(
        1e9
    )
    angles = bearings_deg(xy_m, 1.12)[::20]
    rate, accel = (np.abs(np.diff(angles, n, axis=0)).max() / (20 * t_s[1]) ** n for n in (1, 2))
    assert 0.6 < max(rate / 8, accel / 30) <= 1.005
    assert (np.abs(angles).max(axis=0) <= (78, 18)).all()


CLEAN = "t,x,y\n0,1.5,6\n1,2.5,6\n2,2.5,7\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("y\n", "y\ns,m,m\n"),
        "0,1.5,6\n1,2.5,6\n2,2.5,7",
        "0,1.5,6\n0,1.5,6\n1,2.5,6\n2,2.5,7\n1,2.5,6\n2,2.5,7",
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Time (s);X (m);Y (m)\n0;1,5;6\n1;2,5;6\n;;\n2;2,5;7\n",
        "Lap 3, 12 May\n\nt\tx\ty\n0\t1.5\t6\n\n1\t2.5\t6\n2\t2.5\t7\n",
        'note,Y_M,"x",time_ms\na,6,1.5,5000\nb,6,2.5,6000\nc,7,2.5,7000\n',
        "# logged\n t   x   y\n 0  1.5  6\n 1  2.5  6\n 2  2.5  7\n",
    ],
)
def test_a_path_reads_the_same_however_it_was_saved(write, text):
    assert read_path(write("path.csv", text)).tolist() == [[0, 1.5, 6], [1, 2.5, 6], [2, 2.5, 7]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "2,3,7\n", "line 5: time does not increase"),
        (CLEAN + "#DIV/0!,3,7\n", "line 5: column 1 holds '#DIV/0!'"),
        (CLEAN.replace("y\n", "y\nms,mm,mm\n"), "units on the next row"),
        (CLEAN + "3,nan,7\n", "line 5: holds NaN"),
        (CLEAN + "3,oops,7\n", "line 5: column 2 holds 'oops'"),
        ("0,1.5,six\n1,2.5,6\n", "line 1: column 3 holds 'six'"),
        (CLEAN.replace("x", "east"), "no column is headed x"),
        ("t,x,y,gps_alt_agl\n0,1,6,0\n1,2,6,3\n", "may be a height"),
        ("t,x,y,z\n0,1,6,0\n1,2,6,-3\n", "line 3: is below the floor"),
        ("0,1,5,6\n1,2,5,6\n", "not three columns"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        ("", "no row holds 3 numbers"),
    ],
)
def test_a_bad_path_names_its_line_and_cause(write, content, cause):
    with pytest.raises(InputError, match=cause):
        read_path(write("path.csv", content))


def test_a_logged_drive_passes_through_its_rows(write):
    drive = Drive(CarSettings(path_csv=str(write("path.csv", CLEAN))))
    assert drive.duration_s == 2
    assert drive.pose(1.0)[:2] == pytest.approx((2.5, 6))


def test_a_long_path_keeps_only_what_the_run_needs():
    tracemalloc.start()
    drive = Drive(CarSettings(waypoints_m=((-900.0, 8.0), (900.0, 9.0)), speed_m_s=0.1), 5.0)
    kept_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept_bytes < 500_000
    assert drive.duration_s == pytest.approx(18_000.1, abs=0.1)
    assert drive.reach_m == pytest.approx(math.hypot(900, 9))


@settings(max_examples=20)
@given(st.floats(0, 12), st.floats(0, 40), st.booleans())
def test_a_pose_is_the_same_however_far_the_path_was_worked_out(until_s, t_s, loop):
    car = CarSettings(waypoints_m=CIRCLE, loop=loop, pauses=(Pause(waypoint=1, duration_s=9.0),))
    assert Drive(car, until_s).pose(t_s) == Drive(car).pose(t_s)


@pytest.mark.parametrize(
    ("heading", "height"), [("z", 3), ("Altitude (m)", 3), ("alt_ft", 3 / 0.3048)]
)
def test_a_path_file_gives_heights(write, heading, height):
    file = write("path.csv", f"t,{heading},x,y\n0,0,1,6\n1,{height},2,6\n")
    assert Drive(CarSettings(path_csv=str(file))).pose(0.5).z_m == pytest.approx(1.5)


def test_a_climb_counts_towards_the_speed():
    drive = Drive(
        DroneSettings(waypoints_m=((0, 3000, 0), (30, 3000, 40)), speed_m_s=5, accel_m_s2=5)
    )
    assert drive.duration_s == pytest.approx(50 / 5 + 1, abs=0.01)
    assert drive.pose(5.5).z_m == pytest.approx(20, abs=0.01)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([PersonSettings, DroneSettings]), st.booleans())
def test_random_paths_of_other_kinds_are_followable(seed, kind, far):
    given = kind(random=True, range_m=(50.0, 600.0) if far else None)
    drawn = random_drive(given, np.random.default_rng(seed))
    t_s, points_m = Drive(drawn).track(1e9)
    angles = bearings_deg(points_m, 1.12)[::20]
    assert np.abs(np.diff(angles, axis=0)).max() / (20 * t_s[1]) < 8.1
    assert (np.abs(angles).max(axis=0) <= (78, 18)).all()
    assert max(drawn.speed_m_s) <= given.handling.top_speed_m_s + 1e-9
    assert (points_m[:, 2].min() > 1) == (kind is DroneSettings)
    assert (math.hypot(*drawn.waypoints_m[0][:2]) > 50) == far
