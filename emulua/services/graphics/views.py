"""The services behind `sprites`, `tilemap`, `palette` and `what_draws`. Each gives its value, and maybe a note and a
picture."""

from itertools import groupby
from typing import Any

import numpy as np

from emulua.services import consoles
from emulua.services.graphics import origins, sheets
from emulua.services.graphics.origins import Origin
from emulua.services.graphics.scene import Bitmap, Cells, Layer, Scene, Sprite, Video
from emulua.services.graphics.screen import Screen

type Answer = dict[str, Any]

_FLIPS = (None, "x", "y", "xy")
_CONTEXT = 8
_UNLIKE = "is not what video memory now gives: the game changes it in mid-frame or since, or uses an effect"
_MAP_TEXT = 1200


def screen_of(video: Video) -> Screen:
    scene: Scene = consoles.part(video.system, "video").scene(video)
    return Screen(scene, video.screenshot)


def _cell(scene: Scene, cells: Cells, row: int, column: int) -> Answer:
    at = row, column
    return {
        "tile": int(cells.tiles[at]),
        "palette": int(cells.palettes[at]),
        "first_color": int(cells.first_colors[at]),
        "rank": int(cells.ranks[at]),
        "place": f"{scene.tile_region}:0x{cells.offsets[at]:X}",
        "offsets": [int(cells.offsets[at])],
        "depth": cells.format.depth,
        "stride": cells.format.stride if cells.format.stride > 1 else None,
    }


def _origin(origin: Origin | None) -> Answer:
    return {"rom_offset": origin.offset, "other_copies": origin.others or None} if origin else {}


