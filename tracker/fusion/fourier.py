"""Fourier transforms of one window of cells, as matrix products.

At this size a product costs no more than an FFT, and a taper or a crop folds into it for free.
A spectrum has the layout of `numpy.fft.rfft2`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from slewbench.tracker.types import Array, Floats

Spectrum = NDArray[np.complex64]

CELLS = 28
"""The side of a window."""
HALF = CELLS // 2 + 1
CYCLES = np.fft.fftfreq(CELLS)
"""Each frequency, in cycles a cell."""
FROM_MIDDLE = np.arange(CELLS) - (CELLS - 1) / 2
TAPER_SHARE = 0.6
"""This much of a window fades towards its edge, so that it wraps round without a seam."""

_DOWN = np.fft.fft(np.eye(CELLS))
_ACROSS = np.fft.rfft(np.eye(CELLS)).view(np.float64)  # real and imaginary parts side by side
_UP = np.fft.ifft(np.eye(CELLS))
_BACK = np.fft.irfft(np.eye(2 * HALF).view(np.complex128))


class Transform:
    def __init__(self, keep_across: Array, keep_down: Array) -> None:
        """`confined` multiplies a filter's columns and rows by these."""
        edge = np.clip((1 - np.abs(FROM_MIDDLE) / (CELLS / 2)) / TAPER_SHARE, 0, 1)
        taper = np.sin(edge * math.pi / 2) ** 2
        self._tapered_across = (taper[:, None] * _ACROSS).astype(np.float32)
        self._tapered_down = (_DOWN * taper).astype(np.complex64)
        self._up, self._back = _UP.astype(np.complex64), _BACK.astype(np.float32)
        rows = keep_down > 0
        self._up_to_kept = (keep_down[:, None] * _UP)[rows].astype(np.complex64)
        self._keep_across = (_BACK * keep_across @ _ACROSS).astype(np.float32)
        self._down_from_kept = np.ascontiguousarray(_DOWN[:, rows], np.complex64)

    def forward(self, cells: Floats) -> Spectrum:
        """The spectrum of the tapered window."""
        rows = (cells @ self._tapered_across).view(np.complex64)
        return np.asarray(self._tapered_down @ rows, np.complex64)

    def inverse(self, spectrum: Spectrum) -> Floats:
        return (self._up @ spectrum).view(np.float32) @ self._back

    def confined(self, spectrum: Spectrum) -> Spectrum:
        rows = (self._up_to_kept @ spectrum).view(np.float32) @ self._keep_across
        return self._down_from_kept @ rows.view(np.complex64)
