"""MAVLink 2 over a serial port, UDP or TCP. A link never blocks, and belongs to one thread."""

import os
import re
import select
import socket
from contextlib import suppress
from typing import Any

import numpy as np
import serial
from numpy.typing import ArrayLike
from pymavlink.dialects.v20 import all as mav

from clearnav.errors import InputError

LOOPBACK = "127.0.0.1"
BAUD = 921_600
MOST_READS = 256
"""In one call of `receive`, so that a flood cannot hold up the control loop."""
MOST_PEERS = 8
_START = re.compile(b"[\xfd\xfe]")
_NETWORK = re.compile(r"(udp|udpin|udpout|tcp|tcpin):(?://)?(?:([^:]*):)?(\d{1,5})")
_SERIAL = re.compile(r"(?:serial:(?://)?)?(/.+?)(?:[:,](\d{1,8}))?")


def flipped(values: ArrayLike) -> np.ndarray:
    """A vector or a quaternion between MAVLink's north-east-down and north-west-up, either way."""
    result = np.array(values, float)
    result[-2:] *= -1
    return result


def listen(host: str, port: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
    try:
        if kind == socket.SOCK_STREAM:
            server = socket.create_server((host, port))
        else:
            server = socket.socket(type=kind)
            server.bind((host, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}:{port}: {error}") from error
    server.setblocking(False)
    return server


class Udp:
    """Listens and answers all who write, or calls one address."""

    def __init__(self, host: str, port: int, listens: bool) -> None:
        self.stream = listen(host, port, socket.SOCK_DGRAM) if listens else socket.socket(type=socket.SOCK_DGRAM)
        self.stream.setblocking(False)
        self._listens = listens
        self._peers: dict[Any, None] = {}
        if not listens:
            self.stream.connect((host, port))
            self._peers[self.stream.getpeername()] = None

    def read(self) -> bytes:
        with suppress(BlockingIOError, ConnectionRefusedError):
            data, peer = self.stream.recvfrom(65536)
            self._peers.pop(peer, None)
            self._peers[peer] = None
            if len(self._peers) > MOST_PEERS:
                del self._peers[next(iter(self._peers))]
            return data or b"\0"
        return b""

    def write(self, data: bytes) -> None:
        for peer in self._peers:
            with suppress(OSError):  # a datagram may be lost, and one peer that has gone must not silence the others
                self.stream.sendto(data, peer) if self._listens else self.stream.send(data)


class Stream:
    """A serial port, or a TCP connection."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        if isinstance(stream, socket.socket):
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        os.set_blocking(stream.fileno(), False)

    def read(self) -> bytes:
        if not select.select([self.stream], [], [], 0)[0]:
            return b""
        if not (data := os.read(self.stream.fileno(), 65536)):
            raise ConnectionError("the link was closed at its other end")
        return data

    def write(self, data: bytes) -> None:
        with suppress(BlockingIOError):  # a setpoint that has to wait is worth less than the next
            os.write(self.stream.fileno(), data)


class Server(Stream):
    """Listens for one TCP connection."""

    def __init__(self, host: str, port: int) -> None:
        self.stream, self.connected = listen(host, port), False

    def read(self) -> bytes:
        if not self.connected and select.select([self.stream], [], [], 0)[0]:
            with self.stream as server:
                super().__init__(server.accept()[0])
            self.connected = True
        return super().read() if self.connected else b""

    def write(self, data: bytes) -> None:
        if self.connected:
            super().write(data)


def open_port(url: str) -> Udp | Stream:
    """`/dev/NAME[:BAUD]`, or `udpin`, `udpout`, `tcp` or `tcpin` and `:[HOST:]PORT`. The host is loopback if absent."""
    try:
        if (found := _NETWORK.fullmatch(url)) and int(found[3]) < 2**16:
            kind, host, port = found[1], found[2] or LOOPBACK, int(found[3])
            if kind == "tcp":
                return Stream(socket.create_connection((host, port), 5))
            return Server(host, port) if kind == "tcpin" else Udp(host, port, kind != "udpout")
        if found := _SERIAL.fullmatch(url):
            return Stream(serial.Serial(found[1], int(found[2] or BAUD), exclusive=True))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"cannot open {url}: {error}") from error
    raise InputError(f"{url!r} is no link: give /dev/NAME[:BAUD], or udpin, udpout, tcp or tcpin and :[HOST:]PORT")


class Link:
    """`mav.heartbeat_send` and its like write to it."""

    def __init__(self, port: str | Udp | Stream, system: int, component: int) -> None:
        self.port = open_port(port) if isinstance(port, str) else port
        self.mav: Any = mav.MAVLink(self.port, system, component)
        self._unread = bytearray()

    def receive(self) -> list[Any]:
        """Every whole message that has arrived, oldest first."""
        for _ in range(MOST_READS):
            if not (data := self.port.read()):
                break
            self._unread += data
        # pymavlink's own parser would drop the good packets that follow a cut one, up to its claimed length.
        unread, messages, at = self._unread, [], 0
        while start := _START.search(unread, at):
            at = start.start()
            if len(head := unread[at : at + 10]) < 10:
                break
            if head[0] == mav.PROTOCOL_MARKER_V1:
                size, known = head[1] + 8, head[5] in mav.mavlink_map
            else:
                size = head[1] + 12 + head[2] * mav.MAVLINK_SIGNATURE_BLOCK_LEN
                known = head[2] <= 1 and int.from_bytes(head[7:], "little") in mav.mavlink_map
            if known and at + size > len(unread):
                break
            at += 1
            if known:
                with suppress(mav.MAVError):
                    messages.append(self.mav.decode(unread[at - 1 : at - 1 + size]))
                    at += size - 1
        del unread[: at if start else None]
        return messages

    def wait(self, seconds: float) -> bool:
        """Until there is something to read, and whether there is."""
        return bool(select.select([self.port.stream], [], [], max(seconds, 0))[0])

    def command(self, system: int, command: int, *values: float) -> None:
        """To that system's autopilot."""
        self.mav.command_long_send(system, mav.MAV_COMP_ID_AUTOPILOT1, command, 0, *values, *[0] * (7 - len(values)))

    def close(self) -> None:
        self.port.stream.close()
