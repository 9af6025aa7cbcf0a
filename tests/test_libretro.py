"""Finding cores, launching on them, and the side process that runs them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import emulua
from emulua.hosts import memory
from emulua.launcher import cores
from emulua.link.cards import Cards
from tests import roms
from tests.hosts import GAMES, named_by, not_on_windows, wait_for
from tests.rigs import Rig
from tests.session import IMPORT, Session, cli
from tests.test_journal import run_pytest

pytestmark = not_on_windows
NES = GAMES / "quest.nes"


@pytest.fixture(autouse=True)
def no_other_emulator(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in ("XDG_CONFIG_HOME", "EMULUA_MESEN", "EMULUA_BIZHAWK"):
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.parametrize("system", ["nes", "sfc"])
def test_from_launch_to_a_freeze_with_no_other_emulator(home, system):
    with Session(home) as lua:
        assert "launched libretro-" in lua.tool("emulators", action="launch", rom=str(GAMES / f"quest.{system}")).text
        assert lua.call("mcp.screenshot()").pictures[0].convert("L").getextrema() == (0, 0)
        lua.ok("mcp.wait(20) s = mcp.search{value = 100} mcp.press('A') mcp.freeze(s:filter('decreased').hits[1], 50)")
        assert lua.ok("mcp.press('A') return mcp.read(0xA2)") == "50"
        seq = lua.call("1", description="two\nlines").counts["seq"]
        wait_for(lambda: f"#{seq} two lines -> ok\n" in (home.logs / "libretro-console.log").read_text())


def test_with_no_core_the_error_says_what_to_install(home, tmp_path):
    nowhere = {"EMULUA_CORES": str(tmp_path)}
    refusal = cli(home, "launch", NES, env=nowhere).stderr
    assert all(part in refusal for part in ("apt-get install libretro-nestopia", "Online Updater", "setup --core"))
    assert "libretro-nestopia" in cli(home, "doctor", env=nowhere).stdout
    assert not list(home.scratch.iterdir())


def test_a_core_is_found_by_name_and_in_retroarchs_folders(home, tmp_path):
    core, nowhere = cores.require(home, NES), {"EMULUA_CORES": str(tmp_path)}
    named = shutil.copy(core, tmp_path / "Zoë's core.so")
    assert ".nes" in cli(home, "setup", "--core", named).stderr
    assert cli(home, "run", "--rom", NES, "-e", "mcp.info().core", env=nowhere).stdout == "Nestopia\n"
    assert "not a libretro core" in cli(home, "setup", "--core", NES).stderr
    assert cores.require(home, NES) == named

    Path(named).unlink()
    settings = tmp_path / ".config/retroarch/retroarch.cfg"
    settings.parent.mkdir(parents=True)
    settings.write_bytes(b'\xef\xbb\xbflibretro_directory = "~/my cores"\r\n')
    (tmp_path / "my cores").mkdir()
    assert cores.require(home, NES) == core
    newer = shutil.copy(core, tmp_path / "my cores")
    assert cores.require(home, NES) == Path(newer)


def test_a_game_boy_game_gets_a_core_where_mgba_cannot_be_built(home):
    no_compiler = {"CC": "false", "CFLAGS": "-DNO_TWIN"}
    assert (
        cli(home, "run", "--rom", GAMES / "quest.gb", "-e", "mcp.info().core", env=no_compiler).stdout == "Gambatte\n"
    )


def test_a_rom_that_the_core_refuses_is_named(home, tmp_path):
    (tmp_path / "cut.nes").write_bytes(NES.read_bytes()[:20])
    with pytest.raises(emulua.EmuluaError, match=r"Nestopia cannot load cut\.nes"):
        emulua.launch(tmp_path / "cut.nes")


def test_calls_replay_and_export_as_a_test(home, tmp_path):
    with emulua.launch(NES) as game:
        game.execute("mcp.wait(20) mcp.patch(0x3000, 1, 'rom') mcp.press('Select') return mcp.read(0xAC)")
        last = game.execute("mcp.press('A') mcp.wait(2) mcp.screenshot() return mcp.bytes(0, nil, 'ram')").seq
    checked = cli(home, "replay", f"1-{last}", "--check", "--rom", NES)
    assert (checked.returncode, checked.stderr) == (0, "")
    cli(home, "export", f"1-{last}", tmp_path / "test_it.py")
    assert "1 passed" in run_pytest(tmp_path / "test_it.py").stdout


def test_the_bus_shows_the_bank_that_is_switched_in(home, tmp_path):
    (tmp_path / "color.gbc").write_bytes(rom := roms.banked("gbc"))
    with emulua.launch(tmp_path / "color.gbc", "libretro") as game:
        game.execute("mcp.wait(5) for bank = 1, 7 do mcp.write(bank * 0x1000, bank, nil, 'wram') end")
        assert game.execute("mcp.bytes(0x4000, 16), mcp.read(0xD000)").values == (rom[0x4000:0x4010], 1)
    (tmp_path / "mmc3.nes").write_bytes(rom := roms.banked("nes"))
    with emulua.launch(tmp_path / "mmc3.nes") as game:
        assert game.execute("mcp.wait(5) return mcp.bytes(0xE000, 0x2000)").value == rom[16 + 0x1E000 : 16 + 0x20000]
        assert "hardware register" in Rig(home, game).attempt("mcp.read(0x2002)").text


def test_a_patch_that_the_core_cannot_take_leaves_the_game_whole(home):
    with emulua.launch(GAMES / "quest.gb", "libretro") as game:
        game.execute("mcp.wait(20) mcp.press('A') mcp.press('Start') mcp.patch(0x3000, 1) mcp.wait(1)")
        refused = Rig(home, game).attempt("mcp.patch(0x147, 0xEE) mcp.wait(1)")  # No such kind of cartridge.
        assert "every patch was undone" in refused.text
        look = (
            "mcp.wait(2) return mcp.read(0xC0A2), mcp.bytes(0, 2, 'sram'), mcp.bytes(0, nil, 'rom'), mcp.unpatch('all')"
        )
        assert game.execute(look).values == (93, b"TQ", (GAMES / "quest.gb").read_bytes(), 0)


def test_no_python_object_reaches_a_snippet(home):
    with emulua.launch(NES, unsafe=True) as game:
        seen = game.execute(
            IMPORT
            + """
            local machine, kinds = import("adapter.side").machine, {}
            for _, call in ipairs({{"read", "nope", 0, 1}, {"read"}, {"write", "ram", 0x7FF, "ab"}, {"set_pad", {}, 1},
              {"facts"}, {"about"}, {"buttons", 1}, {"read_battery"}}) do
              local function note(value)
                kinds[type(value)] = true
                for key, item in pairs(type(value) == "table" and value or {}) do note(key) note(item) end
              end
              note(select(2, pcall(machine[call[1]], table.unpack(call, 2))))
            end
            return kinds, select(2, pcall(machine.read, "nope", 0, 1)), debug.getregistry()._LOADED.python"""
        ).values
    assert seen[0].keys() == {"string", "table", "number", "boolean"}
    assert seen[1:] == ("emulua's side process failed: KeyError('nope')", None)


#: A core whose second frame does what its ROM's first byte says: crash, or hang.
BAD_CORE = r"""
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
static char ram[2048], how; static int frames;
void retro_get_system_info(const char** info) { info[0] = "Bad"; info[1] = "1"; info[2] = "bad"; }
bool retro_load_game(const char** game) { how = game[1][0]; return true; }
void retro_run(void) { if (++frames > 1) { if (how == 'c') raise(SIGSEGV); for (;;); } }
void* retro_get_memory_data(unsigned id) { return id == 2 ? ram : NULL; }
size_t retro_get_memory_size(unsigned id) { return id == 2 ? sizeof ram : 0; }
#define NONE(name) size_t retro_##name(void) { return 0; }
NONE(init) NONE(serialize) NONE(unserialize) NONE(serialize_size) NONE(set_environment) NONE(set_video_refresh)
NONE(set_audio_sample) NONE(set_audio_sample_batch) NONE(set_input_poll) NONE(set_input_state)
NONE(set_controller_port_device) NONE(get_system_av_info)
"""


@pytest.mark.parametrize("how", ["crash", "hang"])
def test_a_core_that_crashes_or_hangs_takes_only_its_own_process(home, tmp_path, how):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "bad.so"], input=BAD_CORE.encode(), check=True
    )
    cores.remember(home, tmp_path / "bad.so")
    (tmp_path / "game.bad").write_text(how)
    with emulua.launch(tmp_path / "game.bad") as game:
        assert game.execute("mcp.write('RAM:0x10', 7) return mcp.search(7):addresses()").value == ["RAM:0x10"]
        assert "has no states" in Rig(home, game).attempt("mcp.save_state()").text
        assert Rig(home, game).attempt("mcp.wait(2)", 120_000).outcome == "unknown"
        wait_for(lambda: not Cards(home).all())


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.booleans(), st.data())
def test_joined_and_swapped_memory_acts_as_plain_memory(sizes, swap, data):
    parts = [bytearray(2 * size) for size in sizes]
    whole = memory.joined([memory.of_view(memoryview(part)) for part in parts])
    whole, model = memory.swapped(whole) if swap else whole, bytearray(whole.size)
    for _ in range(4):
        at = data.draw(st.integers(0, whole.size - 1))
        written = data.draw(st.binary(min_size=1, max_size=whole.size - at))
        whole.write(at, written)
        model[at : at + len(written)] = written
        assert whole.read(at, len(written)) == written
        assert b"".join(parts) == bytes(model[index ^ swap] for index in range(whole.size))


def test_real_games_run_and_take_a_freeze(home):
    games = sorted(Path(named_by("EMULUA_TEST_GAMES", "a folder of free games")).iterdir())
    runnable = [game for game in games if os.path.isfile(game) and cores.find(home, game)]
    assert runnable
    for rom in runnable:
        with emulua.launch(rom, "libretro", private=True) as game:
            game.execute("mcp.wait(200) mcp.save_state() s = mcp.search() mcp.wait(7) s:filter('changed')")
            look = "mcp.press({'Right'}, 9) mcp.wait(30) mcp.screenshot()"
            first = game.execute(f"mcp.load_state() {look}")
            again = game.execute(f"mcp.load_state() mcp.patch(0x200, mcp.read(0x200, nil, 'rom'), 'rom') {look}")
            assert first.fingerprints == again.fingerprints, rom
            frozen = "local hit = s.hits[1] or mcp.search().hits[1] mcp.freeze(hit, 5) mcp.wait(3) return mcp.read(hit)"
            assert game.execute(frozen).value == 5, rom


def test_the_halves_of_an_nes_pointer_are_found(home, tmp_path):
    # It is loaded as two constants, and from a table of low bytes and one of high bytes.
    program = "A9C1 8511 A923 8510 BD20C0 8510 BD23C0 8511 4C12C0".replace(" ", "").ljust(64, "0") + "002300 C0C1C2"
    (tmp_path / "halves.nes").write_bytes(roms.nes(program))
    with emulua.launch(tmp_path / "halves.nes", "libretro") as game:
        found = game.execute("(mcp.references(0xC123))").value
    assert [(row["pc"], row["pointer_bytes"]) for row in found] == [
        (0xC000, [0x4005, 0x4001]),
        (0xC008, [0x4021, 0x4024]),
    ]


@pytest.mark.parametrize("half", [0x80, 0xC0])
def test_a_small_nes_rom_lies_where_its_code_expects(home, tmp_path, half):
    program = f"4C00{half:X} 10{half:X}".replace(" ", "").ljust(32, "0") + b"Hi, there!".hex()
    rom = bytearray(roms.nes(program, banks=1) + b"tile" * 0x800)
    rom[5], rom[16 + 0x3FFD] = 1, half
    (tmp_path / "small.nes").write_bytes(rom)
    with emulua.launch(tmp_path / "small.nes", "libretro") as game:
        assert (
            game.execute("hit = mcp.find_text('there')[1] return mcp.decode('rom:0x10', hit, 10)").value == "Hi, there!"
        )
        assert game.execute("mcp.references('rom:0x10')[1].pointer_bytes").value == [3, 4]
        assert game.execute(f"mcp.cheat_code('rom:0x10', 1) == mcp.cheat_code(0x{half:X}10, 1)").value
        assert game.execute("mcp.free_space()[1].address").value >> 8 == half
        assert game.execute("mcp.bytes('rom:0x4004', 4)").value == b"tile"


def test_a_core_is_told_which_pictures_nobody_will_get(home, tmp_path):
    """Its RAM counts all frames, those that it should draw, and those whose sound it should mix."""
    counting = """static bool (*ask)(unsigned, void*);
        void retro_set_environment(void* given) { ask = given; }
        void retro_run(void) { int on = 3; ask(0x1002F, &on); ram[0]++; ram[1] += on & 1; ram[2] += on / 2; }"""
    source = re.sub(r"void retro_run.*", counting, BAD_CORE).replace("NONE(set_environment)", "")
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "bad.so"], input=source.encode(), check=True)
    cores.remember(home, tmp_path / "bad.so")
    (tmp_path / "game.bad").write_text("count")
    with emulua.launch(tmp_path / "game.bad") as game:
        counts = "return mcp.bytes(0, 3, 'RAM'):byte(1, 3)"
        assert game.execute(f"mcp.wait(90) {counts}").values == (90, 12, 0)
        assert game.execute(f"mcp.on_frame(function() end) mcp.wait(10) {counts}").values == (100, 22, 0)
