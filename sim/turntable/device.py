"""What a simulated turntable's electronics are: bytes in, bytes out, and steps to the motors."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import simpy

from slewbench.sim.turntable.table import Turntable


class Device(ABC):
    """A restart powers one off and builds another, on a table that stays where it is."""

    boot_after_open_s: float | None = None
    """An Arduino restarts when its port is opened, and spends this long in its bootloader."""
    has_uart = False
    """It times each byte itself, so it is given bytes as they start down the wire."""

    def __init__(
        self, env: simpy.Environment, table: Turntable, send: Callable[[bytes], None]
    ) -> None:
        self.env = env
        self.table = table
        self.send = send

    @abstractmethod
    def receive(self, data: bytes) -> None:
        """Take bytes whose last stop bit has just arrived."""

    def power_off(self) -> None:
        self.send = lambda data: None
        for axis in self.table.axes:
            axis.halt(self.env.now)

    def after(self, delay_s: float, action: Callable[[], None]) -> None:
        self.env.timeout(delay_s).callbacks.append(lambda _: action())
