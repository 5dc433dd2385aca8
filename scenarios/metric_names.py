"""The metrics that a scenario can set limits on."""

from typing import NamedTuple


class Metric(NamedTuple):
    unit: str
    meaning: str


METRICS = {
    "pointing_rms_deg": Metric(
        "deg", "RMS angle between the optical axis and the centre of the car's true box."
    ),
    "pointing_p95_deg": Metric("deg", "Its 95th percentile."),
    "pointing_max_deg": Metric("deg", "Its largest value."),
    "centring_rms_deg": Metric(
        "deg", "The same from the tracker's own box, in frames not lost. A stuck tracker fools it."
    ),
    "centring_p95_deg": Metric("deg", "Its 95th percentile."),
    "centring_max_deg": Metric("deg", "Its largest value."),
    "centring_final_deg": Metric("deg", "Its mean over the last half second."),
    "in_view_fraction": Metric("", "Share of frames with the true box's centre in the picture."),
    "locked_fraction": Metric(
        "", "Share of frames that are not lost, and whose box has its centre in the true box."
    ),
    "false_lock_s": Metric("s", "Time in the `tracking` state with that centre off the car."),
    "reacquire_s": Metric(
        "s",
        "The longest wait for a lock while the car is at least half visible. "
        "Not measured if the run ends without one after the car was lost.",
    ),
    "settle_s": Metric(
        "s",
        "From the car's last stop until the pointing error stays under 0.3°. "
        "Not measured if the car is still moving at the end, or the head never settles.",
    ),
    "reversals_per_s": Metric(
        "1/s", "Swings of the command from over 5% of top speed one way to the other, on both axes."
    ),
    "saturated_fraction": Metric("", "Share of frames whose wanted rate the guard had to cut."),
    "overlap_mean": Metric("", "Mean intersection over union of the tracker's and the true box."),
    "centre_error_px": Metric("px", "Mean distance between their centres."),
    "peak_rate_deg_s": Metric("deg/s", "The head's true top speed over 0.2 s, on either axis."),
    "travel_margin_deg": Metric(
        "deg", "The head's nearest approach to a soft limit; negative if it passed one."
    ),
    "lost_steps": Metric("steps", "The most microsteps that the rotors were out by."),
}
