"""The consoles that have no game of the project's, and cores that lack things, on the real emulators."""

import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

import emulua
from emulua.link.messages import Request
from tests import roms
from tests.hosts import HOSTS, named_by, not_on_windows
from tests.rigs import Rig, rig_on


def counting_rom(suffix):
    """A program that only adds one to the first byte of work RAM, for ever."""
    size, places = {
        "pce": (0x2000, {0: "A9F8 5302 E600 80FC", 0x1FFE: "00E0"}),
        "sms": (0x8000, {0: "F3 2100C0 34 18FD"}),
        "gen": (0x20000, {0: "00FFFE00 00000200", 0x100: b"SEGA MEGA DRIVE ".hex(), 0x200: "523900FF0000 60F8"}),
        # It also copies the console's switches to $81, and draws no more than a vertical sync.
        "a26": (
            0x1000,
            {0: "E680 AD8202 8581 A902 8500 8502 8502 8502 4A 8500 A200 8502 CA D0FB 4C00F0", 0xFFC: "00F0"},
        ),
        "ws": (0x10000, {0: "FA 31C0 8ED8 FE060000 EBFA", 0xFFF0: "EA000000F0 00 000000000000 0400"}),
    }[suffix.replace("gg", "sms")]
    rom = bytearray(size)
    for offset, digits in places.items():
        rom[offset : offset + len(bytes.fromhex(digits))] = bytes.fromhex(digits)
    return rom


@contextmanager
def counting(home, folder, name, suffix, **cores):
    host = HOSTS[name](home, folder)
    host.rom, host.cores = folder / f"count.{suffix}", cores.items()
    host.rom.write_bytes(counting_rom(suffix))
    with host, emulua.connect() as game:
        game.execute("mcp.hold() mcp.wait(10)")
        yield Rig(home, game, host)


@pytest.mark.parametrize(
    ("name", "suffix", "core", "counter", "adding", "nothing"),
    [
        ("mesen-core", "sms", None, 0xC000, 4, "00"),
        ("mesen-core", "gg", None, 0xC000, 4, "00"),
        ("mesen-core", "pce", None, 0x2000, 0xE004, "EAEA"),
        ("bizhawk-real", "sms", "Genplus-gx", 0xC000, 4, "00"),
        ("bizhawk-real", "gg", "SMSHawk", 0xC000, 4, "00"),
        ("bizhawk-real", "pce", "PCEHawk", 0x2000, 0xE004, "EAEA"),
        ("bizhawk-real", "gen", "Genplus-gx", 0xFF0000, 0x200, "4E714E714E71"),
    ],
)
def test_read_search_freeze_and_patch_by_bus_address(home, tmp_path, name, suffix, core, counter, adding, nothing):
    with counting(home, tmp_path, name, suffix, **({suffix.upper(): core} if core else {})) as rig:
        assert rig.run("mcp.info().system").value == suffix.upper()
        search = """local s = mcp.search()
            for _ = 1, 20 do
              mcp.wait(1)
              if s:filter("changed").count > 0 then return s:addresses() end
              s:undo()
            end"""
        assert rig.run(search).value == [counter]
        assert rig.run(f"mcp.freeze({counter}, 9) mcp.wait(3) mcp.clear() return mcp.read({counter})").value == 9
        hit = rig.attempt(f"mcp.who_writes({counter}, 1)[1]", 60_000)
        assert hit.value["pc"] == adding if hit.ok else "memory callback" in hit.text
        rig.run(f"mcp.patch({adding}, mcp.hex('{nothing}')) mcp.wait(1) mcp.write({counter}, 5) mcp.wait(3)")
        assert rig.run(f"mcp.read({counter}), mcp.read('ram:0x0'), mcp.unpatch()").values == (5, 5, 0)
        assert rig.run("mcp.registers().pc").value in range(adding, adding + 10)
        if hit.ok:
            assert rig.run(f"mcp.run_until({adding}, 2).pc").value == adding
            listing = rig.run("mcp.trace(4)").text
            assert "nil" not in listing
            assert {"gen": "addq.b #$1, $ff0000.l", "pce": "E6 00"}.get(suffix, "0004  34") in listing


@pytest.mark.parametrize(("name", "suffix"), [("bizhawk-real", "gen"), ("bizhawk-real", "sms"), ("mesen-core", "sms")])
def test_other_peoples_games(home, tmp_path, name, suffix):
    games = sorted(Path(named_by("EMULUA_TEST_GAMES", "a folder of free games")).glob(f"*.{suffix}"))
    if not games:
        pytest.skip(f"EMULUA_TEST_GAMES has no .{suffix} file")
    for game_file in games:
        host = HOSTS[name](home, tmp_path / game_file.stem)
        host.rom, host.cores = Path(shutil.copy(game_file, host.folder)), [(suffix.upper(), "Genplus-gx")]
        with host, emulua.connect() as game:
            found = game.execute(
                """mcp.hold() mcp.wait(60)
                local s = mcp.search()
                if mcp.info().system == "GEN" then mcp.press("Start", 10) end
                assert(mcp.wait_until(function() return s:filter("changed").count > 0 or not s:undo() end, 600))
                at = s:addresses()[1]
                return at, mcp.read(at), s.hits[1].value""",
                timeout_ms=120_000,
            ).values
            first = {"gen": 0xFF0000, "sms": 0xC000}[suffix]
            assert found[1] == found[2] == game.execute(f"mcp.read({found[0] - first}, 'u8', 'ram')").value
            assert game.execute("mcp.freeze(at, 77) mcp.wait(5) mcp.clear() return mcp.read(at)").value == 77
            rom = game_file.read_bytes()
            patch = "local p = mcp.patch(0x204, mcp.read(0x204) ~ 1) return p.rom_offset, mcp.bytes(0x200, 8)"
            assert game.execute(patch).values == (0x204, rom[0x200:0x204] + bytes([rom[0x204] ^ 1]) + rom[0x205:0x208])
            assert game.execute("mcp.unpatch() return mcp.bytes(0x200, 8)").value == rom[0x200:0x208]


