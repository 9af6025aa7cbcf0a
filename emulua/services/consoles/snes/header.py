"""The header has the sum of the ROM, and before that its complement."""

import struct

#: Where each kind of board has it, and the low bits of that kind's mode.
_HEADERS = {0x7FC0: (0, 2, 3), 0xFFC0: (1, 10), 0x40FFC0: (5,)}
_MODE, _SUMS, _RESET = 0x15, 0x1C, 0x3C


def whole_sum(rom: bytes | bytearray) -> slice | None:
    def signs(at: int) -> int:
        complement, total = struct.unpack_from("<HH", rom, at + _SUMS)
        fits = rom[at + _MODE] >> 5 == 1 and rom[at + _MODE] & 15 in _HEADERS[at]
        return 2 * fits + 2 * int(complement ^ total == 0xFFFF) + (rom[at + _RESET + 1] >= 0x80)

    best = max((at for at in _HEADERS if at + 0x40 <= len(rom)), key=lambda at: (signs(at), at > 0xFFFF), default=None)
    return slice(best + _SUMS, best + _SUMS + 4) if best and signs(best) >= 2 else None


def _mirrored_sum(rom: memoryview, size: int) -> int:
    """What follows the largest power of two repeats until the whole has `size` bytes."""
    first = 1 << len(rom).bit_length() - 1
    if first == len(rom):
        return sum(rom) * (size // first)
    return (sum(rom[:first]) + _mirrored_sum(rom[first:], first)) * (size // (2 * first))


def repair(rom: bytearray) -> None:
    if sums := whole_sum(rom):
        rom[sums] = b"\xff\xff\0\0"
        total = _mirrored_sum(memoryview(bytes(rom)), 1 << (len(rom) - 1).bit_length()) % 0x10000
        rom[sums] = struct.pack("<HH", total ^ 0xFFFF, total)
