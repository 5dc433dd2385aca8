"""ONVIF's SOAP messages and coordinate spaces, for host and camera alike.

Elements are found by their local names, as cameras are careless with namespaces.
"""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple
from xml.etree.ElementTree import Element, ParseError, tostring

import numpy as np
from defusedxml.ElementTree import fromstring
from pydantic import Field, field_validator

from slewbench.hw.settings.rig import AxisSettings
from slewbench.tracker.core.settings import AnyCase, Settings


class MoveNames(NamedTuple):
    """A kind of move's operation, and the elements that list its spaces and name its default."""

    operation: str
    space: str
    default: str


NAMESPACES = {
    "s": "http://www.w3.org/2003/05/soap-envelope",
    "tt": "http://www.onvif.org/ver10/schema",
    "tds": "http://www.onvif.org/ver10/device/wsdl",
    "trt": "http://www.onvif.org/ver10/media/wsdl",
    "tptz": "http://www.onvif.org/ver20/ptz/wsdl",
    "ter": "http://www.onvif.org/ver10/error",
}
DEVICE_PATH = "/onvif/device_service"
CONTENT_TYPE = "application/soap+xml; charset=utf-8"
SPACES = "http://www.onvif.org/ver10/tptz/PanTiltSpaces/"
POSITION_SPACE, VELOCITY_SPACE = SPACES + "PositionGenericSpace", SPACES + "VelocityGenericSpace"
TRANSLATION_SPACE, FOV_SPACE = SPACES + "TranslationGenericSpace", SPACES + "TranslationSpaceFov"
SPEED_SPACE = SPACES + "GenericSpeedSpace"
VELOCITY_DEG_SPACE, SPEED_DEG_SPACE = SPACES + "VelocitySpaceDegrees", SPACES + "SpeedSpaceDegrees"
ZOOM_POSITION_SPACE = POSITION_SPACE.replace("PanTilt", "Zoom")
ZOOM_SPEED_SPACE = SPACES.replace("PanTilt", "Zoom") + "ZoomGenericSpeedSpace"
MOVES = {
    "continuous": MoveNames(
        "ContinuousMove", "ContinuousPanTiltVelocitySpace", "DefaultContinuousPanTiltVelocitySpace"
    ),
    "absolute": MoveNames(  # "Pant" is the schema's spelling
        "AbsoluteMove", "AbsolutePanTiltPositionSpace", "DefaultAbsolutePantTiltPositionSpace"
    ),
    "relative": MoveNames(
        "RelativeMove", "RelativePanTiltTranslationSpace", "DefaultRelativePanTiltTranslationSpace"
    ),
}
"""Each kind of move, the best first."""
VELOCITIES = tuple(step / 100 for step in range(1, 101))
"""The velocities that a speed table lists. Many cameras resolve no less than 0.01."""
_ELEMENT_PREFIX = re.compile(rb"(</?)[\w.-]+:")
"""Taken out of a reply, as some cameras use prefixes that they never declare."""
_DURATION = re.compile(r"P(?:0+[YMD])*T(?:(\d{1,6})H)?(?:(\d{1,6})M)?(?:(\d{1,6}(?:\.\d*)?)S)?")
Move = Annotated[Literal["continuous", "absolute", "relative"], AnyCase]


class OnvifOptions(Settings):
    """`[turntable.options]` for `onvif`."""

    profile: str | None = Field(
        None, description="A media profile's token. Default: the first that can pan and tilt."
    )
    ptz_path: str | None = Field(
        None, pattern=r"^/[!-~]*$", description="The PTZ service's path. Default: as announced."
    )
    moves: tuple[Move, ...] = Field(
        ("continuous", "absolute", "relative"),
        min_length=1,
        description="The kinds of move that may be used. A simulated camera has only these.",
    )
    commands_per_s: float = Field(5.0, ge=1, le=50, description="The most moves sent in a second.")
    reply_s: float = Field(0.02, ge=0, le=1, description="How long the camera takes to answer.")
    span_deg: tuple[float, float] = Field(
        (360.0, 180.0),
        description="Pan and tilt from position -1 to 1; negative if they grow left or down.",
    )
    centre_deg: tuple[float, float] = Field((0.0, 0.0), description="Yaw and pitch at position 0.")
    reports_position: bool = Field(
        True, description="Without a position, angles are reckoned from the commands and `--at`."
    )
    reports_moving: bool = Field(True, description="Simulated only: its status can be MOVING.")
    takes_degrees: bool = Field(
        True, description="Simulated only: it also lists speeds in °/s, as few real cameras do."
    )
    obeys_speed: bool = Field(
        True, description="Simulated only: it goes to a position at the speed asked, not flat out."
    )
    speed_steps: int = Field(
        0, ge=0, le=1000, description="Simulated only: velocities are rounded up to so many steps."
    )
    move_s: float = Field(
        0.0, ge=0, le=2, description="Simulated only: how much longer it is busy with a move."
    )
    fov_space: Annotated[Literal["listed", "no-default", "none"], AnyCase] = Field(
        "listed",
        description="Simulated only: the field-of-view space. With `no-default` it is listed, and "
        "the profile names no relative space.",
    )
    announced_host: Annotated[Literal["right", "wrong", "empty"], AnyCase] = Field(
        "right", description="Emulated only: the host in the addresses that it announces."
    )
    clock_offset_s: float = Field(
        0.0, ge=-1e9, le=1e9, description="Emulated only: how far ahead its clock is."
    )

    @field_validator("span_deg")
    @classmethod
    def _not_zero(cls, spans: tuple[float, float]) -> tuple[float, float]:
        if not all(0.001 <= abs(span) <= 3600 for span in spans):
            raise ValueError("give 0.001° to 3600° for each axis, as in [360, 90].")
        return spans

    def rescaled(self, factors: Sequence[float]) -> dict[str, list[float]]:
        """The option that is right if each axis turns so many times as far as these say."""
        spans = zip(self.span_deg, factors, strict=True)
        return {"span_deg": [round(span * factor, 2) for span, factor in spans]}

    @property
    def allowed_moves(self) -> list[MoveNames]:
        return [names for move, names in MOVES.items() if move in self.moves]


