"""What a simulated ONVIF camera says about itself. Children are in the order of ONVIF's schema."""

import re
from xml.etree.ElementTree import Element

from slewbench.hw.protocols import onvif_codec as codec
from slewbench.hw.protocols.onvif_codec import OnvifOptions, node, nodes
from slewbench.hw.settings.rig import CameraSettings

HTTP_ORIGIN, STREAM_URL = "http://camera.invalid", "rtsp://camera.invalid/"
EPOCH = "1970-01-01T00:00:00Z"
"""The emulator puts its own addresses and the time in the place of these three."""
PATHS = {"tds": codec.DEVICE_PATH, "trt": "/onvif/media_service", "tptz": "/onvif/ptz_service"}
PROFILE = "main"
MAX_PRESETS = 256
DEFAULT_TIMEOUT_S, TIMEOUTS_S = 10.0, (0.1, 60.0)
Ranges = list[tuple[float, float]]
_WHOLE: Ranges = [(-1.0, 1.0), (-1.0, 1.0)]


class Description:
    """The responses that never change."""

    def __init__(
        self,
        camera: CameraSettings,
        options: OnvifOptions,
        limits: Ranges,
        tops_deg_s: list[float],
        has_zoom: bool,
    ) -> None:
        """`limits` are those of pan and tilt, in the generic position space."""
        self._has_zoom = has_zoom
        self._ranges = {
            codec.ZOOM_POSITION_SPACE: [(0.0, 1.0)],
            codec.ZOOM_SPEED_SPACE: [(0.0, 1.0)],
            codec.VELOCITY_DEG_SPACE: [(-top, top) for top in tops_deg_s],
            codec.SPEED_DEG_SPACE: [(0.0, max(tops_deg_s))],
            codec.SPEED_SPACE: [(0.0, 1.0)],
        }
        self._camera, self._options, self._limits = camera, options, limits

    def responses(self) -> dict[str, list[Element]]:
        """The children of each operation's response."""
        source = node("trt:VideoSources", token="sensor")
        source.extend([node("tt:Framerate", self._camera.fps), self._resolution()])
        uri = nodes(
            "tt",
            Uri=STREAM_URL,
            InvalidAfterConnect=False,
            InvalidAfterReboot=False,
            Timeout="PT0S",
        )
        timeouts = nodes("tt", Min=codec.duration(TIMEOUTS_S[0]), Max=codec.duration(TIMEOUTS_S[1]))
        options = self._spaces("tt:Spaces"), node("tt:PTZTimeout", *timeouts)
        streaming = node("trt:StreamingCapabilities", RTP_TCP=True, RTP_RTSP_TCP=True)
        profiles = node("trt:ProfileCapabilities", MaximumNumberOfProfiles=1)
        security = node("tds:Security", UsernameToken=True, HttpDigest=True)
        hostname = nodes("tt", FromDHCP=False, Name="slewbench")
        adapter = node("tt:Info", node("tt:HwAddress", "02:00:00:00:00:01"))  # locally administered
        return {
            "tds:GetCapabilities": [self._capabilities()],
            "tds:GetServices": [_service(prefix) for prefix in PATHS],
            "tds:GetServiceCapabilities": [
                node("tds:Capabilities", node("tds:Network"), security, node("tds:System"))
            ],
            "tds:GetDeviceInformation": nodes(
                "tds",
                Manufacturer="slewbench",
                Model="simulated camera",
                FirmwareVersion="1",
                SerialNumber="1",
                HardwareId="1",
            ),
            "tds:GetHostname": [node("tds:HostnameInformation", *hostname)],
            "tds:GetScopes": [_scope("type/ptz"), _scope("name/slewbench")],
            "tds:GetNetworkInterfaces": [
                node("tds:NetworkInterfaces", node("tt:Enabled", True), adapter, token="eth0")
            ],
            "trt:GetServiceCapabilities": [node("trt:Capabilities", profiles, streaming)],
            "trt:GetProfiles": [self._profile("trt:Profiles")],
            "trt:GetProfile": [self._profile("trt:Profile")],
            "trt:GetVideoSources": [source],
            "trt:GetVideoSourceConfigurations": [self._source("trt:Configurations")],
            "trt:GetVideoSourceConfiguration": [self._source("trt:Configuration")],
            "trt:GetVideoEncoderConfigurations": [self._encoder("trt:Configurations")],
            "trt:GetVideoEncoderConfiguration": [self._encoder("trt:Configuration")],
            "trt:GetVideoEncoderConfigurationOptions": [self._encoder_options()],
            "trt:GetStreamUri": [node("trt:MediaUri", *uri)],
            "tptz:GetServiceCapabilities": [
                node(
                    "tptz:Capabilities",
                    MoveStatus=True,
                    StatusPosition=self._options.reports_position,
                )
            ],
            "tptz:GetNodes": [self._node()],
            "tptz:GetNode": [self._node()],
            "tptz:GetConfigurations": [self._ptz("tptz:PTZConfiguration")],
            "tptz:GetConfiguration": [self._ptz("tptz:PTZConfiguration")],
            "tptz:GetCompatibleConfigurations": [self._ptz("tptz:PTZConfiguration")],
            "tptz:GetConfigurationOptions": [node("tptz:PTZConfigurationOptions", *options)],
        }

    def _capabilities(self) -> Element:
        device, media, ptz = (node("tt:XAddr", HTTP_ORIGIN + path) for path in PATHS.values())
        streaming = nodes("tt", RTPMulticast=False, RTP_TCP=True, RTP_RTSP_TCP=True)
        return node(
            "tds:Capabilities",
            node("tt:Device", device),
            node("tt:Media", media, node("tt:StreamingCapabilities", *streaming)),
            node("tt:PTZ", ptz),
        )

    def _profile(self, tag: str) -> Element:
        return node(
            tag,
            node("tt:Name", PROFILE),
            self._source("tt:VideoSourceConfiguration"),
            self._encoder("tt:VideoEncoderConfiguration"),
            self._ptz("tt:PTZConfiguration"),
            token=PROFILE,
            fixed=True,
        )

    def _resolution(self, tag: str = "tt:Resolution") -> Element:
        width_px, height_px = self._camera.size_px
        return node(tag, *nodes("tt", Width=width_px, Height=height_px))

    def _source(self, tag: str) -> Element:
        width_px, height_px = self._camera.size_px
        bounds = node("tt:Bounds", x=0, y=0, width=width_px, height=height_px)
        return _configuration(tag, "source", node("tt:SourceToken", "sensor"), bounds)

    def _encoder(self, tag: str) -> Element:
        fps = round(self._camera.fps)
        rate = nodes("tt", FrameRateLimit=fps, EncodingInterval=1, BitrateLimit=8192)
        address = node("tt:Address", *nodes("tt", Type="IPv4", IPv4Address="0.0.0.0"))
        return _configuration(
            tag,
            "encoder",
            node("tt:Encoding", "H264"),
            self._resolution(),
            node("tt:Quality", 5),
            node("tt:RateControl", *rate),
            node("tt:H264", *nodes("tt", GovLength=fps, H264Profile="Baseline")),
            node("tt:Multicast", address, *nodes("tt", Port=0, TTL=0, AutoStart=False)),
            node("tt:SessionTimeout", "PT60S"),
        )

    def _encoder_options(self) -> Element:
        """Nothing can be changed, so each range holds one value."""
        fps = round(self._camera.fps)

        def only(**values: int) -> list[Element]:
            return [node(f"tt:{k}Range", *nodes("tt", Min=v, Max=v)) for k, v in values.items()]

        h264 = node(
            "tt:H264",
            self._resolution("tt:ResolutionsAvailable"),
            *only(GovLength=fps, FrameRate=fps, EncodingInterval=1),
            node("tt:H264ProfilesSupported", "Baseline"),
        )
        return node("trt:Options", *only(Quality=5), h264)

    def _moves(self) -> dict[codec.MoveNames, list[str]]:
        """The spaces of each kind of move that it has, the default first."""
        fov = [codec.FOV_SPACE] * (self._options.fov_space != "none")
        spaces = {
            "absolute": [codec.POSITION_SPACE],
            "relative": [codec.TRANSLATION_SPACE, *fov],
            "continuous": [codec.VELOCITY_SPACE, codec.VELOCITY_DEG_SPACE][
                : 1 + self._options.takes_degrees
            ],
        }
        moves = {}
        for move in filter(self._options.moves.__contains__, spaces):
            moves[codec.MOVES[move]] = spaces[move]
            if self._has_zoom:  # whose names follow from those of pan and tilt
                *names, uri = (
                    re.sub("Pant?Tilt", "Zoom", name)
                    for name in (*codec.MOVES[move], spaces[move][0])
                )
                moves[codec.MoveNames(*names)] = [uri]
                self._ranges.setdefault(uri, [(-1.0, 1.0)])
        return moves

    def _ptz(self, tag: str) -> Element:
        defaults = {move.default: spaces[0] for move, spaces in self._moves().items()}
        if self._options.fov_space == "no-default":
            defaults.pop(codec.MOVES["relative"].default, None)
        speeds = (
            node("tt:PanTilt", x=1, y=1, space=codec.SPEED_SPACE),
            node("tt:Zoom", x=1, space=codec.ZOOM_SPEED_SPACE),
        )
        return _configuration(
            tag,
            "ptz",
            node("tt:NodeToken", "head"),
            *nodes("tt", **defaults),
            node("tt:DefaultPTZSpeed", *speeds[: 1 + self._has_zoom]),
            node("tt:DefaultPTZTimeout", codec.duration(DEFAULT_TIMEOUT_S)),
            node("tt:PanTiltLimits", _space("Range", codec.POSITION_SPACE, self._limits)),
            *[node("tt:ZoomLimits", _space("Range", codec.ZOOM_POSITION_SPACE, [(0.0, 1.0)]))]
            * self._has_zoom,
        )

    def _spaces(self, tag: str) -> Element:
        listed = [(move.space, uri) for move, spaces in self._moves().items() for uri in spaces]
        speeds = [codec.SPEED_SPACE, codec.SPEED_DEG_SPACE][: 1 + self._options.takes_degrees]
        listed += [("PanTiltSpeedSpace", uri) for uri in speeds]
        listed += [("ZoomSpeedSpace", codec.ZOOM_SPEED_SPACE)] * self._has_zoom
        return node(tag, *(_space(*each, self._ranges.get(each[1], _WHOLE)) for each in listed))

    def _node(self) -> Element:
        return node(
            "tptz:PTZNode",
            node("tt:Name", "head"),
            self._spaces("tt:SupportedPTZSpaces"),
            *nodes("tt", MaximumNumberOfPresets=MAX_PRESETS, HomeSupported=True),
            token="head",
        )


def _configuration(tag: str, token: str, *children: Element) -> Element:
    return node(tag, *nodes("tt", Name=token, UseCount=1), *children, token=token)


def _space(name: str, uri: str, ranges: Ranges) -> Element:
    sides = (
        node(f"tt:{side}Range", *nodes("tt", Min=low, Max=high))
        for side, (low, high) in zip("XY", ranges, strict=False)
    )
    return node(f"tt:{name}", node("tt:URI", uri), *sides)


def _service(prefix: str) -> Element:
    where = nodes("tds", Namespace=codec.NAMESPACES[prefix], XAddr=HTTP_ORIGIN + PATHS[prefix])
    return node("tds:Service", *where, node("tds:Version", *nodes("tt", Major=2, Minor=60)))


def _scope(name: str) -> Element:
    item = f"onvif://www.onvif.org/{name}"
    return node("tds:Scopes", *nodes("tt", ScopeDef="Fixed", ScopeItem=item))
