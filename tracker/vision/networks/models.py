"""LightFC and NanoTrack: what each is shown, and what its outputs mean.

Both compare a template, cut once round the first box, with a square round the expected box. Each
cell of a grid over that square answers with a score and a box.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from slewbench.tracker.core.pixels import Levels
from slewbench.tracker.core.types import Array, Box, Floats, Hint, Image

MAX_SHIFT_PX, MAX_SCALE = 1e6, 100.0
Graph = Callable[..., list[Floats]]
"""An ONNX graph: its inputs in order, to its outputs."""


class Proposals(NamedTuple):
    """A network's answer, with a row for each cell."""

    scores: Array
    """From 0 to 1."""
    boxes: Array
    """x, y, w, h in the picture."""

    def box(self, cell: int) -> Box:
        return Box(*self.boxes[cell].tolist())


class Choice(NamedTuple):
    """Where a network has the object."""

    box: Box
    score: float
    size_rate: float = 1.0
    """The share of a change of size that its authors take in one frame."""


class Network(ABC):
    """One kind of network. It keeps nothing of an object, so trackers can share it."""

    name: str
    template_px: int
    search_px: int
    seen_above: float
    """With a lower score, its box is more often off the object than on it."""

    def __init__(self, backbone: Graph, head: Graph, checksum: str) -> None:
        self._backbone, self._head = backbone, head
        self.identity = f"{self.name} {checksum}"

    @abstractmethod
    def context_px(self, box: Box) -> float:
        """The side of the template's square."""

    @abstractmethod
    def padding(self, first: Image) -> tuple[float, ...]:
        """The colour that stands for what is outside the picture."""

    @abstractmethod
    def features(self, template: Image) -> Floats: ...

    @abstractmethod
    def propose(self, features: Floats, search: Image) -> tuple[Array, Array, Array]:
        """Scores, centres and sizes. The last two are in shares of the square, with x first."""

    @abstractmethod
    def choose(self, proposals: Proposals, expected: Box) -> Choice:
        """The best of the proposals, by the rule of the network's authors."""


def carried(box: Box, hint: Hint | None) -> Box:
    """Where a still object is after the head's move. An absurd hint is ignored."""
    if (
        hint
        and math.hypot(*hint.shift_px) < MAX_SHIFT_PX
        and 1 / MAX_SCALE < hint.scale < MAX_SCALE
    ):
        (x, y), (dx, dy) = box.centre, hint.shift_px
        return Box.around(x + dx, y + dy, box.w * hint.scale, box.h * hint.scale)
    return box


def _hann(cells: int, reaches_zero: bool) -> Array:
    side = math.isqrt(cells)
    line = np.hanning(side) if reaches_zero else np.hanning(side + 2)[1:-1]
    return np.outer(line, line).ravel()


def _grid(side: int) -> Array:
    """Each cell's column and row."""
    return np.indices((side, side), np.float64)[::-1].reshape(2, -1)


def _rgb_planes(bgr: Image) -> Floats:
    return np.array(cv2.split(bgr)[::-1], np.float32)[None]


class LightFc(Network):
    """Li et al., "Lightweight full-convolutional Siamese tracker" (2024)."""

    name, template_px, search_px = "LightFC", 128, 256
    seen_above = 0.3
    _MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32).reshape(3, 1, 1)  # ImageNet's
    _GAIN = 1 / (255 * np.array([0.229, 0.224, 0.225], np.float32).reshape(3, 1, 1))

    def context_px(self, box: Box) -> float:
        return 2 * math.sqrt(box.w * box.h)

    def padding(self, first: Image) -> tuple[float, ...]:
        return 0.0, 0.0, 0.0

    def features(self, template: Image) -> Floats:
        return self._backbone(self._normalised(template))[0]

    def propose(self, features: Floats, search: Image) -> tuple[Array, Array, Array]:
        scores, sizes, offsets = self._head(features, self._normalised(search))
        side = scores.shape[-1]
        centres = (_grid(side) + offsets.reshape(2, -1)) / side
        return scores.ravel().astype(float), centres, sizes.reshape(2, -1).astype(float)

    def choose(self, proposals: Proposals, expected: Box) -> Choice:
        scores = proposals.scores
        cell = int(np.argmax(scores * _hann(scores.size, reaches_zero=False)))
        return Choice(proposals.box(cell), float(scores[cell]))

    def _normalised(self, bgr: Image) -> Floats:
        planes = _rgb_planes(bgr)
        planes -= self._MEAN
        planes *= self._GAIN
        return planes


