"""BPS: steps that build the new file from the old, with the CRC32 of both and of the patch."""

import struct
import zlib
from collections.abc import Iterable

from emulua.services.patching.runs import MOST_BYTES, DamagedError, Run

MAGIC = b"BPS1"
_SOURCE_READ, _TARGET_READ, _SOURCE_COPY = range(3)
_FOOTER, _LONGEST_NUMBER = struct.Struct("<3I"), 6


def _number(value: int) -> bytes:
    digits = bytearray()
    while value > 0x7F:
        digits.append(value & 0x7F)
        value = (value >> 7) - 1
    return bytes([*digits, value | 0x80])


def write(runs: Iterable[Run], source: bytes, target: bytes) -> bytes:
    parts, done = [MAGIC, _number(len(source)), _number(len(target)), _number(0)], 0
    for offset, data in [*runs, Run(len(target), b"")]:
        parts += [_number(offset - done - 1 << 2 | _SOURCE_READ)] if offset > done else []
        parts += [_number(len(data) - 1 << 2 | _TARGET_READ), data] if data else []
        done = offset + len(data)
    body = b"".join(parts) + struct.pack("<2I", zlib.crc32(source), zlib.crc32(target))
    return body + struct.pack("<I", zlib.crc32(body))


class Patch:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data[: -_FOOTER.size], len(MAGIC)
        if len(self._data) <= len(MAGIC) or zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "little"):
            raise DamagedError("its own checksum is wrong")
        self.source_crc, self.target_crc, _ = _FOOTER.unpack(data[-_FOOTER.size :])
        self.source_size, self._target_size, notes = self._number(), self._number(), self._number()
        self._start = self._at + notes
        if self._target_size > MOST_BYTES:
            raise ValueError(f"the patch makes a ROM over the limit of {MOST_BYTES >> 20} MiB")

    def _number(self) -> int:
        value = 0
        for place, digit in enumerate(self._data[self._at : self._at + _LONGEST_NUMBER]):
            value += (digit & 0x7F) + (place > 0) << 7 * place
            if digit & 0x80:
                self._at += place + 1
                return value
        raise DamagedError("a number in it has no end")

    def fits(self, source: bytes) -> bool:
        return len(source) == self.source_size and zlib.crc32(source) == self.source_crc

    def apply(self, source: bytes) -> bytes:
        target, self._at, cursors = bytearray(), self._start, [0, 0]
        while self._at < len(self._data):
            length, step = divmod(self._number() + 4, 4)
            if len(target) + length > self._target_size:
                raise DamagedError("it makes more than it says")
            part: bytes | bytearray
            if step == _SOURCE_READ:
                part = source[len(target) : len(target) + length]
            elif step == _TARGET_READ:
                part, self._at = self._data[self._at : self._at + length], self._at + length
            else:
                distance, backwards = divmod(self._number(), 2)
                start = cursors[step % 2] + (-distance if backwards else distance)
                part = (source if step == _SOURCE_COPY else target)[start : start + length] if start >= 0 else b""
                if step != _SOURCE_COPY and 0 < len(part) < length:  # It copies what it has just written.
                    part = (part * (length // len(part) + 1))[:length]
                cursors[step % 2] = start + length
            if len(part) != length:
                raise DamagedError("it reads past the end of a file")
            target += part
        if len(target) != self._target_size or zlib.crc32(target) != self.target_crc:
            raise DamagedError("what it makes has the wrong checksum")
        return bytes(target)
