"""Labelled pictures, large enough for a model to read, and no larger."""

from collections.abc import Sequence
from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from emulua.services.graphics.tiles import Array

_PAPER, _INK, _MARK = (24, 24, 24), (255, 255, 255), (255, 0, 255)
_CHEQUERS = np.array([(84, 84, 104), (104, 104, 124)], np.uint8)
_LETTER, _LINE, _GAP = 6, 12, 6
# A narrower picture would be enlarged again.
_LEAST_WIDTH = 480


@cache
def _font() -> ImageFont.ImageFont:
    """The bitmap one, whose pixels are the same with every FreeType."""
    return ImageFont.load_default_imagefont()


def _write(image: Image.Image, x: int, y: int, text: str) -> None:
    draw = ImageDraw.Draw(image)
    draw.rectangle((x, y + 1, x + _LETTER * len(text) - 1, y + _LINE - 3), _PAPER)
    draw.text((x, y - 1), text, _INK, _font())


def enlarged(rgb: Array, scale: int, opaque: Array | None = None) -> Image.Image:
    if opaque is not None:
        rgb = np.where(opaque[..., None], rgb, _CHEQUERS[(np.indices(opaque.shape) // 4).sum(axis=0) % 2])
    return Image.fromarray(rgb).resize((rgb.shape[1] * scale, rgb.shape[0] * scale), Image.Resampling.NEAREST)


def mark(image: Image.Image, box: tuple[int, int, int, int], scale: int, label: str = "") -> None:
    """The box is an x, a y, a width and a height."""
    x, y, width, height = (value * scale for value in box)
    ImageDraw.Draw(image).rectangle((x, y, x + width - 1, y + height - 1), outline=_MARK)
    if label:
        _write(image, max(x, 0), max(y, 0), label)


def ruled(image: Image.Image, step: int, columns: Sequence[str], rows: Sequence[str]) -> Image.Image:
    """With a label for every `step` pixels across and down."""
    left = _LETTER * max(map(len, rows)) + 2
    sheet = Image.new("RGB", (image.width + left, image.height + _LINE), _PAPER)
    sheet.paste(image, (left, _LINE))
    for index, label in enumerate(columns):
        _write(sheet, left + index * step, 0, label)
    for index, label in enumerate(rows):
        _write(sheet, 0, _LINE + index * step, label)
    return sheet


def shelved(items: Sequence[tuple[str, Image.Image]], least_width: int = 0) -> bytes:
    """A PNG of them all in rows, each under its caption."""
    places, x, y, bottom, right = [], 0, 0, 1, max(least_width, _LEAST_WIDTH)
    for caption, image in items:
        width = max(image.width, _LETTER * len(caption))
        if x and x + width > right:
            x, y = 0, bottom + _GAP
        places.append((x, y))
        x, right, bottom = x + width + _GAP, max(right, x + width), max(bottom, y + _LINE + image.height)
    sheet, file = Image.new("RGB", (right, bottom), _PAPER), BytesIO()
    for (caption, image), (x, y) in zip(items, places, strict=True):
        _write(sheet, x, y, caption)
        sheet.paste(image, (x, y + _LINE))
    sheet.save(file, "PNG", compress_level=1)
    return file.getvalue()
