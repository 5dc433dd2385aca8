import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

import slewbench
from slewbench import InputError
from slewbench.campaigns.falsify.ranges import Space
from slewbench.campaigns.falsify.sampler import GuidedSearch
from slewbench.campaigns.falsify.shrink import Candidate
from slewbench.campaigns.job import Job
from slewbench.campaigns.margins import margin
from slewbench.reports.record.metrics import pointing_deg
from slewbench.reports.record.summary import Expectation, Summary

SCENARIO = """
    title = "<i>a short drive</i>"
    duration_s = 2.0
    [car]
    waypoints_m = [[-1.0, 6.0], [3.0, 6.0]]
    speed_m_s = 0.4
    accel_m_s2 = 2.0
    colour = "blue"
    [rig]
    camera = { size_px = [160, 120], fps = 20 }
    tracker.name = "ideal"
    controller.name = "pd"
    [expect]
    pointing_max_deg = { max = 2.0 }
    lost_steps = { max = 0 }
    [ranges]
    car.speed_m_s = [0.2, 2.0]
    "truth.turntable.pitch.friction_nm" = [0, 0.2]
"""


@pytest.fixture
def drive(write, warm_worker, monkeypatch, tmp_path):
    """A scenario in the current folder."""
    monkeypatch.chdir(tmp_path)
    return write("drive.toml", SCENARIO).name


def expectation(value, metric="pointing_max_deg", unit="deg", least=None, most=None):
    keys = {"metric": metric, "value": value, "unit": unit, "min": least, "max": most}
    return Expectation(**keys, status="not measured" if value is None else "pass", worst_at_s=None)


def test_a_margin_is_the_share_of_the_allowance_left():
    assert margin(expectation(1.5, most=2.0)) == 0.25
    assert margin(expectation(0.8, "locked_fraction", "", least=0.9)) == pytest.approx(-1)
    assert margin(expectation(None, most=2.0)) < 0


@pytest.mark.parametrize("flat", [False, True], ids=["by the margin", "by a proxy"])
def test_the_search_finds_what_chance_would_not(flat):
    """A ball of radius 0.12 fills a thousandth of the cube, so chance needs some 700 runs."""
    search = GuidedSearch(4, np.random.default_rng(1))
    for _ in range(15):
        for point in search.ask(4):
            if (away := np.linalg.norm(point - [0.7, 0.2, 0.6, 0.35])) < 0.12:
                return
            checked = expectation(1.0, least=1.0) if flat else expectation(2 - away, most=1.88)
            metrics = {"pointing_max_deg": 2 - away}
            search.tell(point, Summary.model_construct(expectations=[checked], metrics=metrics))
    pytest.fail("not found in 60 runs")


def test_a_failure_shrinks_to_its_cause_and_a_repeat_runs_nothing(
    drive, cli, executor, monkeypatch
):
    command = "falsify", drive, "--runs", 8, "--out", "found", "--no-report", "--json"
    said = cli(*command)
    [failure] = json.loads(said.stdout)["failures"]
    shrunk = tomllib.loads(Path(failure["file"]).read_text(encoding="utf-8"))
    assert said.exit_code == 1
    assert list(failure["needs"]) == ["car.speed_m_s"]
    assert shrunk["duration_s"] <= 2.0
    assert "colour" not in shrunk["car"]
    assert shrunk.keys() == {"title", "duration_s", "car", "rig", "expect"}
    assert list(shrunk["expect"]) == ["pointing_max_deg"]
    assert slewbench.run(failure["file"]).verdict == "fail"
    assert slewbench.run(failure["file"], overrides={"car.speed_m_s": 0.4}).passed

    submit = executor.submit

    def only_validating(call, stall_s):
        assert call.__name__ == "check_inputs"
        return submit(call, stall_s)

    monkeypatch.setattr(executor, "submit", only_validating)
    assert cli(*command).stdout == said.stdout
    assert "differs in its ranges" in cli(*command, "--range", "car.accel_m_s2=1:2").stderr


