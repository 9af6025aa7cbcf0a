"""Draws a scene, and holds that against the emulator's screenshot.

Emulators differ in their colours, so those are learnt from the screenshot. Where the two pictures still differ, the
registers or the memory were others while that part was drawn, or an effect is at work that a scene does not have.
"""

from dataclasses import dataclass

import numpy as np

from emulua import pictures
from emulua.services.graphics.scene import Layer, Scene, Sprite
from emulua.services.graphics.tiles import Array

# Two colours that are so far apart in a channel do not look the same on any emulator.
_DISTINCT = 80
_NEAR = 4


@dataclass(frozen=True)
class View:
    """Emulators crop the screen, put a border round it, or enlarge it. Users' coordinates are the screenshot's."""

    scale_x: int
    scale_y: int
    left: int
    top: int

    @staticmethod
    def of(scene: Scene, width: int, height: int) -> View:
        # A border is never as wide as the screen, and a crop takes no eighth of it.
        across, down = max(width * 8 // (scene.width * 7), 1), max(height * 8 // (scene.height * 7), 1)
        return View(across, down, int((scene.width - width // across) / 2), int((scene.height - height // down) / 2))

    def to_user(self, x: int, y: int) -> tuple[int, int]:
        return (x - self.left) * self.scale_x, (y - self.top) * self.scale_y

    def from_user(self, x: int, y: int) -> tuple[int, int]:
        return x // self.scale_x + self.left, y // self.scale_y + self.top


class Screen:
    def __init__(self, scene: Scene, screenshot: bytes | None) -> None:
        self.scene, shape = scene, (scene.height, scene.width)
        self.parts: list[Layer | Sprite] = [*scene.layers, *scene.sprites]
        self._ys, self._xs = np.indices(shape, np.int32)
        #: For each pixel, its colour, and the index of the part that shows, or -1.
        self.colors, self.owners, ranks = np.zeros(shape, np.int32), np.full(shape, -1), np.full(shape, -1)
        for index, layer in enumerate(scene.layers):
            us, vs, inside = layer.at(self._xs, self._ys)
            colors, opaque, own = (array[vs, us] for array in layer.content.pixels)
            own = np.where(opaque, own, 0 if layer.solid else -1)
            shows = inside & (own > ranks) & scene.masks.get(layer.name, True)
            self.colors[shows], self.owners[shows], ranks[shows] = colors[shows], index, own[shows]
        self._draw_sprites(ranks)
        #: The RGB of each of the scene's colours; where the screenshot differs; and how large that is.
        self.rgb, self.differs = scene.rgb(scene.values).astype(np.uint8), np.zeros(shape, bool)
        self.picture = self.rgb[self.colors]
        self.size, self.view = (scene.width, scene.height), View(1, 1, 0, 0)
        if screenshot:
            self._compare(np.asarray(pictures.read(screenshot)))

    def _draw_sprites(self, behind: Array) -> None:
        scene, shape = self.scene, behind.shape
        counts, lines = np.zeros(scene.height, int), {}
        for sprite in sorted(scene.sprites, key=lambda sprite: sprite.number):
            counts[max(sprite.y, 0) : max(sprite.y + sprite.height, 0)] += 1
            lines[sprite.number] = (counts <= scene.sprites_in_a_line)[:, None]
        colors, owners, ranks = np.zeros(shape, np.int32), np.full(shape, -1), np.full(shape, -1)
        for index, sprite in enumerate(scene.sprites, len(scene.layers)):
            rows = slice(max(sprite.y, 0), max(sprite.y + sprite.height, 0))
            box = rows, slice(max(sprite.x, 0), max(sprite.x + sprite.width, 0))
            if not ranks[box].size:
                continue
            us, vs, inside = sprite.at(self._xs[box], self._ys[box])
            own_colors, opaque, rank = (array[vs, us] for array in sprite.content.pixels)
            taken = owners[box] >= 0
            ahead = inside & lines[sprite.number][rows] & (rank > ranks[box] if scene.sprites_by_rank else ~taken)
            drawn, ranked = ahead & opaque, ahead & (opaque | taken)
            colors[box][drawn], owners[box][drawn], ranks[box][ranked] = own_colors[drawn], index, rank[ranked]
        shows = (ranks > behind) & scene.masks.get("sprites", True)
        self.colors[shows], self.owners[shows] = colors[shows], owners[shows]

    def _compare(self, shot: Array) -> None:
        height, width = shot.shape[:2]
        self.size, self.picture, view = (width, height), shot, View.of(self.scene, width, height)
        xs, ys = (self._xs - view.left) * view.scale_x, (self._ys - view.top) * view.scale_y
        seen = (xs >= 0) & (xs < width) & (ys >= 0) & (ys < height)
        shown = shot[ys[seen], xs[seen]] @ np.array([1 << 16, 1 << 8, 1])
        values = self.scene.values[self.colors[seen]].astype(np.int64)
        pairs, counts = np.unique(values << 24 | shown, return_counts=True)
        pairs = pairs[np.argsort(-counts, kind="stable")]
        table, owners = np.full(self.scene.values.max() + 1, -1), dict[int, list[int]]()
        for pair, usual in zip(pairs.tolist(), self.scene.rgb(pairs >> 24).tolist(), strict=True):
            value, rgb = divmod(pair, 1 << 24)
            # A blank part of the screenshot would otherwise fit any pattern.
            if (
                table[value] < 0
                and max(abs(a - b) for a, b in zip(owners.get(rgb, usual), usual, strict=True)) < _DISTINCT
            ):
                table[value], owners[rgb] = rgb, owners.get(rgb, usual)
        learnt = table[self.scene.values]
        self.rgb[learnt >= 0] = learnt[learnt >= 0, None] >> np.array([16, 8, 0]) & 255
        self.differs[seen], self.view = table[values] != shown, view

    def differs_near(self, x: int, y: int) -> bool:
        return bool(self.differs[max(y - _NEAR, 0) : y + _NEAR + 1, max(x - _NEAR, 0) : x + _NEAR + 1].any())

    def differing_lines(self) -> str | None:
        lines = np.flatnonzero(self.differs.any(axis=1))
        if not len(lines):
            return None
        first, last = (self.view.to_user(0, int(line))[1] for line in lines[[0, -1]])
        return f"{np.ceil(self.differs.mean() * 100):.0f}% of the screenshot, between y = {first} and {last},"
