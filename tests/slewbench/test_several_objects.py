import shutil
import tomllib

import numpy as np
import pytest
import trimesh

import slewbench
from slewbench import InputError
from slewbench.campaigns.falsify.ranges import usual_ranges
from slewbench.campaigns.fingerprints import of_scenario
from slewbench.reports.record.identity import switches
from slewbench.reports.record.tables import OBJECTS, read_table
from slewbench.scenarios.loader import load
from slewbench.sim.world.bodies.body import flying
from slewbench.sim.world.object_settings import DroneSettings
from slewbench.sim.world.path import Drive

SMALL = {"rig.camera": {"size_px": [320, 240], "fps": 20.0}, "duration_s": 3.0}
PAIR = SMALL | {
    "person": {"waypoints_m": [[-1.5, 20], [3, 20]]},
    "scene.lookalikes": [{"waypoints_m": [[1.5, 18], [-3, 18]]}],
}
NAN = float("nan")


@pytest.mark.parametrize(
    ("on_object", "followed", "rows"),
    [
        ([0, NAN, 0, 0], [0, 0, 0, 0], []),
        ([0, NAN, 1, 0], [0, 0, 0, 0], [2, 3]),
        ([1, 1, 2, 2], [0, 0, 0, 0], [0, 2]),
        ([0, 0, 0, 1], [0, 1, 1, 1], []),
        ([0, 1, 0, 1], [0, 1, 1, 1], [2, 3]),
        ([0, 2, 2, 2], [0, 1, 1, 1], [1]),
    ],
)
def test_switches_counted_by_hand(on_object, followed, rows):
    assert switches(np.array(on_object), np.array(followed)) == rows


def test_the_truth_of_every_object_is_recorded_and_exported(tmp_path):
    result = slewbench.run(
        None, overrides=PAIR, tracker="ideal", out=tmp_path / "run", report=False
    )
    assert result.metrics["identity_switches"] == 0  # though the other crosses in front
    assert result.frames["visible_fraction"].min() < 0.6
    table = read_table(tmp_path / "run" / "objects.csv", OBJECTS)
    first, other = (table["object"] == number for number in (0, 1))
    assert table["box_x_px"][first] == pytest.approx(result.timeline["true_box_x_px"])
    assert table["y_m"][other] == pytest.approx(18)
    slewbench.export(tmp_path / "run", tmp_path / "out", centred=True)
    frame, number, x, *_ = np.loadtxt(tmp_path / "out" / "gt" / "gt.txt", delimiter=",").T
    assert x[number == 2][:20] - 1 == pytest.approx(table["box_x_px"][other][:20], abs=0.01)
    assert frame[:3].tolist() == [1, 1, 2]


def test_a_box_that_moves_to_another_object_and_back_is_two_switches():
    keys = PAIR | {
        "person": {"waypoints_m": [[-1, 20]]},
        "scene.lookalikes": [{"waypoints_m": [[1, 20]]}],
    }
    with slewbench.Episode(None, overrides=keys) as episode:
        view, box = episode.view, episode.view.box
        while view is not None:
            aside_px = 2 / 20 * 752.7 * (1 < view.t_s < 2)
            view = episode.step((0, 0), box._replace(x=box.x + aside_px))
    assert episode.result.metrics["identity_switches"] == 2


@pytest.mark.parametrize("x_m", [2.0, 8.0], ids=["in the picture", "outside it"])
def test_a_handover_moves_the_box_the_head_and_the_score(x_m):
    keys = SMALL | {
        "person.waypoints_m": [[0, 20]],
        "handovers": [{"at_s": 0.5, "to": 1}],
        "duration_s": 5.0,
    }
    result = slewbench.run(
        None,
        overrides=keys
        | {"scene.lookalikes": [{"kind": "drone", "length_m": 1.0, "waypoints_m": [[x_m, 20, 3]]}]},
    )
    frames = result.frames
    assert np.array_equal(frames["followed"], frames["t_s"] >= 0.5)
    assert frames["selected"].sum() == 2
    assert frames["true_yaw_deg"][-1] == pytest.approx(np.degrees(np.arctan(x_m / 20)), abs=0.5)
    assert (result.metrics["identity_switches"], result.followed) == (0, "object")