def test_independent_failures_are_told_apart(drive):
    ranges = {"Start.Offset_deg[1]": (0, 4)}
    found = slewbench.falsify(drive, ranges, runs=12, shrink_runs=0, out="found", report=False)
    needs = sorted(list(each.needs) for each in found.failures)
    assert needs == [["car.speed_m_s"], ["start.offset_deg[1]"]]


def test_too_high_and_too_low_are_two_failures(drive):
    ranges = {"start.offset_deg[1]": (-4, 4), "car.speed_m_s": (0.39, 0.41)}
    found = slewbench.falsify(drive, ranges, runs=12, shrink_runs=0, out="found", report=False)
    assert sorted(each.needs["start.offset_deg[1]"] > 0 for each in found.failures) == [False, True]


def test_a_search_that_finds_nothing_says_how_near_it_came(drive, cli):
    said = cli("falsify", drive, "--range", "car.speed_m_s=0.2:0.5", "--runs", 3, "--out", "found")
    assert said.exit_code == 0
    assert "No failure in 3 runs" in said.stdout
    assert "pointing_max_deg" in said.stdout
    assert "&lt;i&gt;a short" in Path("found/report.html").read_text(encoding="utf-8")


def test_a_search_tells_how_it_goes_and_an_interrupted_one_claims_nothing(drive, cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("slewbench.campaigns.falsify.falsify.TELL_EVERY_RUNS", 4)
    gentle = cli("falsify", drive, "--range", "car.speed_m_s=0.2:0.5", "--runs", 4, "--no-report")
    assert "4 runs, 0 failures. Nearest passes: pointing_max_deg 0." in gentle.stderr

    monkeypatch.setattr("slewbench.campaigns.falsify.falsify.Shrinker.shrink", interrupt)
    assert cli("falsify", drive, "--out", "found").exit_code == 130
    assert json.loads(Path("found/falsify.json").read_bytes())["interrupted"]
    page = Path("found/report.html").read_text(encoding="utf-8")
    assert ("Interrupted after 4 runs" in page, "No failure" in page) == (True, False)


def test_overwriting_spares_a_shrunk_file_that_is_being_searched(drive, write):
    slewbench.falsify(drive, runs=1, failures=1, shrink_runs=0, out="found", report=False)
    shrunk = write("found/scenarios/kept.toml", SCENARIO)
    with pytest.raises(InputError, match="is to be read"):
        slewbench.falsify(shrunk, out="found", overwrite=True)
    assert shrunk.is_file()


def test_a_failure_on_footage_is_shrunk_and_explained(drive, write):
    small = {"duration_s": 1.0, "rig.camera": {"size_px": [160, 120], "fps": 20}}
    slewbench.run(drive, overrides=small, out="run", report=False)
    slewbench.export("run", "clip")
    keys = {"scene.footage": "clip", "rig.camera.size_px": [96, 72], "rig.tracker.name": "ideal"}
    keys |= {"expect.pointing_max_deg.max": 1.0, "faults": [{"kind": "dropped-frames"}]}
    ranges = {"start.offset_deg[0]": (0, 3), "faults[0].share": (0.001, 0.002)}
    options = {"runs": 4, "failures": 1, "shrink_runs": 8, "out": "found"}
    [failure] = slewbench.falsify(write("on.toml", ""), ranges, overrides=keys, **options).failures
    assert list(failure.needs) == ["start.offset_deg[0]"]
    assert slewbench.run(failure.file).verdict == "fail"
    assert not Path("found/scenarios/inputs").exists()
    assert "faults[0].share (dropped-frames)" in Path("found/report.html").read_text("utf-8")
    explanation = slewbench.explain(failure.run, report=False)
    frames = slewbench.run(failure.file).frames
    first_s = frames["t_s"][np.argmax(pointing_deg(frames) > 1.0)]
    assert (explanation.outcome, explanation.first_bad.t_s) == ("no single cure", first_s)


def test_a_users_code_stays_out_of_the_file(drive, write):
    write(
        "own.py", "class Idle:\n def __init__(self, rate): pass\n def update(self, _): return 0, 0"
    )
    own = {"controller": "own.py:Idle", "overrides": {"rig.controller.rate": 1}}
    found = slewbench.falsify(drive, runs=1, shrink_runs=0, out="found", report=False, **own)
    [failure] = found.failures
    assert (failure.needs, failure.summary.verdict) == ({}, "fail")
    assert "own.py" not in failure.file.read_text(encoding="utf-8")
    assert "own.py:Idle" in failure.command


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ("rig.turntable.port = [0, 1]", "only a number"),
        ("rig.camera.source = [0, 1]", "only a number"),
        ("rig.tracker.name = ['a.py:A', 'b.py:B']", "should be a number"),
        ("expect.lost_steps.max = [0, 1]", "only a number"),
        ("car.sped_m_s = [0.1, 1]", "Did you mean 'speed_m_s'"),
        ("car.accel_m_s2 = [2, 1]", "lower end first"),
        ("rig.camera.fps = [0, 50]", "at 0, rig.camera.fps"),
        ("'car[0]' = [0.1, 1]", "no such item"),
        ("'scene.occluders[0].size_m[0]' = [0.1, 1]", "no such item"),
    ],
)
def test_a_bad_range_is_refused_before_anything_is_written(drive, write, declared, words):
    write(drive, f"{SCENARIO}    {declared}")
    with pytest.raises(InputError, match=words) as refusal:
        slewbench.falsify(drive, out="found")
    assert "drive.toml: ranges." in str(refusal.value)
    assert not Path("found").exists()


