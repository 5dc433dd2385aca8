import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest
import yaml

pytest_in_a_new_process = [sys.executable, "-m", "pytest", "-p", "slewbench.pytest_plugin"]


def run_pytest(*arguments):
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [*pytest_in_a_new_process, "-rA", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout


@pytest.mark.usefixtures("short_baseline")
def test_the_starter_project_passes_its_own_workflow(tmp_path, monkeypatch, slewbench_says):
    monkeypatch.chdir(tmp_path)
    slewbench_says("init --schemas --source git+https://example.invalid/slewbench@v1")
    workflow = yaml.safe_load(Path(".github/workflows/slewbench.yml").read_text())
    install, suite, _ = (
        step["run"] for step in workflow["jobs"]["suite"]["steps"] if "run" in step
    )
    assert shlex.split(install)[-1].startswith("${SLEWBENCH_SOURCE:?")
    assert workflow["env"]["SLEWBENCH_SOURCE"] == "git+https://example.invalid/slewbench@v1"
    assert "1 pass" in slewbench_says(f"{suite.removeprefix('slewbench')} --no-report --seeds 1")
    for file in Path("rig.toml"), Path("scenarios/first-drive.toml"):
        schema = file.parent / file.read_text().splitlines()[0].removeprefix("#:schema ")
        jsonschema.validate(tomllib.loads(file.read_text()), json.loads(schema.read_bytes()))
    Path("rig.toml").write_text("mine")
    assert "already there" in slewbench_says("init", 2)
    assert Path("rig.toml").read_text() == "mine"


@pytest.mark.parametrize("source", ["slewbench", "git+https://me:secret@example.invalid/x", 'a"b'])
def test_a_source_that_is_no_address_is_refused(project, slewbench_says, source):
    assert "--source" in slewbench_says(f"init new --source {shlex.quote(source)}", 2)
    assert not Path("new").exists()


def test_scenarios_run_as_pytest_tests(project, slewbench_says):
    text = Path("suite/short.toml").read_text()
    Path("suite/gone.toml").write_text(text)
    Path("suite/hard.toml").write_text(text.replace("max = 2.0", "max = 0.001"))
    Path("suite/known.toml").write_text(
        'expected_failure = "slow"\n' + Path("suite/hard.toml").read_text()
    )
    slewbench_says("suite suite --update-baseline --seeds 1 --no-report", 1)
    Path("suite/gone.toml").unlink()
    Path("pytest.ini").write_text("[pytest]\nslewbench_scenarios = suite\nslewbench_seeds = 1\n")
    Path("test_mine.py").write_text(
        "def test_good(run_scenario):\n"
        "    assert run_scenario('suite/short.toml', seed=4).seed == 4\n"
        "def test_bad(run_scenario):\n"
        "    run_scenario('suite/hard.toml')\n"
    )
    printed = run_pytest()
    for line in (
        "PASSED suite/short.toml::short",
        "FAILED suite/hard.toml::hard",
        "XFAIL suite/known.toml::known - slow",
        "In the baseline, but missing: gone.",
        "PASSED test_mine.py::test_good",
        "FAILED test_mine.py::test_bad",
        "Repeat: slewbench run suite/hard.toml --seed 1",
    ):
        assert line in printed
