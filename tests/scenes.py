"""The project's games, with programs that fill video memory with noise, set the registers, and then rest."""

import random
import struct
from dataclasses import dataclass

from tests import roms
from tests.hosts import GAMES

#: Work RAM has 100 there once the picture is on.
READY = {"gb": 0xC0A2, "gbc": 0xC0A2, "nes": 0xA2, "sfc": 0x7E00A2, "gba": 0x20000A0}


@dataclass
class Scene:
    rom: bytes
    #: Where the tiles lie in the ROM, without its header.
    tiles: range


def _tiles(noise, size):
    """With many transparent pixels."""
    return bytes(a & b & c for a, b, c in zip(*(noise.randbytes(size) for _ in range(3)), strict=True))


def _places(noise, crowded, width, height, step):
    """Unless crowded, sprites neither meet nor fill a line."""
    if crowded:
        return [(noise.randrange(width), noise.randrange(height)) for _ in range(40)]
    spots = [(x, y) for y in range(16, height - 8, step) for x in range(4, width, step)[:6]]
    return [(x + noise.randrange(4), y) for x, y in spots][:40]


def game_boy(color=False, control=0x93, crowded=False):
    noise = random.Random(f"{color}{control}")
    vram = b"".join(_tiles(noise, 0x1800) + noise.randbytes(0x800) for _ in range(2))
    places = _places(noise, crowded, 168, 160, 24)
    oam = b"".join(bytes([y, x]) + noise.randbytes(2) for x, y in places).ljust(160, b"\0")

    def store(address, value):
        return struct.pack("<BBBH", 0x3E, value, 0xEA, address)

    def copy(source, target, length, advance="13"):
        return struct.pack("<BHBHBH", 0x21, source, 0x11, target, 0x01, length) + bytes.fromhex(
            f"2A12{advance}0B78B120F8"
        )

    code = (
        bytes.fromhex("F3 F044 FE90 20FA") + store(0xFF40, 0) + copy(0x4000, 0x8000, 0x2000) + copy(0x1000, 0xFE00, 160)
    )
    if color:
        code += store(0xFF4F, 1) + copy(0x6000, 0x8000, 0x2000) + store(0xFF4F, 0)
        for half in (0, 1):
            code += store(0xFF68 + 2 * half, 0x80) + copy(0x1100 + 64 * half, 0xFF69 + 2 * half, 64, "00")
    registers = {0x42: 201, 0x43: 173, 0x47: 0xE4, 0x48: 0xD2, 0x49: 0x1B, 0x4A: 100, 0x4B: 90, 0x40: control}
    code += b"".join(store(0xFF00 + at, value) for at, value in registers.items()) + store(0xC0A2, 100) + b"\x18\xfe"
    rom = bytearray(roms.game_boy(code.hex(), x143=0xC0 * color, x148=0)[:0x8000])
    rom[0x1000:0x10A0], rom[0x1100:0x1180], rom[0x4000:] = oam, noise.randbytes(128), vram
    return Scene(bytes(rom), range(0x4000, 0x8000))


def _store(address, *values):
    return b"".join(struct.pack("<BBBH", 0xA9, value, 0x8D, address) for value in values)


def nes(control=0x01, mask=0x1E, chr_rom=True, vertical=True, crowded=False):
    """With CHR ROM, it is a CNROM that shows its second bank."""
    noise = random.Random(control)
    patterns, names = _tiles(noise, 0x4000), noise.randbytes(0x800)
    places = _places(noise, crowded, 256, 230, 30)
    oam = b"".join(bytes([y, *noise.randbytes(2), x]) for x, y in places).ljust(256, b"\xf8")
    colors = bytearray(noise.sample([value for value in range(0x3D) if value & 15 < 13], 32))
    colors[16::4] = colors[:16:4]

    def send(source, target, pages, length=0):
        loops = (
            struct.pack("<HBH", 0xA2, 0xBD, source + 256 * page) + b"\x8d\x07\x20\xe8\xe0" + bytes([length, 0xD0, 0xF5])
            for page in range(pages)
        )
        return _store(0x2006, *target.to_bytes(2)) + b"".join(loops)

    code = b"\x78" + bytes.fromhex("2C0220 10FB") * 3 + (_store(0xA920, 1) if chr_rom else send(0x8000, 0, 32))
    code += send(0xA000, 0x2000, 4) + send(0xA400, 0x2400 if vertical else 0x2800, 4) + send(0xA900, 0x3F00, 1, 32)
    code += _store(0x2000, control) + _store(0x2005, 173, 101) + _store(0x2001, mask) + _store(0xA2, 100)
    frame = bytes.fromhex("2C0220 10FB") + _store(0x2003, 0) + _store(0x4014, 0xA8)
    rom = bytearray(roms.nes((code + frame + b"\x4c" + (0xC000 + len(code)).to_bytes(2, "little")).hex(), 3 * chr_rom))
    data = patterns[:0x2000] + names + oam + colors + b"\1"
    rom[16 : 16 + len(data)], rom[5], rom[6] = data, 2 * chr_rom, rom[6] | vertical
    return Scene(bytes(rom) + patterns * chr_rom, range(0xA000, 0xC000) if chr_rom else range(0x2000))


