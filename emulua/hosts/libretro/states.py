"""What is known of cores' states. Their fields show more memories and the banks in use."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

Fields = dict[bytes, slice]


@dataclass(frozen=True)
class Layout:
    parse: Callable[[bytes], Fields]
    #: For each region: its field, where it begins there, and its size if that is not all the rest.
    regions: dict[str, tuple[bytes, int, int | None]]
    #: For each region, the field with its bank, big-endian: where it is, its length, and a mask.
    banks: dict[str, tuple[bytes, int, int, int]] = field(default_factory=dict)
    #: The field that has three bytes for each 8 KiB from $8000: 0 for ROM, and the page, little-endian.
    pages: bytes | None = None
    #: The fields with the Game Boy Color's two sets of palettes.
    colors: tuple[bytes, ...] = ()


def _nestopia(state: bytes) -> Fields:
    """Chunks with a name of four bytes and a length, some of which hold more chunks."""

    def chunks(at: int, stop: int, path: bytes) -> Iterator[tuple[bytes, slice]]:
        while at + 8 <= stop:
            name = path + state[at : at + 3]
            start, at = at + 8, at + 8 + int.from_bytes(state[at + 4 : at + 8], "little")
            yield name, slice(start, at)
            if name in (b"PPU", b"IMG", b"IMG.MPR", b"IMG.MPR.PRG", b"IMG.MPR.CHR", b"IMG.MPR.NMT"):
                yield from chunks(start, min(at, stop), name + b".")

    return dict(chunks(8, min(len(state), 8 + int.from_bytes(state[4:8], "little")), b""))


def _gambatte(state: bytes) -> Fields:
    """After a version and a picture: a name, a zero and a length of three bytes before each."""
    fields, at = {}, 5 + int.from_bytes(state[2:5], "big")
    while (end := state.find(0, at)) > at:
        name, at = state[at:end], end + 4 + int.from_bytes(state[end + 1 : end + 4], "big")
        fields[name] = slice(end + 4, at)
    return fields


#: By the core's own name. Each of Nestopia's memories follows a byte that says that it is not compressed. mGBA's is
#: for the Game Boy Color.
LAYOUTS = {
    "Nestopia": Layout(
        _nestopia,
        {
            "oam": (b"PPU.OAM", 1, None),
            "palette": (b"PPU.PAL", 1, None),
            "vram": (b"PPU.NMT", 1, None),
            "chr": (b"IMG.MPR.VRM", 1, None),
            "sram": (b"IMG.MPR.WRM", 1, None),
        },
        pages=b"IMG.MPR.PRG.BNK",
    ),
    "Gambatte": Layout(
        _gambatte,
        {
            "oam": (b"hram", 0, 0xA0),
            "hram": (b"hram", 0x180, 0x7F),
            "vram": (b"vram", 0, None),
            "sram": (b"sram", 0, None),
        },
        {
            "rom": (b"rombank", 0, 2, 0xFFFF),
            "sram": (b"rambank", 0, 1, 0xFF),
            "wram": (b"hram", 0x170, 1, 7),
            "vram": (b"hram", 0x14F, 1, 1),
        },
        colors=(b"bgp", b"objp"),
    ),
    "mGBA": Layout(
        lambda _: {
            b"bgp": slice(0xD4, 0x114),
            b"objp": slice(0x114, 0x154),
            b"io": slice(0x300, 0x380),
            b"vram": slice(0x400, 0x4400),
        },
        {"vram": (b"vram", 0, None)},
        {"vram": (b"io", 0x4F, 1, 1)},
        colors=(b"bgp", b"objp"),
    ),
}

# Where the table of records follows the machine, for the Game Boy and the GBA (mGBA's src/core/serialize.c).
_MGBA_TABLES, _MGBA_RECORD, _MGBA_SAVE, _MGBA_UNKNOWN = (0x11800, 0x61000), struct.Struct("<IIQ"), 2, b"\xff\xff\0\0"


def loadable(core: str, state: bytes, start: int = 0) -> bytes:
    """mGBA would have the game use a hidden copy of the state's save, and later write that over the real one. So
    that record gets a tag that it skips. `start` is where the core's own part begins."""
    if core.lower() == "mgba":
        first = start + _MGBA_TABLES[state[start + 3 : start + 4] == b"\1"]
        for at in range(first, len(state) - _MGBA_RECORD.size, _MGBA_RECORD.size):
            tag = _MGBA_RECORD.unpack_from(state, at)[0]
            if tag in (0, _MGBA_SAVE):
                return state[:at] + _MGBA_UNKNOWN + state[at + 4 :] if tag else state
    return state
