"""docs/reference/native-protocol.md says what the codec does."""

import re
import zlib
from pathlib import Path

import pytest

from slewbench.hw.protocols import native_codec as codec

PAGE = (Path(__file__).parents[3] / "docs/reference/native-protocol.md").read_text(encoding="utf-8")
EXAMPLES = [
    (getattr(codec, name)(*map(int, fields.split(","))), bytes.fromhex(wire))
    for name, fields, wire in re.findall(r"\| `(\w+)\((.*)\)` \| `(.*)` \|", PAGE)
]


def test_every_message_has_an_example_and_its_bytes_are_right():
    assert {type(message) for message, _ in EXAMPLES} == set(codec.Message.__args__)
    for message, wire in EXAMPLES:
        assert codec.encode(message) == wire
        assert codec.Decoder().feed(wire) == [message]


def test_the_flags_and_payload_sizes_are_as_listed():
    flags = {name: int(bit, 16) for bit, name in re.findall(r"\| `(\w{4})` \| `(\w+)` \|", PAGE)}
    assert flags == {flag.name: flag.value for flag in codec.Flag}
    sizes = re.findall(r"\| `(\w+)` \| (?:host|device) \| (\d+) \|", PAGE)
    assert {name: int(size) + 8 for name, size in sizes} == {
        kind.__name__: codec.wire_bytes(kind) for kind in codec.Message.__args__
    }


def test_the_units_are_as_listed():
    assert (codec.RATE_UNITS_PER_STEP_S, codec.SHARE_UNITS) == (256, 256)
    assert (codec.POT_FULL_SCALE, codec.POT_PER_STEP_UNITS) == (65536, 65536)
    assert codec.CLOCK_WRAP_US == 2**32


def test_the_faults_are_the_flags_listed_as_such():
    assert codec.FAULTS == 0x0100 + 0x0200 + 0x0400 + 0x0800


def test_limits_check_no_potentiometer_unless_told_how():
    assert codec.SetLimits(*range(10))[10:] == (0,) * 6


def framed(body):
    return b"\xc0" + body + zlib.crc32(body).to_bytes(4, "little") + b"\xc0"


def test_the_escape_byte_is_escaped_too():
    wire = framed(b"\x01\xdb").replace(b"\xdb", b"\xdb\xdd")
    assert codec.encode(codec.Stop(0xDB)) == wire
    assert codec.Decoder().feed(wire) == [codec.Stop(0xDB)]


@pytest.mark.parametrize(
    "wire",
    [
        framed(b"\x04\x01"),
        framed(b"\x01\x01\x00"),
        framed(b"\x02\x01"),
        framed(b"\x01\xdb"),
        framed(b"\x01\x01").replace(b"\x01\x01", b"\x01\x02"),
    ],
    ids=["type", "long", "short", "escape", "crc"],
)
def test_each_damaged_frame_is_dropped_and_counted(wire):
    decoder = codec.Decoder()
    assert decoder.feed(wire + wire + codec.encode(codec.Stop(1))) == [codec.Stop(1)]
    assert decoder.bad_frames == 2


def test_the_longest_frame_can_come_a_byte_at_a_time():
    escaped, signed = 0xC0C0C0C0, 0xC0C0C0C0 - 2**32
    limits, checks = (signed, signed, escaped, escaped), (signed, 0xC0C0, 0xC0C0)
    message, decoder = codec.SetLimits(0xC0, 0xC0C0, *limits * 2, *checks * 2), codec.Decoder()
    heard = [each for byte in codec.encode(message) for each in decoder.feed(bytes([byte]))]
    assert (heard, decoder.bad_frames) == ([message], 0)


def test_endless_noise_is_not_kept():
    decoder = codec.Decoder()
    assert decoder.feed(b"\x55" * 1000) == []
    assert len(decoder._unfinished) <= 2 * (50 + 8)
    assert decoder.feed(codec.encode(codec.Stop(1))) == [codec.Stop(1)]
