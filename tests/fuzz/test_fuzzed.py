"""Bytes from outside may be refused with a message, but may never crash or upset anything.

Under pytest this runs the cases that have broken something, and a few seeded ones. To fuzz, install
atheris and run: python tests/fuzz/test_fuzzed.py TARGET [CORPUS] [libFuzzer options]
"""

import contextlib
import io
import itertools
import math
import sys
import tempfile
import zlib
from datetime import UTC, datetime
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
import simpy
from hypothesis import given, settings
from hypothesis import strategies as st

with instrumented:
    from slewbench import InputError, RigFault
    from slewbench.emulator import rtsp
    from slewbench.emulator.login import Login
    from slewbench.engine.heads import SimHead
    from slewbench.engine.runner import Lockstep
    from slewbench.hw.driver import Restarted, Traffic
    from slewbench.hw.protocols import (
        firmata_codec,
        grbl_codec,
        native_codec,
        onvif_codec,
        pelco_codec,
        visca_codec,
    )
    from slewbench.hw.settings.rig import Rig
    from slewbench.plugins.protocols import PROTOCOLS
    from slewbench.sim.faults import ScheduledFault
    from slewbench.sim.media.annotations import read_regions
    from slewbench.sim.turntable.table import Turntable
    from slewbench.sim.world.object_settings import CarSettings
    from slewbench.sim.world.path import Drive
    from slewbench.tracker.core.types import YawPitch

TO_HOST, CONNECTED, CABLE_CUT, SLOWLY = 1, 2, 4, 8
"""Bits of a link case's first byte. With the cable cut, the host hears nothing but the case."""
PAUSE = b"\xf0\xf0"
DECODERS = {
    "native": native_codec.Decoder,
    "pelco-d": partial(pelco_codec.Decoder, 1),
    "visca": partial(visca_codec.Decoder, 0x81, 0x90),
    "grbl": grbl_codec.Decoder,
    "visca-ip": partial(visca_codec.Decoder, 0x81, 0x90),
    "firmata": partial(firmata_codec.Decoder, True),
}


def sealed(protocol, data):
    """A fuzzer cannot guess checksums, so each piece is also offered with a right one."""
    if protocol == "native":
        body = data + zlib.crc32(data).to_bytes(4, "little")
        return b"\xc0" + body.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0"
    body = b"\x01" + data[:4]
    return b"\xff" + body + bytes([sum(body) % 256]) if protocol == "pelco-d" else b""


def unsealed(protocol, frame):
    """What a fuzzer can change and still have heard."""
    return frame[{"native": slice(1, -5), "pelco-d": slice(2, -1)}.get(protocol, slice(None))]


def link(protocol, data, listener=lambda entry: None):
    """One end of a running link hears the pieces of `data`, among the other end's own bytes."""
    mode = data[0] if data else 0
    pieces = [piece + sealed(protocol, piece) for piece in data[1:].split(PAUSE)[:8]]
    decoder = DECODERS[protocol]()
    in_pieces = [message for piece in pieces for message in decoder.feed(piece)]
    assert in_pieces == DECODERS[protocol]().feed(b"".join(pieces))

    with running({"protocol": protocol}, PROTOCOLS[protocol].device) as (runner, head):
        runner.listeners.append(listener)
        if mode & CONNECTED:
            runner.wait_for_position()
        if mode & CABLE_CUT and mode & TO_HOST:
            head.begin([ScheduledFault(kind="link-outage")], lambda fault: None)
        for piece in pieces:
            runner.request(YawPitch(3.0, -2.0))
            runner.wait(0.2 if mode & SLOWLY else 0.03)
            (head._receive if mode & TO_HOST else head._turntable.write)(piece)
        runner.wait(0.7 if mode & SLOWLY else 0.1)


