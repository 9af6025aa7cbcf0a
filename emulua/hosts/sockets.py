"""The `Sockets` of link/socket.lua. Lua knows each by its number."""

import logging
import select
import socket
import time

_log = logging.getLogger(__name__)

_CHUNK = 256 * 1024


class Sockets:
    def __init__(self) -> None:
        self._open: dict[int, socket.socket] = {}

    def _keep(self, made: socket.socket) -> int:
        made.setblocking(False)
        self._open[made.fileno()] = made
        return made.fileno()

    def listen(self, port: int) -> int | None:
        try:
            return self._keep(socket.create_server(("127.0.0.1", port)))
        except OSError as error:
            _log.info("cannot listen on port %d: %r", port, error)
            return None

    def accept(self, listener: int) -> int | None:
        try:
            if not self.wait(listener, 0):
                return None
            connection = self._open[listener].accept()[0]
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            return self._keep(connection)
        except OSError as error:
            _log.info("a client left before it was accepted: %r", error)
            return None

    def receive(self, connection: int) -> bytes | None:
        try:
            return (self._open[connection].recv(_CHUNK) or None) if self.wait(connection, 0) else b""
        except OSError as error:
            _log.info("a client has gone: %r", error)
            return None

    def send(self, connection: int, data: bytes) -> int | None:
        try:
            return self._open[connection].send(data)
        except OSError as error:
            _log.debug("cannot send to a client: %r", error)
            return 0 if isinstance(error, BlockingIOError) else None

    def wait(self, number: int, ms: float) -> bool:
        return bool(select.select([number], [], [], ms / 1000)[0])

    def close(self, number: int) -> None:
        self._open.pop(number).close()

    def time(self) -> float:
        return time.perf_counter()
