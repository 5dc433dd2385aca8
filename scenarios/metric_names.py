"""The metrics that a scenario can set limits on."""

from typing import NamedTuple


class Metric(NamedTuple):
    unit: str
    meaning: str
    floor: float
    """A change this small is never a regression, however well the seeds agree."""
    higher_is_better: bool = False


METRICS = {
    "pointing_rms_deg": Metric(
        "deg", "RMS angle between the optical axis and the centre of the car's true box.", 0.01
    ),
    "pointing_p95_deg": Metric("deg", "Its 95th percentile.", 0.025),
    "pointing_max_deg": Metric("deg", "Its largest value.", 0.15),
    "centring_rms_deg": Metric(
        "deg",
        "The same from the tracker's own box, in frames not lost. A stuck tracker fools it.",
        0.01,
    ),
    "centring_p95_deg": Metric("deg", "Its 95th percentile.", 0.025),
    "centring_max_deg": Metric("deg", "Its largest value.", 0.15),
    "centring_final_deg": Metric("deg", "Its mean over the last half second.", 0.1),
    "in_view_fraction": Metric(
        "",
        "Share of frames with the true box's centre in the picture.",
        0.01,
        higher_is_better=True,
    ),
    "locked_fraction": Metric(
        "",
        "Share of frames that are not lost, and whose box has its centre in the true box.",
        0.02,
        higher_is_better=True,
    ),
    "false_lock_s": Metric("s", "Time in the `tracking` state with that centre off the car.", 0.1),
    "reacquire_s": Metric(
        "s",
        "The longest wait for a lock while the car is at least half visible. "
        "Not measured if the run ends without one after the car was lost.",
        0.2,
    ),
    "unseen_s": Metric(
        "s", "The longest stretch with less than a tenth of the car visible in the picture.", 0.2
    ),
    "settle_s": Metric(
        "s",
        "From the car's last stop until the pointing error stays under 0.3°. "
        "Not measured if the car is still moving at the end, or the head never settles.",
        0.3,
    ),
    "reversals_per_s": Metric(
        "1/s",
        "Swings of the command from over 5% of top speed one way to the other, on both axes.",
        0.5,
    ),
    "saturated_fraction": Metric(
        "", "Share of frames whose wanted rate the guard had to cut.", 0.03
    ),
    "overlap_mean": Metric(
        "",
        "Mean intersection over union of the tracker's and the true box.",
        0.03,
        higher_is_better=True,
    ),
    "centre_error_px": Metric("px", "Mean distance between their centres.", 1.0),
    "peak_rate_deg_s": Metric(
        "deg/s", "The head's true top speed over 0.2 s, on either axis.", 1.0
    ),
    "travel_margin_deg": Metric(
        "deg",
        "The head's nearest approach to a soft limit; negative if it passed one.",
        0.5,
        higher_is_better=True,
    ),
    "lost_steps": Metric("steps", "The most microsteps that the rotors were out by.", 0.0),
}
