"""The electronics of a `native` turntable, as docs/reference/native-protocol.md specifies them."""

import math
from collections.abc import Callable

import simpy

from slewbench.hw.protocols import native_codec as codec
from slewbench.hw.protocols.native_codec import Flag, SetLimits, SetRate, Status, Stop
from slewbench.sim.devices.base import Device, Watchdog
from slewbench.sim.turntable.mechanics import StepLimits, StepperAxis, ramp
from slewbench.sim.turntable.table import Turntable
from slewbench.tracker.core.types import clamp

RAIL = 256
"""A reading this near either end of the scale is taken for a broken wire."""
READINGS_TO_FAULT = 12
_AT_RAIL, _OPEN, _SLIPPED = map(int, (Flag.YAW_POT_AT_RAIL, Flag.YAW_POT_OPEN, Flag.YAW_SLIPPED))
_AT_LIMIT = int(Flag.YAW_AT_LIMIT), int(Flag.PITCH_AT_LIMIT)


class FeedbackCheck:
    """Flags a potentiometer that does not follow the steps, as hw/firmware/feedback.c does."""

    def __init__(self, pot_per_step: int = 0, allowed: int = 0, forgiven: int = 0) -> None:
        self._pot_per_step = pot_per_step / codec.POT_PER_STEP_UNITS
        self._allowed = allowed
        self._forgiven_share = forgiven / codec.SHARE_UNITS
        self._expected = math.inf
        self._steps = self._at_rail = self._errors_in_a_row = 0
        self._settled = False

    def flags(self, steps: int, pot: int) -> int:
        """For this reading, as yaw's."""
        at_rail = not RAIL < pot < codec.POT_FULL_SCALE - RAIL
        if not self._pot_per_step:
            return _AT_RAIL * at_rail
        self._at_rail = self._at_rail + 1 if at_rail else 0
        if at_rail:
            return _AT_RAIL | _OPEN * (self._at_rail >= READINGS_TO_FAULT)
        return _SLIPPED * self._has_slipped(steps, pot)

    def _has_slipped(self, steps: int, pot: int) -> bool:
        moved, self._steps = (steps - self._steps) * self._pot_per_step, steps
        error = pot - (self._expected + moved)
        if not self._settled:  # until two readings agree, either may be a spike
            self._settled, self._expected = abs(error) <= self._allowed / 4, pot
            return False
        forgiven = self._forgiven_share * abs(moved)
        self._expected += moved + clamp(error, -forgiven, forgiven)
        side = (error > self._allowed) - (error < -self._allowed)
        self._errors_in_a_row = (
            self._errors_in_a_row + side if side * self._errors_in_a_row > 0 else side
        )
        return abs(self._errors_in_a_row) >= READINGS_TO_FAULT


class NativeDevice(Device):
    """A model of the `native` firmware."""

    def __init__(
        self, env: simpy.Environment, table: Turntable, send: Callable[[bytes], None]
    ) -> None:
        super().__init__(env, table, send)
        self._origins = [round(axis.stepping(env.now)[0]) for axis in table.axes]
        self._decoder = codec.Decoder()
        self._booted_at_s = env.now
        self._limits: list[StepLimits] = []
        self._watchdog = Watchdog(env, table.settings.watchdog is not False, 0.0, self._time_out)
        self._sequence: int | None = None
        self._events = self._faults = 0
        self._checks = FeedbackCheck(), FeedbackCheck()

    def receive(self, data: bytes) -> None:
        for message in self._decoder.feed(data):
            if isinstance(message, Stop):
                self._sequence = message.sequence
                self._turn(0, 0)
            elif isinstance(message, SetLimits):
                self._set_limits(message)
            elif isinstance(message, SetRate):
                self._set_rate(message)
            else:
                continue
            self.send(codec.encode(self._status(message.sequence)))

    def power_off(self) -> None:
        super().power_off()
        self._watchdog.disarm()

    def _set_limits(self, message: SetLimits) -> None:
        self._sequence = message.sequence
        self._watchdog.period_s = max(message.watchdog_ms, 1) / 1000
        self._limits = [
            self._within_ability(StepLimits(low + origin, high + origin, rate, accel), axis)
            for (low, high, rate, accel), origin, axis in zip(
                (message[2:6], message[6:10]), self._origins, self.table.axes, strict=True
            )
        ]
        self._checks = FeedbackCheck(*message[10:13]), FeedbackCheck(*message[13:])
        self._faults = 0
        self._turn(0, 0)

    def _within_ability(self, asked: StepLimits, axis: StepperAxis) -> StepLimits:
        """A head that is really slower than its rig file says stays slower."""
        scale = abs(axis.settings.steps_per_deg)
        accel = min(max(asked.accel, 1), axis.settings.max_accel_deg_s2 * scale)
        max_rate = min(asked.max_rate, axis.settings.max_rate_deg_s * scale)
        return StepLimits(asked.low, asked.high, max_rate, accel)

    def _set_rate(self, message: SetRate) -> None:
        if self._sequence is not None and not 0 < (message.sequence - self._sequence) % 256 < 128:
            self._events |= Flag.STALE_SEQUENCE
        elif self._limits:
            self._sequence = message.sequence
            self._turn(message.yaw_rate, message.pitch_rate)
            self._watchdog.feed()

    def _turn(self, *rates: int) -> None:
        now_s = self.env.now
        for axis, limits, rate in zip(self.table.axes, self._limits, rates, strict=False):
            wanted = rate / codec.RATE_UNITS_PER_STEP_S
            axis.follow(ramp(now_s, *axis.stepping(now_s), wanted, limits))

    def _time_out(self) -> None:
        self._turn(0, 0)
        self._events |= Flag.WATCHDOG
        self._sequence = None

    def _status(self, sequence: int) -> Status:
        now_s = self.env.now
        flags = self._events if self._limits else self._events | Flag.NO_LIMITS
        if self._decoder.bad_frames:
            flags |= Flag.BAD_FRAME
        self._events = self._decoder.bad_frames = 0
        steps, pots = [], []
        for index, axis in enumerate(self.table.axes):
            count = round(axis.stepping(now_s)[0])
            share = self.table.potentiometers[index].read(axis.angle_deg(now_s))
            if self._limits and not self._limits[index].low < count < self._limits[index].high:
                flags |= _AT_LIMIT[index]
            steps.append(count - self._origins[index])
            pots.append(round(share * codec.POT_FULL_SCALE))
            flags |= self._checks[index].flags(steps[-1], pots[-1]) << index
            steps[-1] = axis.reported_steps(steps[-1])
        self._faults |= flags & codec.FAULTS
        if self._faults:
            self._turn(0, 0)
            flags |= self._faults
        time_us = round((now_s - self._booted_at_s) * 1e6) % codec.CLOCK_WRAP_US
        return Status(sequence, time_us, steps[0], steps[1], pots[0], pots[1], int(flags))
