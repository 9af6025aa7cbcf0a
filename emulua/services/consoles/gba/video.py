"""The registers are the 0x4C bytes from DISPCNT on, as they were written."""

import struct

import numpy as np

from emulua.services.graphics.scene import Bitmap, Cells, Layer, Pixels, Projection, Scene, Sprite, Video, palettes
from emulua.services.graphics.tiles import MONOCHROME, Array, Format, as_array, entry_offsets, signed

FORMATS = {1: MONOCHROME, 4: Format(4), 8: Format(8)}

_SECOND_PAGE, _ONE_DIMENSION, _BLANK, _SPRITES = 0x10, 0x40, 0x80, 0x1000
#: For each mode, each layer's kind: text, affine or bitmap.
_KINDS = ("tttt", "tta", "  aa", "  b", "  b", "  b", "", "")
_SPRITE_TILES, _DIRECT = 0x10000, 512
#: In tiles, by shape and size.
_SIZES = ("11 22 44 88", "21 41 42 84", "12 14 24 48")
_WINDOW_MODE = 2
_ROTATED = "it is rotated or scaled, so the pixel may be a neighbour's"


def _rank(priority: int, order: int) -> int:
    return (3 - priority) * 8 + order


def _affine(registers: bytes, index: int, width: int, height: int, wraps: bool) -> tuple[Projection, str | None]:
    a, b, c, d, *origin = struct.unpack_from("<4h2i", registers, index * 16)
    x, y = (signed(value, 28) for value in origin)

    def project(xs: Array, ys: Array) -> tuple[Array, Array, Array]:
        us, vs = x + a * xs + b * ys >> 8, y + c * xs + d * ys >> 8
        return us, vs, (us >= 0) & (us < width) & (vs >= 0) & (vs < height) | wraps

    return project, None if (a, b, c, d) == (256, 0, 0, 256) else _ROTATED


def _bitmap(control: int, vram: Array, rank: int) -> Bitmap:
    mode = control & 7
    start, shape = 0xA000 * bool(mode > 3 and control & _SECOND_PAGE), (128, 160) if mode == 5 else (160, 240)
    data = vram[start:] if mode == 4 else _DIRECT + (vram[start:].view("<u2") & 0x7FFF)
    colors = data[: shape[0] * shape[1]].reshape(shape).astype(np.int32)
    return Bitmap(Pixels(colors, colors > 0, np.full(shape, rank)), start, 1 if mode == 4 else 2)


