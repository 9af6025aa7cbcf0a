"""Time, input, memory, pictures and states."""

import re
import time
from contextlib import nullcontext

import psutil
import pytest

from tests.hosts import wait_for
from tests.session import IMPORT, Session, cli

everywhere = pytest.mark.systems("gb", "gba", "nes", "sfc")

#: Holds Start down while the game runs freely, as the person's own thumb would.
NATIVE_START = {
    "mgba": "emu:addKey(C.GB_KEY.START)",
    "mesen": "emu.addEventCallback(function() emu.setInput({start = true}, 0, 0) end, emu.eventType.inputPolled)",
    "bizhawk": "event.onframestart(function() joypad.set({Start = true, ['P1 Start'] = true}) end)",
}
THUMB = IMPORT + "import('base.host').adapter.set_buttons(1, {Start = %s})"
#: The regions that Debian's cores do not show.
UNSEEN = {
    ("libretro", "sfc"): "aram oam palette",
    ("retroarch", "sfc"): "aram oam palette vram",
    ("retroarch", "nes"): "chr oam palette vram",
    ("retroarch", "gb"): "hram oam",
}
WORK_RAM = "mcp.bytes(0, 256, ({NES = 'ram', GBA = 'ewram'})[mcp.info().system] or 'wram')"


@everywhere
def test_one_snippet_gives_the_same_everywhere(lua):
    answer = lua.call("""
        mcp.load_state("booted")
        for _ = 1, 3 do mcp.press("a") end
        mcp.wait(5)
        mcp.screenshot()
        return mcp.read("health")""")
    assert answer.text == "79"
    assert 480 <= answer.pictures[0].width <= 1024


@everywhere
def test_a_held_game_moves_exactly_as_far_as_it_is_told(lua):
    before = lua.call("start = mcp.read('frames', 'u16')")
    time.sleep(0.15)
    after = lua.call("mcp.wait(60) return mcp.read('frames', 'u16') - start")
    assert (after.text, after.counts["frame"] - before.counts["frame"]) == ("60", 60)


@everywhere
def test_presses_are_frame_exact(lua):
    assert lua.ok("mcp.press('Right', 7) mcp.press({'LEFT', 'up'}, 1) return mcp.read('x', 's8')") == "6"
    assert lua.ok("mcp.read('score', 'u16'), mcp.read('pad')") == "1300\n0"


@pytest.mark.systems("nes", "sfc")
def test_the_second_controller(lua):
    assert lua.ok("mcp.press('Right', 4, 2) return mcp.read('x'), mcp.read('x2')") == "0\n4"


def test_buttons_are_released_after_an_error_or_a_time_out(lua):
    lua.error("mcp.press('Right', 1e9)", timeout_ms=150)
    assert lua.ok("mcp.wait(2) return mcp.read('pad')") == "0"
    lua.error("mcp.spawn(function() mcp.wait(1) end) mcp.run_until('never_called', function() error('x') end)")
    assert lua.ok("mcp.wait(2) return mcp.read('pad')").endswith("0")


def test_waits_stay_right_when_a_load_rewinds(lua):
    assert (
        lua.ok("""
        local start, n = mcp.frame(), 0
        mcp.wait(20)
        mcp.load_state("booted")
        mcp.wait(3)
        local found, waited = mcp.wait_until(function() n = n + 1 return n == 5 and "yes" end)
        return {mcp.frame() - start, found, waited, mcp.wait_until(function() end, 2)}""")
        == '{27, "yes", 4, false, 2}'
    )


@everywhere
def test_reset(lua):
    answer = lua.call("""
        mcp.press("A")
        local before = mcp.frame()
        mcp.reset()
        local function booted() return mcp.read("health") == 100 and mcp.read("frames", "u16") == 2 end
        local _, waited = mcp.wait_until(booted)
        return mcp.read("health"), mcp.frame() - before - waited""")
    if answer.failed:
        assert "resets by power cycle" in answer.text
        assert lua.ok("mcp.info().capabilities.reset") == "false"
    else:
        assert answer.text == "100\n1"


@everywhere
def test_repeats_from_one_state_are_identical(lua, host):
    lua.ok("seen = {}")
    for repeat in range(100 if host.rom.suffix == ".gb" else 10):
        lua.ok("mcp.load_state('booted') mcp.press('Select', 1)")
        time.sleep(0.05 * (repeat % 10 == 3))
        lua.ok(f"mcp.press('A', 1) seen[{WORK_RAM}] = true")
    assert lua.ok("next(seen, (next(seen)))") == "nil"


