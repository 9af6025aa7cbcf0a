"""Screenshots: into one format, up to a size that a model can read, and compared."""

import hashlib
from io import BytesIO

from PIL import Image

from emulua.errors import EmuluaError

# Eight-pixel letters read well from twice their size; clients fail on pictures over 2,000 pixels.
_READABLE_WIDTH, _LONGEST_SIDE = 480, 2000
_MOST_PIXELS = 4096 * 4096


def read(data: bytes) -> Image.Image:
    try:
        picture = Image.open(BytesIO(data), formats=["PNG", "BMP"])
        if picture.width * picture.height > _MOST_PIXELS:
            raise EmuluaError(f"a picture of {picture.width}x{picture.height} pixels is too large")
        return picture.convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise EmuluaError("a picture is damaged") from error


def _png(picture: Image.Image) -> bytes:
    file = BytesIO()
    picture.save(file, "PNG", compress_level=3)
    return file.getvalue()


def as_png(data: bytes) -> bytes:
    """The same pixels give the same bytes, whichever emulator took them."""
    return _png(read(data))


def cropped(picture: bytes, x: int, y: int, width: int, height: int) -> bytes:
    """What lies past the picture's edges is left out."""
    whole = read(picture)
    box = max(x, 0), max(y, 0), min(x + width, whole.width), min(y + height, whole.height)
    if box[0] >= box[2] or box[1] >= box[3]:
        raise EmuluaError(f"that part is outside the screen, which has {whole.width}x{whole.height} pixels")
    return _png(whole.crop(box))


def indexed(picture: Image.Image) -> Image.Image:
    """With a palette, which is exact for up to 256 colours. Pillow's default method would merge near ones."""
    colours = picture.getcolors(256)
    return picture.quantize(len(colours) if colours else 256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)


def readable(png: bytes) -> bytes:
    picture = read(png)
    if picture.getcolors(256):  # With a palette, a large picture is encoded several times as fast.
        picture = indexed(picture)
    scale = min(-(-_READABLE_WIDTH // picture.width), max(256 // max(picture.size), 4))
    picture = picture.resize((picture.width * scale, picture.height * scale), Image.Resampling.NEAREST)
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return _png(picture)


def fingerprint(png: bytes) -> str:
    """Depends on the pixels alone, and not on how a library compresses them."""
    picture = read(png)
    return hashlib.sha256(b"%dx%d" % picture.size + picture.tobytes()).hexdigest()[:32]
