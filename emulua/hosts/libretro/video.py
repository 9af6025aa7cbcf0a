"""The video registers of the NES and the SNES, which only cores' states have. Each gives what `adapter.video` does."""

import struct
from typing import Any

from emulua.hosts.libretro.states import Fields

_PAGE = 0x400


def of_nestopia(state: bytes, fields: Fields) -> dict[str, Any] | None:
    if b"IMG.MPR.CHR.BNK" not in fields:  # A disk has no mapper.
        return None
    control, mask, _, _, address, fine_x = struct.unpack_from("<3BHHB", state[fields[b"PPU.REG"]])
    banks = state[fields[b"IMG.MPR.CHR.BNK"]] + state[fields[b"IMG.MPR.NMT.BNK"]]
    pages = [page * _PAGE for _, page in struct.iter_unpack("<BH", banks)]
    return {"registers": {"control": control, "mask": mask, "address": address, "fine_x": fine_x & 7, "pages": pages}}


# bsnes-mercury's Performance core writes its fields one after the other (sfc/alt/ppu-performance/serialization.cpp).
_BEFORE_VRAM = 222181
_MEMORIES = struct.Struct("<65536s544s512s")
_BACKGROUND, _SPRITES = struct.Struct("<12x?4x5I??567x"), struct.Struct("<16x3I4x??5880x")
_REST = struct.Struct("<?6698x10x21x?I2H11x6x6H20x?")


def of_bsnes_mercury(state: bytes, save_size: int, vram: bytes) -> dict[str, Any] | None:
    at, backgrounds, shown = _BEFORE_VRAM + save_size, [], []
    if not state.startswith(vram, at):  # It is another build.
        return None
    _, oam, palette = _MEMORIES.unpack_from(state, at)
    at += _MEMORIES.size
    for large, map_at, size, tiles, x, y, *screens in _BACKGROUND.iter_unpack(state[at:][: 4 * _BACKGROUND.size]):
        backgrounds.append({"map": map_at, "tiles": tiles, "size": size, "large": large, "x": x, "y": y})
        shown.append(screens)
    at += 4 * _BACKGROUND.size
    sprite_size, gap, first, *screens = _SPRITES.unpack_from(state, at)
    adds_sub, bg3_in_front, mode, x, y, *matrix, overscan = _REST.unpack_from(state, at + _SPRITES.size)
    main, sub = (sum(on << bit for bit, on in enumerate(screen)) for screen in zip(*shown, screens, strict=True))
    registers = {
        "mode": mode,
        "bg3_in_front": bg3_in_front,
        "backgrounds": backgrounds,
        "main": main,
        "sub": sub,
        "adds_sub": adds_sub,
        "overscan": overscan,
        "sprite_size": sprite_size,
        "sprite_tiles": [first, first + (gap + 1 << 13)],
        "matrix": [*matrix, x, y],
    }
    return {"registers": registers, "oam": oam, "palette": palette}
