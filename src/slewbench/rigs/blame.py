"""Whose fault an exception from the head is."""

from collections.abc import Iterator
from contextlib import contextmanager

from slewbench.loading import blamed
from slewbench.tracker.errors import Fault, InputError


@contextmanager
def driver_faults(protocol: str) -> Iterator[None]:
    """A driver, perhaps a user's, that raises anything unforeseen has failed."""
    try:
        yield
    except (Fault, InputError):
        raise
    except Exception as error:
        raise blamed(f"The protocol {protocol}", error) from error
