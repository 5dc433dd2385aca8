import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import numpy as np
import pytest
import simpy
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from slewbench.campaigns.executor import Executor
from slewbench.cli import app
from slewbench.hw.settings.rig import TurntableSettings
from slewbench.plugins.protocols import device_of
from slewbench.sim.devices.link import WiredTurntable
from slewbench.sim.turntable.table import Turntable
from slewbench.tracker.core.settings import dotted, parse
from slewbench.tracker.core.types import STILL

# Seeded and without deadlines: the same examples on every machine, however busy it is.
settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")
os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"


def pytest_addoption(parser):
    parser.addoption("--rig", metavar="FILE", help="the real turntable for -m hardware")
    parser.addoption("--at", metavar="YAW,PITCH", help="where it is, if it cannot tell")


def go_without(reason):
    """A missing system package skips a test, except in CI, which installs them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def require():
    """For tests that need these programs, or a C header that matches a pattern."""

    def check(*programs, header=None):
        missing = [name for name in programs if not shutil.which(name)]
        if header and not any(Path("/usr/include").glob(header)):
            missing.append(header)
        if missing:
            go_without(f"not installed: {', '.join(missing)}")

    return check


@pytest.fixture(scope="session")
def toolchain(require):
    """For tests that build the firmware."""
    from slewbench.hw.firmware.build import MissingTool
    from slewbench.sim.devices.firmware import harness

    require("avr-gcc", "avr-objcopy", "avrdude")
    try:
        harness()
    except MissingTool as error:
        go_without(str(error))


@pytest.fixture(autouse=True)
def _plug_in_folders_are_forgotten():
    """Or one test's lines.py would be imported in place of another's."""
    before = list(sys.path)
    yield
    if added := tuple(set(sys.path) - set(before)):
        sys.path[:] = before
        for name, module in list(sys.modules.items()):
            file = str(getattr(module, "__dict__", {}).get("__file__"))
            if os.path.dirname(file) in added and not name.startswith("slewbench"):  # noqa: PTH120
                del sys.modules[name]


@pytest.fixture
def write(tmp_path):
    """Writes a file in the test's folder, and gives its path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    return write_file


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command line in this process, from the test's folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def executor():
    with Executor(jobs=1) as shared:
        yield shared


@pytest.fixture
def warm_worker(executor, monkeypatch):
    """Campaigns share one real worker process, as each takes seconds to start."""
    monkeypatch.setattr("slewbench.campaigns.campaign.Executor", lambda *_: nullcontext(executor))


@pytest.fixture
def short_baseline(monkeypatch):
    """`init` runs one seed. CI's check of the wheel runs all ten."""
    monkeypatch.setattr("slewbench.campaigns.defaults.BASELINE_SEEDS", 1)


@pytest.fixture
def spawn(tmp_path):
    """Starts the command line in another process, which is killed after the test."""
    with ExitStack() as stack:

        def start(*words, **options):
            command = [sys.executable, "-m", "slewbench", *map(str, words)]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(
                subprocess.Popen(command, cwd=tmp_path, **pipes, **options)
            )
            stack.callback(process.kill)
            return process

        yield start


class Emulation(SimpleNamespace):
    def truth(self):
        """Rows of Unix time, the head's yaw and pitch, and the car's."""
        lines = self.log.read_text().split("\n")[1:-1]
        cells = [float(cell or "nan") for line in lines for cell in line.split(",")]
        return np.reshape(cells, (-1, 5))

    def wait_until(self, condition, patience_s=60):
        """Patient, because a test must not depend on how busy the machine is."""
        deadline_s = time.monotonic() + patience_s
        while not condition():
            assert time.monotonic() < deadline_s, "it never happened"
            time.sleep(0.02)

    def turned_deg(self, over_s=0.3):
        angles = self.truth()[-round(over_s * 100) :, 1:3]
        return np.ptp(angles, axis=0).max() if len(angles) else 0.0


@pytest.fixture
def emulate(spawn, tmp_path):
    """Starts `slewbench emulate` on free loopback ports."""
    numbers = itertools.count()

    def start(*words):
        log = tmp_path / f"truth-{next(numbers)}.csv"
        process = spawn("emulate", *words, "--camera-listen", "127.0.0.1:0", "--log", log, "--json")
        line = process.stdout.readline()
        assert line, process.stderr.read()
        served = json.loads(line)
        rig = {"rig.turntable.port": served["port"], "rig.turntable.protocol": served["protocol"]}
        return Emulation(**served, process=process, log=log, head=rig)

    return start


class Cable:
    """A simulated turntable with nothing on the near end but the test. Keys are `[turntable]`'s."""

    def __init__(self, **keys):
        self.settings = parse(TurntableSettings, keys, dotted)
        self.env, self._heard = simpy.Environment(), []
        self.table = Turntable(self.settings, STILL, 0.0, seed=1)
        device = device_of(self.settings, dotted)
        self.far_end = WiredTurntable(self.env, self.table, device, self._heard.append, seed=1)

    def say(self, data, wait_s=0.05):
        """Gives all that has come back by the end of the wait."""
        if data:
            self.far_end.write(data)
        self.env.run(self.env.now + wait_s)
        heard, self._heard[:] = b"".join(self._heard), []
        return heard

    @property
    def angles_deg(self):
        return self.table.angles_deg(self.env.now)

    @property
    def steps(self):
        return tuple(round(axis.stepping(self.env.now)[0]) for axis in self.table.axes)


@pytest.fixture
def cable():
    return Cable
