"""PINE, PCSX2's protocol: batches of commands, each of which gets one reply.

The server answers the first request that it finds and discards the rest, so only one is ever in flight. It serves
one client at a time, while others connect and hear nothing; so the connection is dropped when it is idle.
"""

import os
import socket
import struct
import sys
import time
from array import array
from pathlib import Path

from emulua.errors import EmuluaError
from emulua.hosts import DEFAULT_PORTS

READ_64, WRITE_8, WRITE_64, VERSION, SAVE, LOAD, TITLE, SERIAL, CRC, STATUS = 3, 4, 7, 8, 9, 10, 11, 12, 13, 15
ANSWER_SECONDS, _IDLE_SECONDS = 2.0, 0.25
# A reply must stay under 450,000 bytes, and a request under 650,000.
_BATCH_BYTES, _LONGEST_REPLY = 256 * 1024, 450_000
_DARWIN_USER_TEMP_DIR = 65537


class GoneError(EmuluaError):
    """Nothing listens there."""


class RefusedError(EmuluaError):
    """It has answered that a command failed, as all but a few do without a game."""


def _socket_files(slot: int) -> list[Path]:
    """MCP clients strip the variables, so the usual folders are tried too. Only another slot adds its number."""
    runtime = [Path(folder) for folder in (os.environ.get("XDG_RUNTIME_DIR"), f"/run/user/{os.getuid()}") if folder]
    temporary = os.environ.get("TMPDIR") or (os.confstr(_DARWIN_USER_TEMP_DIR) if sys.platform == "darwin" else None)
    folders = [*runtime, *(folder / ".flatpak/net.pcsx2.PCSX2/xdg-run" for folder in runtime)]
    name = "pcsx2.sock" if slot == DEFAULT_PORTS["pcsx2"] else f"pcsx2.sock.{slot}"
    files = [folder / name for folder in (*folders, Path(temporary or "/tmp"), Path("/tmp"))]
    return [file for file in files if file.is_socket() and file.stat().st_uid == os.getuid()]


def _words(opcode: int, address: int, count: int, data: bytes = b"") -> bytearray:
    """A command for each word of eight bytes. They are laid out column by column, as a loop would take seconds."""
    width = 5 + len(data) // count
    commands, addresses = bytearray([opcode]) * (width * count), array("I", range(address, address + 8 * count, 8))
    for column in range(4):
        commands[1 + column :: width] = addresses.tobytes()[column::4]
    for column in range(width - 5):
        commands[5 + column :: width] = data[column::8]
    return commands


class Pine:
    def __init__(self, slot: int) -> None:
        self._slot, self._used = slot, 0.0
        self._socket: socket.socket | None = None

    def _connect(self, seconds: float) -> socket.socket:
        windows = sys.platform == "win32"
        for address in [("127.0.0.1", self._slot)] if windows else map(str, _socket_files(self._slot)):
            made = socket.socket(socket.AF_INET if windows else socket.AF_UNIX)
            made.settimeout(seconds)
            if made.connect_ex(address) == 0:  # The file outlives a PCSX2 that was killed.
                return made
            made.close()
        raise GoneError(f"no PCSX2 listens on PINE slot {self._slot}")

    def ask(self, commands: bytes | bytearray, seconds: float = ANSWER_SECONDS) -> bytes:
        try:
            if not self._socket:
                self._socket = self._connect(seconds)
                # What is sent while another client has PCSX2 is served once that leaves, which a write must not be.
                self._exchange(self._socket, bytes([STATUS]))
            self._socket.settimeout(seconds)
            reply = self._exchange(self._socket, commands)
        except OSError as error:
            self.close()
            raise EmuluaError(
                f"PCSX2 did not answer ({error}); it serves one PINE client at a time, so another may have it"
            ) from error
        self._used = time.monotonic()
        if reply[0]:
            raise RefusedError("PCSX2 refused the request; its game may have been closed")
        return reply[1:]

    def _exchange(self, connection: socket.socket, commands: bytes | bytearray) -> bytes:
        connection.sendall(struct.pack("<I", 4 + len(commands)) + commands)
        with connection.makefile("rb") as stream:
            length = int.from_bytes(stream.read(4), "little") - 4
            reply = stream.read(length) if 0 < length <= _LONGEST_REPLY else b""
        if len(reply) != length or not reply:
            raise ConnectionError("its reply was cut short")
        return reply

    def texts(self, *opcodes: int, seconds: float = ANSWER_SECONDS) -> list[str]:
        reply, found = self.ask(bytes(opcodes), seconds), []
        for _ in opcodes:
            end = 4 + int.from_bytes(reply[:4], "little")
            found.append(reply[4:end].rstrip(b"\0").decode(errors="replace"))
            reply = reply[end:]
        return found

    def read(self, address: int, length: int) -> bytes:
        first, stop = address & ~7, address + length + 7 & ~7
        starts = range(first, stop, _BATCH_BYTES)
        data = b"".join(self.ask(_words(READ_64, at, min(_BATCH_BYTES, stop - at) // 8)) for at in starts)
        return data[address - first :][:length]

    def write(self, address: int, data: bytes) -> None:
        """A value of up to eight bytes is one command where it can be, as the game runs meanwhile."""
        for start in range(0, len(data), _BATCH_BYTES):
            part, at = data[start : start + _BATCH_BYTES], address + start
            done = len(part) & ~7
            commands = _words(WRITE_64, at, done // 8, part[:done]) if done else bytearray()
            for size in (4, 2, 1):
                if len(part) & size:
                    commands += struct.pack("<BI", WRITE_8 + size // 2, at + done) + part[done : done + size]
                    done += size
            self.ask(commands)

    def rest(self) -> None:
        if time.monotonic() > self._used + _IDLE_SECONDS:
            self.close()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None
