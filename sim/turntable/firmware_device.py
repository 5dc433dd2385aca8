"""The compiled firmware as a turntable's electronics: its pins drive the mechanics, and the
potentiometers drive its converter.

The chip runs a slice ahead of SimPy's clock. So its pulses and bytes keep their exact times, and
what it hears is late by less than a slice.
"""

import math
from collections.abc import Callable, Generator
from functools import partial

import simpy

from slewbench.hw.firmware import build
from slewbench.hw.locator import SAMPLES_PER_READING
from slewbench.sim.turntable.avr import BYTE_SENT, Chip, harness
from slewbench.sim.turntable.device import Device
from slewbench.sim.turntable.mechanics import StepperAxis
from slewbench.sim.turntable.ramp import Motion
from slewbench.sim.turntable.table import Turntable
from slewbench.sim.turntable.wired import DeviceFactory

SLICE_S = 0.002
RATE_WINDOW_S = 0.02
"""Long enough that the timer's tick is not mistaken for acceleration."""


def firmware_factory(baud: int, where: str) -> DeviceFactory:
    """Builds what is needed now, so that a missing tool is reported before anything runs."""
    image = build.image(baud, where, "binary").read_bytes()
    harness()
    return partial(FirmwareDevice, image)


class FirmwareDevice(Device):
    boot_after_open_s = 1.0
    has_uart = True

    def __init__(
        self, image: bytes, env: simpy.Environment, table: Turntable, send: Callable[[bytes], None]
    ) -> None:
        super().__init__(env, table, send)
        self._chip = Chip(image)
        self._drivers = [_MotorDriver(axis, env.now) for axis in table.axes]
        self._powered = True
        env.process(self._run())

    def receive(self, data: bytes) -> None:
        self._chip.hear(data)

    def power_off(self) -> None:
        super().power_off()
        self._powered = False

    def _run(self) -> Generator[simpy.Event, None, None]:
        env, chip, booted_at_s = self.env, self._chip, self.env.now
        while self._powered:
            for index, pot in enumerate(self.table.potentiometers):
                if chip.sense(index) < SAMPLES_PER_READING:
                    chip.sense(index, pot.samples(self.table.axes[index].angle_deg(env.now)))
            sent = []
            for event in chip.run(env.now + SLICE_S - booted_at_s):
                if event.kind == BYTE_SENT:
                    sent.append(event)
                else:
                    self._drivers[event.kind].step(booted_at_s + event.t_s, event.value)
            if sent:
                first_s = max(booted_at_s + sent[0].t_s - env.now, 0.0)
                self.after(first_s, partial(self._send, bytes(event.value for event in sent)))
            yield env.timeout(SLICE_S)

    def _send(self, data: bytes) -> None:
        self.send(data)  # looked up only now, as the power may have failed


class _Pulse(Motion):
    """The count stays put until the next pulse. Rate and slope only say what torque is needed."""

    def at(self, t_s: float) -> tuple[float, float]:
        return self.steps, self.rate


class _MotorDriver:
    def __init__(self, axis: StepperAxis, now_s: float) -> None:
        self._axis = axis
        self._steps = round(axis.stepping(now_s)[0])
        self._window = now_s, self._steps
        self._rate = self._accel = 0.0
        self._rate_at_s = now_s

    def step(self, t_s: float, sign: int) -> None:
        self._steps += sign
        since_s, from_steps = self._window
        if t_s - since_s >= RATE_WINDOW_S:
            rate, middle_s = (self._steps - from_steps) / (t_s - since_s), (since_s + t_s) / 2
            self._accel = (rate - self._rate) / (middle_s - self._rate_at_s)
            self._window, self._rate, self._rate_at_s = (t_s, self._steps), rate, middle_s
        rate = math.copysign(self._rate, sign)
        self._axis.follow(iter([_Pulse(t_s, math.inf, self._steps, rate, self._accel)]))
