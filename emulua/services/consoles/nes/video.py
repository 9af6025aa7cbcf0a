"""No register can be read, so the adapters give what the PPU and the cartridge hold."""

import numpy as np
from pydantic import BaseModel

from emulua.services.graphics.scene import Cells, Layer, Scene, Sprite, Video, palettes
from emulua.services.graphics.tiles import MONOCHROME, Array, Format, as_array

FORMATS = {1: MONOCHROME, 2: Format(2, [(0, 1), (8, 1)])}

_TALL, _HIGH_BACKGROUND, _HIGH_SPRITES = 0x20, 0x10, 0x08
_SPRITES, _BACKGROUND, _LEFT_SPRITES, _LEFT_BACKGROUND, _GREY = 0x10, 0x08, 0x04, 0x02, 0x01
_PAGE, _ATTRIBUTES = 0x400, 0x3C0


class Registers(BaseModel):
    control: int
    mask: int
    #: The address that each frame starts from, known as t, and the three bits of x that it lacks.
    address: int
    fine_x: int
    #: For each KiB that the PPU sees, its offset: eight in `chr`, and four in `vram`.
    pages: list[int]


def _in_chr(registers: Registers, addresses: Array) -> Array:
    return np.asarray(np.array(registers.pages)[addresses // _PAGE] + addresses % _PAGE)


def _background(registers: Registers, patterns: Array, vram: Array) -> Layer:
    rows, columns = np.indices((60, 64))
    starts = np.array(registers.pages[8:])[rows // 30 * 2 + columns // 32]
    rows, columns = rows % 30, columns % 32
    entries = (starts + rows * 32 + columns) % len(vram)
    attributes = vram.take(starts + _ATTRIBUTES + rows // 4 * 8 + columns // 4, mode="wrap")
    tiles, numbers = vram[entries].astype(int), attributes >> ((rows & 2) << 1 | columns & 2) & 3
    offsets = _in_chr(registers, tiles * 16 + bool(registers.control & _HIGH_BACKGROUND) * 0x1000)
    t = registers.address
    x, y = (t >> 10 & 1) * 256 + (t & 31) * 8 + registers.fine_x, (t >> 5 & 31) * 8 + (t >> 12 & 7)
    cells = Cells(FORMATS[2], patterns, tiles, offsets, numbers, numbers * 4, 2, entries=entries)
    # From a row among the attributes, the PPU goes on in the same nametable.
    return Layer(name="background", content=cells, x=x, y=(t >> 11 & 1) * 240 + (y if y < 240 else y - 256))


def _sprite(registers: Registers, patterns: Array, number: int, entry: bytes) -> Sprite:
    y, tile, flags, x = entry
    tall = registers.control & _TALL
    tiles = np.array([[tile & ~1], [tile | 1]] if tall else [[tile]])
    offsets = _in_chr(registers, tiles * 16 + bool(tile & 1 if tall else registers.control & _HIGH_SPRITES) * 0x1000)
    palette, rank = flags & 3, 1 if flags & 0x20 else 3
    cells = Cells(FORMATS[2], patterns, tiles, offsets, palette, 16 + palette * 4, rank, entries=number * 4)
    return Sprite(number=number, content=cells, x=x, y=y + 1, flips=flags >> 6)


def _rgb(values: Array) -> Array:
    """The PPU makes a television's signal: one of twelve hues, between two levels."""
    hue, row = values & 15, values >> 4 & 3
    low, high = np.array([-0.12, 0, 0.31, 0.72])[row], np.array([0.4, 0.68, 1, 1])[row]
    luma = np.select([hue == 0, hue < 13, hue == 13], [high, (low + high) / 2, low])
    chroma = np.where((hue > 0) & (hue < 13), (high - low) * 0.45, 0) * np.exp((hue - 2) * 1j * np.pi / 6)
    u, v = chroma.real, chroma.imag
    rgb = np.stack([luma + 1.14 * v, luma - 0.395 * u - 0.581 * v, luma + 2.032 * u], axis=-1)
    return np.asarray((rgb.clip(0, 1) * 255).round())


def scene(video: Video) -> Scene:
    registers = Registers.model_validate(video.registers)
    patterns, vram, oam = as_array(video.memory("chr")), as_array(video.memory("vram")), video.memory("oam")
    mask, xs = registers.mask, np.indices((240, 256))[1]
    numbers = range(64 if mask & _SPRITES else 0)
    return Scene(
        width=256,
        height=240,
        layers=[_background(registers, patterns, vram)] if mask & _BACKGROUND else [],
        sprites=[_sprite(registers, patterns, number, oam[number * 4 :][:4]) for number in numbers],
        sprites_in_a_line=8,
        masks={"background": xs >= 8 * (not mask & _LEFT_BACKGROUND), "sprites": xs >= 8 * (not mask & _LEFT_SPRITES)},
        values=as_array(video.memory("palette")).astype(int) & (0x30 if mask & _GREY else 0x3F),
        rgb=_rgb,
        palettes=palettes("background", 0, 4, 4) + palettes("sprites", 16, 4, 4),
        color_bytes=1,
        tile_region="chr",
    )