def test_a_range_that_the_controller_refuses_is_bad_input(drive):
    with pytest.raises(InputError, match=r"controller\.kp: should be greater"):
        slewbench.falsify(drive, {"rig.controller.kp": (-1, 5)}, out="found")
    assert not Path("found").exists()


@pytest.mark.parametrize("name", ["parked", "random-drive", "slalom", "fault-link"])
def test_the_usual_ranges_fit_any_scenario_and_hold_its_own_values(name):
    space = Space(Job(scenario=name), {})
    assert {"seed", "scene.clutter", "truth.camera.latency_s"} <= {r.key for r in space.ranges}
    assert space.spelt_out({}) == {}


def test_text_for_a_users_code_goes_in_the_command_and_not_the_file(drive, write, monkeypatch):
    write("theirs-1.dist-info/METADATA", "Name: theirs\nVersion: 1")
    points = write("theirs-1.dist-info/entry_points.txt", "[slewbench.trackers]\ntheirs = a:B")
    monkeypatch.syspath_prepend(points.parent.parent)
    typed = {"rig.tracker": {"name": "theirs", "model": "a.pkl"}}
    typed |= {"rig.turntable": {"protocol": "own.py:Head", "options": {"map": "b.pkl"}}}
    job = Candidate.at(Space(Job(scenario=drive, overrides=typed), {}), {}).written(Path("drafts"))
    rig = job.setup().rig
    assert (rig.tracker.options, rig.turntable.options) == ({"model": "a.pkl"}, {"map": "b.pkl"})
    assert ".pkl" not in Path(job.scenario).read_text(encoding="utf-8")


def test_a_car_that_starts_hidden_is_not_a_finding(drive):
    wall = {"scene.occluders": [{"position_m": [-0.8, 5.0], "size_m": [1.0, 0.1, 1.0]}]}
    assert any("out of sight" in note for note in slewbench.run(drive, overrides=wall).notes)
    with pytest.raises(InputError, match=r"No point in the ranges.*out of sight"):
        slewbench.falsify(drive, {"car.speed_m_s": (1.8, 2.0)}, overrides=wall, runs=2, out="found")
