"""Encodes a GIF a few frames at a time, so that no one holds a whole recording."""

from PIL import GifImagePlugin, Image, ImageChops

from emulua import pictures

_TRAILER = b";"


def blocks(
    frames: list[tuple[bytes, int]], ends: bool, first: bytes | None = None, previous: bytes | None = None
) -> bytes:
    """The next part of the file. Each frame is a picture, and for how many hundredths of a second it shows.
    `first` and `previous` are of the earlier parts, if there are any."""
    size = pictures.read(first or frames[0][0]).size

    def fitted(data: bytes) -> Image.Image:  # The SNES changes its resolution as it goes.
        return pictures.read(data).resize(size, Image.Resampling.NEAREST)

    before = fitted(previous) if previous else None
    parts = [] if before else GifImagePlugin.getheader(Image.new("P", size), info={"loop": 0})[0]
    for data, hundredths in frames:
        picture = fitted(data)
        box = (ImageChops.difference(picture, before).getbbox() or (0, 0, 1, 1)) if before else (0, 0, *size)
        changed = pictures.indexed(picture.crop(box))
        parts += GifImagePlugin.getdata(changed, box[:2], duration=hundredths * 10, include_color_table=True)
        before = picture
    return b"".join(parts) + _TRAILER * ends
