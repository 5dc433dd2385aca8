"""Frames of the `native` protocol (docs/reference/native-protocol.md), for host and device alike.

A frame is: type, sequence number, payload, CRC-32; little-endian; wrapped in SLIP (RFC 1055).
SLIP's END byte never occurs inside a frame, so damage cannot reach past the next one.
"""

import struct
import zlib
from enum import IntFlag
from typing import NamedTuple

END, ESC, ESCAPED_END, ESCAPED_ESC = b"\xc0", b"\xdb", b"\xdb\xdc", b"\xdb\xdd"
RATE_UNITS_PER_STEP_S = 256
POT_FULL_SCALE = 65536
POT_PER_STEP_UNITS, SHARE_UNITS = 65536, 256
CLOCK_WRAP_US = 1 << 32
_CRC = struct.Struct("<I")


class Flag(IntFlag):
    """The bits of `Status.flags`."""

    NO_LIMITS = 0x01
    WATCHDOG = 0x02
    BAD_FRAME = 0x04
    STALE_SEQUENCE = 0x08
    YAW_AT_LIMIT = 0x10
    PITCH_AT_LIMIT = 0x20
    YAW_POT_AT_RAIL = 0x40
    PITCH_POT_AT_RAIL = 0x80
    YAW_SLIPPED = 0x100
    PITCH_SLIPPED = 0x200
    YAW_POT_OPEN = 0x400
    PITCH_POT_OPEN = 0x800
    RATE_CAPPED = 0x1000


FAULTS = int(Flag.YAW_SLIPPED | Flag.PITCH_SLIPPED | Flag.YAW_POT_OPEN | Flag.PITCH_POT_OPEN)
"""Any of these stops both axes until the next SetLimits."""


class Stop(NamedTuple):
    """Ramps both axes to rest, and asks for a Status."""

    sequence: int


class SetRate(NamedTuple):
    """Rates are in 1/256 of a step a second."""

    sequence: int
    yaw_rate: int
    pitch_rate: int


class SetLimits(NamedTuple):
    """A `pot_per_step` of 0 leaves that axis's potentiometer unchecked."""

    sequence: int
    watchdog_ms: int
    yaw_low_steps: int
    yaw_high_steps: int
    yaw_max_steps_s: int
    yaw_accel_steps_s2: int
    pitch_low_steps: int
    pitch_high_steps: int
    pitch_max_steps_s: int
    pitch_accel_steps_s2: int
    yaw_pot_per_step: int = 0
    yaw_slip_allowed: int = 0
    yaw_slip_forgiven: int = 0
    pitch_pot_per_step: int = 0
    pitch_slip_allowed: int = 0
    pitch_slip_forgiven: int = 0


class Status(NamedTuple):
    """The answer to every command, with that command's sequence number."""

    sequence: int
    time_us: int
    yaw_steps: int
    pitch_steps: int
    yaw_pot: int
    pitch_pot: int
    flags: int


Message = Stop | SetRate | SetLimits | Status
_LAYOUTS: dict[type[Message], tuple[int, struct.Struct]] = {
    Stop: (0x01, struct.Struct("<BB")),
    SetRate: (0x02, struct.Struct("<BBii")),
    SetLimits: (0x03, struct.Struct("<BBHiiIIiiIIiHHiHH")),
    Status: (0x81, struct.Struct("<BBIiiHHH")),
}
_BY_CODE = {code: (kind, layout) for kind, (code, layout) in _LAYOUTS.items()}


def wire_bytes(kind: type[Message]) -> int:
    """The length of a frame that needs no escapes."""
    return _LAYOUTS[kind][1].size + _CRC.size + 2 * len(END)


_LONGEST = 2 * wire_bytes(SetLimits)


def encode(message: Message) -> bytes:
    code, layout = _LAYOUTS[type(message)]
    body = layout.pack(code, *message)
    body += _CRC.pack(zlib.crc32(body))
    return END + body.replace(ESC, ESCAPED_ESC).replace(END, ESCAPED_END) + END


class Decoder:
    """Takes bytes split anywhere and gives the sound messages among them."""

    def __init__(self) -> None:
        self._unfinished = b""
        self.bad_frames = 0

    def feed(self, data: bytes) -> list[Message]:
        *frames, unfinished = (self._unfinished + data).split(END)
        self._unfinished = unfinished[:_LONGEST]  # already too long to be a frame
        messages = []
        for frame in filter(None, frames):
            if message := _decode(frame):
                messages.append(message)
            else:
                self.bad_frames += 1
        return messages


def _decode(frame: bytes) -> Message | None:
    if frame.count(ESC) != frame.count(ESCAPED_END) + frame.count(ESCAPED_ESC):
        return None
    frame = frame.replace(ESCAPED_END, END).replace(ESCAPED_ESC, ESC)
    if frame[0] not in _BY_CODE:
        return None
    kind, layout = _BY_CODE[frame[0]]
    body, check = frame[: layout.size], frame[layout.size :]
    if check != _CRC.pack(zlib.crc32(body)):
        return None
    return kind._make(layout.unpack(body)[1:])
