"""What `sprites`, `tilemap`, `palette` and `what_draws` tell is what each emulator draws."""

import random
import re
from contextlib import contextmanager
from io import BytesIO

import pytest
from PIL import Image

from tests import roms, scenes
from tests.hosts import HOSTS, RUNNERS
from tests.hosts.side import ALL_HOSTS
from tests.rigs import rig_on


def on(names, cases):
    return [
        pytest.param(name, case, marks=pytest.mark.xdist_group(f"rig-{name}"), id=f"{name}-{case}")
        for name in names
        for case in cases
        for system in [case if isinstance(case, str) else case[0]]
        if system.replace("gbc", "gb") in ALL_HOSTS[name].systems and not (system == "gbc" and "standin" in name)
    ]


@contextmanager
def showing(name, folder, system, scene):
    with rig_on(name, folder, scene.rom, system=system) as rig:
        ready = f"function() return mcp.read({scenes.READY[system]}) == 100 end"
        rig.run(f"mcp.hold() assert(mcp.wait_until({ready}, 600)) mcp.wait(12)", timeout_ms=60_000)
        yield rig


def picture_of(result):
    return Image.open(BytesIO(result.pictures[0])).convert("RGB")


def pixel(system, tiles, depth, offset, x, y):
    if system == "gba":
        return tiles[offset + (y * 8 + x) * depth // 8] >> x % 2 * 4 * (depth == 4) & (1 << depth) - 1
    planes = (y + 8 * plane if system == "nes" else plane // 2 * 16 + y * 2 + plane % 2 for plane in range(depth))
    return sum((tiles[(offset + at) % len(tiles)] >> 7 - x & 1) << plane for plane, at in enumerate(planes))


GATHER = """
    local maps, sprites, palettes = {}, mcp.sprites(), mcp.palette()
    for index, name in ipairs(mcp.tilemap().layers) do maps[index] = mcp.tilemap(name) end
    return maps, sprites, palettes, mcp.bytes(0, nil, mcp.info().system == "NES" and "chr" or "vram")"""


def rebuilt(system, size, maps, sprites, palettes, tiles):
    """Paints from back to front, with nothing of emulua's but the replies."""
    colors, (width, height), dots = [color for row in palettes for color in row["colors"]], size, []
    for layer in maps:
        for y in range(height):
            for x in range(width):
                row, down = divmod((y + layer["y"]) % (8 * len(layer["offsets"])), 8)
                column, across = divmod((x + layer["x"]) % (8 * layer["columns"]), 8)
                offset, flip, first, rank = (
                    layer[key][row][column] for key in ("offsets", "flips", "first_colors", "ranks")
                )
                number = pixel(system, tiles, layer["depth"], offset, across ^ 7 * (flip & 1), down ^ 7 * (flip >> 1))
                if number or system in ("gb", "gbc"):
                    dots.append((rank if number else 0, x, y, first + number))
    for sprite in sprites:
        flip = sprite.get("flip", "")
        for y in range(sprite["height"]):
            for x in range(sprite["width"]):
                u, v = sprite["width"] - 1 - x if "x" in flip else x, sprite["height"] - 1 - y if "y" in flip else y
                offset = sprite["offsets"][v // 8 * sprite["width"] // 8 + u // 8]
                if number := pixel(system, tiles, sprite["depth"], offset, u % 8, v % 8):
                    dots.append((sprite["rank"], sprite["x"] + x, sprite["y"] + y, sprite["first_color"] + number))
    picture = Image.new("RGB", size, tuple(colors[0].to_bytes(3)))
    for _, x, y, color in sorted(dots):
        if 0 <= x < width and 0 <= y < height:
            picture.putpixel((x, y), tuple(colors[color].to_bytes(3)))
    return picture


@pytest.mark.parametrize(("name", "system"), on(ALL_HOSTS, scenes.PLAIN))
def test_a_screen_rebuilt_from_the_replies_is_the_screenshot(name, system, tmp_path):
    scene = scenes.PLAIN[system]()
    with showing(name, tmp_path, system, scene) as rig:
        shot = picture_of(rig.run("mcp.screenshot()"))
        if name == "retroarch" and system != "gba":
            assert "hides the" in rig.attempt("mcp.sprites()").text
            assert rig.run("mcp.tiles('rom:0x1000', 16)").pictures
            return
        maps, sprites, palettes, tiles = rig.run(GATHER).values
        assert len(sprites) >= 20
        made = rebuilt(system, shot.size, maps, sprites, palettes, tiles)
        # Mesen's picture of the SNES has black lines above and below.
        box = (0, 7, 256, 231) if shot.height == 239 else None
        assert made.crop(box).tobytes() == shot.crop(box).tobytes()
        rom, found = scene.rom[16 * (system == "nes") :], 0
        for sprite in sprites[: 12 if name in ("retroarch", "bizhawk-real") else None]:
            middle = sprite["x"] + 4, sprite["y"] + 4
            hit = rig.run(f"return (mcp.what_draws({middle[0] % shot.width}, {middle[1] % shot.height}))").value
            offset = hit["offsets"][0]
            assert hit["rom_offset"] in scene.tiles
            assert rom[hit["rom_offset"] :][: 8 * hit["depth"]] == tiles[offset:][: 8 * hit["depth"]]
            assert hit.get("sprite", sprite["sprite"]) == sprite["sprite"]
            assert "guess" not in hit
            found += "sprite" in hit
        assert found
        runs = rig.run("local all = mcp.sprites() return (mcp.tiles{all[1], all[2]})").value
        assert sum(run["count"] for run in runs) == len(sprites[0]["offsets"] + sprites[1]["offsets"])
        assert runs[0]["rom_offset"] == sprites[0]["rom_offset"]


@pytest.mark.parametrize(("name", "case"), on(["mgba", "libretro", "mesen-core", "bizhawk-real"], scenes.CROWDED))
def test_every_pixel_of_a_crowded_screen_is_explained(name, case, tmp_path):
    with showing(name, tmp_path, case[0], scenes.CROWDED[case]()) as rig:
        notes = rig.run("select(2, mcp.tilemap())").values
        # Unlike the console and the other emulators, mGBA 0.10 does not always put the leftmost sprite in front.
        assert notes == () or ((name, case[0]) == ("mgba", "gb") and notes[0].startswith("1%"))
        assert rig.run("#mcp.sprites()").value > 20


@pytest.mark.parametrize(("name", "system"), on(["libretro", "mesen-core", "bizhawk-real"], ["sfc"]))
def test_mode_7_is_a_guess(name, system, tmp_path):
    with showing(name, tmp_path, system, scenes.snes(0x07, layers=0x01)) as rig:
        hit, note = rig.run("mcp.what_draws(100, 100)").values
        assert (hit["layer"], hit["guess"], "Mode 7" in note) == ("bg1", True, True)
        assert hit["tile"] == rig.run(f"mcp.read('{hit['entry']}')").value
        shown = picture_of(rig.run("mcp.screenshot{100, 100, 1, 1}")).getpixel((0, 0))
        color = int(hit["color"].partition(":")[2], 16) // 2
        assert rig.run(f"mcp.palette()[{color // 16 + 1}].colors[{color % 16 + 1}]").value == int.from_bytes(shown)


@pytest.mark.parametrize(("name", "system"), on(["mgba"], ["gba"]))
def test_rotation_is_a_guess(name, system, tmp_path):
    with showing(name, tmp_path, system, scenes.gba(0x0441)) as rig:
        assert "guess" not in rig.run("(mcp.what_draws(50, 50))").value
        hit, note = rig.run("mcp.write(0x4000022, 0x40, 'u16') mcp.wait(2) return mcp.what_draws(50, 50)").values
        assert (hit["guess"], "rotated" in note) == (True, True)


@pytest.mark.parametrize(("name", "system"), on([*HOSTS, "libretro"], ["gb"]))
def test_a_change_in_mid_frame_is_a_guess(name, system, tmp_path):
    scene = scenes.game_boy(control=0x91)
    split = "F044 FE48 20FA 3E05 E043 F044 FE8F 20FA 3E00 00 F044 FE00 20FA AF E043 18E2"
    scene.rom = scene.rom.replace(
        b"\xa2\xc0\x18\xfe" + scene.rom.partition(b"\xa2\xc0\x18\xfe")[2][:28], b"\xa2\xc0" + bytes.fromhex(split), 1
    )
    with showing(name, tmp_path, system, scene) as rig:
        assert "guess" not in rig.run("(mcp.what_draws(80, 120))").value
        hit, note = rig.run("mcp.what_draws(80, 20)").values
        assert (hit["guess"], "in mid-frame" in note) == (True, True)


@pytest.mark.parametrize(("name", "system"), on([*HOSTS, *RUNNERS, "libretro"], ["gbc"]))
def test_the_colors_are_a_region(name, system, tmp_path):
    scene = scenes.game_boy(True)
    with showing(name, tmp_path, system, scene) as rig:
        assert rig.run("mcp.bytes(0, nil, 'palette')").value == scene.rom[0x1100:0x1180]
        color = rig.run("mcp.what_draws(2, 2).color").value
        red, green, blue = picture_of(
            rig.run(f"mcp.write('{color}', 31, 'u16') mcp.wait(3) mcp.screenshot()")
        ).getpixel((2, 2))
        assert red > 150 > max(green, blue)
        assert rig.run("mcp.undo() return mcp.bytes(0, nil, 'palette')").value == scene.rom[0x1100:0x1180]


@pytest.mark.parametrize(("name", "system"), on(["mgba", "mesen-core"], ["gb"]))
def test_a_computed_tile_is_traced_to_its_routine(name, system, tmp_path):
    # At a store to $C000, it writes the complement of 16 bytes of the ROM over tile 0, in the next vblank.
    program = "F3 3E91 E040 3EE4 E047 3E64 EAA2C0 AF EA00C0 FA00C0 A7 28FA F044 FE90 20FA"
    program += " 210010 110080 2A 2F 12 13 CB63 28F8 AF EA0098 18FE"
    rom = bytearray(roms.game_boy(program))
    rom[0x1000:0x1010] = random.Random(1).randbytes(16)
    with showing(name, tmp_path, system, scenes.Scene(bytes(rom), range(0))) as rig:
        hit, note = rig.run("mcp.write(0xC000, 1) mcp.wait(5) return mcp.what_draws(1, 1)").values
        assert "rom_offset" not in hit
        assert (hit["written_by"]["code"], "written_by" in note) == ("ld [de], a", True)
        assert 'mcp.who_writes("vram:0x0"' in rig.run("mcp.release() return mcp.what_draws(1, 1)").values[1]


@pytest.mark.parametrize(("name", "system"), on(["mesen-core", "bizhawk-real"], ["nes"]))
def test_behind_a_register_the_note_has_the_calls_that_show_the_routine(name, system, tmp_path):
    # Once $10 is set, it counts from 1 to 16 into tile 0, between two frames, and shows that.
    program = "78 A900 8510 A964 85A2 A510 F0FC 2C0220 2C0220 10FB A200 8E0620 8E0620 E8 8E0720 E010 D0F8"
    program += " A900 8D0520 8D0520 8D0020 A90A 8D0120 D0FE"
    with showing(name, tmp_path, system, scenes.Scene(roms.nes(program), range(0))) as rig:
        blank = "mcp.write(0, ('\\0'):rep(2048), nil, 'vram')"
        hit, note = rig.run(f"{blank} mcp.write(0x10, 1) mcp.wait(6) return mcp.what_draws(20, 20)").values
        assert ("rom_offset" in hit, hit["place"]) == (False, "chr:0x0")
        rewind, watch = re.findall(r"mcp\.\w+\(.*?\)", note)[-2:]
        assert rig.run(f"{rewind} return {watch}[1].code").value == "stx PPUDATA"