def onvif(data):
    """One message of a running link has a stretch replaced, as random bytes are never SOAP.

    The first bytes choose the kind of move, the message, and the stretch's place and length.
    """
    move, chosen, high, low, length = data[:5].ljust(5, b"\0")
    numbers = itertools.count()

    def spliced(message):
        if next(numbers) != chosen % 20:
            return message
        at = (high << 8 | low) % len(message)
        return message[:at] + data[5:] + message[at + length :]

    def device(env, table, send):
        camera = PROTOCOLS["onvif"].device(env, table, lambda reply: send(spliced(reply)))
        receive, camera.receive = camera.receive, lambda request: receive(spliced(request))
        return camera

    options = {"moves": (list(onvif_codec.MOVES)[move % 3],), "commands_per_s": 25}
    with running({"protocol": "onvif", "options": options}, device) as (runner, _):
        for _ in range(4):
            runner.request(YawPitch(3.0, -2.0))
            runner.wait(0.08)


def datagrams(data):
    """Both ends of VISCA over IP hear the pieces. With no link between them, it is quick."""
    settings = Rig.model_validate({"turntable": {"protocol": "visca-ip"}}).turntable
    env, table = simpy.Environment(), Turntable(settings, YawPitch(0.0, 0.0), 0.0, 1)
    replies, driver = [], PROTOCOLS["visca-ip"].driver(settings)
    device = PROTOCOLS["visca-ip"].device(env, table, replies.append)
    for piece in data.split(PAUSE)[:8]:
        device.receive(piece)
        assert len(driver.drive(YawPitch(3.0, -2.0), env.now)) <= 24
        with contextlib.suppress(Restarted):
            for reading in driver.receive(piece, env.now):
                assert all(math.isfinite(axis.steps_deg) for axis in reading)
        env.run(env.now + 0.02)
    for reply in replies:  # Sony's header, if any, gives the length of what follows
        assert reply[0] > 0x80 or int.from_bytes(reply[2:4]) == len(reply) - 8


def login(data):
    user = Login("a:right")
    assert not user.accepts_digest("POST", data.decode("latin-1"))
    with contextlib.suppress(onvif_codec.Refusal):
        assert not user.accepts_token(onvif_codec.parsed(data), datetime(2020, 1, 1, tzinfo=UTC))


@contextlib.contextmanager
def running(turntable, device):
    """A head in lock-step, which may raise a fault but must otherwise stay sound."""
    rig = Rig.model_validate({"turntable": turntable})
    table = Turntable(rig.turntable, YawPitch(0.0, 0.0), 0.0, 1)
    driver = PROTOCOLS[rig.turntable.protocol].driver(rig.turntable)
    head = SimHead(rig, driver, table, device, 0.0, 1)
    runner = Lockstep(rig, head, 0.0)
    with contextlib.suppress(RigFault):
        yield runner, head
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
        for box, _ in filter(None, read_regions(path, 1)):
            assert all(map(math.isfinite, (*box, *box.centre, box.w * box.h)))
            assert min(box.w, box.h) > 0


def path(data):
    with saved(data) as file:
        drive = Drive(CarSettings(path_csv=str(file)))
        assert all(map(math.isfinite, drive.pose(drive.duration_s / 2)))


def rtsp_requests(data):
    source = io.BytesIO(data)
    with contextlib.suppress(rtsp.BadRequest):
        while request := rtsp.read_request(source):
            assert (request.url + request.headers["cseq"]).isprintable()  # they are sent back
            assert not Login("a:b").accepts_digest("", request.headers.get("authorization", ""))
            if chosen := rtsp.chosen_transport(request.headers.get("transport", "")):
                assert 0 <= min(chosen[1:]) <= max(chosen[1:]) < (65536 if chosen.is_udp else 256)


