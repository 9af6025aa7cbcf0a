"""The service behind `tiles`: any bytes as tiles, and where in the ROM they lie."""

from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel

from emulua.services import consoles
from emulua.services.graphics import origins, sheets, views
from emulua.services.graphics.origins import Origin
from emulua.services.graphics.scene import Cells, Video
from emulua.services.graphics.screen import Screen
from emulua.services.graphics.tiles import Array, Format, as_array, side_by_side

_MOST_RUNS, _TALLEST, _WIDEST = 30, 32, 640


class Group(BaseModel):
    """Tiles that are shown together."""

    region: str
    offsets: list[int]
    data: bytes
    depth: int
    columns: int
    #: Above 1, the data has just the tile's own bytes, and each is a pixel.
    stride: int = 1
    first_color: int | None = None
    caption: str = ""
    #: For a sprite: its x and y, and how it is flipped.
    spot: tuple[int, int, str] | None = None
    #: Where the region begins in the ROM, if it is a part of that.
    in_rom: int | None = None

    def tiles(self) -> list[bytes]:
        return [self.data[at : at + 8 * self.depth] for at in range(0, len(self.data), 8 * self.depth)]


def _colors_on_screen(screen: Screen, depth: int) -> dict[bytes, int]:
    """The first colour with which the scene draws each tile."""
    found: dict[bytes, int] = {}
    for part in screen.parts:
        if isinstance(cells := part.content, Cells) and cells.format.depth == depth:
            offsets, firsts = np.unique(cells.offsets, return_index=True)
            found.update(zip(cells.bytes_at(offsets), cells.first_colors.ravel()[firsts].tolist(), strict=True))
    return found


def _first_color(screen: Screen, depth: int, of: str, number: int) -> int:
    rows = [row for row in screen.scene.palettes if row.of == of]
    count = max(sum(row.size for row in rows) >> depth, 1) if 1 << depth > 2 else len(rows)
    if number >= count:
        raise ValueError(f"the {of} palettes for {depth} bits a pixel are 0 to {count - 1}, not {number}")
    return rows[0].first + (number << depth if depth > 1 else number * rows[0].size)


def _paint(group: Group, form: Format, screen: Screen | None) -> Array:
    numbers = form.decode(as_array(group.data).reshape(-1, form.size)).astype(np.int32)
    rgb = np.repeat((numbers * 255 // ((1 << form.depth) - 1)).astype(np.uint8)[..., None], 3, axis=3)
    if screen:
        known = _colors_on_screen(screen, form.depth) if group.first_color is None else {}
        unknown = -1 if group.first_color is None else group.first_color
        firsts = np.array([known.get(tile, unknown) if any(tile) else unknown for tile in group.tiles()])
        colored = firsts >= 0
        rgb[colored] = screen.rgb.take(numbers[colored] + firsts[colored, None, None], axis=0, mode="wrap")
    rgb = np.pad(rgb, ((0, -len(rgb) % group.columns), (0, 0), (0, 0), (0, 0)))
    return np.stack([side_by_side(rgb[..., channel], group.columns) for channel in range(3)], axis=2)


def _pictures(group: Group, rgb: Array) -> list[tuple[str, Image.Image]]:
    if group.caption:
        return [(group.caption, sheets.enlarged(rgb, 6 if max(rgb.shape) <= 32 else 3))]
    scale, items = max(min(384 // rgb.shape[1], 8), 2) if len(group.offsets) <= 512 else 2, []
    starts = [f"{offset:X}" for offset in group.offsets[:: group.columns]]
    for top in range(0, len(starts), _TALLEST):
        image = sheets.enlarged(rgb[top * 8 : (top + _TALLEST) * 8], scale)
        columns = [f"{column:X}" for column in range(group.columns)]
        items.append((group.region, sheets.ruled(image, 8 * scale, columns, starts[top : top + _TALLEST])))
    return items


def _together(groups: list[Group], painted: list[Array], formats: dict[int, Format]) -> list[tuple[str, Image.Image]]:
    """Sprites, as they stand beside each other on the screen."""
    spots = [group.spot for group in groups if group.spot]
    if len(spots) < max(len(groups), 2):
        return []
    left, top = (min(int(spot[axis]) for spot in spots) for axis in (0, 1))
    whole = Image.new("RGBA", (_WIDEST, _WIDEST))
    for group, rgb, (x, y, flip) in reversed(list(zip(groups, painted, spots, strict=True))):
        form = formats[group.depth]
        opaque = side_by_side(form.decode(as_array(group.data).reshape(-1, form.size)), group.columns) > 0
        rgba = np.dstack([rgb, opaque * np.uint8(255)])[:: -1 if "y" in flip else 1, :: -1 if "x" in flip else 1]
        whole.alpha_composite(Image.fromarray(rgba), (x - left, y - top))
    pixels = np.asarray(whole.crop(whole.getbbox() or (0, 0, 8, 8)))
    scale = min(max(256 // max(pixels.shape), 1), 6)
    return [("together", sheets.enlarged(pixels[..., :3], scale, pixels[..., 3] > 0))]


def _add_runs(runs: list[dict[str, Any]], group: Group, found: list[Origin | None]) -> None:
    size = 8 * group.depth
    if group.in_rom is not None:
        found = [Origin(group.in_rom + offset) for offset in group.offsets]
    for offset, origin in zip(group.offsets, found, strict=True):
        last, at = runs[-1] if runs and runs[-1]["depth"] == group.depth else None, origin and origin.offset
        length = last["count"] * size if last else 0
        if last and last["offset"] + length == offset and last["rom_offset"] == (None if at is None else at - length):
            last["count"] += 1
        else:
            runs.append({"region": group.region, "offset": offset, "count": 1, "rom_offset": at, "depth": group.depth})


def tiles(
    system: str,
    groups: list[Group],
    video: Video | None = None,
    palette: tuple[str, int] | None = None,
    rom: bytes = b"",
) -> dict[str, Any]:
    formats: dict[int, Format] = consoles.part(system, "video").FORMATS
    screen, painted, runs = views.screen_of(video) if video else None, [], list[dict[str, Any]]()
    found = iter(origins.locate(rom, [tile for group in groups for tile in group.tiles()]))
    for group in groups:
        if group.depth not in formats:
            raise ValueError(f"the {system}'s tiles have a depth of {' or '.join(map(str, formats))}")
        if palette and screen:
            group.first_color = _first_color(screen, group.depth, *palette)
        painted.append(_paint(group, formats[group.depth] if group.stride == 1 else Format(8), screen))
        _add_runs(runs, group, [next(found) for _ in group.offsets])
    items = _together(groups, painted, formats)
    items += [item for group, rgb in zip(groups, painted, strict=True) for item in _pictures(group, rgb)]
    note, width = None, 0 if groups[0].caption else sum(image.width + 8 for _, image in items[:4])
    if len(runs) > _MOST_RUNS:
        longest = sorted(runs, key=lambda run: (run["rom_offset"] is None, -run["count"]))[:_MOST_RUNS]
        note = f"{len(runs) - _MOST_RUNS} shorter runs are left out; ask for fewer tiles"
        runs = [run for run in runs if run in longest]
    return {"value": runs, "note": note, "picture": sheets.shelved(items, width)}
