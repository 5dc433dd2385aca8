"""How a driver's bytes reach a physical head: as a stream, as datagrams or as requests.

The port's URL chooses. A failure to open is turned into advice; any later one is in PORT_ERRORS.
"""

import contextlib
import errno
import ipaddress
import re
import socket
import sys
from typing import NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

import serial

from slewbench.hw.settings.addresses import without_secrets
from slewbench.tracker.core.errors import RigFault

READ_TIMEOUT_S = 0.05
WRITE_TIMEOUT_S = 0.1
MAX_DATAGRAM_BYTES = 65_535
if sys.platform == "win32":
    PORT_ERRORS: tuple[type[Exception], ...] = (OSError,)
else:
    import termios

    PORT_ERRORS = (OSError, termios.error)
"""What a vanished port raises. SerialException is an OSError."""


class Transport(Protocol):
    """An open connection. Except on a stream, each read and each write is one whole message."""

    def read(self) -> bytes:
        """Whatever has arrived, after waiting briefly."""

    def write(self, data: bytes) -> None: ...

    def write_first(self, data: bytes) -> None:
        """Write at once, dropping whatever is still queued."""

    def close(self) -> None: ...


class NetworkAddress(NamedTuple):
    """The parts of a port's URL."""

    scheme: str
    host: str
    port: int | None
    path: str
    login: tuple[str, str] | None


def network_address(url: str) -> NetworkAddress:
    """The login runs to the last @, so a password needs no escapes but for %."""
    scheme, _, rest = url.strip().partition("://")
    login, _, place = rest.rpartition("@")
    user, _, password = map(unquote, login.partition(":"))
    with contextlib.suppress(ValueError):
        if (parts := urlsplit(f"//{place}")).hostname:
            path = parts.path.rstrip("/") and parts.path + f"?{parts.query}" * bool(parts.query)
            known = (user, password) if user else None
            return NetworkAddress(scheme.lower(), parts.hostname, parts.port, path, known)
    raise cannot_open(url, "write it as http://user:password@host:80 or udp://host:52381.")


def cannot_open(port: str, advice: str) -> RigFault:
    return RigFault(f"Cannot open {without_secrets(port)}: {advice}", "port")


class SerialTransport:
    """A byte stream to a head, on a serial port or a pyserial URL."""

    def __init__(self, port: str, baud: int) -> None:
        # rfc2217:// refuses a write timeout; elsewhere, without one a write can block for ever.
        write_timeout_s = None if port.lower().startswith("rfc2217") else WRITE_TIMEOUT_S
        try:
            self._port = serial.serial_for_url(
                port, baud, timeout=READ_TIMEOUT_S, write_timeout=write_timeout_s, exclusive=True
            )
        except (*PORT_ERRORS, ValueError) as error:
            raise cannot_open(port, _advice(port, error)) from None
        with contextlib.suppress(AttributeError, ValueError, NotImplementedError):
            self._port.set_low_latency_mode(True)  # an FTDI adapter holds replies for 16 ms
        # socket:// leaves Nagle's algorithm on, and counts at most one byte as waiting.
        connection = getattr(self._port, "_socket", None)
        self._socket = connection if port.lower().startswith("socket") else None
        if isinstance(connection, socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def read(self) -> bytes:
        data: bytes = self._port.read(1)
        if data and self._socket:
            with contextlib.suppress(BlockingIOError):
                data += self._socket.recv(4096)
        elif data:
            data += self._port.read(self._port.in_waiting)
        return data

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def write_first(self, data: bytes) -> None:
        if getattr(self._port, "out_waiting", 0):
            self._port.reset_output_buffer()
        self._port.write(data)

    def close(self) -> None:
        with contextlib.suppress(*PORT_ERRORS):
            self._port.close()


class UdpTransport:
    """Datagrams to a head. Only that host's are taken, from whichever of its ports."""

    def __init__(self, port: str) -> None:
        address = network_address(port)
        if not address.port:
            raise cannot_open(port, "add the port's number, as in udp://host:52381.")
        try:
            found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_DGRAM)
            family, self._far = found[0][0], found[0][4]
            with socket.socket(family, socket.SOCK_DGRAM) as route:
                route.connect(self._far)  # sends nothing, and names the interface to listen on
                near, _, *scope = route.getsockname()
        except (OSError, UnicodeError) as error:
            raise cannot_open(port, f"{error}. Check turntable.port.") from None
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.settimeout(READ_TIMEOUT_S)
        # Sony's cameras answer to the port that they listen on, not to the one that asked.
        local = ipaddress.ip_address(near).is_loopback
        try:
            self._socket.bind((near, 0 if local else address.port, *scope))
        except OSError:
            self._socket.bind((near, 0, *scope))

    def read(self) -> bytes:
        try:
            data, sender = self._socket.recvfrom(MAX_DATAGRAM_BYTES)
        except TimeoutError:
            return b""
        return data if sender[0] == self._far[0] else b""

    def write(self, data: bytes) -> None:
        self._socket.sendto(data, self._far)

    def write_first(self, data: bytes) -> None:
        self.write(data)

    def close(self) -> None:
        self._socket.close()


def port_names() -> list[str]:
    from serial.tools.list_ports import comports

    return sorted(port.device for port in comports())


def _advice(port: str, error: Exception) -> str:
    code, text = getattr(error, "errno", None), str(error)
    if code in (errno.EBUSY, errno.EAGAIN) or "Access is denied" in text:
        return "it is busy. Close the other program that has it, such as a serial monitor."
    if code in (errno.EACCES, errno.EPERM):
        return "permission denied. Add yourself to its group (dialout on Linux) and log in again."
    if address := re.fullmatch(r"(?:tcp://)?([\w.-]+:\d+|\d+(\.\d+){3})", port):
        return (
            f"write http://user:password@{address[1]} for an ONVIF camera, "
            "or socket://HOST:PORT for a serial line on TCP."
        )
    if code == errno.ENOENT or "FileNotFoundError" in text:
        found = ", ".join(port_names()) or "none"
        return (
            f"no such port. Plug the turntable in, or change turntable.port. Ports here: {found}."
        )
    if isinstance(error.__context__, ConnectionRefusedError):
        return "nothing is listening there. Start the server or emulator, or change turntable.port."
    return f"{text}. Check turntable.port: COM3, /dev/ttyUSB0 or socket://127.0.0.1:7000, say."