def _layer(registers: bytes, vram: Array, index: int, kind: str) -> Layer:
    (control,), (own,) = struct.unpack_from("<H", registers), struct.unpack_from("<H", registers, 8 + index * 2)
    name, rank, size = f"bg{index}", _rank(own & 3, 3 - index), own >> 14
    first_tile, first_entry = (own >> 2 & 3) * 0x4000, (own >> 8 & 31) * 0x800
    if kind == "t":
        rows, columns = np.indices((32 << (size >> 1), 32 << (size & 1)))
        entries = first_entry + entry_offsets(rows, columns, size)
        words, form = vram.view("<u2")[entries // 2].astype(int), FORMATS[8 if own & 0x80 else 4]
        tiles, numbers = words & 0x3FF, words >> 12 if form.depth == 4 else 0
        offsets = first_tile + tiles * form.size
        cells = Cells(form, vram, tiles, offsets, numbers, numbers * 16, rank, words >> 10 & 3, entries)
        x, y = struct.unpack_from("<HH", registers, 0x10 + index * 4)
        return Layer(name=name, content=cells, x=x & 0x1FF, y=y & 0x1FF)
    content: Cells | Bitmap
    if kind == "a":
        entries = first_entry + np.arange(256 << 2 * size).reshape(16 << size, -1)
        tiles = vram[entries].astype(int)
        content = Cells(FORMATS[8], vram, tiles, first_tile + tiles * 64, 0, 0, rank, entries=entries)
    else:
        content = _bitmap(control, vram, rank)
    height, width = content.pixels.colors.shape
    project, doubt = _affine(registers, index, width, height, kind == "a" and bool(own & 0x2000))
    x, y, _ = project(np.array(0), np.array(0))
    return Layer(name=name, content=content, x=int(x), y=int(y), project=project, doubt=doubt)


def _sprite(control: int, vram: Array, oam: bytes, number: int) -> Sprite | None:
    first, second, third = struct.unpack_from("<3H", oam, number * 8)
    affine, doubled = first >> 8 & 1, first >> 9 & 1
    if (doubled and not affine) or first >> 14 == 3:
        return None
    across, down = map(int, _SIZES[first >> 14].split()[second >> 14])
    form, (rows, columns) = FORMATS[8 if first & 0x2000 else 4], np.indices((down, across))
    step, tile = form.depth // 4, third & 0x3FF
    tiles = (
        tile + (rows * across + columns) * step
        if control & _ONE_DIMENSION
        else (tile & -step) + rows * 32 + columns * step
    )
    tiles, palette, rank = tiles & 0x3FF, third >> 12 if step == 1 else 0, _rank(third >> 10 & 3, 4)
    cells = Cells(form, vram, tiles, _SPRITE_TILES + tiles * 32, palette, 256 + palette * 16, rank, entries=number * 8)
    sprite = Sprite(number=number, content=cells, x=signed(second, 9), y=first & 0xFF, box=1 + doubled)
    if sprite.y + sprite.height > 256:
        sprite.y -= 256
    if not affine:
        sprite.flips = second >> 12 & 3
        return sprite
    a, b, c, d = struct.unpack_from("<6xh6xh6xh6xh", oam, (second >> 9 & 31) * 32)

    def project(xs: Array, ys: Array) -> tuple[Array, Array, Array]:
        xs, ys = xs - sprite.width // 2, ys - sprite.height // 2
        us, vs = (a * xs + b * ys >> 8) + across * 4, (c * xs + d * ys >> 8) + down * 4
        return us, vs, (us >= 0) & (us < across * 8) & (vs >= 0) & (vs < down * 8)

    sprite.project, sprite.doubt = project, None if (a, b, c, d) == (256, 0, 0, 256) else _ROTATED
    return sprite


def _masks(control: int, registers: bytes, shapes: list[Sprite]) -> dict[str, Array]:
    """Each window says which layers show in it. `shapes` are the sprites that make the third one."""
    if not control >> 13:
        return {}
    ys, xs = np.indices((160, 240))
    shown = np.full(xs.shape, registers[0x4A])
    for sprite in shapes if control & 0x8000 else ():
        us, vs, inside = sprite.at(xs, ys)
        shown[inside & sprite.content.pixels.opaque[vs, us]] = registers[0x4B]

    def within(values: Array, stop: int, start: int) -> Array:
        return (values >= start) & (values < stop) if start <= stop else (values >= start) | (values < stop)

    for window in (1, 0):
        if control >> 13 + window & 1:
            across, down = (registers[at + window * 2 :][:2] for at in (0x40, 0x44))
            shown[within(xs, *across) & within(ys, *down)] = registers[0x48 + window]
    return {name: shown >> bit & 1 == 1 for bit, name in enumerate(("bg0", "bg1", "bg2", "bg3", "sprites"))}


def scene(video: Video) -> Scene:
    registers, vram, oam = video.registers, as_array(video.memory("vram")), video.memory("oam")
    assert isinstance(registers, bytes)
    control = 0 if registers[0] & _BLANK else int.from_bytes(registers[:2], "little")
    every = filter(None, (_sprite(control, vram, oam, number) for number in range(128 if control & _SPRITES else 0)))
    sprites: list[Sprite] = []
    shapes: list[Sprite] = []
    for sprite in every:
        (shapes if oam[sprite.number * 8 + 1] >> 2 & 3 == _WINDOW_MODE else sprites).append(sprite)
    kinds = enumerate(_KINDS[control & 7])
    return Scene(
        width=240,
        height=160,
        layers=[_layer(registers, vram, at, kind) for at, kind in kinds if kind != " " and control >> 8 + at & 1],
        sprites=sprites,
        sprites_by_rank=True,
        masks=_masks(control, registers, shapes),
        values=np.concatenate([as_array(video.memory("palette"), "<u2") & 0x7FFF, np.arange(0x8000)]),
        palettes=palettes("background", 0, 16, 16) + palettes("sprites", 256, 16, 16),
    )
