"""Systems that emulua knows nothing about, and cores that lack things, on the real emulators."""

import pytest

import emulua
from emulua.link.messages import Request
from tests.hosts import HOSTS


def counting_rom(suffix):
    """A program that only adds one to the first byte of work RAM, for ever."""
    size, places = {
        "pce": (0x2000, {0: "A9F8 5302 E600 80FC", 0x1FFE: "00E0"}),
        "sms": (0x8000, {0: "F3 2100C0 34 18FD"}),
        "ws": (0x10000, {0: "FA 31C0 8ED8 FE060000 EBFA", 0xFFF0: "EA000000F0 00 000000000000 0400"}),
    }[suffix]
    rom = bytearray(size)
    for offset, digits in places.items():
        rom[offset : offset + len(bytes.fromhex(digits))] = bytes.fromhex(digits)
    return rom


@pytest.mark.parametrize(("suffix", "system"), [("pce", "PcEngine"), ("sms", "Sms"), ("ws", "Ws")])
def test_mesens_other_systems(home, tmp_path, suffix, system):
    host = HOSTS["mesen-core"](home, tmp_path)
    host.rom = tmp_path / f"count.{suffix}"
    host.rom.write_bytes(counting_rom(suffix))
    with host, emulua.connect() as game:
        ram = f"{suffix}WorkRam"
        assert game.execute("mcp.hold() mcp.wait(5) return mcp.info().system").value == system
        assert ram in [region["name"] for region in game.execute("mcp.regions()").value]
        again = f"mcp.load_state() mcp.wait(3) return mcp.read(0, 'u8', '{ram}')"
        assert game.execute("mcp.save_state() " + again).value == game.execute(again).value
        assert game.execute("local s = mcp.search() mcp.step(5) return s:filter('changed').hits[1].offset").value == 0
        assert len(game.execute("mcp.screenshot()").pictures) == 1
        assert "disassembly is for the NES" in game.send(Request("mcp.disassemble(0)", "")).text


@pytest.mark.parametrize(
    ("rom", "health", "better"), [("quest.nes", 0xA2, "NesHawk"), ("quest.sfc", 0x7E00A2, "BSNES")]
)
def test_bizhawks_default_cores_name_one_that_has_hooks(home, tmp_path, rom, health, better):
    host = HOSTS["bizhawk-real"](home, tmp_path, rom)
    host.cores = (("NES", "quickerNES"), ("SNES", "Snes9x"))
    with host, emulua.connect() as game:
        play = f"mcp.hold() mcp.wait(30) mcp.save_state() mcp.press('Start') mcp.press('A') return mcp.read({health})"
        assert game.execute(play).value == 93
        for save, start in (("keep", True), ("restore", False)):
            load = f"mcp.load_state{{save = '{save}'}} return mcp.read({health}), mcp.bytes(0, 2, 'sram') == 'TQ'"
            assert game.execute(load).values == (100, start)
        for code in (f"mcp.who_writes({health})", f"event.on_bus_write(print, {health})"):
            assert f"{better} has" in game.send(Request(code, "")).text
        assert game.execute("#mcp.callbacks(), mcp.info().core").values[0] == 0
        assert game.client.choose(None).rom_path == str(host.rom)


@pytest.mark.parametrize("name", ["mesen-core", "bizhawk-real"])
def test_a_write_to_the_graphics_rom_is_a_patch(home, tmp_path, name):
    host = HOSTS[name](home, tmp_path, "quest.nes")
    program = host.rom.read_bytes()
    host.rom.write_bytes(program[:5] + b"\1" + program[6:] + bytes(0x2000))
    with host, emulua.connect() as game:
        game.execute("mcp.write(0x50, 255, nil, 'chr') mcp.export_patch('chr')")
        assert (home.work / "chr.ips").read_bytes() == b"PATCH" + (len(program) + 0x50).to_bytes(3) + b"\0\1\xffEOF"
        assert game.execute("mcp.unpatch('all') return mcp.read(0x50, nil, 'chr')").value == 0
        game.execute("mcp.patch(0x60, 7, 'chr') mcp.reset()")
        assert game.execute("mcp.read(0x60, nil, 'chr'), mcp.unpatch()").values == (7, 0)


@pytest.mark.parametrize("name", ["mgba", "mgba-window", "mgba-0.11", "mesen-core", "bizhawk-real"])
def test_the_game_boy_colors_banks(home, tmp_path, name):
    host = HOSTS[name](home, tmp_path)
    rom = bytearray(host.rom.read_bytes())
    rom[0x143], rom[0x14D] = 0xC0, (rom[0x14D] - 0xC0) % 256
    host.rom = host.rom.with_suffix(".gbc")
    host.rom.write_bytes(rom)
    with host, emulua.connect() as game:
        game.execute("mcp.hold() mcp.wait_until(function() return mcp.read(0xC0A4, 'u16') == 1000 end)")
        game.execute("mcp.write(0x1FFF, {11, 22}, nil, 'wram') mcp.write(0x7123, 7654321, 'u32', 'wram')")
        game.execute("mcp.write(0x3FFF, 33, nil, 'vram')")
        reads = "mcp.read(0xDFFF), mcp.bytes(0x1FFF, 2, 'wram'), mcp.bytes(0, nil, 'vram'):byte(0x4000)"
        assert game.execute(reads).values == (11, bytes([11, 22]), 33)
        hits = game.execute("mcp.search{value = 7654321, type = 'u32'}.hits").value
        assert hits == [{"address": 0xD123, "bank": 7, "region": "wram", "offset": 0x7123, "value": 7654321}]
