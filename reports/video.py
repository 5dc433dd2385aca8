"""Video that plays in a browser: VP8 in WebM, the one such codec that OpenCV's wheels can write."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from slewbench.tracker.errors import InputError
from slewbench.tracker.types import Image


class VideoFile:
    def __init__(self, path: Path, fps: float) -> None:
        self._path = path
        self._fps = fps
        self._writer: cv2.VideoWriter | None = None

    def add(self, picture: Image) -> None:
        """Append a BGR frame."""
        if self._writer is None:
            codec, size = cv2.VideoWriter.fourcc(*"VP80"), (picture.shape[1], picture.shape[0])
            with _no_native_stderr():  # OpenCV says that WebM has no tag for VP8, then writes it
                self._writer = cv2.VideoWriter(str(self._path.resolve()), codec, self._fps, size)
            if not self._writer.isOpened():
                raise InputError(f"{self._path}: this OpenCV cannot write WebM. Use its pip wheel.")
        self._writer.write(picture)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()


@contextmanager
def _no_native_stderr() -> Iterator[None]:
    kept, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(null)
