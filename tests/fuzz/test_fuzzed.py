"""Bytes from outside may be refused with a message, but may never crash or upset anything.

Under pytest this runs the cases that have broken something, and a few seeded ones. To fuzz, install
atheris and run: python tests/fuzz/test_fuzzed.py TARGET [libFuzzer options]
"""

import contextlib
import math
import sys
import tempfile
import zlib
from functools import partial
from pathlib import Path

if __name__ == "__main__":
    import atheris

    instrumented = atheris.instrument_imports(
        include=["slewbench"], exclude=["slewbench.sim.render", "slewbench.tracker"]
    )
else:
    instrumented = contextlib.nullcontext()

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

with instrumented:
    from slewbench import InputError, RigFault
    from slewbench.hw.journal import Traffic
    from slewbench.hw.rig import Rig
    from slewbench.rigs.protocols import PROTOCOLS
    from slewbench.rigs.runner import Lockstep
    from slewbench.rigs.sim_head import SimHead
    from slewbench.sim.footage import read_boxes
    from slewbench.sim.turntable.table import Turntable
    from slewbench.sim.world.drive import Drive
    from slewbench.sim.world.settings import CarSettings
    from slewbench.tracker.types import YawPitch


def sealed(protocol, data):
    """A fuzzer cannot guess checksums, so each piece is also offered with a right one."""
    if protocol == "native":
        body = data + zlib.crc32(data).to_bytes(4, "little")
        return b"\xc0" + body.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0"
    body = b"\x01" + data[:4]
    return b"\xff" + body + bytes([sum(body) % 256]) if protocol == "pelco-d" else b""


def link(protocol, data, listener=lambda entry: None):
    """The first byte says which end hears the rest, and whether before or after the handshake."""
    rig = Rig.model_validate({"turntable": {"protocol": protocol}})
    table = Turntable(rig.turntable, YawPitch(0.0, 0.0), 0.0, 1)
    head = SimHead(
        rig, PROTOCOLS[protocol].driver(rig.turntable), table, PROTOCOLS[protocol].device, 0.0, 1
    )
    runner, mode = Lockstep(rig, head, 0.0), data[0] if data else 0
    runner.listeners.append(listener)
    with contextlib.suppress(RigFault):
        if mode & 2:
            runner.wait_for_position()
        for piece in data[1:].split(b"\xf0")[:8]:
            runner.request(YawPitch(3.0, -2.0))
            runner.wait(0.03)
            (head._receive if mode & 1 else head._turntable.write)(piece + sealed(protocol, piece))
        runner.wait(0.1)
    assert all(abs(rate) <= 10 for each in runner.history.commands for rate in each.rates_deg_s)
    assert all(math.isfinite(angle) for fix in runner.history.fixes for angle in fix.angles_deg)
    assert all(map(math.isfinite, table.angles_deg(runner.now_s)))


@contextlib.contextmanager
def saved(data):
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(InputError):
        (path := Path(folder) / "table.csv").write_bytes(data)
        yield path


def annotations(data):
    with saved(data) as path:
        for box in filter(None, read_boxes(path, 1)):
            assert all(map(math.isfinite, (*box, *box.centre, box.w * box.h)))
            assert min(box.w, box.h) > 0


def path(data):
    with saved(data) as file:
        drive = Drive(CarSettings(path_csv=str(file)))
        assert all(map(math.isfinite, drive.pose(drive.duration_s / 2)))


TARGETS = {name: partial(link, name) for name in PROTOCOLS} | {
    "annotations": annotations,
    "path": path,
}
SAMPLES = {
    "annotations": b"1,2,30,40\nNaN,NaN,NaN,NaN\n1,2,3,2,3,4,1,4\n",
    "path": b"time_ms;x;y\n0;1,5;6\n1e2;2;6.5\n300;2;7\n",
}
FOUND = [
    ("annotations", b"1e308,1,1e308,1e308"),
    ("path", b"0,1,1\n1e-320,2,2\n1,3,3"),
    ("path", b"-1e308,1,1\n1e308,2,2"),
    ("path", b"0,0,1\n1,1e-320,1\n2,0,1"),
]


@pytest.mark.parametrize(("target", "data"), FOUND)
def test_bytes_that_once_broke_a_reader(target, data):
    TARGETS[target](data)


@pytest.mark.parametrize("target", TARGETS)
@settings(max_examples=30)
@given(st.binary(max_size=60))
def test_any_bytes(target, data):
    TARGETS[target](SAMPLES.get(target, b"") + data)


def seeds(target):
    if target in SAMPLES:
        return [SAMPLES[target]]
    entries = []
    link(target, b"\x02\xf0\xf0\xf0", entries.append)
    return {
        bytes([(each.direction == "received") | when]) + each.data
        for each in entries
        if isinstance(each, Traffic)
        for when in (0, 2)
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds(sys.argv[1])):
            (Path(corpus) / str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, *sys.argv[2:]], TARGETS[sys.argv[1]])
        atheris.Fuzz()
