"""Pictures keep their colours."""

import random
from io import BytesIO

from PIL import Image, ImageSequence

from emulua import pictures
from emulua.services import gif


def noise(seed, size=(48, 32)):
    chance = random.Random(seed)
    colours = [tuple(chance.randrange(8) * 8 for _ in "rgb") for _ in range(200)]
    picture, file = Image.new("RGB", size), BytesIO()
    picture.putdata([chance.choice(colours) for _ in range(size[0] * size[1])])
    picture.save(file, "PNG")
    return file.getvalue()


def test_an_enlarged_screenshot_has_the_same_colours():
    shown = pictures.read(pictures.readable(noise(1))).resize((48, 32), Image.Resampling.NEAREST)
    assert shown.tobytes() == pictures.read(noise(1)).tobytes()


def test_a_gif_made_in_parts_has_each_picture_whole():
    first, second, third, wide = noise(1), noise(2), noise(3), noise(4, (96, 32))
    data = gif.blocks([(first, 3), (second, 4)], ends=False)
    data += gif.blocks([(second, 2), (third, 500), (wide, 2)], ends=True, first=first, previous=second)
    with Image.open(BytesIO(data)) as read:
        frames = [(frame.convert("RGB").tobytes(), frame.info["duration"]) for frame in ImageSequence.Iterator(read)]
        assert (read.size, read.info["loop"]) == ((48, 32), 0)
    whole = [pictures.read(each).tobytes() for each in (first, second, second, third)]
    assert frames[:4] == list(zip(whole, (30, 40, 20, 5000), strict=True))
    assert len(frames) == 5
