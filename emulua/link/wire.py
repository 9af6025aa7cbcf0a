"""Packets: "EMLU", the protocol version, a big-endian length, and one MessagePack map. No I/O."""

import struct
from typing import Any

import msgpack

from emulua.errors import ProtocolError

PROTOCOL = 2
MAX_FRAME_BYTES = 256 * 1024 * 1024

_MAGIC = b"EMLU"
_HEADER = struct.Struct(">4sBI")


class VersionError(ProtocolError):
    def __init__(self, version: int) -> None:
        mend = "run `emulua setup`, then load the bridge script again" if version < PROTOCOL else "upgrade emulua"
        super().__init__(f"the bridge speaks protocol {version} and this emulua {PROTOCOL}: {mend}")


def encode(message: dict[str, Any]) -> bytes:
    payload: bytes = msgpack.packb(message)
    return _HEADER.pack(_MAGIC, PROTOCOL, len(payload)) + payload


class Parser:
    """Gathers packets from a byte stream, however it is cut up. After an error the stream is useless."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    @property
    def waiting(self) -> bool:
        """Part of a packet has come."""
        return bool(self._buffer)

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def next(self) -> dict[str, Any] | None:
        if len(self._buffer) < _HEADER.size:
            return None
        magic, version, length = _HEADER.unpack_from(self._buffer)
        if magic != _MAGIC:
            raise ProtocolError("the other side is not an emulua bridge")
        if version != PROTOCOL:
            raise VersionError(version)
        if length > MAX_FRAME_BYTES:
            raise ProtocolError(f"a packet of {length} bytes is over the limit of {MAX_FRAME_BYTES}")
        end = _HEADER.size + length
        if len(self._buffer) < end:
            return None
        payload = self._buffer[_HEADER.size : end]
        del self._buffer[:end]
        try:
            message = msgpack.unpackb(payload, unicode_errors="backslashreplace")
        except ValueError as error:
            raise ProtocolError(f"a packet is damaged: {error}") from error
        if not isinstance(message, dict):
            raise ProtocolError("a packet does not hold a map")
        return message


def decode(data: bytes) -> dict[str, Any]:
    """The message of a file that holds one packet."""
    parser = Parser()
    parser.feed(data)
    message = parser.next()
    if message is None:
        raise ProtocolError("a packet ends early")
    return message
