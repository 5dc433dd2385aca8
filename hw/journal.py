"""What a head reports of its own doings, in the order that they happened."""

from typing import NamedTuple

from slewbench.tracker.history import Command, Fix


class Traffic(NamedTuple):
    t_s: float
    direction: str
    data: bytes


class Arrival(NamedTuple):
    t_s: float
    fix: Fix


class Event(NamedTuple):
    """Something out of the ordinary, which the run survived."""

    t_s: float
    kind: str
    text: str


Entry = Traffic | Arrival | Command | Event
