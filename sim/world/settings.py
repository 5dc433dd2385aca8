"""A scenario's `[scene]`, `[start]` and handovers."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from slewbench.sim.world.colours import Colour
from slewbench.sim.world.object_settings import MAX_DURATION_S, ROAD_LENGTH_M, AnyObject, Metres
from slewbench.tracker.core.settings import AnyCase, Settings

MAX_OBJECTS = 1000
FLOORS = ("concrete", "asphalt", "grass", "tiles", "meadow", "dirt", "paving", "blank")
BACKDROPS = ("hall", "hedge", "sky", "blank")
Shape = Literal["box", "post", "cone", "tree", "bush", "building", "car", "fence", "lamp"]
Extent = Annotated[float, Field(ge=0.005, le=50)]
_USUAL_PROPS = {
    "tree": ((6.0, 6.0, 8.0), "#4c6332"),
    "bush": ((2.0, 2.0, 1.6), "#4c6332"),
    "building": ((12.0, 8.0, 8.0), "#d9d2c0"),
    "car": ((ROAD_LENGTH_M, 1.8, 1.5), "grey"),
    "fence": ((8.0, 0.1, 1.1), "#7a6a55"),
    "lamp": ((0.18, 0.18, 6.0), "#7d8185"),
}


class Prop(Settings):
    """A thing that stands still, and may hide an object."""

    position_m: tuple[Metres, Metres] = Field(description="The middle of its base.")
    size_m: tuple[Extent, Extent, Extent] = Field(
        (0.15, 0.15, 1.0),
        description="Width, depth and height. A tree and the like have their own default.",
    )
    shape: Annotated[Shape, AnyCase] = Field("box", description="A post is a cylinder.")
    colour: Colour = Field("brown", description="A name or #rrggbb.")
    heading_deg: float = Field(0.0, description="Turns it clockwise, seen from above.")
    warmth_k: float = Field(-1.0, ge=-50, le=100, description="Its temperature over the ambient.")
    density: float = Field(
        1.0, ge=0.02, le=1, description="The share of a plant's leaves that it has."
    )

    @model_validator(mode="before")
    @classmethod
    def _usual_for_its_shape(cls, table: Any) -> Any:
        if isinstance(table, dict) and (usual := _USUAL_PROPS.get(str(table.get("shape")).lower())):
            return dict(zip(("size_m", "colour"), usual, strict=True)) | table
        return table

    @property
    def is_plant(self) -> bool:
        return self.shape in ("tree", "bush")

    @property
    def footprint(self) -> tuple[float, ...]:
        """x, y, width, depth and heading."""
        return (*self.position_m, *self.size_m[:2], self.heading_deg)


class Light(Settings):
    """The light at one moment."""

    t_s: float = Field(ge=0, description="When the light is like this; it fades between entries.")
    brightness: float = Field(1.0, ge=0, le=4, description="1 is normal.")
    warmth: float = Field(0.0, ge=-1, le=1, description="Towards blue (-1) or orange (1).")


class SceneSettings(Settings):
    """The surroundings."""

    floor: str = Field("concrete", description=f"One of {', '.join(FLOORS)}, or a picture file.")
    floor_width_m: float = Field(4.0, ge=0.1, le=1000, description="The floor repeats this often.")
    backdrop: str = Field("hall", description=f"One of {', '.join(BACKDROPS)}, or a picture file.")
    backdrop_height_m: float = Field(3.0, ge=0.1, le=1000, description="Its top row goes on up.")
    backdrop_distance_m: float = Field(
        12.0, ge=1, le=2000, description="A ring round the camera; it moves out to hold the scene."
    )
    panorama: str | None = Field(
        None, description="An equirectangular 360° photograph, in place of floor and backdrop."
    )
    panorama_yaw_deg: float = Field(0.0, ge=-360, le=360, description="Where its middle lies.")
    cloud: float = Field(0.4, ge=0, le=1, description="The share of the `sky` that it covers.")
    tree_line_m: float = Field(
        14.0,
        ge=0,
        le=100,
        description="The height of the woods under the `sky`; 0 is a bare horizon.",
    )
    road_width_m: float = Field(0.0, ge=0, le=50, description="Lays one along the object's path.")
    sun_deg: (
        tuple[Annotated[float, Field(ge=-360, le=360)], Annotated[float, Field(ge=5, le=90)]] | None
    ) = Field(None, description="Its yaw and its height. Default: high, behind and to the left.")
    visibility_m: float | None = Field(
        None, ge=5, le=1e6, description="Haze hides what is this far. Default: 20 km out of doors."
    )
    shade: float = Field(0.0, ge=0, le=1, description="The share of the floor in patches of shade.")
    shade_size_m: float | None = Field(
        None, ge=0.02, le=1000, description="Of a patch. Default: the object's size."
    )
    wind_m_s: float = Field(0.0, ge=0, le=30, description="Sways the plants among the occluders.")
    shimmer_deg: float = Field(
        0.0,
        ge=0,
        le=0.1,
        description="RMS shift of the picture by warm air, with the object at 1 km.",
    )
    occluders: tuple[Prop, ...] = Field((), max_length=MAX_OBJECTS)
    clutter: int = Field(
        0,
        ge=0,
        le=MAX_OBJECTS,
        description="Things scattered by the seed, never hiding the object.",
    )
    lookalikes: tuple[AnyObject, ...] = Field(
        (), max_length=200, description="Other objects, by default of the followed one's `kind`."
    )
    light: tuple[Light, ...] = Field((), max_length=10_000)
    ambient_c: float = Field(20.0, ge=-60, le=80, description="The air's temperature.")
    warm_clutter: float = Field(
        0.3, ge=0, le=1, description="The share of the clutter that is as warm as a car's parts."
    )
    footage: str | None = Field(
        None,
        description="An annotated video to pan over, in place of the object and all of the above.",
    )
    footage_hfov_deg: float | None = Field(
        None, ge=1, le=150, description="The angle that it spans. Default: 1.5 times the camera's."
    )
    footage_fps: float | None = Field(
        None, ge=1, le=500, description="How fast it plays. Default: the file's rate, or 30."
    )

    @property
    def outdoors(self) -> bool:
        return self.backdrop == "sky" or self.panorama is not None

    @field_validator("light")
    @classmethod
    def _in_order(cls, light: tuple[Light, ...]) -> tuple[Light, ...]:
        if any(a.t_s > b.t_s for a, b in pairwise(light)):
            raise ValueError("put the entries in order of t_s.")
        return light

    @model_validator(mode="after")
    def _rendered_or_recorded(self) -> Self:
        drawn = {"floor", "backdrop", "cloud", "tree_line_m", "road_width_m"} & self.changed_keys
        if self.panorama is not None and drawn:
            raise ValueError(f"panorama replaces the floor and the backdrop; remove {min(drawn)}.")
        of_footage = {key for key in self.changed_keys if key.startswith("footage")}
        if self.footage is None and of_footage:
            raise ValueError(f"{min(of_footage)} needs footage; name the video or remove the key.")
        if self.footage is not None and (unused := self.changed_keys - of_footage):
            raise ValueError(f"footage replaces the rendered scene; remove {min(unused)}.")
        return self


class Handover(Settings):
    """The operator chooses another object."""

    at_s: float = Field(gt=0, le=MAX_DURATION_S, description="From when it is the one scored.")
    to: int = Field(ge=0, description="1 is the first look-alike; 0 is the object first followed.")


class StartSettings(Settings):
    """Where the head points at first."""

    offset_deg: tuple[float, float] = Field(
        (0.0, 0.0), description="How far right of and above the object the head starts."
    )
    zoom: float = Field(1.0, ge=1, description="The magnification, as far as the lens goes.")
