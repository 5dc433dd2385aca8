"""What a released slewbench stored opens whole in today's.

Each folder in `released/` was written by that release, from its `scenarios/drive.toml`. Never make
one again:

    calibrate --set rig.camera.size_px=[240,180] --out measured.toml
    run scenarios/drive.toml --rig measured.toml --set start.offset_deg=[3,0] --out run --no-report
    suite scenarios --rig measured.toml --tracker ideal --controller pd --seeds 3 --update-baseline

From 0.2.0 on, that suite's folder is kept, and `filmed` is three frames of `run --lossless`.
`bundled-baseline.toml` is the baseline that 0.2.0 shipped.
"""

import csv
import json
import shutil
import tomllib
from pathlib import Path

import pytest

from slewbench.campaigns.job import Job
from slewbench.campaigns.suite.selection import member
from slewbench.reports.record.writer import read_props
from slewbench.scenarios.baseline import read_baseline
from slewbench.scenarios.layers import leaves

FRAMES = 10
"""In 0.2.0's run, five more were dropped."""
SUITE = ("suite", "scenarios", "--rig", "measured.toml", "--seeds", 1, "--jobs", 1, "--no-report")
EARLIER = "0.0.1"
"""Differs from the installed version, whichever that is."""


pytestmark = pytest.mark.usefixtures("warm_worker")
RELEASED = Path(__file__).with_name("released")
since_0_2 = pytest.mark.parametrize("release", ["0.2.0"], indirect=True)


@pytest.fixture(autouse=True, params=sorted(folder.name for folder in RELEASED.iterdir()))
def release(request, tmp_path):
    shutil.copytree(RELEASED / request.param, tmp_path, dirs_exist_ok=True)
    return request.param


@pytest.fixture
def answer(cli):
    def as_json(*words):
        result = cli(*words, "--json")
        assert result.exit_code in (0, 1), result.stderr
        return json.loads(result.stdout)

    return as_json


def keys_of(file):
    return dict(leaves(tomllib.loads(Path(file).read_text("utf-8"))))


def edit(file, old, new):
    text = Path(file).read_text("utf-8")
    assert old in text
    Path(file).write_text(text.replace(old, new), "utf-8")


def test_a_calibrated_rig_keeps_every_measurement(answer):
    words = ("scenarios/drive.toml", "--rig", "measured.toml", "--out", "new", "--no-report")
    assert answer("run", *words)["verdict"] == "pass"
    used = keys_of("new/rig.toml")
    assert {key: used.get(key) for key in keys_of("measured.toml")} == keys_of("measured.toml")


def test_a_run_is_repeated_with_every_setting_and_compared(answer):
    answer("run", "run/scenario.toml", "--rig", "run/rig.toml", "--out", "new", "--no-report")
    compared = answer("compare", "run", "new")
    assert [key for key, (stored, _) in compared["settings"].items() if stored] == []
    (pair,) = compared["pairs"]
    assert pair["results"] == ["fail", "fail"]
    (worst,) = (each for each in pair["changes"] if each["metric"] == "pointing_max_deg")
    assert worst["before"] == pytest.approx(3, abs=0.1)


def test_every_frame_of_a_run_is_replayed_and_exported(answer):
    replayed = answer("replay", "run")
    assert (replayed["controller"]["frames"], replayed["tracker"]["frames"]) == (FRAMES, FRAMES)
    answer("export", "run", "--out", "frames")
    assert len(list(Path("frames").rglob("*.png"))) == FRAMES


def test_a_failed_run_is_explained_in_a_report(answer, release):
    edit("run/summary.json", f'"slewbench": "{release}"', f'"slewbench": "{EARLIER}"')
    assert answer("explain", "run")["first_bad"]["t_s"] < 0.1
    assert f"made by slewbench {EARLIER}" in Path("run/report.html").read_text("utf-8")


def test_replay_and_compare_name_the_release_that_made_a_run(cli, release):
    shutil.copytree("run", "earlier")
    edit("earlier/summary.json", f'"slewbench": "{release}"', f'"slewbench": "{EARLIER}"')
    differing = cli("replay", "earlier", "--controller", "pd", "--no-tracker")
    assert f"The recording was made by slewbench {EARLIER}" in differing.stdout
    assert f"A was made by slewbench {EARLIER}" in cli("compare", "earlier", "run").stdout


def test_a_baseline_still_holds_its_scenario(answer):
    suite = answer(*SUITE)
    (case,) = suite["cases"]
    assert case["status"] == "pass"
    assert all("skips untracked frames" in note for note in suite["notes"])
    assert "pointing_rms_deg" in [each["metric"] for each in case["changes"]]


@since_0_2
def test_a_baseline_of_all_the_bundled_scenarios_still_holds_each(tmp_path):
    entries = read_baseline(tmp_path / "bundled-baseline.toml")
    assert len(entries) == 39
    for name, entry in entries.items():
        assert member(name, Job(scenario=name), entry, False).fingerprint == entry.fingerprint, name


@pytest.mark.parametrize("release", ["0.1.0"], indirect=True)
def test_a_regression_names_the_release_that_made_the_baseline(cli):
    edit("scenarios/baseline.toml", "\nseeds =", f'\nversion = "{EARLIER}"\nseeds =')
    slow = cli(*SUITE, "--set", "truth.camera.hfov_deg=60")
    assert "REGRESSED drive" in slow.stdout
    assert f"The baseline was made by slewbench {EARLIER}" in slow.stdout


@since_0_2
def test_a_lossless_video_is_replayed_exactly(answer):
    tracker = answer("replay", "filmed")["tracker"]
    assert (tracker["frames"], tracker["tolerance"]) == (3, 0)


@since_0_2
def test_a_suite_is_compared_with_a_new_one(answer):
    answer(*SUITE, "--tracker", "ideal", "--controller", "pd", "--out", "new")
    (pair,) = answer("compare", "suite", "new")["pairs"]
    assert "pointing_rms_deg" in [each["metric"] for each in pair["changes"]]


@since_0_2
@pytest.mark.parametrize("run", ["run", "filmed"])
def test_tables_are_read_by_column_name(answer, run):
    def opened():
        return answer("replay", run), read_props(Path(run)).tolist()

    before = opened()
    for path in Path(run).glob("*.csv"):
        rows = [["added", *reversed(row)] for row in csv.reader(path.read_text().splitlines())]
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(rows)
    assert opened() == before
    assert [0.2, 5.0] in [prop[:2] for prop in before[1]]
