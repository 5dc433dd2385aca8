"""A scenario's moving objects and their paths. x is right of the camera, y ahead and z up."""

import math
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from slewbench.sim.world.colours import Colour
from slewbench.tracker.core.errors import suggest
from slewbench.tracker.core.settings import AnyCase, Settings

MAX_DURATION_S = 6 * 3600.0
MAX_REACH_M = 20_000.0
RC_LENGTH_M, ROAD_LENGTH_M = 0.45, 4.5
Metres = Annotated[float, Field(ge=-MAX_REACH_M, le=MAX_REACH_M)]
Speed = Annotated[float, Field(ge=0.001, le=400)]
Speeds = Annotated[
    tuple[Speed, ...],
    BeforeValidator(lambda v: v if isinstance(v, tuple) else (v,)),
    Field(description="One speed, or a list with one for each waypoint."),
]
Accel = Annotated[float, Field(ge=0.01, le=1000, description="For pulling away and braking.")]
Altitude = Annotated[
    float, Field(ge=0, le=MAX_REACH_M, description="Of its underside, where the path gives none.")
]
Waypoint = Annotated[tuple[Metres, ...], Field(min_length=2, max_length=3)]


class Handling(NamedTuple):
    """How a kind of object takes a path."""

    wheelbase_m: float
    """It faces along the chord of this much of its path."""
    turn_s: float = 0.0
    """The least time that a turn takes."""
    scale: float = 1.0
    """A random path's size, over an RC car's."""
    top_speed_m_s: float = math.inf


class Pause(Settings):
    """A stop on the path."""

    waypoint: int = Field(ge=0, description="Where it stops, counting from 0.")
    duration_s: float = Field(ge=0, le=MAX_DURATION_S, description="How long it stands there.")


