"""A simulated ATmega328P: simavr, behind the harness in avr_harness.c."""

import ctypes
import subprocess
import weakref
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from slewbench.hw.firmware import build
from slewbench.tracker.errors import RigFault

HARNESS = Path(__file__).with_name("avr_harness.c")
BYTE_SENT = 2


class PinEvent(NamedTuple):
    t_s: float
    kind: int
    """BYTE_SENT, or the axis that stepped."""
    value: int
    """The byte, or the step's sign."""


class _Event(ctypes.Structure):
    _fields_ = (("cycle", ctypes.c_uint64), ("kind", ctypes.c_int32), ("value", ctypes.c_int32))


@cache
def harness() -> ctypes.CDLL:
    """Built on this machine when first needed: simavr is under the GPL, and is not shipped."""
    found = subprocess.run(
        [build.tool("pkg-config"), "--cflags", "--libs", "simavr"],
        capture_output=True,
        text=True,
        check=False,
    )
    if found.returncode:
        raise build.missing("simavr's library", "libsimavr-dev libelf-dev")
    # Its headers are not ours to be strict with.
    simavr = [f"-isystem{word[2:]}" if word[:2] == "-I" else word for word in found.stdout.split()]
    flags = (*build.STRICT, "-shared", "-fPIC", *simavr, "-lm")
    path = build.cached(
        "harness.so",
        [HARNESS],
        " ".join(flags),
        lambda path: build.compile_with("cc", HARNESS, *flags, "-o", path),
    )
    library = ctypes.CDLL(str(path))
    pointer, size, number = ctypes.c_void_p, ctypes.c_uint32, ctypes.c_int
    library.chip_open.argtypes = ctypes.c_char_p, size, ctypes.c_char_p, size
    library.chip_open.restype = pointer
    library.chip_close.argtypes = (pointer,)
    library.chip_hear.argtypes = pointer, ctypes.c_char_p, size
    library.chip_sense.argtypes = pointer, number, pointer, number
    library.chip_run.argtypes = pointer, ctypes.c_uint64, pointer
    return library


class Chip:
    """Its times count from its power-up."""

    def __init__(self, image: bytes) -> None:
        self._library = library = harness()
        self._chip = library.chip_open(build.CHIP.encode(), build.CLOCK_HZ, image, len(image))
        self._events = ctypes.POINTER(_Event)()
        weakref.finalize(self, library.chip_close, self._chip)

    def hear(self, data: bytes) -> None:
        """These bytes start down the wire, behind any that are on it."""
        self._library.chip_hear(self._chip, data, len(data))

    def sense(self, axis: int, shares: Sequence[float] = ()) -> int:
        """Queue voltages, one for each coming conversion. Returns how many are waiting."""
        array = (ctypes.c_double * len(shares))(*shares)
        return int(self._library.chip_sense(self._chip, axis, array, len(shares)))

    def run(self, until_s: float) -> list[PinEvent]:
        """For 20 ms at most, or events are lost."""
        cycle = round(until_s * build.CLOCK_HZ)
        count = self._library.chip_run(self._chip, cycle, ctypes.byref(self._events))
        if count < 0:
            raise RigFault("The firmware crashed under simavr. Check any change to hw/firmware.")
        return [
            PinEvent(event.cycle / build.CLOCK_HZ, event.kind, event.value)
            for event in self._events[:count]
        ]
