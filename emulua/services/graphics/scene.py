"""One frame's layers, sprites and colours, in the same terms for every console. Each console's `video` makes one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from emulua.services.graphics.tiles import Array, Format, side_by_side, spread

FLIP_X, FLIP_Y = 1, 2

#: From a screen's x and y to those in a part, and whether the part is there at all.
type Projection = Callable[[Array, Array], tuple[Array, Array, Array]]


class Video(BaseModel):
    """What bridges/emulua/machine/video.lua has gathered."""

    system: str
    memories: dict[str, bytes]
    #: The hardware's own bytes, or else the fields that the console's `video` names.
    registers: bytes | dict[str, Any]
    screenshot: bytes | None = None

    def memory(self, name: str) -> bytes:
        if name not in self.memories:
            raise ValueError(f"this emulator does not show the {self.system}'s {name} memory; Mesen does")
        return self.memories[name]


class Pixels(NamedTuple):
    #: Indexes into the scene's `values`.
    colors: Array
    opaque: Array
    ranks: Array


@dataclass
class Cells:
    """A grid of tiles. Every field but the first two is a number, or has one for each cell."""

    format: Format
    memory: Array
    tiles: Any
    offsets: Any
    palettes: Any
    first_colors: Any
    #: What has the higher one is in front. None is negative.
    ranks: Any
    flips: Any = 0
    #: Where each cell is described: in the map, or in OAM.
    entries: Any = 0

    def __post_init__(self) -> None:
        self.offsets = self.offsets % len(self.memory)
        for name in ("tiles", "palettes", "first_colors", "ranks", "flips", "entries"):
            setattr(self, name, np.broadcast_to(np.asarray(getattr(self, name), np.int32), self.offsets.shape))

    def bytes_at(self, offsets: Array) -> list[bytes]:
        return [tile.tobytes() for tile in self.format.gather(self.memory, offsets)]

    @cached_property
    def pixels(self) -> Pixels:
        squares, flips = self.format.decode(self.format.gather(self.memory, self.offsets)), self.flips.reshape(-1, 1, 1)
        squares = np.where(flips & FLIP_X, squares[:, :, ::-1], squares)
        numbers = side_by_side(np.where(flips & FLIP_Y, squares[:, ::-1], squares), self.offsets.shape[1])
        return Pixels(spread(self.first_colors) + numbers, numbers > 0, spread(self.ranks))


@dataclass
class Bitmap:
    pixels: Pixels
    offset: int
    pixel_bytes: int


@dataclass(kw_only=True)
class Part:
    content: Cells | Bitmap
    #: Of a layer, how far it is scrolled; of a sprite, where it is.
    x: int = 0
    y: int = 0
    project: Projection | None = None
    #: Why a pixel of it may not be what it seems.
    doubt: str | None = None


@dataclass(kw_only=True)
class Layer(Part):
    name: str
    #: Its colour 0 is drawn too, behind every sprite.
    solid: bool = False

    def at(self, xs: Array, ys: Array) -> tuple[Array, Array, Array]:
        us, vs, inside = self.project(xs, ys) if self.project else (xs + self.x, ys + self.y, xs >= 0)
        height, width = self.content.pixels.colors.shape
        return us % width, vs % height, inside


@dataclass(kw_only=True)
class Sprite(Part):
    content: Cells
    number: int
    flips: int = 0
    #: How many times its size the box is that it is drawn in.
    box: int = 1

    @property
    def width(self) -> int:
        return int(self.content.offsets.shape[1]) * 8 * self.box

    @property
    def height(self) -> int:
        return int(self.content.offsets.shape[0]) * 8 * self.box

    def at(self, xs: Array, ys: Array) -> tuple[Array, Array, Array]:
        us, vs, (height, width) = xs - self.x, ys - self.y, self.content.pixels.colors.shape
        inside = (us >= 0) & (us < self.width) & (vs >= 0) & (vs < self.height)
        if self.project:
            us, vs, within = self.project(us, vs)
            inside &= within
        return (~us if self.flips & FLIP_X else us) % width, (~vs if self.flips & FLIP_Y else vs) % height, inside


class Palette(NamedTuple):
    of: str
    number: int
    first: int
    size: int


def palettes(of: str, first: int, count: int, size: int) -> list[Palette]:
    return [Palette(of, number, first + number * size, size) for number in range(count)]


def bgr555(values: Array) -> Array:
    channels = values[..., None] >> np.array([0, 5, 10]) & 31
    return np.asarray(channels << 3 | channels >> 2)


@dataclass(kw_only=True)
class Scene:
    width: int
    height: int
    layers: Sequence[Layer]
    #: Where two meet, the earlier one shows, even if its rank then hides it behind a layer.
    sprites: Sequence[Sprite]
    #: The hardware's value of each colour. Colour 0 is the backdrop.
    values: Array
    rgb: Callable[[Array], Array] = bgr555
    palettes: Sequence[Palette]
    #: What a colour takes in the palette region, if it lies there.
    color_bytes: int | None = 2
    tile_region: str = "vram"
    sprites_in_a_line: int = 128
    #: A later sprite of a higher rank wins; and where it is transparent, it lends the earlier one its rank.
    sprites_by_rank: bool = False
    #: Where a layer may show, by its name; and "sprites".
    masks: dict[str, Array] = field(default_factory=dict)
