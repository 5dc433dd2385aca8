"""A physical turntable, reached through the process that owns its port."""

from collections.abc import Iterator

from slewbench.hw.head import STOP_REPEATS
from slewbench.hw.journal import Entry
from slewbench.rigs.channel import CLOSED, Child
from slewbench.rigs.port_process import HALT, FrameRate, Opening, Request, Silence
from slewbench.tracker.errors import RigFault
from slewbench.tracker.types import Abilities, YawPitch


class PortHead:
    def __init__(self, opening: Opening, abilities: Abilities) -> None:
        self.abilities = abilities
        self._child = Child("slewbench.rigs.port_process", backlog=100)
        self._child.send(opening)

    def catch_up(self, now_s: float) -> Iterator[Entry]:
        for message in self._child.received():
            if message is CLOSED:
                raise RigFault(
                    "The process that owns the turntable's port was ended. A head with no watchdog "
                    "may still be turning: cut its power."
                )
            if isinstance(message, Exception):
                raise message
            yield from message

    def request(self, rates_deg_s: YawPitch, now_s: float) -> None:
        self._child.send(Request(rates_deg_s, now_s))

    def fall_silent(self, duration_s: float, now_s: float) -> None:
        self._child.send(Silence(duration_s))

    def expect_frames(self, fps: float) -> None:
        self._child.send(FrameRate(fps), always=True)

    def halt(self, now_s: float) -> None:
        self._child.send(HALT, always=True)

    def close(self, now_s: float) -> Iterator[Entry]:
        self._child.end(patience_s=5.0 + STOP_REPEATS * self.abilities.exchange_s)
        for message in self._child.received():
            if isinstance(message, list):
                yield from message
