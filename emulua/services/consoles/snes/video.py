"""No register can be read, so the adapters give what the PPU holds. Addresses count bytes."""

import numpy as np
from pydantic import BaseModel

from emulua.services.graphics.scene import FLIP_X, FLIP_Y, Cells, Layer, Scene, Sprite, Video, palettes
from emulua.services.graphics.tiles import MONOCHROME, Array, Format, as_array, entry_offsets, interleaved, signed

FORMATS = {1: MONOCHROME} | {depth: interleaved(depth) for depth in (2, 3, 4, 8)}

_DEPTHS = ((2, 2, 2, 2), (4, 4, 2), (4, 4), (8, 4), (8, 2), (4, 2), (4,), (8,))
#: From back to front: a layer with its low priority (a to d) or its high one, and the sprites with each of theirs.
_ORDERS = {0: "dc0DC1ba2BA3", 1: "c0C1ba2BA3"}
_BG3_IN_FRONT, _OTHER_ORDER = "c01ba2BA3C", "b0a1B2A3"
_MAIN_SCREEN = 16
_SIZES = ("8 16", "8 32", "8 64", "16 32", "16 64", "32 64", "16x32 32x64", "16x32 32")
_SPRITES = 4


class Background(BaseModel):
    map: int
    tiles: int
    #: Bit 0 doubles the map's width, and bit 1 its height.
    size: int
    large: bool
    x: int
    y: int


class Registers(BaseModel):
    mode: int
    bg3_in_front: bool
    backgrounds: list[Background]
    #: As TM and TS, and whether colour math adds the second.
    main: int
    sub: int
    adds_sub: bool
    overscan: bool
    sprite_size: int
    #: Of the first 256 tiles, and of the rest.
    sprite_tiles: tuple[int, int]
    #: M7A to M7D, M7X, M7Y, and Mode 7's own scroll.
    matrix: list[int]

    def rank(self, bit: int, name: str) -> int:
        order = _BG3_IN_FRONT if self.mode == 1 and self.bg3_in_front else _ORDERS.get(self.mode, _OTHER_ORDER)
        return order.index(name) + _MAIN_SCREEN * (self.main >> bit & 1)

    def shows(self, bit: int) -> bool:
        return bool((self.main | self.sub * self.adds_sub) >> bit & 1)


def _mode_7(registers: Registers, vram: Array) -> Layer:
    entries = np.arange(128 * 128).reshape(128, 128) * 2
    tiles = vram[entries].astype(int)
    a, b, c, d = (signed(value, 16) for value in registers.matrix[:4])
    middle_x, middle_y, x, y = (signed(value, 13) for value in registers.matrix[4:])

    def project(xs: Array, ys: Array) -> tuple[Array, Array, Array]:
        across, down = xs + x - middle_x, ys + 1 + y - middle_y
        return (a * across + b * down >> 8) + middle_x, (c * across + d * down >> 8) + middle_y, xs >= 0

    cells = Cells(Format(8, stride=2), vram, tiles, tiles * 128 + 1, 0, 0, registers.rank(0, "a"), entries=entries)
    doubt = "this is Mode 7, which games change line by line; its tiles lie in every second byte"
    return Layer(name="bg1", content=cells, x=x, y=y + 1, project=project, doubt=doubt)


def _layer(registers: Registers, vram: Array, index: int, depth: int) -> Layer:
    own, hires = registers.backgrounds[index], registers.mode in (5, 6)
    wide, tall = 1 + (own.large or hires), 1 + own.large
    rows, columns = np.indices(((32 << (own.size >> 1)) * tall, (32 << (own.size & 1)) * wide))
    entries = own.map + entry_offsets(rows // tall, columns // wide, own.size) & 0xFFFF
    words = vram.view("<u2")[entries // 2].astype(int)
    flips, numbers = words >> 14, words >> 10 & 7 * (depth < 8)
    across, down = (columns ^ (flips & FLIP_X > 0)) % wide, (rows ^ (flips & FLIP_Y > 0)) % tall
    tiles = words + across + down * 16 & 0x3FF
    low, high = (registers.rank(index, name) for name in ("abcd"[index], "ABCD"[index]))
    firsts = (numbers << depth) + 32 * index * (registers.mode == 0)
    offsets, ranks = own.tiles + tiles * 8 * depth, np.where(words & 0x2000, high, low)
    cells = Cells(FORMATS[depth], vram, tiles, offsets, numbers, firsts, ranks, flips, entries)
    layer = Layer(name=f"bg{index + 1}", content=cells, x=own.x, y=own.y + 1)  # The first line is not shown.
    if hires:
        layer.project = lambda xs, ys: ((xs + own.x) * 2, ys + own.y + 1, xs >= 0)
        layer.doubt = "this mode has two pixels for each of the others"
    return layer


def _sprite(registers: Registers, vram: Array, oam: bytes, number: int) -> Sprite:
    x, y, tile, flags = oam[number * 4 :][:4]
    more = oam[512 + number // 4] >> number % 4 * 2
    sides = _SIZES[registers.sprite_size].split()[more >> 1 & 1].split("x")
    rows, columns = np.indices((int(sides[-1]) // 8, int(sides[0]) // 8))
    tiles, palette = (tile & 0xF0) + rows * 16 & 0xF0 | tile + columns & 15, flags >> 1 & 7
    offsets, rank = registers.sprite_tiles[flags & 1] + tiles * 32, registers.rank(_SPRITES, str(flags >> 4 & 3))
    tiles = tiles | (flags & 1) << 8
    cells = Cells(FORMATS[4], vram, tiles, offsets, palette, 128 + palette * 16, rank, entries=number * 4)
    y = y - 256 if y + int(sides[-1]) > 256 else y
    return Sprite(number=number, content=cells, x=x - (more & 1) * 256, y=y, flips=flags >> 6)


def scene(video: Video) -> Scene:
    registers, vram = Registers.model_validate(video.registers), as_array(video.memory("vram"))
    numbers = range(128 if registers.shows(_SPRITES) else 0)
    return Scene(
        width=256,
        height=239 if registers.overscan else 224,
        layers=[
            _mode_7(registers, vram) if registers.mode == 7 else _layer(registers, vram, index, depth)
            for index, depth in enumerate(_DEPTHS[registers.mode])
            if registers.shows(index)
        ],
        sprites=[_sprite(registers, vram, video.memory("oam"), number) for number in numbers],
        values=as_array(video.memory("palette"), "<u2") & 0x7FFF,
        palettes=palettes("background", 0, 8, 16) + palettes("sprites", 128, 8, 16),
    )
