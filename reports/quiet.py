"""Silence for C libraries that print straight to standard error."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_native_stderr() -> Iterator[None]:
    kept, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(null)
