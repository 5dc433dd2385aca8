"""Recorded video, and the boxes that annotate it."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import cv2

from slewbench.sim.tables import Row, Table
from slewbench.tracker.errors import InputError
from slewbench.tracker.types import Box, Image

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp"}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg"),
    *(".wmv", ".flv", ".ts", ".mts", ".mjpg", ".mjpeg", ".h264", ".gif"),
}
PICTURE_FOLDERS = ("img", "color", "ir")
ANNOTATION_ORIGINS = {"groundtruth_rect.txt": 1, "groundtruth.txt": 0}
"""OTB numbers its pixels from 1, and VOT from 0."""
NOMINAL_FPS = 30.0


def read_picture(path: Path, flags: int = cv2.IMREAD_COLOR) -> Image:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the name and the folder.")
    try:
        picture = cv2.imread(str(path), flags)
    except cv2.error:  # raised for absurd sizes
        picture = None
    if picture is None:
        raise InputError(f"{path}: cannot be decoded as a picture. Save it as PNG or JPEG.")
    return picture


def _files(folder: Path, suffixes: set[str]) -> list[Path]:
    """In natural order, so that 2.png comes before 10.png."""
    found = (
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes and path.is_file() and not path.name.startswith(".")
    )
    return sorted(
        found,
        key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.lower()),
    )


class Clip:
    """A video file, a folder of numbered pictures, or a folder that holds one of those."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._pictures: list[Path] = []
        self.fps = NOMINAL_FPS
        if path.is_dir():
            inner = next((path / name for name in PICTURE_FOLDERS if (path / name).is_dir()), path)
            self._pictures, videos = _files(inner, PICTURE_SUFFIXES), _files(inner, VIDEO_SUFFIXES)
            if len(videos) == 1 and len(self._pictures) < 2:  # one picture is a thumbnail
                self.path, self._pictures = videos[0], []
            elif not self._pictures:
                raise InputError(
                    f"{path}: holds no pictures and {len(videos)} videos. "
                    "Name one video file, or a folder of numbered pictures."
                )
        elif not path.is_file():
            raise InputError(f"{path}: no such file or folder. Check the name.")
        elif path.suffix.lower() not in VIDEO_SUFFIXES:  # playlists and devices are not footage
            raise InputError(
                f"{path}: not a video. Name a folder of pictures, or a file ending in one of "
                f"{' '.join(sorted(VIDEO_SUFFIXES))}."
            )
        self.frame_count = len(self._pictures)
        """For a video, what its header says, which can be a little off."""
        if not self._pictures:
            capture = self._capture()
            self.frame_count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
            fps = capture.get(cv2.CAP_PROP_FPS)
            self.fps = fps if 1 <= fps <= 500 else NOMINAL_FPS
        first = next(iter(self), None)
        if first is None:
            raise InputError(f"{self.path}: cannot be decoded as video. Convert it to H.264 MP4.")
        self.first = first

    def __iter__(self) -> Iterator[Image]:
        if self._pictures:
            size = None
            for path in self._pictures:
                picture = read_picture(path, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
                size = size or picture.shape[:2]
                if picture.shape[:2] != size:
                    raise InputError(f"{path}: not the size of the pictures before it. Remove it.")
                yield picture
        else:
            capture = self._capture()
            while (read := capture.read())[0]:
                yield read[1]

    def _capture(self) -> cv2.VideoCapture:
        # An absolute path cannot be taken for a URL.
        return cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG)


class AnnotatedClip(Clip):
    """A clip with a true box for each frame, in the OTB or VOT layout; None where it is absent."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        folder = path if path.is_dir() else path.parent
        names = {entry.name.lower(): entry for entry in folder.iterdir()}
        name = next((name for name in ANNOTATION_ORIGINS if name in names), None)
        if name is None:
            raise InputError(
                f"{folder}: has no {' or '.join(ANNOTATION_ORIGINS)}. Add one, with x,y,w,h for "
                "each frame, or use `slewbench track`, which needs only the first box."
            )
        self.boxes = read_boxes(names[name], ANNOTATION_ORIGINS[name])
        if self.frame_count != len(self.boxes):  # believe the decoder before the header
            self.frame_count = len(self._pictures) or sum(1 for _ in self)
        if self.frame_count != len(self.boxes):
            raise InputError(
                f"{names[name]}: has {len(self.boxes)} boxes for {self.frame_count} frames. "
                "Give one row a frame, with NaN,NaN,NaN,NaN where the object is absent."
            )
        if self.boxes[0] is None:
            raise InputError(f"{names[name]}: the first frame has no box. Start where it has one.")
        self.first_box = self.boxes[0]


def read_boxes(path: Path, origin: int) -> list[Box | None]:
    table = Table(path, min_numbers=4)
    return [_box(table, row, origin) for row in table.rows]


def _box(table: Table, row: Row, origin: int) -> Box | None:
    columns = [column for column, cell in enumerate(row.cells) if cell]
    values = [table.number(row, column) for column in columns]
    if not all(map(math.isfinite, values)):
        return None
    if len(values) == 8:
        xs, ys = values[::2], values[1::2]
        values = [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
    if len(values) != 4:
        raise table.error(row, f"has {len(values)} numbers; give x,y,w,h or four x,y corners")
    x, y, w, h = values
    return Box(x - origin, y - origin, w, h) if w > 0 and h > 0 else None
