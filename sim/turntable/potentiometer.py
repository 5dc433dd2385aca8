"""A potentiometer on the output shaft, read through a converter."""

import math
from collections.abc import Callable

import numpy as np

from slewbench.hw.locator import SAMPLES_PER_READING, Curve
from slewbench.hw.rig import PotentiometerSettings
from slewbench.tracker.types import clamp


class Potentiometer:
    """Its error is one smooth, repeatable wave over the span, and zero at the centre.

    Each part draws its own mix of an S-curve and a bow, up to the stated linearity, unless its
    curve has been measured.
    """

    def __init__(self, settings: PotentiometerSettings, rng: np.random.Generator) -> None:
        self._settings = settings
        self._rng = rng
        self.faults: list[Callable[[float], float]] = []
        """Each changes the wiper's voltage while it is in this list."""
        self.shaft_deg: Callable[[], float] | None = None
        """Replaces the angle that it is read at, when it is on another motor's connector."""
        self._curve = Curve(settings) if settings.curve_deg else None
        s_curve = rng.uniform(-1, 1)
        bow = (1 - abs(s_curve)) * float(rng.choice((-1, 1)))
        self._s_curve, self._bow = s_curve * settings.linearity, bow * settings.linearity

    def wiper(self, angle_deg: float) -> float:
        """The wiper's voltage as a share of the supply."""
        if self.shaft_deg:
            angle_deg = self.shaft_deg()
        if self._curve:
            angle_deg = self._curve.read_deg(angle_deg)
        turn = (-angle_deg if self._settings.reversed else angle_deg) / self._settings.span_deg
        phase = math.tau * turn
        error = self._s_curve * math.sin(phase) + self._bow * (1 - math.cos(phase)) / 2
        share = 0.5 + turn + (0.0 if self._curve else error)
        for fault in self.faults:
            share = fault(share)
        return clamp(share, 0.0, 1.0)

    def samples(self, angle_deg: float) -> list[float]:
        """The noisy voltages that make one reading, as shares of the supply."""
        noise = self._settings.noise_counts / (1 << self._settings.adc_bits)
        return list(self._rng.normal(self.wiper(angle_deg), noise, SAMPLES_PER_READING).tolist())

    def read(self, angle_deg: float) -> float:
        """The mean of noisy, quantised samples, as a share of full scale."""
        counts = 1 << self._settings.adc_bits
        mean = sum([int(share * counts) for share in self.samples(angle_deg)]) / SAMPLES_PER_READING
        return clamp(mean, 0.0, counts - 1.0) / counts
