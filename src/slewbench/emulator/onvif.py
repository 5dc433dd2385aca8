"""The HTTP side of the emulated ONVIF camera: its login, its clock and its addresses.

Each request waits, on its own thread, while the simulated device answers it.
"""

import contextlib
import itertools
import queue
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element

from slewbench.emulator.http import Handler, HttpServer
from slewbench.emulator.login import Login
from slewbench.emulator.ports import listening, url_of
from slewbench.hw.onvif_transport import CLOCK_FIELDS
from slewbench.hw.protocols import onvif_codec as codec
from slewbench.hw.protocols.messages import Message, message_of
from slewbench.hw.protocols.onvif_codec import OnvifOptions, Refusal, node, nodes
from slewbench.sim.devices import onvif_services as services

MAX_REQUEST_BYTES = 1 << 16
ANSWER_S = 10.0
_HOSTS = {"wrong": "camera.invalid", "empty": ""}
_HOST_AND_PORT = re.compile(r"([\w.-]{1,253}|\[[\da-fA-F:.]{2,45}\])(:\d{1,5})?", re.ASCII)


class OnvifPort(HttpServer):
    """A `Port` whose reads are requests, and whose writes are their replies."""

    openings = 0

    def __init__(
        self, address: str, options: OnvifOptions, login: Login | None, stream_url: str
    ) -> None:
        self.options, self.login = options, login
        self.stream = urlsplit(stream_url)
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._waiting: dict[int, queue.SimpleQueue[Message]] = {}
        self._numbers = itertools.count()
        super().__init__(listening("--listen", address, needs_login=not login), _Soap)
        self.address = url_of("http", self.socket) + codec.DEVICE_PATH

    def read(self, timeout_s: float) -> bytes:
        try:
            return self._requests.get(timeout=timeout_s)
        except queue.Empty:
            return b""

    def write(self, data: bytes) -> None:
        reply = message_of(data)
        if waiting := self._waiting.get(reply.number):
            waiting.put(reply)

    def ask_device(self, body: bytes) -> Message:
        """Raises queue.Empty if it is off, or its link is down."""
        number, self.openings = next(self._numbers), 1
        waiting = self._waiting[number] = queue.SimpleQueue[Message]()
        self._requests.put(bytes(Message(number, "", body)))
        try:
            return waiting.get(timeout=ANSWER_S)
        finally:
            del self._waiting[number]


class _Soap(Handler):
    server: OnvifPort
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:  # noqa: N802
        length = self.headers.get("Content-Length", "").strip()
        if not re.fullmatch(r"[0-9]{1,9}", length):
            return self.send_error(411)
        if int(length) > MAX_REQUEST_BYTES:
            return self.send_error(413)
        body = self.rfile.read(int(length))
        now = datetime.now(UTC) + timedelta(seconds=self.server.options.clock_offset_s)
        try:
            root = codec.parsed(body)
            name = codec.name_of(codec.content_of(root))
        except Refusal as malformed:
            # curl asks for its challenge with an empty request.
            return self._reply(
                400 if self._admitted(Element(""), now) else 401, codec.fault(malformed)
            )
        if name == "GetSystemDateAndTime":  # which a client needs before it can log in
            return self._reply(200, codec.envelope(date_and_time(now)))
        if not self._admitted(root, now):
            refusal = Refusal("Sender not Authorized", "NotAuthorized")
            signed = codec.find(root, "UsernameToken") is not None
            return self._reply(400 if signed else 401, codec.fault(refusal))
        self.close_connection, was_closing = True, self.close_connection
        with contextlib.suppress(queue.Empty):
            reply = self.server.ask_device(body)
            self._reply(int(reply.target), self._addressed(reply.body, now))
            self.close_connection = was_closing
        return None

    def _admitted(self, root: Element, now: datetime) -> bool:
        if not (login := self.server.login):
            return True
        if (token := codec.find(root, "UsernameToken")) is not None:
            return login.accepts_token(token, now)
        return login.accepts_digest(self.command, self.headers.get("Authorization", ""))

    def _addressed(self, body: bytes, now: datetime) -> bytes:
        """By the name that the client used, which is right behind a forwarded port too."""
        named = _HOST_AND_PORT.fullmatch(self.headers.get("Host", "").strip())
        own = _HOST_AND_PORT.match(urlsplit(url_of("http", self.connection)).netloc)
        assert own
        host = _HOSTS.get(self.server.options.announced_host, (named or own)[1])
        port = (named and named[2]) or own[2]
        stream, right = self.server.stream, self.server.options.announced_host == "right"
        has_own_host = right and stream.hostname not in ("0.0.0.0", "::")
        stream_place = stream.netloc if has_own_host else f"{host}:{stream.port}"
        for placeholder, real in (
            (services.HTTP_ORIGIN, f"http://{host}{port}"),
            (services.STREAM_URL, f"rtsp://{stream_place}{stream.path}"),
            (services.EPOCH, f"{now:%Y-%m-%dT%H:%M:%SZ}"),
        ):
            body = body.replace(placeholder.encode(), real.encode())
        return body

    def _reply(self, status: int, body: bytes) -> None:
        self.send_response(status)
        if status == 401 and self.server.login:
            self.send_header("WWW-Authenticate", self.server.login.challenge)
        self.send_header("Content-Type", codec.CONTENT_TYPE)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def date_and_time(now: datetime) -> Element:
    parts = (
        node(f"tt:{part}", *nodes("tt", **{n: getattr(now, n.lower()) for n in CLOCK_FIELDS[part]}))
        for part in ("Time", "Date")
    )
    clock = node(
        "tds:SystemDateAndTime",
        *nodes("tt", DateTimeType="Manual", DaylightSavings=False),
        node("tt:TimeZone", node("tt:TZ", "UTC0")),
        node("tt:UTCDateTime", *parts),
    )
    return node("tds:GetSystemDateAndTimeResponse", clock)