def snes(mode=0x09, sprites=0x02, layers=0x17, crowded=False):
    noise = random.Random(mode)
    vram = _tiles(noise, 0xC000) + noise.randbytes(0x4000)
    places = _places(noise, crowded, 256, 224, 36)
    oam = b"".join(bytes([x, y]) + noise.randbytes(2) for x, y in places).ljust(512, b"\xe0")
    oam += bytes(byte & (0xFF if crowded else 0xAA) for byte in noise.randbytes(9)).ljust(32, b"\0")

    def send(port, kind, source, length):
        setup = struct.pack("<BBIH", kind, port, source, 0)[:5] + length.to_bytes(2, "little")
        return b"".join(_store(0x4300 + at, byte) for at, byte in enumerate(setup)) + _store(0x420B, 1)

    code = b"\x78" + _store(0x2100, 0x80) + b"".join(_store(0x2100 + at, 0, 0) for at in range(1, 0x34))
    code += _store(0x2115, 0x80) + _store(0x2116, 0) + _store(0x2117, 0)
    code += send(0x18, 1, 0x18000, 0x8000) + send(0x18, 1, 0x28000, 0x8000) + _store(0x2102, 0) + _store(0x2103, 0)
    code += send(0x04, 0, 0x38000, 544) + _store(0x2121, 0) + send(0x22, 0, 0x38000 + 544, 512)
    registers = {0x01: sprites, 0x05: mode, 0x07: 0x63, 0x08: 0x71, 0x09: 0x7A, 0x0A: 0x74, 0x0B: 0x10, 0x0C: 0x32}
    code += b"".join(_store(0x2100 + at, value) for at, value in (registers | {0x2C: layers}).items())
    code += b"".join(_store(0x210D + at, noise.randrange(256), noise.randrange(2)) for at in range(8))
    code += _store(0x211B, 0, 1) + _store(0x211E, 0, 1) + _store(0x2100, 15) + _store(0xA2, 100) + b"\x80\xfe"
    first = bytearray(code.ljust(0x7FC0, b"\0") + (GAMES / "quest.sfc").read_bytes()[0x7FC0:0x8000])
    first[0x7FD7], first[0x7FFC:0x7FFE] = 7, b"\0\x80"
    rom = (first + vram + oam + noise.randbytes(512)).ljust(0x20000, b"\0")
    return Scene(bytes(rom), range(0x8000, 0x18000))


def gba(control=0x1740, crowded=False):
    noise = random.Random(control)
    vram = _tiles(noise, 0xC000) + bytes(b & (0xFD if at % 2 else 0xFF) for at, b in enumerate(noise.randbytes(0x4000)))
    vram += _tiles(noise, 0x8000)
    oam = bytearray(struct.pack("<HHHH", 0x200, 0, 0, 0) * 128)
    for number, (x, y) in enumerate(_places(noise, crowded, 240, 160, 36)):
        first = y | noise.randrange(3) << 14 | noise.randrange(2) << 13 | (crowded and number % 8 == 0) << 8
        second = x | noise.randrange(3) << 14 | (0 if first & 0x100 else noise.randrange(4) << 12)
        struct.pack_into(
            "<HHH", oam, number * 8, first, second, noise.randrange(64) << 10 | 512 + 2 * noise.randrange(8)
        )
    for at, value in enumerate((256, 0, 0, 256)):
        struct.pack_into("<h", oam, 6 + at * 8, value)
    start, stores = 0x8001000, []
    for target, length in ((0x6000000, len(vram)), (0x7000000, 0x400), (0x5000000, 0x400)):
        stores += [(0xD4, start), (0xD8, target), (0xDC, 0x84000000 | length // 4), (0x50, 0)]
        start += length
    stores += [(0x08, 0x5C85_D802), (0x0C, 0x1F08_BE01), *((at, noise.getrandbits(32)) for at in range(0x10, 0x20, 4))]
    for at in (0x20, 0x30):
        stores += [(at, 0x100), (at + 4, 0x100 << 16), (at + 8, 0x300), (at + 12, 0x500)]
    stores += [(0x40, 0x70C0_2090), (0x44, 0x4090_1060), (0x48, 0x0037_0613), (0, control)]
    table = b"".join(struct.pack("<II", 0x4000000 + at, value) for at, value in stores)
    code = bytes.fromhex("10008FE2 0600B0E8 000051E3 00208115 FBFFFF1A FEFFFFEA")
    rom = bytes.fromhex("2E0000EA") + (GAMES / "quest.gba").read_bytes()[4:0xC0] + code + table
    rom = (rom + struct.pack("<II", READY["gba"], 100)).ljust(0x1000, b"\0") + vram + oam + noise.randbytes(0x400)
    return Scene(rom.ljust(0x80000, b"\0"), range(0x1000, 0x19000))


#: In these, no two sprites meet.
PLAIN = {"gb": game_boy, "gbc": lambda: game_boy(True, 0x97), "nes": nes, "sfc": snes, "gba": gba}
#: By system and name.
CROWDED = {
    ("gb", "window and tall sprites"): lambda: game_boy(False, 0xEF, True),
    ("gbc", "window"): lambda: game_boy(True, 0xF3, True),
    ("gbc", "sprites always in front"): lambda: game_boy(True, 0xA6, True),
    ("nes", "tall sprites in RAM, left edge hidden"): lambda: nes(0x32, 0x18, False, False, True),
    ("sfc", "mode 0"): lambda: snes(0x50, 0x09, 0x1F, True),
    ("sfc", "mode 3 with large tiles"): lambda: snes(0x13, 0x60, 0x13, True),
    ("gba", "windows, and tiles in two dimensions"): lambda: gba(0x7F00, True),
    ("gba", "affine layer"): lambda: gba(0x1541, True),
    ("gba", "bitmap"): lambda: gba(0x1443, True),
    ("gba", "second page"): lambda: gba(0x1454, True),
}