def test_a_handover_to_nothing_is_refused():
    with pytest.raises(InputError, match="there is no object 2 at 1 s"):
        slewbench.run(None, overrides=PAIR | {"handovers": [{"at_s": 1.0, "to": 2}]})


@pytest.mark.parametrize(
    ("kind", "path_m"),
    [
        ("person", [[-1, 20], [3, 20]]),
        ("drone", [[-1, 12, 2], [3, 12, 4]]),
        ("model", [[0, 40, 9], [5, 40, 9]]),
    ],
)
def test_a_recording_of_any_kind_becomes_a_scenario_with_its_bearings(tmp_path, kind, path_m):
    trimesh.creation.box().export(file := tmp_path / "box.glb")
    own = {"waypoints_m": path_m, "speed_m_s": 1.0} | (
        {"file": str(file)} if kind == "model" else {}
    )
    before = slewbench.run(
        None, overrides=SMALL | {kind: own}, tracker="ideal", out=tmp_path / "run", report=False
    )
    made = slewbench.to_scenario(tmp_path / "run", tmp_path / "again.toml")
    assert kind in tomllib.loads(made.scenario.read_text())
    after = slewbench.run(made.scenario, rig=made.rig)
    for axis in "yaw", "pitch":  # as the head read them, which is all that a recording knows
        read_deg = before.frames[f"bearing_{axis}_deg"][:55]
        assert after.frames[f"car_{axis}_deg"][:55] == pytest.approx(
            read_deg, abs=0.5 if axis == "yaw" else 0.1
        )
    assert after.frames["true_box_h_px"][:55] == pytest.approx(
        before.frames["true_box_h_px"][:55], abs=6
    )


def test_a_model_and_the_files_that_it_names_are_kept_and_fingerprinted(tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "m.obj").write_text("mtllib m.mtl\nusemtl a\nv 0 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3\n")
    (own / "s.toml").write_text(
        'duration_s = 0.1\nmodel = {file = "m.obj", waypoints_m = [[0, 9]]}'
    )
    prints = []
    for red in "0.2", "0.9":
        (own / "m.mtl").write_text(f"newmtl a\nKd {red} 0 0\n")
        shutil.copytree(own, tmp_path / red)
        prints.append(of_scenario(str(tmp_path / red / "s.toml")))
    assert prints[0] != prints[1]
    slewbench.run(own / "s.toml", out=tmp_path / "run", report=False)
    shutil.rmtree(own)
    assert slewbench.run(tmp_path / "run" / "scenario.toml").error is None


def test_falsify_and_explain_speak_of_the_object_that_is_followed(tmp_path):
    (file := tmp_path / "walk.toml").write_text(
        "duration_s = 1.5\nrig.tracker.name = 'ideal'\n"
        "person = {waypoints_m = [[-1, 8], [5, 8]], speed_m_s = 3.0, accel_m_s2 = 9.0}\n"
        "rig.camera = {size_px = [160, 120], fps = 10.0, hfov_deg = 40.0}\n"
        "expect.pointing_max_deg = {max = 3.0}\n"
    )
    additions, ends = usual_ranges(load(file))
    assert {"person.speed_m_s", "person.waypoints_m[0][1]"} <= ends.keys()
    assert additions["scene.occluders"][0]["size_m"][2] > 2  # the post is taller than a person
    assert slewbench.run(file, out=tmp_path / "run", report=False).failed
    assert "Slow the person" in slewbench.explain(tmp_path / "run").model_dump_json()


@pytest.mark.parametrize("t_s", [0.0, 1.0, 2.0])
def test_a_recorded_steady_flight_leans_alike_from_end_to_end(write, t_s):
    drive = Drive(DroneSettings(path_csv=str(write("path.csv", "0,0,9\n1,5,9\n2,10,9"))))
    lean_rad = flying(drive, t_s, drive.pose(t_s), winged=False)
    assert lean_rad == pytest.approx((0, np.arctan(0.3 * 5 / 9.81)), abs=1e-3)  # against drag
