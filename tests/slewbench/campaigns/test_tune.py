import json
import socket
import tomllib

import numpy as np
import pytest

import slewbench
from slewbench.campaigns.job import Job
from slewbench.campaigns.tune.search import parameters_for, with_drawn_truth

SHORT = """
    duration_s = 2.5
    car.waypoints_m = [[-1, 6], [1, 6]]
    rig.camera.size_px = [160, 120]
    expect.pointing_rms_deg.max = 0.6
"""
PROPORTIONAL = """
    class Own:
        def __init__(self, gain=0.5, label=""):
            self.gain = gain

        def update(self, situation):
            head = situation.head.angles_at(situation.now_s)
            return [self.gain * (to - at) for to, at in zip(situation.bearing_deg, head)]
"""
QUICK = ("--tracker", "ideal", "--runs", 20, "--seeds", 2, "--jobs", 1)
pytestmark = pytest.mark.usefixtures("warm_worker")


def test_bad_gains_are_mended_and_the_rest_of_the_rig_is_kept_unopened(cli, write, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        rig = write(
            "rig.toml",
            f"""
            [Controller]
            name = "pd"
            kp = 0.5
            feed_forward = 0.0
            [calibration.uncertainty]
            "camera.latency_s" = 0.002
            [turntable]
            port = "socket://{address}"  # the long cable
            [camera]
            source = "http://admin:hunter2@{address}/"
            """,
        )
        done = cli("tune", write("short.toml", SHORT), "--rig", rig, *QUICK, "--out", "t", "--json")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    result, text = json.loads(done.stdout), (tmp_path / "t/rig.toml").read_text()
    assert (done.exit_code, result["before"]["passed"], result["after"]["passed"]) == (0, 0, 2)
    assert "--set truth.camera.latency_s=0.0" in result["before"]["first_failure"]
    assert min(result["after"]["seeds"]) > 10_000
    assert result["delay_margin_s"] >= result["min_delay_margin_s"] == 0.02
    assert f'port = "socket://{address}"  # the long cable' in text
    assert not [path for path in tmp_path.glob("t/*") if b"hunter2" in path.read_bytes()]
    assert "Delay margin" in (tmp_path / "t/report.html").read_text()
    simulated = {"rig.camera.source": "sim", "rig.turntable.port": "sim"}
    assert slewbench.run(
        "short.toml", rig="t/rig.toml", tracker="ideal", overrides=simulated
    ).passed


def test_a_users_controller_is_searched_over_the_ranges_given(cli, write, tmp_path):
    write("code/own.py", PROPORTIONAL)
    rig = write("code/rig.toml", 'controller = { name = "own.py:Own", label = "mine" }')
    words = ("tune", write("short.toml", SHORT), "--rig", rig, *QUICK, "--out", "tuned.toml")
    assert cli(*words, "--search", "gain=2:30:log").exit_code == 0
    table = tomllib.loads((tmp_path / "tuned.toml").read_text())["controller"]
    assert (table["name"], table["label"]) == ("code/own.py:Own", "mine")
    assert 8 < table["gain"] <= 30  # it lags by rate / gain, and the rate nears 5°/s
    again = cli(*words, "--search", "gain=2:30")
    assert (again.exit_code, "already exists" in again.stderr) == (2, True)


def test_the_best_score_is_given_up_for_the_delay_margin(cli, write):
    """A gain k behind 55 ms has a margin of π / 2k less that: 23 ms at 20, and 102 ms at 10."""
    write("own.py", PROPORTIONAL.replace("situation.now_s", "situation.exposed_at_s"))
    words = ("tune", write("short.toml", SHORT), "--controller", "own.py:Own", *QUICK, "--json")
    words += ("--set", "rig.controller.gain=20", "--search", "gain=10,20", "--no-report")
    done = cli(*words, "--min-delay-margin", 0.06)
    result = json.loads(done.stdout)
    assert result["after"]["score"] > result["before"]["score"]
    assert result["after"]["settings"] == {"gain": 10}
    assert result["delay_margin_s"] == pytest.approx(0.102, rel=0.25)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("--search", "kp"), "write KEY=VALUES"),
        (("--search", "kp=5:1"), "the lower first"),
        (("--search", "kp=0:1:log"), "above 0"),
        (("--search", "kp=a:b"), "only numbers"),
        (("--search", "kp=3"), "nothing to search"),
        (("--search", "kq=1:2", "--controller", "pd", "--jobs", 1), "--search kq: unknown key"),
        (("--controller", "own.py:Own"), "--search gain=1:20"),
        (("--min-delay-margin", 20), "give seconds"),
        (("--runs", 0), "--runs 0"),
        (("--smoothness", "nan"), "--smoothness nan"),
        (("paper-pose", "parked"), "Choose one with --controller"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, tmp_path, words, said):
    done = cli("tune", *words)
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert said in done.stderr


def test_ranges_and_lists_keep_their_types():
    parameters = parameters_for("own.py:Own", {"taps": "2:9:int", "mode": "a,b", "gain": "1,2.5"})
    assert [parameter.value(parameter.high) for parameter in parameters.values()] == [9, "b", 2.5]
    assert isinstance(parameters["taps"].value(2.2), int)


def test_the_truth_is_drawn_from_the_uncertainty_and_the_belief_is_not():
    uncertainty = {"camera.latency_s": 0.005, "turntable.yaw.backlash_deg": 0.2}
    setups = [
        with_drawn_truth(Job(scenario="parked", seed=seed), uncertainty).setup()
        for seed in range(40)
    ]
    latencies_s = [each.truth.camera.latency_s for each in setups]
    assert (np.mean(latencies_s), np.std(latencies_s)) == pytest.approx((0.04, 0.005), abs=0.002)
    assert {each.rig.camera.latency_s for each in setups} == {0.04}
    assert len({each.truth.turntable.yaw.backlash_deg for each in setups}) == 40
    with pytest.raises(slewbench.InputError, match="is not a key of the rig"):
        with_drawn_truth(Job(scenario="parked"), {"camera.lag_s": 0.1})