def sprites(video: Video, rom: bytes = b"") -> Answer:
    screen = screen_of(video)
    scene, view, rows, items = screen.scene, screen.view, [], []
    there = (
        sprite
        for sprite in sorted(scene.sprites, key=lambda sprite: sprite.number)
        if -sprite.width < sprite.x < scene.width and -sprite.height < sprite.y < scene.height
    )
    shown = [sprite for sprite in there if sprite.content.pixels.opaque.any()]
    tiles = [tile for sprite in shown for tile in sprite.content.bytes_at(sprite.content.offsets)]
    found, scale = iter(origins.locate(rom, tiles)), max(3 // view.scale_x, 1)
    marked = sheets.enlarged(screen.picture, scale)
    for sprite in shown:
        cells, (x, y) = sprite.content, view.to_user(sprite.x, sprite.y)
        box = {"x": x, "y": y, "width": sprite.width * view.scale_x, "height": sprite.height * view.scale_y}
        row = {"sprite": sprite.number, "flip": _FLIPS[sprite.flips], "rotated": bool(sprite.project) or None} | box
        row |= _cell(scene, cells, 0, 0) | _origin(next(filter(None, [next(found) for _ in cells.offsets.flat]), None))
        row |= {"offsets": cells.offsets.ravel().tolist(), "columns": cells.offsets.shape[1]}
        rows.append(row)
        sheets.mark(marked, (x, y, box["width"], box["height"]), scale, str(sprite.number))
        zoom = 3 if cells.offsets.size <= 4 else 2 if cells.offsets.size <= 16 else 1
        items.append((str(sprite.number), sheets.enlarged(screen.rgb[cells.pixels.colors], zoom, cells.pixels.opaque)))
    note = None if rows else "no sprite is on the screen now; mcp.what_draws(x, y) tells what is"
    if any(screen.differs[screen.owners >= len(scene.layers)]):
        note = f"{screen.differing_lines()} {_UNLIKE}"
    return {"value": rows, "note": note, "picture": sheets.shelved([("screen", marked), *items])}


def _layer(scene: Scene, name: str | int | None) -> Layer:
    names = [layer.name for layer in scene.layers]
    wanted = str(name).strip().lower().replace(" ", "")
    aliases = {wanted, f"bg{wanted}", {"0": "background", "bg": "background", "1": "window"}.get(wanted)}
    for layer in scene.layers:
        if name is None or layer.name in aliases:
            return layer
    raise ValueError(f"the layers that are on now: {', '.join(names)}" if names else "no layer is on now")


def _rows_as_text(tiles: Any, rows: list[int], columns: list[int]) -> dict[int, str]:
    """By row, from 1, those that are on the screen and not all one tile."""
    texts, size = {}, 0
    for row in rows:
        runs = [(tile, len(list(same))) for tile, same in groupby(tiles[row, columns].tolist())]
        if len(runs) > 1:
            text = " ".join(f"{tile:02X}" + f"*{count}" * (count > 1) for tile, count in runs)
            size += len(text)
            texts[row + 1] = text if size <= _MAP_TEXT else "and so on: map[row][column] has each"
            if size > _MAP_TEXT:
                break
    return texts


def tilemap(video: Video, layer: str | int | None = None) -> Answer:
    screen = screen_of(video)
    scene = screen.scene
    found = _layer(scene, layer)
    content, (height, width) = found.content, found.content.pixels.colors.shape
    x, y = (found.x + screen.view.left) % width, (found.y + screen.view.top) % height
    value: Answer = {"layer": found.name, "layers": [each.name for each in scene.layers], "x": x, "y": y}
    across, down = screen.size[0] // screen.view.scale_x, screen.size[1] // screen.view.scale_y
    scale = 2 if max(width, height) <= 256 else 1
    opaque = None if found.solid else content.pixels.opaque
    image = sheets.enlarged(screen.rgb[content.pixels.colors], scale, opaque)
    if isinstance(content, Bitmap):
        value |= {"bitmap": f"vram:0x{content.offset:X}", "width": width, "height": height}
        value["depth"] = content.pixel_bytes * 8
    else:
        value |= {"columns": width // 8, "depth": content.format.depth, "map": f"vram:0x{content.entries[0, 0]:X}"}
        grids = ("tiles", "offsets", "palettes", "first_colors", "flips", "ranks", "entries")
        value["cells"] = {name: getattr(content, name).tolist() for name in grids}
        us, vs, inside = found.at(*np.indices((scene.height, scene.width))[::-1])
        rows, columns = (list(dict.fromkeys((pixels[inside] // 8).tolist())) for pixels in (vs, us))
        value |= {"first_column": columns[0] + 1, "rows": _rows_as_text(content.tiles, rows, columns)} if rows else {}
        labels = [[str(at + 1) for at in range(0, size // 8, 4)] for size in (width, height)]
        for left in () if found.project else (x, x - width):
            for top in (y, y - height):
                sheets.mark(image, (left, top, across, down), scale)
        image = sheets.ruled(image, 32 * scale, *labels)
    note = found.doubt or ((lines := screen.differing_lines()) and f"{lines} {_UNLIKE}")
    return {"value": value, "note": note, "picture": sheets.shelved([(found.name, image)])}


def palette(video: Video) -> Answer:
    screen = screen_of(video)
    scene, used, rows, items = screen.scene, set(np.unique(screen.colors).tolist()), [], []
    for of, number, first, size in scene.palettes:
        span = slice(first, first + size)
        values = scene.values[span] & (-1 if scene.color_bytes else 3)
        rows.append(
            {
                "of": of,
                "palette": number,
                "place": scene.color_bytes and f"palette:0x{first * scene.color_bytes:X}",
                "values": " ".join(f"{value:0{2 * (scene.color_bytes or 0)}X}" for value in values),
                "colors": (screen.rgb[span] @ np.array([1 << 16, 1 << 8, 1])).tolist(),
                "on_screen": not used.isdisjoint(range(first, first + size)),
            }
        )
        items.append((f"{of} {number}", sheets.enlarged(screen.rgb[None, span], 26 if size <= 4 else 14)))
    return {"value": rows, "picture": sheets.shelved(items)}


def _part_at(screen: Screen, x: int, y: int) -> tuple[Layer | Sprite | None, int, int]:
    """What shows there, or else the layer that the backdrop shows through."""
    owner = screen.owners[y, x]
    for part in [screen.parts[owner]] if owner >= 0 else screen.scene.layers:
        us, vs, inside = part.at(np.array([x]), np.array([y]))
        if inside[0]:
            return part, int(us[0]), int(vs[0])
    return None, 0, 0


def what_draws(video: Video, x: int, y: int, rom: bytes = b"") -> Answer:
    screen = screen_of(video)
    scene, (width, height) = screen.scene, screen.size
    if not (x < width and y < height):
        raise ValueError(f"the screen has {width}x{height} pixels, and a reply shows it enlarged; {x}, {y} is outside")
    x, y = screen.view.from_user(x, y)
    if not (0 <= x < scene.width and 0 <= y < scene.height):
        return {"value": {"layer": "border"}}
    part, u, v = _part_at(screen, x, y)
    color = int(screen.colors[y, x])
    hit: Answer = {"sprite": part.number} if isinstance(part, Sprite) else {"layer": part.name if part else "backdrop"}
    hit["backdrop"] = bool(part and screen.owners[y, x] < 0) or None
    if scene.color_bytes and color < sum(row.size for row in scene.palettes):
        hit["color"] = f"palette:0x{color * scene.color_bytes:X}"
    data = b""
    if part and isinstance(cells := part.content, Cells):
        hit |= _cell(scene, cells, v // 8, u // 8)
        hit["entry"] = f"{'oam' if isinstance(part, Sprite) else 'vram'}:0x{cells.entries[v // 8, u // 8]:X}"
        offset, size = hit["offsets"][0], cells.format.size * cells.format.stride
        around = cells.bytes_at(offset + np.arange(-_CONTEXT, _CONTEXT + 1) * size)
        hit, data = hit | _origin(origins.locate(rom, around)[_CONTEXT]), around[_CONTEXT]
    elif part and isinstance(bitmap := part.content, Bitmap):
        line = bitmap.pixels.colors.shape[1] * bitmap.pixel_bytes
        start = bitmap.offset + v * line
        data = video.memory("vram")[start : start + line]
        (origin,) = origins.locate(rom, [data])
        hit["place"] = f"vram:0x{start + u * bitmap.pixel_bytes:X}"
        hit |= _origin(origin and origin._replace(offset=origin.offset + u * bitmap.pixel_bytes))
    doubt = (part and part.doubt) or (screen.differs_near(x, y) and f"the screenshot there {_UNLIKE}") or None
    return {"value": hit | {"guess": bool(doubt) or None}, "note": doubt, "plain": origins.is_plain(data)}