@everywhere
def test_typed_reads_and_writes(lua):
    assert (
        lua.ok("""
        mcp.write("score", -2, "s16")
        local read = {mcp.read("score", "u16"), mcp.read("score", "s16"), mcp.read("score", "u16be")}
        read[4] = mcp.read("coins", "bcd8")
        mcp.write("score", {1, 2})
        read[5] = mcp.bytes("score", 2)
        return read""")
        == '{65534, -2, 65279, 9, "\\x01\\x02"}'
    )
    assert re.match(r"[0-9A-F]{4,7}  64 .. 01 02 +d", lua.ok("mcp.hexdump('health', 4)"))
    assert lua.ok("mcp.bytes('health', 1)") == '"\\x64"'


@everywhere
def test_regions_have_the_same_names_and_content_everywhere(lua, host):
    system = host.rom.suffix[1:]
    names = {
        "gb": "hram oam rom sram vram wram",
        "gba": "ewram iwram oam palette rom vram",
        "nes": "chr oam palette ram rom sram vram",
        "sfc": "aram oam palette rom sram vram wram",
    }[system].split()
    names = [name for name in names if name not in UNSEEN.get((host.kind, system), "").split()]
    assert set(names) <= set(re.findall(r'name = "(\w+)"', lua.ok("mcp.regions()"))) <= {*names, "sram"}
    assert lua.ok(f"{WORK_RAM}:byte(0xA3)") == "100"
    rom = host.rom.read_bytes()[16 * (system == "nes") :]
    lua.ok(f"mcp.save('rom.bin', mcp.bytes(0, {min(len(rom), 0x10000)}, 'rom'))")
    assert (lua.home.work / "rom.bin").read_bytes() == rom[:0x10000]
    for name in set(names) - {"rom", "chr"}:
        code = f"local old = mcp.bytes(4, 3, '{name}') mcp.write(5, 0x15, 'u8', '{name}') "
        code += f"local new = mcp.bytes(4, 3, '{name}') mcp.write(4, old, nil, '{name}') "
        assert lua.ok(code + "return new == old:sub(1, 1) .. '\\x15' .. old:sub(3)") == "true", name


def test_bulk_reads_agree_with_single_ones(lua):
    assert (
        lua.ok("""
        mcp.write(0xD001, "upper")
        local all = mcp.bytes(0, nil, "wram")
        for _, at in ipairs({0, 0xA2, 0xA5, 0x1001, 0x1FFF}) do assert(all:byte(at + 1) == native.read(0xC000 + at)) end
        return #all, mcp.bytes(0xC0A1, 7) == all:sub(0xA2, 0xA8)""")
        == "8192\ntrue"
    )


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("mcp.read(0, 'u8', 'nope')", "valid: (hram, oam, )?rom, sram, vram, wram"),
        ("mcp.read(0, 'float')", "u16, s16"),
        ("mcp.read(0x10000)", "the bus runs from 0 to 0xFFFF"),
        ("mcp.read(0x1FFF, 'u16', 'wram')", "wram runs from 0 to 0x1FFF"),
        ("mcp.read('C0A2')", "unknown symbol"),
        ("mcp.write('health', 256)", "from 0 to 255"),
        ("mcp.write(0x2000, 1)", "mcp.patch"),
        ("mcp.press('X')", "valid: A, B, Down, Left, Right, Select, Start, Up"),
        ("mcp.press('A', 1, 2)", "port 2 has no controller"),
        ("mcp.wait(-1)", "whole number"),
        ("mcp.load_state('never')", "this game has: .*booted"),
    ],
    ids=range(11),
)
def test_bad_arguments_list_what_is_valid(lua, code, message):
    assert re.search(message, lua.error(code))


@everywhere
def test_screenshots_show_the_current_frame(lua):
    answer = lua.call("""
        mcp.screenshot() mcp.press("A") mcp.wait(2) mcp.screenshot() mcp.wait(1) mcp.screenshot()
        mcp.load_state("booted") mcp.screenshot() mcp.wait(1) mcp.screenshot()""")
    before, hit, later, loaded, after_load = (picture.convert("RGB").tobytes() for picture in answer.pictures)
    assert before != hit == later
    assert before == loaded == after_load
    assert max(before) > 200