class Refusal(Exception):
    """A SOAP fault, or a reply that cannot be used."""

    def __init__(self, reason: str, code: str = "InvalidArgVal") -> None:
        super().__init__(reason)
        self.code = code


class LoginRefused(Refusal):
    """The login is missing or wrong."""


def speeds_deg_s(axis: AxisSettings) -> tuple[float, ...]:
    """At each of VELOCITIES. Unmeasured, they are in proportion, up to the top rate."""
    assumed = tuple(velocity * axis.max_rate_deg_s for velocity in VELOCITIES)
    return axis.speeds_deg_s[: len(VELOCITIES)] or assumed


def velocity_for(rate_deg_s: float, speeds: tuple[float, ...]) -> float:
    # A camera with few speeds has many velocities for each; the least is the surest not to exceed.
    distinct, first = np.unique(speeds, return_index=True)
    velocity = np.interp(abs(rate_deg_s), distinct, np.take(VELOCITIES, first))
    return math.copysign(velocity, rate_deg_s) if rate_deg_s else 0.0


def node(tag: str, *content: Element | str | float, **attributes: str | float) -> Element:
    """An element, from its children or its text. Tags have the prefixes in NAMESPACES."""
    element = Element(tag, {key: _written(value) for key, value in attributes.items()})
    for item in content:
        if isinstance(item, Element):
            element.append(item)
        else:
            element.text = _written(item)
    return element


def nodes(prefix: str, **texts: str | float) -> list[Element]:
    return [node(f"{prefix}:{name}", text) for name, text in texts.items()]


def _written(value: str | float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.7f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)


def envelope(content: Element) -> bytes:
    declared = {f"xmlns:{prefix}": name for prefix, name in NAMESPACES.items()}
    root = node("s:Envelope", node("s:Body", content), **declared)
    return b'<?xml version="1.0" encoding="UTF-8"?>' + tostring(root, "unicode").encode()


def fault(refusal: Refusal) -> bytes:
    subcode = node("s:Subcode", node("s:Value", f"ter:{refusal.code}"))
    code = node("s:Code", node("s:Value", "s:Sender"), subcode)
    reason = node("s:Reason", node("s:Text", str(refusal), **{"xml:lang": "en"}))
    return envelope(node("s:Fault", code, reason))


def parsed(data: bytes) -> Element:
    """An envelope. SOAP forbids a document type, and so every entity of a stranger's making."""
    try:
        return fromstring(data.strip(), forbid_dtd=True)
    except (ParseError, ValueError, LookupError):
        raise Refusal("it is not well-formed SOAP", "WellFormed") from None


def content_of(root: Element) -> Element:
    if (content := root.find("{*}Body/*")) is None:
        raise Refusal("it is not SOAP", "WellFormed")
    return content


def reply_of(status: str, body: bytes) -> Element:
    """The response in a reply's body. Anything else raises a Refusal."""
    if status in ("401", "403"):
        raise LoginRefused(f"HTTP {status}")
    if status.startswith("2") and not body.strip():
        return Element("Response")
    try:
        content = content_of(parsed(_ELEMENT_PREFIX.sub(rb"\1", body)))
    except Refusal as refusal:
        redirect = ", a redirect, which is not followed" * status.startswith("3")
        why = str(refusal) if status.startswith("2") else f"HTTP {status:.3}{redirect}"
        raise Refusal(why) from None
    if name_of(content) != "Fault":
        return content
    words = quoted(" ".join(content.itertext()))
    about_login = re.search("(?i)not ?authori[sz]ed|FailedAuth|InvalidSecurity", words)
    raise (LoginRefused if about_login else Refusal)(words)


def quoted(text: str) -> str:
    """A stranger's words, made fit for a message."""
    return " ".join("".join(filter(str.isprintable, word)) for word in text[:2000].split())[:200]


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def find(element: Element, path: str) -> Element | None:
    """The first element on a path of local names, as `Position/PanTilt`, that starts anywhere."""
    return element.find(".//{*}" + path.replace("/", "/{*}"))


def text_at(element: Element, path: str) -> str:
    found = find(element, path)
    return "" if found is None else (found.text or "").strip()


def vector_at(element: Element, path: str, axes: str = "xy") -> list[float] | None:
    if (found := find(element, path)) is None:
        return None
    try:
        values = [float(found.get(axis, "")) for axis in axes]
    except ValueError:
        values = [math.nan]
    if not all(abs(value) < 1e6 for value in values):
        raise Refusal(f"its {path} is not a number")
    return values


def duration(seconds: float) -> str:
    return f"PT{round(seconds, 2):g}S"


def seconds_of(text: str) -> float | None:
    match = _DURATION.fullmatch(text)
    if not (match and any(match.groups())):
        return None
    return sum(float(part or 0) * 60**power for power, part in enumerate(match.groups()[::-1]))
