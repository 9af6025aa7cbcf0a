"""How the bytes of an 8x8 tile hold its pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

_ROWS = np.arange(8)


@dataclass(frozen=True)
class Format:
    depth: int
    #: For each bit plane, the byte of its first row and the step to the next. Without, pixels are packed, low first.
    planes: Sequence[tuple[int, int]] = ()
    #: From one of its bytes to the next, in memory.
    stride: int = 1

    @property
    def size(self) -> int:
        return 8 * self.depth

    def decode(self, tiles: Array) -> Array:
        """From rows of `size` bytes to squares of colour numbers."""
        if self.planes:
            bits = (np.unpackbits(tiles[:, first + step * _ROWS], axis=1) for first, step in self.planes)
            pixels = np.bitwise_or.reduce([plane << number for number, plane in enumerate(bits)])
        else:
            pixels = tiles[..., None] >> np.arange(0, 8, self.depth, dtype=np.uint8) & (1 << self.depth) - 1
        return np.reshape(pixels, (-1, 8, 8))

    def gather(self, memory: Array, offsets: Array) -> Array:
        return np.asarray(memory.take(offsets.reshape(-1, 1) + np.arange(self.size) * self.stride, mode="wrap"))


#: Fonts are often stored so, on any console.
MONOCHROME = Format(1, [(0, 1)])


def interleaved(depth: int) -> Format:
    """Two planes take turns row by row, and then come the next two."""
    return Format(depth, [(plane // 2 * 16 + plane % 2, 2 if plane < depth & ~1 else 1) for plane in range(depth)])


def side_by_side(squares: Array, columns: int) -> Array:
    return squares.reshape(-1, columns, 8, 8).swapaxes(1, 2).reshape(-1, columns * 8)


def spread(cells: Array) -> Array:
    """Each cell's value for each of its pixels."""
    return cells.repeat(8, 0).repeat(8, 1)


def as_array(data: bytes, kind: str = "u1") -> Array:
    return np.frombuffer(data, kind).astype(np.uint8 if kind == "u1" else np.int32)


def signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def entry_offsets(rows: Array, columns: Array, size: int) -> Array:
    """In a map made of screens of 32x32 words. Bit 0 of `size` puts two side by side."""
    screens = columns // 32 + rows // 32 * (1 + size % 2)
    offsets: Array = screens * 0x800 + (rows % 32 * 32 + columns % 32) * 2
    return offsets
