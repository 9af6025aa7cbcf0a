"""RetroArch's network commands: plain text over UDP, served once a frame, and every 10 ms while it is paused.

`GET_STATUS` is never sent. It crashes 1.20 and 1.22 when the core has no info file, which nothing can probe for.
"""

import select
import socket
import sys
import time
from collections.abc import Sequence

from emulua.errors import EmuluaError

ANSWER_SECONDS = 2.0
# A reply takes three bytes for each, and must fit a datagram; macOS allows 9 KiB.
_READ_BYTES = 2048 if sys.platform == "darwin" else 16384
# RetroArch cuts a request at 2,047 bytes. If a write then ends in a space, it fills the rest of the region with zeros.
_WRITE_BYTES = 512
# More than these overflow its socket's buffer, and are dropped.
_MOST_WAITING = 24


class GoneError(EmuluaError):
    """Nothing listens on the port."""


class SilentError(EmuluaError):
    """It has not answered, and may still do what was asked."""


class Commands:
    def __init__(self, port: int) -> None:
        self.port = port
        #: One for each request of a batch, so that no reply overflows a buffer or is taken for another's.
        self._sockets: list[socket.socket] = []
        self._one_way = self._open()
        self._unconfirmed = 0

    def _open(self) -> socket.socket:
        made = socket.socket(type=socket.SOCK_DGRAM)
        made.connect(("127.0.0.1", self.port))
        return made

    def ask(self, *requests: str) -> list[str]:
        """One reply for each. Those of one batch are served together, between the same two frames."""
        replies = []
        for first in range(0, len(requests), _MOST_WAITING):
            batch = requests[first : first + _MOST_WAITING]
            self._sockets += [self._open() for _ in range(len(batch) - len(self._sockets))]
            try:
                replies += self._exchange(batch)
            except (OSError, EmuluaError) as error:
                while self._sockets:  # A late reply then goes nowhere.
                    self._sockets.pop().close()
                if isinstance(error, ConnectionError):
                    raise GoneError(f"no RetroArch listens on port {self.port}") from error
                raise
        return replies

    def _exchange(self, batch: Sequence[str]) -> list[str]:
        for request, own in zip(batch, self._sockets, strict=False):
            own.send(request.encode())
        deadline, replies = time.monotonic() + ANSWER_SECONDS, []
        for own in self._sockets[: len(batch)]:
            if not select.select([own], [], [], max(deadline - time.monotonic(), 0))[0]:
                raise SilentError(f"RetroArch did not answer within {ANSWER_SECONDS:g} s; it may be loading a game")
            replies.append(own.recv(65536).decode(errors="replace").rstrip("\n"))
        self._unconfirmed = 0
        return replies

    def tell(self, request: str) -> None:
        """It is served before anything that is asked later."""
        if self._unconfirmed >= _MOST_WAITING // 2:
            self.ask("VERSION")
        self._unconfirmed += 1
        try:
            self._one_way.send(request.encode())
        except ConnectionError as error:
            raise GoneError(f"no RetroArch listens on port {self.port}") from error

    def read(self, spans: Sequence[tuple[str, int, int]]) -> list[bytes]:
        """For each space ("RAM" or "MEMORY"), address and length: as many of those bytes as there are."""
        parts = [
            (index, f"READ_CORE_{space} {at:x} {min(_READ_BYTES, address + length - at)}")
            for index, (space, address, length) in enumerate(spans)
            for at in range(address, address + length, _READ_BYTES)
        ]
        found: list[list[bytes]] = [[] for _ in spans]
        for (index, _), reply in zip(parts, self.ask(*(request for _, request in parts)), strict=True):
            digits = [*reply.split(" ", 2), "", ""][2]
            if all(len(earlier) == _READ_BYTES for earlier in found[index][-1:]):
                found[index].append(b"" if digits.startswith("-1") else bytes.fromhex(digits))
        return [b"".join(pieces) for pieces in found]

    def write(self, space: str, address: int, data: bytes) -> None:
        for at in range(0, len(data), _WRITE_BYTES):
            self.tell(f"WRITE_CORE_{space} {address + at:x} {data[at : at + _WRITE_BYTES].hex(' ')}")

    def setting(self, name: str) -> str:
        value = self.ask(f"GET_CONFIG_PARAM {name}")[0].removeprefix(f"GET_CONFIG_PARAM {name}").removeprefix(" ")
        return "" if value == "unsupported" else value
