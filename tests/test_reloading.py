"""The homebrew loop: a new build under the same id, the symbols beside it, and a failed test's screenshot."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgpack
import pytest
from PIL import Image

import emulua
from emulua import roms as rom_files
from emulua.launcher import symbols
from emulua.link import origin
from emulua.link.cards import Cards
from emulua.processes import process_lives
from emulua.services import labels
from tests import roms
from tests.hosts import GAMES, not_on_windows, wait_for
from tests.rigs import Rig
from tests.session import Session, cli
from tests.test_journal import run_pytest
from tests.test_saves import installed  # noqa: F401

BUILD = "mcp.read(0x3000, 'u8', 'rom')"
CANNOT_LAUNCH = {"CC": "arm-none-eabi-gcc", "CFLAGS": "-mthumb", "EMULUA_MESEN": "none"}


def build(number):
    return roms.game_boy(roms.SAVING, x3000=number)


@pytest.fixture
def rom(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/game.gb").write_bytes(build(1))
    return tmp_path / "project/game.gb"


def launched_with(game):
    packed = origin.symbols(game.client.home, game.client.choose(None))
    return {each["file"]: len(each["parsed"]["symbols"]) for each in msgpack.unpackb(packed or symbols.NONE)}


def test_a_reload_keeps_the_id_the_window_and_the_save(home, installed):  # noqa: F811
    with emulua.launch(installed.rom, installed.kind) as game, emulua.connect(transport="file") as other:
        before = game.client.choose(None)
        power_on = other.execute("kept = 1").frame
        Rig(home, game).boot().snippet_saves(7)
        installed.rom.write_bytes(build(2))
        assert "`emulua reload`" in game.execute("1").notices[0]
        assert game.reload() == f"reloaded {game.id} at power-on"
        for client in (other, game):
            first = client.execute(f"mcp.info().id, {BUILD}, kept")
            assert first.values == (game.id, 2, None)
            assert [notice.partition(":")[0] for notice in first.notices] == [
                f"{game.id} was reloaded, so its Lua state is lost"
            ]
            assert client.execute("1").notices == []
        (after,) = Cards(home).all()
        assert after.windowless == before.windowless
        assert not after.windowless or (first.frame, first.held) == (power_on, True)
        assert Rig(home, game).boot().saved() == 7
    assert not (process_lives(before.pid) or process_lives(after.pid) or list(home.scratch.iterdir()))


def test_a_private_one_stays_private_and_starts_with_no_save(home, installed):  # noqa: F811
    with emulua.launch(installed.rom, installed.kind, private=True) as game:
        Rig(home, game).boot().snippet_saves(7)
        assert game.reload().endswith("Zoë's game.gb is unchanged")
        assert Rig(home, game).boot().saved() != 7
        assert not Cards(home).public()


@pytest.mark.parametrize("installed", ["mesen-standin", "mesen-core"], indirect=True)
def test_a_mesen_window_comes_back(home, installed):  # noqa: F811
    with emulua.launch(installed.rom, "mesen", window=True) as game:
        Rig(home, game).boot().person_saves(9, then="")
        installed.rom.write_bytes(build(2))
        game.reload()
        assert game.execute(f"mcp.info().windowless, {BUILD}").values == (False, 2)
        assert Rig(home, game).boot().saved() == 9


def test_the_owner_stays_whoever_reloads(home, rom):
    with Session(home) as lua:
        lua.tool("emulators", action="launch", rom=str(rom))
        rom.write_bytes(build(2))
        done = cli(home, "reload", env=CANNOT_LAUNCH)
        assert done.stdout.startswith("reloaded "), done.stderr
        assert lua.ok(BUILD) == "2"
    wait_for(lambda: not Cards(home).all())
    cli(home, "launch", rom)
    try:
        with Session(home) as lua:
            rom.write_bytes(build(3))
            assert "takes no other" in lua.tool("emulators", action="reload", rom=str(GAMES / "quest.gb")).text
            assert lua.tool("emulators", action="reload").text.startswith("reloaded ")
        assert cli(home, "run", "-e", BUILD).stdout == "3\n"
    finally:
        assert cli(home, "stop").returncode == 0
    assert not list(home.scratch.iterdir())


def test_a_killed_owner_takes_the_reloaded_one_along(home, rom):
    script = "import emulua, sys; game = emulua.launch(sys.argv[1]); print(game.reload(), flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script, rom], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        assert owner.stdout.readline().startswith(b"reloaded")
        owner.kill()
    wait_for(lambda: not Cards(home).all() and not list(home.scratch.iterdir()))


@pytest.mark.parametrize("transport", ["file", None])
def test_a_busy_client_meets_no_error_in_two_reloads_at_once(home, rom, transport):
    with emulua.launch(rom, transport=transport) as game, ThreadPoolExecutor() as pool:
        game.execute("1")
        rom.write_bytes(build(2))
        reloads = [pool.submit(cli, home, "reload", game.id) for _ in range(2)]
        while not all(each.done() for each in reloads):
            game.execute("mcp.wait(2)")
        assert sorted("unchanged" in each.result().stdout for each in reloads) == [False, True]
        assert game.execute(BUILD).value == 2


def test_an_unfit_build_is_refused_and_the_old_game_runs_on(home, rom):
    with emulua.launch(rom) as game:
        frame = game.execute("kept = 5 mcp.wait(9)").frame
        for content, cause in (
            (b"", "it is empty"),
            (b"make: *** Error 1" * 99, "header is wrong"),
            (build(2)[:0x4000], "half written"),
            (None, "no ROM file"),
        ):
            rom.unlink() if content is None else rom.write_bytes(content)
            with pytest.raises(emulua.EmuluaError, match=f"runs on with the old build: .*{cause}"):
                game.reload()
            assert game.execute(f"kept, mcp.frame(), {BUILD}").values == (5, frame, 1)


@not_on_windows
def test_a_build_that_only_the_emulator_refuses(home, tmp_path):
    rom = Path(shutil.copy(GAMES / "quest.gba", tmp_path))
    with emulua.launch(rom) as game:
        game.execute("kept = 5")
        rom.write_bytes(b"\x96" * 4096)
        with pytest.raises(emulua.EmuluaError, match=r"runs on with the old build: .*does not recognise"):
            game.reload()
        assert game.execute("kept").value == 5


@pytest.mark.parametrize("suffix", ["gb", "nes", "sfc", "gba"])
def test_a_rom_that_ends_early_is_known(suffix):
    name, whole = f"a.{suffix}", (GAMES / f"quest.{suffix}").read_bytes()
    assert rom_files.lack(name, whole, whole + bytes(99)) is None
    for size in (5, 0x130, len(whole.rstrip(b"\0\xff")) // 2):
        assert rom_files.lack(name, whole[:size], whole)


def test_a_project_that_never_pads_its_rom_can_reload():
    assert rom_files.lack("a.gb", build(2)[:0x4000], build(1)[:0x4000]) is None


def test_the_persons_emulator_is_refused(home, embedded):
    assert "only they can open the new build" in cli(home, "reload").stderr


def test_which_symbol_files_are_taken(rom):
    def found(*names):
        for name in names:
            rom.with_name(name).touch()
        return [file.name for file in symbols.find(rom, rom.name)]

    assert found("other.sym") == []
    assert found("game.map") == ["game.map"]
    assert found("game.lbl", "game.sym", "game.gb.sym", "game.dbg") == ["game.dbg", "game.gb.sym", "game.lbl"]


def test_symbols_come_with_each_build_and_go_with_the_launch(home, rom):
    sym = rom.with_suffix(".sym")
    sym.write_text("00:0150 start\n00:C0A2 health\n")
    rom.with_suffix(".lbl").write_bytes(b"\0 no labels")
    told = cli(home, "launch", rom).stderr
    try:
        assert "symbols: game.sym (2)\ngame.lbl was not loaded: " in told
        with emulua.connect() as game:
            assert launched_with(game) == {"game.sym": 2}
            sym.write_text("00:0150 start\n")
            assert "symbols: game.sym (1)" in game.reload()
            assert launched_with(game) == {"game.sym": 1}
            sym.unlink()
            game.reload()
            assert launched_with(game) == {}
            sym.write_text("00:0150 start\n")
            game.reload()
    finally:
        cli(home, "stop")
    assert not list(home.run.glob("*.symbols"))
    with Session(home) as lua:
        assert "symbols: game.sym (1)" in lua.tool("emulators", action="launch", rom=str(rom)).text


def test_a_games_labels_are_mentioned(home, installed):  # noqa: F811
    with emulua.launch(installed.rom, installed.kind) as game:
        for line in ("wram:0xA2\thealth\t\n", "wram:0xA3\tlives\t\n"):
            labels.append(rom_files.fingerprint(installed.rom, installed.rom.read_bytes()), line, 0)
        assert game.reload().endswith("\n2 labels: mcp.labels()")
    with Session(home) as lua:
        told = lua.tool("emulators", action="launch", rom=str(installed.rom), emulator=installed.kind).text
        assert "\n2 labels: mcp.labels()" in told


def test_a_check_and_an_export_cross_a_reload(home, rom, tmp_path):
    with emulua.launch(rom) as game:
        game.execute("count = (count or 0) + 1 mcp.on_frame(function() print('old') end) mcp.wait(2) return count")
        game.reload()
        game.execute("count = (count or 0) + 1 mcp.wait(3) return count, mcp.frame(), #mcp.callbacks()")
        assert cli(home, "export", "1-2", tmp_path / "test_it.py").returncode == 0
        assert "1 passed" in run_pytest(tmp_path / "test_it.py").stdout
        for where, env in (((), None), (("--rom", rom), None), ((), CANNOT_LAUNCH)):  # The last borrows the game.
            checked = cli(home, "replay", "1-2", "--check", *where, env=env)
            assert checked.stdout == "2 call(s) gave what was recorded\n", checked.stderr
        assert game.execute("count").value == 1
        old = shutil.copy(rom, tmp_path / "old.gb")
        rom.write_bytes(build(2))
        game.reload()
        seq = game.execute(BUILD).seq
        assert cli(home, "replay", seq, "--check").returncode == 0
        assert "--any-rom" in cli(home, "replay", "1", "--check").stderr
        assert cli(home, "replay", "1", "--check", "--rom", old).returncode == 0


@pytest.mark.parametrize("recorded", [True, False])
def test_replays_have_the_recorded_symbols(home, rom, tmp_path, recorded):
    sym, copy = rom.with_suffix(".sym"), shutil.copy(rom, tmp_path / "copy.gb")
    sym.write_text("00:C0A2 health\n")
    with emulua.launch(rom, symbols=recorded) as game:
        assert game.execute("(pcall(mcp.read, 'health'))").value == recorded
        cli(home, "export", "1", tmp_path / "test_it.py")
        for options in ((), (f"--emulua-rom={copy}",)):
            assert "1 passed" in run_pytest(tmp_path / "test_it.py", *options).stdout
        sym.write_text(f"00:C0A2 {'renamed' if recorded else 'health'}\n")
        for where in ((), ("--rom", rom), ("--rom", copy)):
            checked = cli(home, "replay", "1", "--check", *where)
            assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize("options", [(), ("-n", "1")], ids=["plain", "xdist"])
def test_a_failed_test_names_its_screenshot(home, rom, tmp_path, options):
    test = rom.with_name("test_game.py")
    test.write_text("""import pytest
pytestmark = pytest.mark.emulua("game.gb")
@pytest.mark.parametrize("name", ["a/b: c?"])
def test_fails(emulator, name):
    assert emulator.execute("mcp.wait(5) mcp = nil return 1").value == 2
def test_gone(emulator):
    emulator.client.stop()
    assert "the real failure" == ""
@pytest.mark.xfail
def test_expected(emulator):
    assert False
def test_passes(emulator):
    pass
""")
    report = run_pytest(test, f"--basetemp={tmp_path / 'temp'}", "--show-capture=no", *options).stdout
    assert "2 failed, 1 passed, 1 xfailed" in report
    (named,) = re.findall(r"^screenshot: (.*)", report, re.MULTILINE)
    assert list((tmp_path / "temp").rglob("*.png")) == [Path(named)]
    assert Image.open(named).width >= 160
    assert re.search(r"(?s)assert 'the real failure' == ''.*no screenshot: ", report)
    assert set(os.listdir(rom.parent)) - {"__pycache__"} == {"game.gb", "test_game.py"}