class PathSettings(Settings):
    """The keys that every kind of object has."""

    waypoints_m: tuple[Waypoint, ...] = Field(
        (),
        max_length=10_000,
        description="[x, y] or [x, y, z]. A smooth path runs through them; one keeps it still.",
    )
    path_csv: str | None = Field(None, description="A file of time, x, y and perhaps z, instead.")
    random: bool = Field(False, description="Or a followable path that the seed draws.")
    range_m: tuple[Annotated[float, Field(ge=1, le=MAX_REACH_M)], ...] | None = Field(
        None,
        min_length=2,
        max_length=2,
        description="The nearest and farthest that a random path goes. Default: to suit its size.",
    )
    speed_m_s: Speeds = (0.5,)
    accel_m_s2: Accel = 1.0
    pauses: tuple[Pause, ...] = ()
    loop: bool = Field(False, description="Close the path and keep going.")
    heading_deg: float = Field(
        90.0, description="Which way it faces if it never moves: 0 is away, 90 to the right."
    )
    altitude_m: Altitude = 0.0
    enter_s: float = Field(
        0.0, ge=0, le=MAX_DURATION_S, description="When a look-alike appears and starts its path."
    )
    leave_s: float | None = Field(None, gt=0, description="When it vanishes. Default: never.")
    heat: float = Field(1.0, ge=0, le=2, description="To a thermal sensor: 0 is cold, 1 is usual.")

    @property
    def handling(self) -> Handling:
        raise NotImplementedError

    @model_validator(mode="after")
    def _is_a_drive(self) -> Self:
        count = len(self.waypoints_m)
        if bool(count) + (self.path_csv is not None) + self.random != 1:
            raise ValueError("give one of waypoints_m = [[x, y], ...], path_csv or random = true.")
        if self.range_m and not (self.random and 1.2 * self.range_m[0] <= self.range_m[1]):
            raise ValueError("range_m needs random = true, and a far end 1.2 times the near one.")
        if self.leave_s is not None and self.leave_s <= self.enter_s:
            raise ValueError("it leaves before it enters; raise leave_s.")
        if not count:
            unused = {"speed_m_s", "accel_m_s2", "pauses", "loop"} & self.changed_keys
            if unused:
                raise ValueError(f"only waypoints_m takes a timing; remove {min(unused)}.")
        elif len(self.speed_m_s) not in (1, count):
            raise ValueError(f"speed_m_s has {len(self.speed_m_s)} speeds; give 1 or {count}.")
        elif any(pause.waypoint >= count for pause in self.pauses):
            raise ValueError(f"a pause names a waypoint that is not there; use 0 to {count - 1}.")
        elif self.loop and len(set(self.waypoints_m)) < 3:
            raise ValueError("a loop needs three different waypoints_m; add some.")
        return self

    @field_validator("waypoints_m")
    @classmethod
    def _apart(cls, points: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
        if len(set(map(len, points))) > 1:
            raise ValueError("some waypoints have a height and some have none; give all or none.")
        if any(len(point) == 3 and point[2] < 0 for point in points):
            raise ValueError("a waypoint is below the floor; heights count up from 0.")
        for index, (a, b) in enumerate(pairwise(points)):
            if sum(abs(p - q) for p, q in zip(a, b, strict=True)) < 1e-3:
                raise ValueError(
                    f"waypoints {index} and {index + 1} coincide; to wait there, use pauses."
                )
        return points


class CarSettings(PathSettings):
    """An RC car or a road car, and its path."""

    kind: Literal["car"] = "car"
    colour: Colour = Field("red", description="The paint: a name or #rrggbb.")
    length_m: float = Field(
        RC_LENGTH_M, ge=0.05, le=6, description="Scales the whole car. A road car's default is 4.5."
    )
    body: Annotated[Literal["rc", "saloon", "hatchback", "van"], AnyCase] | None = Field(
        None, description="Default: `rc`, or out of doors a saloon if it is over 2.5 m long."
    )

    @property
    def handling(self) -> Handling:
        is_model = self.body in (None, "rc")
        return Handling(0.6 * self.length_m, scale=1.0 if is_model else 2 * self.length_m)

    @model_validator(mode="before")
    @classmethod
    def _full_size(cls, table: Any) -> Any:
        if isinstance(table, dict) and str(table.get("body") or "rc").lower() != "rc":
            return {"length_m": ROAD_LENGTH_M} | table
        return table


class PersonSettings(PathSettings):
    """A person, who walks or, above about 2 m/s, runs."""

    kind: Literal["person"] = "person"
    speed_m_s: Speeds = (1.3,)
    accel_m_s2: Accel = 1.5
    look: int | None = Field(
        None,
        ge=0,
        lt=1 << 63,
        description="Fixes the build, hair and clothes. Default: by the seed.",
    )
    height_m: float | None = Field(None, ge=0.5, le=2.5, description="Default: by the look.")
    colour: Colour | None = Field(None, description="Of the top. Default: by the look.")
    legs_colour: Colour | None = Field(None, description="Of the trousers or skirt, likewise.")

    @property
    def handling(self) -> Handling:
        return Handling(0.4, turn_s=0.5, scale=3.0, top_speed_m_s=1.9)


class DroneSettings(PathSettings):
    """A multirotor, which leans to accelerate."""

    kind: Literal["drone"] = "drone"
    speed_m_s: Speeds = (2.0,)
    accel_m_s2: Accel = 3.0
    altitude_m: Altitude = 4.0
    colour: Colour = Field("#45484d", description="Of the body: a name or #rrggbb.")
    length_m: float = Field(0.6, ge=0.05, le=6, description="From rotor tip to rotor tip.")
    rotors: Literal[4, 6, 8] = Field(4, description="How many arms it has.")

    @property
    def handling(self) -> Handling:
        return Handling(2 * self.length_m, turn_s=1.0, scale=5 * self.length_m, top_speed_m_s=20.0)


Axis = Annotated[Literal["x", "y", "z", "-x", "-y", "-z"], AnyCase]


class ModelSettings(PathSettings):
    """A user's own mesh, and its path."""

    kind: Literal["model"] = "model"
    file: str = Field(description="A .glb, .gltf or .obj file. A look-alike may leave it out.")
    length_m: float | None = Field(
        None, ge=0.01, le=200, description="Its longest side. Default: the file's, as metres."
    )
    up: Axis = Field("y", description="The file's axis that points up.")
    forward: Axis | None = Field(None, description="And the one ahead. Default: z, or else -y.")
    colour: Colour = Field("grey", description="For parts that the file gives no colour.")
    attitude: Annotated[Literal["level", "aircraft", "multirotor"], AnyCase] = Field(
        "level", description="An aircraft points along its climb, and banks into turns."
    )

    @property
    def handling(self) -> Handling:
        length_m = self.length_m or 1.0
        return Handling(0.6 * length_m, turn_s=0.3, scale=max(2 * length_m, 1.0))

    @model_validator(mode="after")
    def _axes_differ(self) -> Self:
        if self.forward and self.forward[-1] == self.up[-1]:
            raise ValueError("up and forward name one axis; change one.")
        return self


ObjectSettings = CarSettings | PersonSettings | DroneSettings | ModelSettings
KINDS: dict[str, type[ObjectSettings]] = {
    "car": CarSettings,
    "person": PersonSettings,
    "drone": DroneSettings,
    "model": ModelSettings,
}


def _of_its_kind(table: Any) -> Any:
    """Chosen here, so that an error names the key once and not for each kind."""
    if not isinstance(table, dict):
        return table if isinstance(table, PathSettings) else CarSettings.model_validate(table)
    kind = str(table.get("kind", "car")).lower()
    if kind not in KINDS:
        raise ValueError(f"'{kind}' is not a kind of object. {suggest(kind, KINDS)}")
    for key in sorted(table.keys() - KINDS[kind].model_fields.keys()):
        raise ValueError(f"a {kind} has no key {key}. {suggest(key, KINDS[kind].model_fields)}")
    return KINDS[kind].model_validate(table | {"kind": kind})


AnyObject = Annotated[ObjectSettings, BeforeValidator(_of_its_kind)]