class NanoTrack(Network):
    """Honglin Chu's NanoTrack, versions 2 and 3, with the constants that he gives for version 3."""

    name, template_px, search_px = "NanoTrack", 127, 255
    seen_above = 0.9
    _STRIDE_PX = 16
    _WINDOW_INFLUENCE, _CHANGE_PENALTY, _SIZE_RATE = 0.455, 0.138, 0.348

    def context_px(self, box: Box) -> float:
        return float(self._with_context(box.w, box.h))

    def padding(self, first: Image) -> tuple[float, ...]:
        return tuple(cv2.mean(first))

    def features(self, template: Image) -> Floats:
        return self._backbone(_rgb_planes(template))[0]

    def propose(self, features: Floats, search: Image) -> tuple[Array, Array, Array]:
        logits, edges_px = self._head(features, self.features(search))
        side = logits.shape[-1]
        background, foreground = logits.reshape(2, -1).astype(float)
        before, after = edges_px.reshape(2, 2, -1).astype(float) / self.search_px
        points = 0.5 + (_grid(side) - side // 2) * self._STRIDE_PX / self.search_px
        scores = 0.5 + 0.5 * np.tanh((foreground - background) / 2)  # the softmax of two
        return scores, points + (after - before) / 2, before + after

    def choose(self, proposals: Proposals, expected: Box) -> Choice:
        scores, (w, h) = proposals.scores, proposals.boxes[:, 2:].T
        ratios = (
            self._with_context(w, h) / self.context_px(expected),
            w / h * expected.h / expected.w,
        )
        change = np.exp(np.abs(np.log(ratios)).sum(axis=0))
        penalised = scores * np.exp(self._CHANGE_PENALTY * (1 - change))
        window = _hann(scores.size, reaches_zero=True)
        cell = int(np.argmax(penalised + self._WINDOW_INFLUENCE * (window - penalised)))
        rate = self._SIZE_RATE * float(penalised[cell])
        return Choice(proposals.box(cell), float(scores[cell]), rate)

    @staticmethod
    def _with_context(w: float | Array, h: float | Array) -> Array:
        return np.asarray(np.sqrt((w + (w + h) / 2) * (h + (w + h) / 2)))


class Template:
    """A network's picture of one object, and the search for it."""

    def __init__(self, network: Network, image: Image, box: Box) -> None:
        self._network, self._levels = network, Levels(image)
        self._padding = network.padding(self._levels.native(image))
        square = Box.around(*box.centre, *[network.context_px(box)] * 2)
        self._features = network.features(self._cut(image, square, network.template_px))

    def region(self, expected: Box) -> Box:
        """All that `search` reads."""
        network = self._network
        side_px = network.context_px(expected) * network.search_px / network.template_px
        return Box.around(*expected.centre, side_px, side_px)

    def search(self, image: Image, expected: Box) -> Proposals:
        square = self.region(expected)
        self._levels.follow(image, square)
        patch = self._cut(image, square, self._network.search_px)
        scores, centres, sizes = self._network.propose(self._features, patch)
        sizes_px = np.maximum(sizes * square.w, 1.0)
        corners_px = np.reshape(square[:2], (2, 1)) + centres * square.w - sizes_px / 2
        return Proposals(scores.clip(0, 1), np.vstack([corners_px, sizes_px]).T)

    def _cut(self, image: Image, square: Box, side_px: int) -> Image:
        """As 8-bit BGR."""
        inside = square.bounds(image.shape[1], image.shape[0])
        if inside.empty:
            return np.zeros((side_px, side_px, 3), np.uint8)
        step = square.w / side_px
        # OpenCV puts a pixel's centre at its index, half a pixel from where we do.
        x, y = (at + (step - 1) / 2 for at in (square.x - inside.left, square.y - inside.top))
        patch = cv2.warpAffine(
            self._levels.native(inside.crop(image)),
            np.array([[step, 0, x], [0, step, y]]),
            (side_px, side_px),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=self._padding,
        )
        return patch if self._levels.is_colour else cv2.cvtColor(patch, cv2.COLOR_GRAY2BGR)
