"""What a turntable driver is: a state machine with times and bytes in, and bytes out."""

from typing import Protocol

from slewbench.tracker.types import Abilities, Reading, YawPitch


class Driver(Protocol):
    abilities: Abilities

    def stop(self, now_s: float) -> bytes:
        """Stop both axes and ask where they are."""

    def set_zero(self, offsets_deg: YawPitch) -> None:
        """Learn what to add to `steps_deg` for the absolute angle. Comes before any `drive`."""

    def drive(self, rates_deg_s: YawPitch, now_s: float) -> bytes:
        """Turn at these rates and ask where the axes are."""

    def receive(self, data: bytes, now_s: float) -> list[Reading]:
        """Take bytes, split anywhere. Raises RigFault when the head reports one."""
