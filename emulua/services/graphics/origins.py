"""Finds where in the ROM some tiles lie, as they stand."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_ANCHOR, _HASH_BITS, _MIXER = 8, 20, np.uint64(0x9E3779B97F4A7C15)
# A plain tile is taken to lie beside a found one for so far, and so many neighbours decide between copies.
_NEIGHBOURS = 8
_MOST_CANDIDATES = 2000


class Origin(NamedTuple):
    offset: int
    #: How many other places fit as well.
    others: int = 0


def is_plain(tile: bytes) -> bool:
    """Such bytes occur by chance."""
    return tile[:4] * (len(tile) // 4) == tile or max(tile.count(0), tile.count(0xFF)) > len(tile) - 3


def _copies(rom: bytes, tiles: set[bytes]) -> dict[bytes, list[int]]:
    """One pass over the ROM for all of them, by the most varied eight bytes of each."""
    starts = {
        tile: max(range(0, len(tile) - _ANCHOR + 1, 2), key=lambda at: len(set(tile[at : at + _ANCHOR]) - {0}))
        for tile in tiles
    }
    anchors = np.frombuffer(b"".join(tile[at : at + _ANCHOR] for tile, at in starts.items()), "<u8")
    wanted, found = np.zeros(1 << _HASH_BITS, bool), []
    wanted[anchors * _MIXER >> 64 - _HASH_BITS] = True
    for shift in range(min(_ANCHOR, len(rom) - _ANCHOR + 1) if tiles else 0):
        words = np.frombuffer(rom, "<u8", (len(rom) - shift) // _ANCHOR, shift)
        hits = np.flatnonzero(wanted[(words * _MIXER >> 64 - _HASH_BITS).view(np.int64)])
        found.append((words[hits], hits * _ANCHOR + shift))
    if not found:
        return {}
    words, offsets = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((offsets, words))
    words, offsets, copies = words[order], offsets[order], {}
    firsts, stops = (np.searchsorted(words, anchors, side).tolist() for side in ("left", "right"))
    for (tile, start), first, stop in zip(starts.items(), firsts, stops, strict=True):
        candidates = (offsets[first:stop][:_MOST_CANDIDATES] - start).tolist()
        copies[tile] = [at for at in candidates if at >= 0 and rom.startswith(tile, at)]
        if stop - first > _MOST_CANDIDATES and not copies[tile] and (at := rom.find(tile)) >= 0:
            copies[tile] = [at]
    return copies


def locate(rom: bytes, tiles: Sequence[bytes]) -> list[Origin | None]:
    """Tiles that follow one another here are likely to do so in the ROM."""
    copies = _copies(rom, {tile for tile in tiles if not is_plain(tile)} if rom else set())
    origins: list[Origin | None] = [None] * len(tiles)

    def fits(index: int, offset: int) -> bool:
        return 0 <= index < len(tiles) and offset >= 0 and rom.startswith(tiles[index], offset)

    def run(index: int, offset: int, step: int) -> int:
        size = len(tiles[index]) * step
        return next(
            (n for n in range(_NEIGHBOURS) if not fits(index + (n + 1) * step, offset + (n + 1) * size)), _NEIGHBOURS
        )

    for index, tile in enumerate(tiles):
        offsets = copies.get(tile, [])[:100]
        scores = [run(index, at, 1) + run(index, at, -1) for at in offsets] if offsets[1:] else [0]
        if offsets:
            origins[index] = Origin(offsets[scores.index(max(scores))], scores.count(max(scores)) - 1)
    for index, origin in enumerate(list(origins)):
        for step in (1, -1) if origin else ():
            assert origin
            for distance in range(step, (run(index, origin.offset, step) + 1) * step, step):
                if origins[index + distance]:
                    break
                origins[index + distance] = Origin(origin.offset + distance * len(tiles[index]), origin.others)
    return origins
