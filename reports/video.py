"""Video files, encoded in a thread so that a loop on the wall clock never waits for them."""

import queue
import threading
from pathlib import Path

import cv2
import numpy as np

from slewbench.reports import folder as names
from slewbench.reports.quiet import no_native_stderr
from slewbench.tracker.errors import InputError
from slewbench.tracker.types import Image

QUEUED_BYTES = 48 << 20
HELD_BACK_BYTES = 6 << 20
"""The most that Matroska and FFmpeg keep in memory before it reaches the disk."""


class VideoFile:
    """By default VP8 in WebM: the one codec that browsers play and OpenCV's wheels can write.

    With `may_skip`, a frame that finds the queue full is left out; otherwise it waits.
    """

    def __init__(self, path: Path, fps: float, codec: str = "VP80", may_skip: bool = False) -> None:
        self._path, self._fps, self._codec, self._may_skip = path, fps, codec, may_skip
        self._thread: threading.Thread | None = None

    def add(self, picture: Image) -> bool:
        """Append a frame, which must not be changed afterwards. False if it was skipped."""
        if self._thread is None:
            self._queue: queue.Queue[Image | None] = queue.Queue(QUEUED_BYTES // picture.nbytes + 2)
            self._thread = threading.Thread(
                target=self._encode, args=(self._open(picture),), daemon=True
            )
            self._thread.start()
        if self._may_skip and self._queue.full():
            return False
        self._queue.put(picture)
        return True

    def close(self) -> None:
        if self._thread is not None:
            self._queue.put(None)
            self._thread.join()
            self._thread = None

    def _open(self, first: Image) -> cv2.VideoWriter:
        codec, size = cv2.VideoWriter.fourcc(*self._codec), _even(first).shape[1::-1]
        depth = cv2.CV_16U if first.dtype == np.uint16 else cv2.CV_8U
        options = [
            cv2.VIDEOWRITER_PROP_IS_COLOR,
            first.ndim == 3,
            cv2.VIDEOWRITER_PROP_DEPTH,
            depth,
        ]
        with no_native_stderr():  # OpenCV says that WebM has no tag for VP8, then writes it
            writer = cv2.VideoWriter(
                str(self._path.resolve()),
                cv2.CAP_FFMPEG,
                codec,
                self._fps,
                size,
                list(map(int, options)),
            )
        if not writer.isOpened():
            raise InputError(f"{self._path}: this OpenCV cannot write it. Use its pip wheel.")
        return writer

    def _encode(self, writer: cv2.VideoWriter) -> None:
        while (picture := self._queue.get()) is not None:
            self._write(writer, _even(picture))
        writer.release()

    def _write(self, writer: cv2.VideoWriter, picture: Image) -> None:
        writer.write(picture)


def _even(picture: Image) -> Image:
    """OpenCV would cut off an odd last row or column; repeat it instead."""
    height_px, width_px = picture.shape[:2]
    if height_px % 2 or width_px % 2:
        return cv2.copyMakeBorder(picture, 0, height_px % 2, 0, width_px % 2, cv2.BORDER_REPLICATE)
    return picture


class CameraRecorder(VideoFile):
    """The frames that the tracker saw, in Matroska, which stays readable if the run is killed.

    A CSV beside it gives each one's number in frames.csv.
    """

    def __init__(
        self, folder: Path, fps: float, lossless: bool, budget_mb: float, may_skip: bool
    ) -> None:
        super().__init__(
            folder / names.CAMERA, round(fps), "FFV1" if lossless else "mp4v", may_skip
        )
        self._budget_bytes = budget_mb * 1e6
        self._index = (folder / names.CAMERA_INDEX).open("w", 1, "utf-8", newline="")
        self._index.write("frame\n")
        self._numbers: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._full = False
        self._said: set[str] = set()

    def offer(self, number: int, image: Image) -> str | None:
        """Returns a problem, the first time that it arises."""
        if image.dtype == np.uint16:
            self._codec = "FFV1"  # the one that has 16 bits
        if self._full:
            problem = "The video reached host.video_budget_mb, so recording stopped."
        elif self._may_skip and self._thread and self._queue.full():
            problem = "The video encoder cannot keep up, so some frames are not recorded."
        else:
            self._numbers.put(number)
            self.add(image)
            return None
        is_new = problem not in self._said
        self._said.add(problem)
        return problem if is_new else None

    def close(self) -> None:
        super().close()
        self._index.close()

    def _write(self, writer: cv2.VideoWriter, picture: Image) -> None:
        number = self._numbers.get()
        size_bytes = self._path.stat().st_size + HELD_BACK_BYTES + picture.nbytes
        self._full = self._full or size_bytes > self._budget_bytes
        if not self._full:
            writer.write(picture)
            self._index.write(f"{number}\n")