def test_a_watch_on_the_genesis_sees_wide_writes(home, tmp_path):
    with counting(home, tmp_path, "bizhawk-real", "gen") as rig:
        # A long at $FF0010, a word at $FF0014 by its short address, and a byte at $FF0016.
        rig.run("mcp.patch(0x200, mcp.hex('52B900FF0010 5278F014 523900FF0016 60EE')) mcp.reset() mcp.wait(2)")
        for address, writers in {0xFF0013: [0x200], 0xFF0014: [], 0xFFF015: [0x206], 0xFF0017: []}.items():
            hits = rig.run(f"mcp.who_writes({address}, 1)", timeout_ms=60_000).value
            assert [hit["pc"] for hit in hits] == writers, hex(address)


def test_the_atari_2600(home, tmp_path):
    with counting(home, tmp_path, "bizhawk-real", "a26", A26="Atari2600Hawk") as rig:
        for switch, bit in (("Select", 2), ("Reset", 1)):
            held = f"mcp.spawn(function() mcp.press('{switch}', 9) end) mcp.wait(5) return mcp.read(0x81)"
            assert rig.run(held).value & 3 == 3 - bit
            assert rig.run("mcp.wait(9) return mcp.read(0x181)").value & 3 == 3
        assert rig.run("mcp.disassemble(0xF000, 1)[1].code").value == "inc $80"
        assert "F016  sta $02" in rig.run("mcp.run_until(0xF014) return mcp.trace(2)").text


#: By their source, these cores report a bus of no size, and melonDS puts a CPU's name before it and the registers.
DISGUISE = """
    local system, prefix, ram = %s
    local own = { [prefix .. "System Bus"] = "System Bus", [ram] = "WRAM" }
    local size, registers = memory.getmemorydomainsize, emu.getregisters
    function emu.getsystemid() return system end
    function memory.getmemorydomainlist() return { [0] = ram, prefix .. "System Bus" } end
    function memory.getmemorydomainsize(name) return name == ram and size("WRAM") or 0 end
    for _, name in ipairs({ "read_u8", "read_bytes_as_array", "write_bytes_as_array" }) do
      local real = memory[name]
      memory[name] = function(at, second, third) return real(at, own[second] or second, own[third]) end
    end
    function emu.getregisters() return { [prefix .. "r0"] = registers().A, ["ARM7 r0"] = 1234 } end"""


@pytest.mark.parametrize(
    ("names", "found"), [('"PSX", "", "MainRAM"', 0x800000A2), ('"NDS", "ARM9 ", "Main RAM"', "Main RAM:0xA2")]
)
def test_bizhawks_cores_with_a_bus_of_4_gib(tmp_path, names, found):
    with rig_on("bizhawk-standin", tmp_path, prelude=DISGUISE % names) as rig:
        rig.run("mcp.hold() mcp.wait(30)")
        assert found in rig.run("mcp.search(100):addresses()").value
        assert rig.run(f"mcp.read({found!r})").value == 100
        assert rig.run("mcp.read(0xFFFFFFF0), mcp.registers()").values[1].keys() == {"r0"}
        assert rig.run("mcp.registers().r0").value != 1234


@not_on_windows
def test_a_state_of_another_build_says_how_they_differ(home, tmp_path):
    for build in (1, 2):
        (tmp_path / f"{build}.gb").write_bytes(roms.game_boy(x3000=build))
    with emulua.launch(tmp_path / "1.gb") as first, emulua.launch(tmp_path / "2.gb") as second:
        first.execute("mcp.save_state('here')")
        refusal = Rig(home, second).attempt("mcp.load_state('here')").text
    assert len(set(re.findall(r"TINY QUEST \(hash (\w+)\)", refusal))) == 2


def test_a_system_with_no_file_on_mesen(home, tmp_path):
    with counting(home, tmp_path, "mesen-core", "ws") as rig:
        assert rig.run("mcp.info().system").value == "Ws"
        again = "mcp.load_state() mcp.wait(3) return mcp.read(0, 'u8', 'wsWorkRam')"
        assert rig.run("mcp.save_state() " + again).value == rig.run(again).value
        found = "local s = mcp.search() mcp.step(5) return s:filter('changed'):addresses()"
        assert rig.run(found).value == ["wsWorkRam:0x0"]
        assert len(rig.run("mcp.screenshot()").pictures) == 1
        assert "no disassembler for the Ws" in rig.attempt("mcp.disassemble(0)").text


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
