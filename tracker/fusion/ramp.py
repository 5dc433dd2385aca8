"""A soft threshold. A hard one would make the box twitch whenever its input hovers near it."""

from slewbench.tracker.types import clamp


def ramp(value: float, low: float, high: float) -> float:
    """0 up to `low`, 1 from `high`, and a straight line between."""
    return clamp((value - low) / (high - low), 0.0, 1.0)
