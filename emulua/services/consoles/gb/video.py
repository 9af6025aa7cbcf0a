"""The registers are the twelve from LCDC on. Only a game that runs in colour has a palette region."""

import numpy as np

from emulua.services.graphics.scene import Cells, Layer, Palette, Scene, Sprite, Video, bgr555, palettes
from emulua.services.graphics.tiles import MONOCHROME, Array, as_array, interleaved

FORMATS = {1: MONOCHROME, 2: interleaved(2)}

_ON, _WINDOW_MAP, _WINDOW, _LOW_TILES, _MAP, _TALL, _SPRITES, _BACKGROUND = (0x80 >> bit for bit in range(8))
_BANK, _BEHIND = 0x2000, 0x80


def _map(vram: Array, control: int, second: int, color: bool) -> Cells:
    entries = (0x1C00 if second else 0x1800) + np.arange(1024).reshape(32, 32)
    tiles = vram[entries].astype(int)
    flags = vram[entries + _BANK].astype(int) if color else 0 * tiles
    offsets = (tiles if control & _LOW_TILES else 0x80 + (tiles ^ 0x80)) * 16 + (flags >> 3 & 1) * _BANK
    ranks = np.where(flags & _BEHIND, 4, 2) if control & _BACKGROUND else 0
    return Cells(FORMATS[2], vram, tiles, offsets, flags & 7, (flags & 7) * 4, ranks, flags >> 5 & 3, entries)


def _sprites(vram: Array, oam: bytes, control: int, color: bool) -> list[Sprite]:
    sprites = []
    for number in range(40 if control & _SPRITES else 0):
        y, x, tile, flags = oam[number * 4 :][:4]
        tiles = np.array([[tile & ~1], [tile | 1]] if control & _TALL else [[tile]])
        palette, bank = (flags & 7, flags >> 3 & 1) if color else (flags >> 4 & 1, 0)
        first, rank = (32 if color else 4) + palette * 4, 1 if flags & _BEHIND else 3
        cells = Cells(FORMATS[2], vram, tiles, tiles * 16 + bank * _BANK, palette, first, rank, entries=number * 4)
        sprites.append(Sprite(number=number, content=cells, x=x - 8, y=y - 16, flips=flags >> 5 & 3))
    return sprites if color else sorted(sprites, key=lambda sprite: sprite.x)


def _greys(values: Array) -> Array:
    return np.repeat(255 - 85 * (values[..., None] & 3), 3, axis=-1)


def scene(video: Video) -> Scene:
    assert isinstance(video.registers, bytes)
    control, _, y, x, _, _, _, *shades, top, left = video.registers
    vram, color, left = as_array(video.memory("vram")), "palette" in video.memories, left - 7
    control, layers = control if control & _ON else 0, []

    def in_window(xs: Array, ys: Array) -> Array:
        return (xs >= left) & (ys >= top) & bool(control & _WINDOW)

    if control & (_ON if color else _BACKGROUND):
        back = Layer(name="background", content=_map(vram, control, control & _MAP, color), x=x, y=y, solid=True)
        layers.append(back)
    if layers and control & _WINDOW and left < 160 and top < 144:
        window = _map(vram, control, control & _WINDOW_MAP, color)
        layers.append(Layer(name="window", content=window, x=-left, y=-top, solid=True))
        layers[1].project = lambda xs, ys: (xs - left, ys - top, in_window(xs, ys))
    made = Scene(
        width=160,
        height=144,
        layers=layers,
        sprites=_sprites(vram, video.memory("oam"), control, color),
        sprites_in_a_line=10,
        masks={"background": ~in_window(*np.indices((144, 160))[::-1])},
        # An emulator may tint each of the three differently, so a value names its register too.
        values=np.array([at << 2 | shade >> 2 * index & 3 for at, shade in enumerate(shades) for index in range(4)]),
        rgb=_greys,
        palettes=[Palette("background", 0, 0, 4), *palettes("sprites", 4, 2, 4)],
        color_bytes=None,
    )
    if color:
        made.values, made.rgb, made.color_bytes = as_array(video.memory("palette"), "<u2") & 0x7FFF, bgr555, 2
        made.palettes = palettes("background", 0, 8, 4) + palettes("sprites", 32, 8, 4)
    return made
