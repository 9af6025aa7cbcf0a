"""Choosing an emulator that can run a ROM, and starting it with nothing in its way."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from mcp.client.stdio import get_default_environment

import emulua
from emulua import launcher
from emulua.launcher import bizhawk, embedded, programs
from emulua.launcher.descriptor import Launch
from emulua.link.cards import Cards
from emulua.processes import process_lives
from tests import roms
from tests.hosts import GAMES, HOSTS, WINDOWS, mesen_command, named_by, not_on_windows, wait_for, write_program
from tests.rigs import Rig, each
from tests.session import Session, cli

MESENS = each(["mesen-standin", "mesen-core"])
ROM = GAMES / "quest.gb"


@pytest.fixture
def install(home, tmp_path, monkeypatch):
    """Tells emulua of a host, and gives that. Stand-ins need a display only in name."""
    hosts = []
    monkeypatch.delenv("EMULUA_MESEN", raising=False)

    def install(name):
        hosts.append(host := HOSTS[name](home, tmp_path / name))
        if host.needs_display:
            host.start_display()
        monkeypatch.setenv("DISPLAY", host.env.get("DISPLAY", ":none"))
        host.program = host.install()
        assert cli(home, "setup", f"--{host.kind}", host.program).returncode == 0
        return host

    yield install
    for host in hosts:
        host.close()


@pytest.mark.parametrize("name", MESENS)
def test_mesen_starts_without_a_window_held_at_power_on(home, install, name):
    install(name)
    for _ in range(2):
        with emulua.launch(ROM, "mesen", private=True) as game:
            first = game.execute("mcp.frame(), mcp.info().windowless, mcp.registers().pc < 0x102, mcp.read(0xC0A2)")
            assert (first.values[:3], first.held, first.notices) == ((0, True, True), True, [])
            assert first.values[3] != 100
            assert len(game.execute("mcp.screenshot()").pictures) == 1
            assert game.execute("mcp.wait(600) return mcp.frame(), mcp.read(0xC0A2)", timeout_ms=9000).values == (
                600,
                100,
            )
            assert len(game.execute("mcp.screenshot()").pictures) == 1
            pid = game.client.choose(None).pid
        assert not process_lives(pid)


@pytest.mark.parametrize("name", MESENS)
def test_without_a_window_neither_a_reset_nor_a_break_ends_the_bridge(home, install, name, tmp_path):
    install(name)
    (tmp_path / "t.gb").write_bytes(roms.game_boy(roms.SAVING))
    with emulua.launch(tmp_path / "t.gb", "mesen") as game:
        rig = Rig(home, game).boot()
        rig.snippet_saves(7)
        for reset in ("mcp.reset()", "emu.reset()"):
            rig.run(f"kept = 1 mcp.write(0xD123, 0x5A) {reset}")
            assert rig.boot().run("kept, mcp.read(0xD123) ~= 0x5A, mcp.read(0, 'u8', 'sram')").values == (1, True, 7)
        assert "a break does not pause" in rig.run("emu.breakExecution() mcp.wait(3)").notices[0]


@pytest.mark.parametrize("name", MESENS)
def test_a_launched_window_keeps_its_id_through_a_power_cycle(home, install, name):
    install(name)
    for _ in range(2):
        launched = cli(home, "launch", ROM, "--window")
        try:
            assert re.fullmatch(r"mesen-\d+: .*, running, launched by emulua\n", launched.stdout), launched.stderr
            (before,) = Cards(home).all()
            cli(home, "run", "-e", "emu.reset()")
            wait_for(lambda: [card for card in Cards(home).all() if card.boot != before.boot])  # noqa: B023
            assert cli(home, "run", "--emulator", before.id, "-e", "mcp.info().id").stdout == f"{before.id}\n"
        finally:
            cli(home, "stop")
        assert not process_lives(before.pid)


@pytest.mark.parametrize("window", [True, False])
def test_mesen_knows_every_switch_and_none_of_the_persons_settings_stalls_it(home, install, window):
    host = install("mesen-standin")
    stalling = {
        "Debug": {"ScriptWindow": {"AutoStartScriptOnLoad": False}},
        "Preferences": {"PauseWhenInBackground": True},
    }
    launch = Launch(home, home.work, detached=False, private=True, window=window, source=ROM, name=ROM.name, rom=ROM)
    command = mesen_command.Command(launcher.DESCRIPTORS["mesen"].command(launch)[1:], stalling)
    assert (command.invalid, command.test_runner, command.roms) == ([], not window, [ROM])
    assert command.starts_scripts and not command.on("preferences.pauseWhenInBackground")
    assert "donotsavesettings" in command.flags and (window or command.timeout > 2e6)
    assert (host.folder / "settings.json").read_text() == json.dumps(host.settings())


def test_the_drivers_settings_are_mesens():
    source = Path(named_by("EMULUA_TEST_MESEN_SOURCE", "Mesen's source tree"), "UI")
    for path, settings in mesen_command.SETTINGS.items():
        text = next(source.rglob(f"{path.rpartition('.')[2]}Config.cs")).read_text("utf-8")
        for name, default in settings.items():
            assert f"public bool {name} {{ get; set; }} = {str(default).lower()};" in text
    helper = (source / "Utilities/CommandLineHelper.cs").read_text("utf-8")
    assert all(f'"{flag}"' in helper for flag in mesen_command.FLAGS)


def test_the_first_that_can_run_a_rom_gets_it(home, install, monkeypatch):
    def kind(name, **options):
        return launcher.choose(home, Path(name), **options).kind

    mesen, _ = install("mesen-standin"), install("bizhawk-standin")
    assert (kind("a.nes"), kind("a.md"), kind("a.fds"), kind("a.gb", window=True)) == (
        "mesen",
        "bizhawk",
        "bizhawk",
        "mesen",
    )
    assert kind("a.gba", window=True) == "bizhawk"
    with pytest.raises(emulua.EmuluaError, match=r"Mesen needs gba_bios\.bin"):
        kind("a.gba", kind="mesen")
    with pytest.raises(emulua.EmuluaError, match=r"Mesen has no core for \.md"):
        kind("a.md", kind="mesen")
    (mesen.folder / "Firmware").mkdir()
    (mesen.folder / "Firmware/gba_bios.bin").touch()
    assert kind("a.gba", window=True) == "mesen"
    if not WINDOWS:
        monkeypatch.delenv("DISPLAY")
        monkeypatch.setenv("EMULUA_CORES", str(home.work))
        with pytest.raises(emulua.EmuluaError, match=r"(?s)nothing here can run.*BizHawk needs a display.*no libretro"):
            kind("a.md")


def test_a_mesen_that_was_never_started_says_so(home, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("EMULUA_MESEN", str(shutil.copy(ROM, tmp_path / "Mesen")))
    assert "set-up wizard" in cli(home, "launch", ROM, "--emulator", "mesen").stderr
    assert re.search("problem .*set-up wizard", cli(home, "doctor").stdout)


@not_on_windows
def test_an_open_mesen_under_any_name_keeps_its_game(home, install, tmp_path):
    (install("mesen-standin").folder / "settings.json").write_text("{}")
    with subprocess.Popen([shutil.copy("/bin/sleep", tmp_path / "mesen2"), "60"]) as persons:
        try:
            assert "Mesen is already open" in cli(home, "launch", ROM, "--window", "--emulator", "mesen").stderr
            assert cli(home, "run", "--rom", ROM, "--emulator", "mesen", "-e", "mcp.frame()").stdout == "0\n"
        finally:
            persons.kill()
        wait_for(lambda: not process_lives(persons.pid))  # It is still listed, until waited for.
        assert launcher.choose(home, ROM, "mesen", window=True).kind == "mesen"


def test_a_fresh_bizhawk_gets_settings_of_its_own_version(home, install):
    host = install("bizhawk-standin")
    (host.folder / "config.ini").unlink()
    assert "start and close it by hand once" in cli(home, "launch", ROM, "--emulator", "bizhawk").stderr
    (host.folder / "dll").mkdir()
    strings = (text.encode("utf-16-le") for text in ("1.0", "text", "2.9.1", "May 3, 2023"))
    (host.folder / "dll/BizHawk.Common.dll").write_bytes(
        b"".join(bytes([len(one) + 1]) + one + b"\0" for one in strings)
    )
    with emulua.launch(ROM, "bizhawk") as game:
        settings = json.loads(next(home.scratch.glob("*/config.ini")).read_text("utf-8"))
        assert (settings["LastWrittenFrom"], settings["RunInBackground"], game.execute("1").value) == ("2.9.1", True, 1)


def test_the_real_bizhawks_version_is_found(home, install):
    install("bizhawk-real")
    with emulua.launch(ROM, "bizhawk") as game:
        mapped = (Path(each.path) for each in psutil.Process(game.client.choose(None).pid).memory_maps())
        program = next(path for path in mapped if path.name == "EmuHawk.exe")
        assert bizhawk._version(program) == game.execute("client.getversion()").value


@pytest.mark.parametrize("name", each(["mesen-standin", "mesen-core", "bizhawk-standin", "bizhawk-real"]))
def test_the_save_outlasts_an_end_with_no_warning(home, install, name, tmp_path):
    """A Windows job object ends the server, the guardian and the emulator at once."""
    kind = install(name).kind
    (tmp_path / "t.gb").write_bytes(roms.game_boy(roms.SAVING))
    others = set(psutil.Process().children(True))
    with emulua.launch(tmp_path / "t.gb", kind) as game:
        Rig(home, game).boot().snippet_saves(7)
        game.execute("1")
        family = set(psutil.Process().children(True)) - others
        for action in (psutil.Process.suspend, psutil.Process.kill):
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    action(process)
    with emulua.launch(tmp_path / "t.gb", kind) as game:
        assert Rig(home, game).boot().saved() == 7


@pytest.mark.parametrize("name", each(["bizhawk-standin", "bizhawk-real"]))
def test_a_server_with_only_the_variables_that_a_client_passes(home, install, name):
    install(name)
    few = get_default_environment() | {"EMULUA_HOME": str(home.root)}
    assert "DISPLAY" not in few
    with Session(home, only=few) as lua:
        assert "launched bizhawk-" in lua.tool("emulators", action="launch", rom=str(ROM), emulator="bizhawk").text
        assert lua.ok("mcp.wait(2) return mcp.info().emulator") == "bizhawk"


def test_the_clients_own_display_comes_before_the_one_that_setup_saw(home):
    cli(home, "setup", env={"DISPLAY": ":old", "CFLAGS": "-DMINE", "API_KEY": "secret"})
    server = "import os, emulua.paths as p, emulua.variables as v; v.restore(p.Home()); "
    server += "print(*map(os.environ.get, ('DISPLAY', 'CFLAGS', 'API_KEY')))"
    client = "import os, subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]], "
    client += "env={k: v for k, v in os.environ.items() if k not in ('DISPLAY', 'API_KEY')})"
    env = {k: v for k, v in os.environ.items() if k != "CFLAGS"} | {"DISPLAY": ":now", "API_KEY": "secret"}
    shown = subprocess.run([sys.executable, "-c", client, server], env=env, capture_output=True, text=True)
    assert shown.stdout == ":now -DMINE None\n"
    assert "secret" not in (home.root / "variables.json").read_text()


def test_a_bundle_or_a_folder_names_its_program(home, tmp_path, monkeypatch):
    monkeypatch.delenv("EMULUA_MESEN", raising=False)
    (tmp_path / "Mesen.app/Contents/MacOS").mkdir(parents=True)
    assert "holds no program named Mesen" in cli(home, "setup", "--mesen", tmp_path / "Mesen.app").stderr
    assert "is not a program" in cli(home, "setup", "--mesen", ROM).stderr
    program = write_program(tmp_path / "Mesen.app/Contents/MacOS/Mesen", [sys.executable, __file__])
    assert cli(home, "setup", "--mesen", tmp_path / "Mesen.app").returncode == 0
    assert programs.require(home, "mesen") == program


@not_on_windows
def test_homebrews_libmgba_is_found(tmp_path, monkeypatch):
    (tmp_path / "my brew/include/mgba").mkdir(parents=True)
    (tmp_path / "my brew/include/mgba/flags.h").write_text("#error the brewed one")
    monkeypatch.setenv("HOMEBREW_PREFIX", str(tmp_path / "my brew"))
    with pytest.raises(emulua.EmuluaError, match="the brewed one"):
        embedded.host_program()
