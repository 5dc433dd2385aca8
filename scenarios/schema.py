"""The scenario file: the settings that each layer owns, and the metrics that it can limit."""

import math
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from slewbench.scenarios.layers import leaves
from slewbench.sim.faults import ScheduledFault
from slewbench.sim.world.object_settings import (
    KINDS,
    MAX_DURATION_S,
    CarSettings,
    DroneSettings,
    ModelSettings,
    ObjectSettings,
    PathSettings,
    PersonSettings,
)
from slewbench.sim.world.settings import Handover, SceneSettings, StartSettings
from slewbench.tracker.core.errors import Cause, suggest
from slewbench.tracker.core.settings import AnyCase, Settings


class Metric(NamedTuple):
    """What a metric means, and how it is compared."""

    unit: str
    meaning: str
    floor: float
    """A change this small is never a regression, however well the seeds agree."""
    higher_is_better: bool = False


METRICS = {
    "pointing_rms_deg": Metric(
        "deg", "RMS angle between the optical axis and the centre of the object's true box.", 0.01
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
    "framed_fraction": Metric(
        "",
        "With a zoom, the share of frames with all of the object in the picture, and within a "
        "factor of 1.5 of `framing.fill` or as near as the lens allows.",
        0.03,
        higher_is_better=True,
    ),
    "locked_fraction": Metric(
        "",
        "Share of frames that are not lost, and whose box has its centre in the true box.",
        0.02,
        higher_is_better=True,
    ),
    "false_lock_s": Metric(
        "s", "Time in the `tracking` state with that centre off the object.", 0.1
    ),
    "identity_switches": Metric(
        "",
        "Times that the tracker's box moved from one object to another, handovers aside. "
        "Not measured without look-alikes.",
        0.5,
    ),
    "reacquire_s": Metric(
        "s",
        "The longest wait for a lock while the object is at least half visible. "
        "Not measured if the run ends without one after it was lost.",
        0.2,
    ),
    "unseen_s": Metric(
        "s", "The longest stretch with less than a tenth of the object visible in the picture.", 0.2
    ),
    "settle_s": Metric(
        "s",
        "From the object's last stop until the pointing error stays under 0.3°. "
        "Not measured if it is still moving at the end, or the head never settles.",
        0.3,
    ),
    "tracked_fraction": Metric(
        "",
        "Share of the run's time with a box that is not lost, and at most 0.25 s or 3 frames old.",
        0.02,
        higher_is_better=True,
    ),
    "frame_gap_s": Metric(
        "s", "The longest time from the start or an answered frame until the next, or the end.", 0.1
    ),
    "compute_p95_s": Metric(
        "s",
        "95th percentile of the time that a frame's computing took. A limit on it has that time "
        "measured, unless it is declared.",
        0.003,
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
    "run_on_deg": Metric(
        "deg", "How far a simulated head turns after the last stop, in 2 s more than it needs.", 0.5
    ),
    "lost_steps": Metric("steps", "The most microsteps that the rotors were out by.", 0.0),
}


OF_BOXES = (
    "identity_switches",
    *(name for name in METRICS if name.startswith("centring_")),
    *("locked_fraction", "false_lock_s", "reacquire_s", "tracked_fraction", "overlap_mean"),
    "centre_error_px",
)
OF_RATES = ("reversals_per_s", "saturated_fraction", "frame_gap_s", "compute_p95_s")
"""The metrics that need a client to report its boxes, and to give its rates frame by frame."""

MAX_RANGES = 50
WORDS_ONLY = ("title", "expected_failure", "format", "ranges")
"""The keys that have no effect on a run."""


class Limit(Settings):
    """The values of one metric that pass."""

    min: float | None = Field(None, description="The least value that passes.")
    max: float | None = Field(None, description="The greatest value that passes.")

    @model_validator(mode="after")
    def _can_be_met_and_missed(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("sets no limit; write { max = 0.4 } or { min = 0.9 }.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max; swap them.")
        return self


def _filled(other: Any, alike: dict[str, Any]) -> Any:
    """A look-alike's table, with the followed object's kind and model unless it has its own."""
    if (
        not isinstance(other, dict)
        or str(other.get("kind", alike["kind"])).lower() != alike["kind"]
    ):
        return other
    return ({"kind": alike["kind"]} if "file" in other else alike) | other


class Scenario(Settings):
    """Everything in a scenario file but its `[rig]` and `[truth]` tables."""

    format: Literal[1] = Field(1, description="The version of the file's layout.")
    title: str = Field("", max_length=500, description="The situation. Default: the file's name.")
    duration_s: float | None = Field(
        None,
        gt=0,
        le=MAX_DURATION_S,
        description="Default: the path, one lap of a loop, the footage, or 5 s if nothing moves.",
    )
    seed: int = Field(1, ge=0, lt=1 << 63, description="Fixes all noise and clutter.")
    car: CarSettings | None = None
    person: PersonSettings | None = None
    drone: DroneSettings | None = None
    model: ModelSettings | None = None
    scene: SceneSettings = SceneSettings()
    start: StartSettings = StartSettings()
    handovers: tuple[Handover, ...] = Field((), max_length=1000)
    faults: tuple[ScheduledFault, ...] = Field((), max_length=1000)
    safe_stop: Annotated[Cause, AnyCase] | None = Field(
        None, description="The run passes only if the rig is stopped for this cause."
    )
    expect: dict[str, Limit] = Field({}, description="Limits on metrics, as name = { max = 0.4 }.")
    skip_unreported: bool = Field(
        False,
        description="For a loop or program that reports no boxes, or no rates, skip the limits "
        "that need them. Otherwise they are not measured, and fail.",
    )
    expected_failure: str | None = Field(
        None,
        min_length=1,
        max_length=500,
        description="Why the expectations cannot be met yet. A suite then tolerates the miss.",
    )
    ranges: dict[str, tuple[float, float]] = Field(
        {},
        max_length=MAX_RANGES,
        description='What `falsify` may vary, as "car.speed_m_s" = [0.3, 0.9]. A run ignores it.',
    )

    @property
    def followed(self) -> ObjectSettings | None:
        """The object that is followed first; None with footage or a physical camera."""
        return self.car or self.person or self.drone or self.model

    @property
    def noun(self) -> str:
        """What messages call the followed object."""
        chosen = [self.scene.lookalikes[each.to - 1] for each in self.handovers if each.to]
        kinds = {each.kind for each in (self.followed, *chosen) if each}
        return kinds.pop() if len(kinds) == 1 else "object"

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_its_kind(cls, table: Any) -> Any:
        if not isinstance(table, dict) or not isinstance(scene := table.get("scene", {}), dict):
            return table
        kind = next((kind for kind in KINDS if isinstance(table.get(kind), dict)), "car")
        if kind == "car":
            return table
        if not scene.keys() & {"backdrop", "panorama", "footage"}:
            scene = {"backdrop": "sky", "floor": "meadow"} | scene
        alike = {"kind": kind}
        if kind == "model":
            alike |= {
                key: value
                for key, value in table[kind].items()
                if key not in PathSettings.model_fields
            }
        if isinstance(others := scene.get("lookalikes"), tuple):
            scene = scene | {"lookalikes": tuple(_filled(other, alike) for other in others)}
        return table | {"scene": scene}

    @field_validator("ranges", mode="before")
    @classmethod
    def _dotted_keys(cls, ranges: object) -> object:
        """Without quotes, TOML makes a dotted key into tables within tables."""
        if isinstance(ranges, dict):
            return {".".join(keys): ends for keys, ends in leaves(ranges)}
        return ranges

    @field_validator("expect", mode="before")
    @classmethod
    def _known_metrics(cls, expect: object) -> object:
        for name, limit in expect.items() if isinstance(expect, dict) else ():
            if name not in METRICS:
                raise ValueError(f"'{name}' is not a metric. {suggest(name, METRICS)}")
            if not isinstance(limit, dict | Limit):
                raise ValueError(f"say which way the limit goes: {name} = {{ max = ... }} or min.")
        return expect

    @model_validator(mode="after")
    def _hands_over_to_what_is_there(self) -> Self:
        objects = (self.followed, *self.scene.lookalikes)
        for index, each in enumerate(self.handovers):
            if index and each.at_s <= self.handovers[index - 1].at_s:
                raise ValueError("put the handovers in order of at_s.")
            to = objects[each.to] if each.to < len(objects) else None
            if to is None or not to.enter_s <= each.at_s < (to.leave_s or math.inf):
                raise ValueError(
                    f"handovers[{index}]: there is no object {each.to} at {each.at_s:g} s. "
                    f"Look-alikes count from 1, up to {len(objects) - 1}; check enter_s too."
                )
        return self

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if len(given := [kind for kind in KINDS if getattr(self, kind)]) > 1:
            raise ValueError(
                f"only one object is followed; keep [{given[0]}] or [{given[1]}], and make the "
                "other one of [[scene.lookalikes]], with a kind."
            )
        if self.followed and self.scene.footage is not None:
            raise ValueError(f"scene.footage replaces the {self.noun}; remove one of them.")
        if self.followed and self.followed.enter_s:
            raise ValueError(f"the followed {self.noun} is there from the start; remove enter_s.")
        return self
