"""The turntable as the loop sees it: locator, guard and driver, ticking apart from the tracker.

Nothing moves until the position has been read. After that the newest request is sent as soon as
the link is free, and sent again, through the guard, until it goes stale.
"""

import math

from slewbench.hw.driver import Driver
from slewbench.hw.guard import allowed_rate_deg_s
from slewbench.hw.locator import READINGS_TO_LOCATE, Locator
from slewbench.hw.rig import Rig
from slewbench.tracker.errors import RigFault
from slewbench.tracker.history import Command, Fix
from slewbench.tracker.types import AXES, STILL, YawPitch

REFRESH_S = 0.03
"""The longest gap between commands. Over a frame period at 50 frames/s, so frames set the pace."""
STALE_S = 0.25
SILENCE_S = 0.5


class Head:
    def __init__(self, driver: Driver, rig: Rig) -> None:
        self._driver = driver
        self._limits = rig.turntable.limits
        self._locators = tuple(map(Locator, AXES, rig.turntable.axes))
        self._refresh_s = max(REFRESH_S, driver.abilities.exchange_s)
        self._stale_s = max(STALE_S, 3 / rig.camera.fps, 3 * rig.host.compute_s)
        self._silence_s = max(SILENCE_S, 4 * self._refresh_s)
        self._wanted = Command(-math.inf, STILL)
        self._sent_at_s = -math.inf
        self._heard_at_s = math.inf
        self.located = False
        self.next_tick_s = -math.inf
        """When `tick` has something to send. `request` can bring it forward."""

    @property
    def locate_s(self) -> float:
        """How long reading the position takes on a sound link."""
        return (READINGS_TO_LOCATE + 2) * self._refresh_s

    def request(self, rates_deg_s: YawPitch, now_s: float) -> None:
        self._wanted = Command(now_s, rates_deg_s)
        self.next_tick_s = max(now_s, self._sent_at_s + self._driver.abilities.exchange_s)

    def tick(self, now_s: float) -> tuple[bytes, Command]:
        """The bytes to write now, and the command that they carry."""
        self._heard_at_s = min(self._heard_at_s, now_s)  # silence counts from the first tick
        if now_s - self._heard_at_s > self._silence_s:
            raise RigFault(
                f"No reading from the turntable for {self._silence_s:.1f} s. "
                "Check the cable, and turntable.baud and turntable.protocol in the rig file."
            )
        self._sent_at_s, self.next_tick_s = now_s, now_s + self._refresh_s
        if not self.located:
            return self.stop(now_s)
        fresh = now_s - self._wanted.t_s <= self._stale_s
        wanted = self._wanted.rates_deg_s if fresh else STILL
        rates = YawPitch(self._guarded(0, wanted, now_s), self._guarded(1, wanted, now_s))
        return self._driver.drive(rates, now_s), Command(now_s, rates)

    def stop(self, now_s: float) -> tuple[bytes, Command]:
        """A stop, whatever the state of the link."""
        self._wanted = Command(now_s, STILL)
        return self._driver.stop(now_s), self._wanted

    def receive(self, data: bytes, now_s: float) -> list[Fix]:
        fixes = []
        yaw, pitch = self._locators
        for reading in self._driver.receive(data, now_s):
            self._heard_at_s = now_s
            yaw.add(reading.yaw)
            pitch.add(reading.pitch)
            if not self.located and yaw.located and pitch.located:
                self.located = True
                self._driver.set_zero(YawPitch(yaw.offset_deg, pitch.offset_deg))
            if self.located:
                fixes.append(Fix(reading, YawPitch(yaw.angle_deg, pitch.angle_deg)))
        return fixes

    def _guarded(self, axis: int, wanted: YawPitch, now_s: float) -> float:
        locator = self._locators[axis]
        blind_s = now_s - locator.read_at_s + self._driver.abilities.command_delay_s
        return allowed_rate_deg_s(
            wanted[axis], self._limits[axis], locator.between_deg, blind_s, self._refresh_s
        )
