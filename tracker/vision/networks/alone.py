"""The `network` tracker: a network on every frame, as its authors run it."""

from collections.abc import Sequence

from slewbench.tracker.core.errors import NOT_STARTED, InputError
from slewbench.tracker.core.pixels import check_image, first_box
from slewbench.tracker.core.types import Box, Hint, Image, Observation, State, clamp
from slewbench.tracker.vision.networks.models import Network, Template, carried

MIN_SIDE_PX = 10.0  # as both networks' authors have it


class NetworkTracker:
    """Searches round the last box, moved by the head's turn. It has no re-detection."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._template: Template | None = None

    def init(self, image: Image, box: Sequence[float]) -> None:
        self._box = first_box(image, box)
        self._template = Template(self.network, image, self._box)

    def window(self, hint: Hint | None = None) -> Box | None:
        return self._template.region(carried(self._box, hint)) if self._template else None

    def update(self, image: Image, hint: Hint | None = None) -> Observation:
        if self._template is None:
            raise InputError(NOT_STARTED)
        check_image(image)
        expected = carried(self._box, hint)
        found, score, rate = self.network.choose(self._template.search(image, expected), expected)
        size = (old + rate * (new - old) for old, new in zip(expected[2:], found[2:], strict=True))
        limits_px = image.shape[1], image.shape[0]
        self._box = Box.around(
            *(clamp(at, 0.0, most) for at, most in zip(found.centre, limits_px, strict=True)),
            *(clamp(s, MIN_SIDE_PX, most) for s, most in zip(size, limits_px, strict=True)),
        )
        is_seen = score >= self.network.seen_above
        return Observation(self._box, score, State.TRACKING if is_seen else State.LOST)