def test_a_state_is_refused_for_another_rom(lua):
    lua.ok("mcp.save_state('Odd/../Name: 1')")
    (saved,) = (lua.home.root / "states").glob("%4Fdd*")
    data = saved.read_bytes()
    rom_hash = lua.ok("mcp.info().rom_hash").encode()
    saved.write_bytes(data.replace(rom_hash, b"0" * len(rom_hash), 1))
    assert "not for this ROM and emulator" in lua.error("mcp.load_state('Odd/../Name: 1')")
    saved.write_bytes(data[:100])
    assert "damaged" in lua.error("mcp.load_state('Odd/../Name: 1')")


@everywhere
def test_a_load_takes_back_a_save_that_snippets_made(lua):
    saves = "mcp.bytes(0, 3, 'sram')"
    lua.ok(f"mcp.press('Start') mcp.wait(40) mcp.save_state() mcp.press('A') mcp.press('Start') newer = {saves}")
    assert lua.ok("newer == 'TQ' .. string.char(93)") == "true"
    assert lua.ok(f"mcp.load_state() return mcp.read('health'), {saves}") == '100\n"\\x54\\x51\\x64"'


@everywhere
def test_a_load_asks_before_it_takes_back_a_save_made_at_large(lua, host):
    lua.ok("mcp.press('Start') mcp.wait(40) mcp.save_state() mcp.press('A')")
    with nullcontext() if host.kind in NATIVE_START else Session(lua.home, "--unsafe") as unsafe:
        (unsafe or lua).ok(f"{NATIVE_START.get(host.kind, THUMB % 'true')} mcp.release()")
        wait_for(lambda: lua.ok("mcp.read(2, 'u8', 'sram')") == "93")
        if unsafe:
            unsafe.ok(THUMB % "nil")
    lua.ok("mcp.hold() mcp.clear() if emu and emu.clearKeys then emu:clearKeys(255) end")
    assert '{save = "keep"}' in lua.error("mcp.load_state()")
    both = "return mcp.read('health'), mcp.read(2, 'u8', 'sram')"
    assert lua.ok(both) == "93\n93"
    assert lua.ok("mcp.load_state{save = 'keep'} " + both).endswith("]\n100\n93")
    assert lua.ok("mcp.load_state{save = 'restore'} " + both) == "100\n100"


def test_release_lets_the_game_run(lua):
    start = lua.call("mcp.release()")
    assert not start.held
    wait_for(lambda: lua.call("1").counts["frame"] > start.counts["frame"] + 5)


def test_the_person_can_end_a_hold(lua):
    assert cli(lua.home, "release").returncode == 0
    answer = lua.call("1")
    assert not answer.held
    assert "the hold ended at frame" in answer.text


def test_a_hold_ends_when_its_client_dies(lua, host):
    others = set(psutil.Process().children())
    with Session(lua.home, "--transport", "socket" if host.sockets else "file") as doomed:
        assert doomed.call("mcp.hold()").held
        for server in set(psutil.Process().children()) - others:
            server.kill()
        wait_for(lambda: not host.card().held)
    answer = lua.call("1")
    assert not answer.held
    assert "its client has gone" in answer.text


def test_an_idle_hold_ends_only_in_a_window(lua, host):
    with Session(lua.home, "--unsafe") as unsafe:
        unsafe.ok(IMPORT + "import('base.limits').idle_hold_seconds = 2")
        time.sleep(2.5)
        answer = unsafe.call(IMPORT + "import('base.limits').idle_hold_seconds = 120")
    assert answer.held == host.windowless
    assert ("no call came for two minutes" in answer.text) != host.windowless


@pytest.mark.parametrize("jump", [3600, -3600])
def test_a_jump_of_the_clock_ends_neither_a_call_nor_a_hold(lua, jump):
    warp = "local os = package.loaded.os or debug.getregistry()._LOADED.os; real = real or os.time; "
    with Session(lua.home, "--unsafe") as unsafe:
        try:
            unsafe.ok(warp + f"mcp.wait(1) os.time = function() return real() + {jump} end mcp.wait(20)")
            unsafe.ok(warp + f"n = 0 os.time = function() n = n + 1 return real() + {jump} * (n > 9 and 2 or 1) end")
            time.sleep(0.3)
        finally:
            answer = unsafe.call(warp + "os.time = real")
    assert (answer.text, answer.held) == ("ok", True)


@pytest.mark.only("mgba")
def test_work_ram_is_true_during_a_dma(lua):
    lua.ok("mcp.step() emu:write8(0xFF46, 0xC1) mcp.step(3) mcp.write(0xD000, 5)")
    assert lua.ok("emu:read8(0xC0A2), mcp.read('health'), mcp.read(0xF000)") == "255\n100\n5"
