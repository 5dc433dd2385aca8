"""Whether an axis turns the right way, judged from the object alone, for want of a background.

The object's bearing is worked out from the head's believed angle and the box. If the axis really
turns the other way, that bearing gains twice the head's own motion. An object's motion is smooth
over half a second and the head's, as it pulls away, is not; so a fit can tell the two apart.
"""

import math
from collections.abc import Sequence

import numpy as np

MIN_SAMPLES = 10
MAX_DOUBT = 0.12


def share_turned(samples: Sequence[tuple[float, float, float]]) -> float:
    """From times, head angles and bearings: 1 for a sound axis, -1 for a reversed one, or NaN."""
    if len(samples) < MIN_SAMPLES:
        return math.nan
    t_s, head_deg, bearing_deg = (np.array(samples) - samples[0]).T
    series = np.column_stack([head_deg, bearing_deg])
    smooth = np.vander(t_s, 3)
    head, bearing = (series - smooth @ np.linalg.lstsq(smooth, series, rcond=None)[0]).T
    if head @ head < 1e-6:
        return math.nan
    gain = head @ bearing / (head @ head)
    doubt = math.sqrt(np.sum((bearing - gain * head) ** 2) / (len(samples) - 4) / (head @ head))
    return float(1 - gain) if doubt < MAX_DOUBT else math.nan
