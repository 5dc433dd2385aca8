import json
import shutil
import sys
import tomllib

import numpy as np
import pytest

import slewbench
from slewbench.scenarios.loader import load
from slewbench.tracker.core.types import Box, Hint, State

BOX = Box(100, 80, 32, 32)
SHORT = "duration_s = 0.2\ncar.waypoints_m = [[0, 6], [1, 6]]\n"


def picture(x=100, y=80, side=32):
    image = np.full((240, 320, 3), 40, np.uint8)
    image[y : y + side, x : x + side, 2] = 250
    return image


@pytest.fixture(params=["lightfc", "nanotrack"])
def tracker(request):
    return slewbench.create_tracker("network", network=request.getfixturevalue(request.param))


@pytest.mark.parametrize(
    "sensor",
    [lambda bgr: bgr, lambda bgr: bgr[..., 2], lambda bgr: bgr[..., 2] // 4 + np.uint16(29_000)],
    ids=["colour", "grey", "16 bits"],
)
def test_the_outputs_become_the_square_that_was_drawn(tracker, sensor):
    tracker.init(sensor(picture()), BOX)
    for _ in range(12):
        seen = tracker.update(sensor(picture(112, 72, 40)))
    assert seen.state is State.TRACKING
    assert seen.box == pytest.approx((112, 72, 40, 40), abs=1)


def test_it_is_lost_when_the_score_is_low(tracker):
    tracker.init(picture(), BOX)
    assert tracker.update(picture(side=0)).state is State.LOST


def test_it_looks_where_the_hint_says_and_reads_only_its_window(tracker):
    tracker.init(picture(), BOX)
    hint, masked = Hint(0.02, (150.0, 100.0)), np.full((240, 320, 3), 255, np.uint8)
    bounds = tracker.window(hint).bounds(320, 240)
    bounds.crop(masked)[:] = bounds.crop(picture(250, 180))
    assert tracker.update(masked, hint).box == pytest.approx((250, 180, 32, 32), abs=1)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "holds no .onnx file"),
        ({"inner/a.onnx": "a.onnx"}, "Name one of its folders: inner"),
        ({"a.onnx": "a.onnx"}, "no whole network .*a.onnx takes template_features, search"),
        ({"a.onnx": "a.onnx", "b.onnx": "backbone.onnx"}, "no whole network"),
        ({"a.onnx": "a.onnx", "b.onnx": "b.onnx", "c.onnx": "b.onnx"}, "several networks"),
        ({"a.onnx": None}, "cannot load .*a.onnx"),
    ],
)
def test_a_wrong_folder_is_explained(tmp_path, lightfc, nanotrack, files, message):
    real = {path.name: path.read_bytes() for path in (*lightfc.iterdir(), *nanotrack.iterdir())}
    for name, source in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(real.get(source, b"version https://git-lfs"))
    with pytest.raises(slewbench.InputError, match=f"^tracker.network: .*{message}"):
        slewbench.create_tracker("network", network=tmp_path)


def test_no_folder_and_no_extra_are_explained(tmp_path, lightfc, monkeypatch):
    with pytest.raises(slewbench.InputError, match=r"tracker\.network: is missing"):
        slewbench.create_tracker("network")
    with pytest.raises(slewbench.InputError, match="is not a folder"):
        slewbench.create_tracker("network", network=lightfc / "a.onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(slewbench.InputError, match=r"\[networks\]"):
        slewbench.create_tracker("network", network=shutil.copytree(lightfc, tmp_path / "copy"))


def test_a_rig_file_counts_from_its_own_folder_but_not_for_a_users_tracker(write):
    rig = write("rigs/rig.toml", '[tracker]\nnetwork = "nets"')
    assert load("parked", rig).rig.tracker.options == {"network": str(rig.parent / "nets")}
    own = write("rigs/own.toml", '[tracker]\nname = "own.py:Own"\nnetwork = "resnet"')
    assert load("parked", own).rig.tracker.options == {"network": "resnet"}


def test_a_run_folder_and_a_baseline_say_which_network(cli, write, tmp_path, lightfc, nanotrack):
    write("suite/short.toml", SHORT)
    named = "--tracker", "network", "--set", f"rig.tracker.network={lightfc}"
    cli("run", "suite/short.toml", *named, "--out", "run", "--no-report")
    used = json.loads((tmp_path / "run/summary.json").read_text())["network"]
    assert used == slewbench.create_tracker("network", network=lightfc).network.identity
    assert used.startswith("LightFC ")
    suite = "suite", "suite", "--seeds", "1", "--jobs", "1", "--no-report", *named
    cli(*suite, "--update-baseline")
    baseline = tomllib.loads((tmp_path / "suite/baseline.toml").read_text())
    assert baseline["scenarios"]["short"]["network"] == used
    other = cli(*suite[:-1], f"rig.tracker.network={nanotrack}")
    assert f"The baseline's network: {used}. This suite's: NanoTrack" in " ".join(
        other.output.split()
    )
