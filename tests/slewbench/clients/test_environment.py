import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env


@pytest.mark.parametrize("sensor", ["colour", "thermal"])
def test_gymnasiums_own_checks_pass(drive, sensor):
    keywords = {"overrides": {"rig.camera.sensor": sensor}, "render_mode": "rgb_array"}
    with gymnasium.make("slewbench:Slewbench-v0", scenario=drive, **keywords) as env:
        check_env(env.unwrapped)


def test_an_episode_ends_with_its_result_and_the_rewards_are_its_errors(drive):
    with gymnasium.make("slewbench:Slewbench-v0", scenario=drive) as env:
        assert env.reset(seed=2)[1]["box"].shape == (4,)
        steps = [env.step(np.array([0.5, 0], np.float32)) for _ in range(25)]
    *_, terminated, truncated, info = steps[-1]
    assert (terminated, truncated, info["result"].seed) == (False, True, 2)
    assert info["result"].metrics["peak_rate_deg_s"] == pytest.approx(5, abs=0.1)
    assert -min(step[1] for step in steps) == pytest.approx(
        info["result"].metrics["pointing_max_deg"]
    )


def test_a_third_action_zooms_and_good_framing_is_rewarded():
    camera = {"max_zoom": 4, "zoom": {"travel_s": 0.5, "wander_px": 0}, "size_px": [160, 120]}
    keys = {"rig.camera": camera, "car.waypoints_m": [[0, 30]], "duration_s": 2}
    with gymnasium.make("slewbench:Slewbench-v0", scenario=None, overrides=keys, zoom=True) as env:
        env.reset(seed=1)
        steps = [env.step(np.zeros(3, np.float32)) for _ in range(50)]
    assert steps[-1][0]["zoom"] == pytest.approx([2], rel=0.03)
    assert steps[-1][1] - steps[0][1] == pytest.approx(1, abs=0.05)  # twice as large


def test_a_seed_given_to_make_is_the_first_episodes(drive):
    short = {"duration_s": 0.04}
    envs = gymnasium.make_vec("slewbench:Slewbench-v0", 2, scenario=drive, overrides=short, seed=7)
    envs.reset(seed=[None, 8])
    results = envs.step(envs.action_space.sample())[-1]["result"]
    envs.close()
    assert [each.seed for each in results] == [7, 8]


@pytest.mark.parametrize("imports", ["slewbench, gymnasium", "gymnasium, slewbench"])
def test_it_is_registered_whichever_is_imported_first(imports):
    subprocess.run(
        [sys.executable, "-c", f"import {imports}; gymnasium.spec('Slewbench-v0')"], check=True
    )