TARGETS = {name: partial(link, name) for name in PROTOCOLS} | {
    "annotations": annotations,
    "path": path,
    "rtsp": rtsp_requests,
    "onvif": onvif,
    "login": login,
    "datagrams": datagrams,
}
SAMPLES = {
    "onvif": b"",
    "datagrams": bytes.fromhex("0110000500000001 81090612ff f0f0 0111000b00000001 9050")
    + bytes(8)
    + b"\xff\xf0\xf0",
    "login": b"<T><Username>a</Username><Password Type='#PasswordDigest'>x</Password>"
    b"<Nonce>YQ==</Nonce><Created>2020-01-01T00:00:00Z</Created></T>",
    "annotations": b"1,2,30,40\nNaN,NaN,NaN,NaN\n1,2,3,2,3,4,1,4\n",
    "rtsp": b"$\1\0\1aSETUP rtsp://a/ RTSP/1.0\r\nCSeq: 1\r\nContent-Length: 1\r\n"
    b'Authorization: Digest uri="a", response="b"\r\n'
    b"Transport: RTP/AVP;client_port=0-1,RTP/AVP/TCP;interleaved=0-1\r\n\r\na",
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


WORDS = {
    "onvif": [
        *b'nan 1e308 -1 "/> &#0; &e; <!DOCTYPE <s:Fault> PT PT1e9S space=" Goto Preset'.split(),
        *b"GetPresets SetPreset RemovePreset GotoHomePosition NotAuthorized 401 302".split(),
    ],
    "login": [*b'Digest response=" qop=auth, 0001-01-01 9999-12-31 +23:59'.split()],
    "firmata": [bytes.fromhex(each) for each in ("f0700900007f7ff7", "f06bf7", "f069f7", "f40904")],
    "grbl": [
        *rb"$J= $$ $X $H $I $1= $10= $11= $13=1 $20=1 $21=1 $22=1 $100= $110= $120= $130=".split(),
        *rb"G0 G1 G20 G53 G90 G91 X-1 Y99999999 F600 .000001 ( ; ! ~ ? ok error:15 ALARM:1".split(),
        *rb"<Idle| <Jog| <Run| <Alarm| <Hold:0| WPos: |Bf:1, 9999999.999 ALARM:3".split(),
        *(b"\n", b"\x18", b"\x85", b"Grbl 1"),
        *(b"$22=1\n$20=1\nG0X5\n\x18", b"$22=1\n$H\n", b"$21=1\n$110=9999\n$120=999\nG0X999\n"),
    ],
    "visca": [
        bytes.fromhex(packet)
        for packet in (
            *("8101060218140001020300000a0bff", "8101060301010f0f0f0f00000000ff", "81010604ff"),
            *("8121ff", "883001ff", "88010001ff", "81090002ff", "9038ff", "906002ff", "906141ff"),
        )
    ],
    "pelco-d": [bytes.fromhex(body) for body in ("004b1194", "004d8a00", "001e3fff", "00598ca0")],
    "annotations": [*b'nan inf 1e308 1e-320 # " ; | #N/A'.split(), b"\t", b"\xef\xbb\xbf"],
    "path": [*b'nan inf 1e308 1e-9 21600 # " , time t_s x_cm y_mm (ms)'.split(), b"\t", b"\r\n"],
}
"""What the seeds lack, and a fuzzer would take long to spell."""
WORDS["visca-ip"] = WORDS["datagrams"] = WORDS["visca"] + [
    bytes.fromhex(header)
    for header in (
        "0100000900000002",
        "01100005ffffffff",
        "0111000bffffffff",
        "02010002000000000f01",
    )
]


def seeds(target):
    """For a link: what each end says in a short run, a message at a time and all together."""
    if target in SAMPLES:
        return [SAMPLES[target]]
    entries = []
    link(target, bytes([CONNECTED]) + 3 * PAUSE, entries.append)
    found = {bytes([mode]) + word for word in WORDS.get(target, ()) for mode in (CONNECTED, SLOWLY)}
    for direction, end in (("sent", 0), ("received", TO_HOST)):
        said = [
            unsealed(target, each.data)
            for each in entries
            if isinstance(each, Traffic) and each.direction == direction
        ]
        for mode in (0, CONNECTED, CABLE_CUT, CONNECTED | CABLE_CUT | SLOWLY):
            found |= {bytes([end | mode]) + data for data in (*said, PAUSE.join(said))}
    return found


if __name__ == "__main__":
    program, target, *options = sys.argv
    with tempfile.TemporaryDirectory() as name:
        corpus, dictionary = Path(name, "corpus"), Path(name, "dictionary")
        corpus.mkdir()
        for number, seed in enumerate(seeds(target)):
            (corpus / str(number)).write_bytes(seed)
        escaped = (
            "".join(map(r"\x{:02x}".format, word)) for word in (PAUSE, *WORDS.get(target, ()))
        )
        dictionary.write_text("".join(f'"{word}"\n' for word in escaped))
        atheris.Setup([program, f"-dict={dictionary}", *options, str(corpus)], TARGETS[target])
        atheris.Fuzz()
