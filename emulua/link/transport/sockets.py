"""The socket transport."""

import logging
import os
import selectors
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from emulua.link import wire
from emulua.link.trace import trace
from emulua.link.transport import Transport
from emulua.logs import tolerate

_log = logging.getLogger(__name__)

_CONNECT_SECONDS = 0.25
_CHUNK = 1024 * 1024


class SocketLink:
    name: Transport = "socket"

    def __init__(self, port: int, prefix: str, client: str) -> None:
        """Connect, and begin the handshake. Raises OSError if nothing listens.

        The token names a new file in the private folder, and the bridge must answer with that file's
        content. So each side proves that it can read there, and a stranger on the port learns nothing.
        """
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=_CONNECT_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setblocking(False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._parser = wire.Parser()
        token, self._proof = os.urandom(16).hex(), os.urandom(16).hex()
        self._token_file = Path(f"{prefix}.{client}.{token}.token")
        self._token_file.write_text(self._proof, "ascii")
        self._unsent = bytearray(wire.encode({"type": "hello", "client": client, "token": token}))
        trace("sent", {"type": "hello", "client": client})  # The token and the proof stay out of the log.
        #: Packets wait here until the bridge has proved itself.
        self._held_back: list[bytes] | None = []

    @property
    def welcomed(self) -> bool:
        return self._held_back is None

    def post(self, packet: bytes) -> None:
        if self._held_back is None:
            self._unsent += packet
        else:
            self._held_back.append(packet)

    def receive(self, tag: str, part: int, timeout: float) -> dict[str, Any] | None:
        deadline = time.monotonic() + timeout
        while True:
            while (message := self._parser.next()) is not None:
                if self._held_back is not None:
                    self._accept_welcome(message)
                elif message.get("tag") == tag and message.get("part") == part:
                    return message
                else:
                    trace("dropped, as nobody waits for it,", message)
            with suppress(BlockingIOError):
                while self._unsent:
                    del self._unsent[: self._socket.send(self._unsent[:_CHUNK])]
            left = deadline - time.monotonic()
            if self._selector.select(min(left, 0.001) if self._unsent else left):
                data = self._socket.recv(_CHUNK if self._parser.waiting else 16384)
                if not data:
                    raise ConnectionError("the bridge closed the connection")
                self._parser.feed(data)
            elif left <= 0 or not self._unsent:
                return None

    def _accept_welcome(self, message: dict[str, Any]) -> None:
        if message.get("proof") != self._proof:
            raise ConnectionError("another program answers on the bridge's port")
        trace("received", {"type": "welcome"})
        self._unsent += b"".join(self._held_back or [])
        self._held_back = None

    def wait(self, timeout: float) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ | (selectors.EVENT_WRITE if self._unsent else 0))
            selector.select(timeout)

    def forget(self, replied: bool) -> None:
        if self._held_back:
            self._held_back.clear()

    def close(self) -> None:
        self._selector.close()
        self._socket.close()
        with tolerate(_log, "remove a token", OSError):
            self._token_file.unlink(missing_ok=True)
