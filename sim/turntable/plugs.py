"""The turntable as its electronics find it, when plugs are in each other's connectors."""

import copy
from collections.abc import Callable
from functools import partial

from slewbench.hw.wiring import by_connector, crossed
from slewbench.sim.turntable.mechanics import StepperAxis
from slewbench.sim.turntable.table import Turntable


def as_plugged(table: Turntable, now_s: Callable[[], float]) -> Turntable:
    settings = table.settings
    if not (settings.swapped_motors or settings.swapped_potentiometers):
        return table
    # A device reads each potentiometer at the angle of the motor on the same connector.
    for pot, axis in zip(table.potentiometers, table.axes, strict=True):
        pot.shaft_deg = partial(_angle_deg, axis, now_s)
    plugged = copy.copy(table)
    plugged.settings = by_connector(settings)
    yaw_pot, pitch_pot = table.potentiometers
    plugged.axes = list(crossed((table.axes[0], table.axes[1]), settings.swapped_motors))
    plugged.potentiometers = list(crossed((yaw_pot, pitch_pot), settings.swapped_potentiometers))
    return plugged


def _angle_deg(axis: StepperAxis, now_s: Callable[[], float]) -> float:
    return axis.angle_deg(now_s())
