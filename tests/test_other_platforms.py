"""What macOS and Windows lack or do otherwise. Those of Windows run under Wine, by scripts/test-windows."""

import ctypes
import importlib
import shutil
import time

import psutil
import pytest

import emulua
from emulua import code_page, install
from emulua.link.cards import Cards
from emulua.link.messages import Request
from emulua.paths import BRIDGES
from tests.hosts import HOSTS, WINDOWS, MesenStandIn, home_at, not_on_windows, wait_for
from tests.rigs import each
from tests.session import IMPORT, Session, cli

windows = pytest.mark.skipif(not WINDOWS, reason="it needs Windows")
STANDINS = each(["mesen-standin", "bizhawk-standin"])
AS_ON_MACOS = """local open = io.open
    function io.open(path, ...) return open(path:find("^/proc") and "/nowhere" or path, ...) end
    function io.popen() error("'popen' not supported") end"""


@not_on_windows
@pytest.mark.parametrize("name", each(["mesen-core", "mesen-standin", "mgba-window"]))
@pytest.mark.parametrize("sockets", [True, False])
def test_without_proc_and_popen_it_starts_keeps_its_id_and_is_known_dead(home, tmp_path, name, sockets):
    with HOSTS[name](home, tmp_path / "host", sockets=sockets).precede(AS_ON_MACOS) as host:
        first = host.card()
        assert (first.id.partition("-")[2][0], first.pid) == ("x", host.process.pid)
        with HOSTS["mesen-standin"](home, tmp_path / "other").precede(AS_ON_MACOS) as other:
            assert other.card().id != first.id
        with emulua.connect(first.id) as game:
            host.do("reload")
            assert host.wait_for_bridge(other_than=first.boot).id == first.id
            shutil.rmtree(home.run)
            assert game.execute("mcp.info().id").value == first.id
            host.do("pause")
            assert [card.id for card in Cards(home).all()] == [first.id]
            host.kill()
            assert "no emulator" in cli(home, "list").stderr
            with pytest.raises(emulua.NoEmulatorError):
                game.execute("1")
    assert not list(home.run.glob("*.card"))


@not_on_windows
def test_a_bridge_whose_process_is_hidden_is_known_by_its_signs_of_life(home, tmp_path, monkeypatch):
    monkeypatch.setattr("emulua.link.cards.holder_of", lambda *_: 0)
    host = MesenStandIn(home, tmp_path, sockets=False).precede(AS_ON_MACOS)
    host.spawn()
    try:
        assert wait_for(Cards(home).all)[0].pid == 0
    finally:
        host.close()
    assert Cards(home).all() == []


@pytest.mark.parametrize("version", ["lua51", "lua53"])
@pytest.mark.parametrize("script", ["mesen", "mgba", "bizhawk"])
def test_an_older_lua_gets_one_line(version, script, monkeypatch):
    monkeypatch.chdir(BRIDGES)
    lua, said = importlib.import_module(f"lupa.{version}").LuaRuntime(), []
    lua.execute("print = ... emu = {log = print} console = {error = function(_, line) print(line) end}", said.append)
    lua.execute(f"dofile('./{script}.lua')")
    assert said == [f"emulua: this emulator has Lua 5.{version[-1]}, and emulua needs 5.4; use a newer build of it"]


def test_every_module_compiles_on_lua_5_5():
    problem = importlib.import_module("lupa.lua55").LuaRuntime().eval("function(...) return select(2, load(...)) end")
    files = list(BRIDGES.rglob("*.lua"))
    assert len(files) > 100
    assert [found for file in files if (found := problem(file.read_text("utf-8"), f"={file.name}"))] == []


def test_arguments_and_piped_input_arrive_whole(home, embedded):
    assert cli(home, "run", "-e", '("100%% $HOME %%PATH%% ~ *"):format()').stdout == "100% $HOME %PATH% ~ *\n"
    assert cli(home, "repl", input="\ufeff'Pokémon ポ', #'é'\n").stdout == "Pokémon ポ\n2\n"


def test_a_library_can_load_while_the_server_waits_for_input(home, embedded):
    with Session(home) as lua:
        assert lua.ok("mcp.disassemble('rom:0x100', 1)[1].code") == "nop"


def test_accented_names_and_errors(home, embedded):
    (home.work / "Pokémon.sym").write_text("00:c0a2 health\n")
    with emulua.connect() as game:
        assert game.execute("mcp.symbols('Pokémon.sym'), mcp.save('Größe €', 'x') ~= nil").values == (1, True)
        assert (home.work / "Größe €").read_text() == "x"
        missing = f"{home.work.as_posix()}/none: No such file or directory"
        assert (
            game.execute("io.open('none')").values[:2]
            == game.execute("os.remove('none')").values[:2]
            == (None, missing)
        )
        beyond = game.send(Request("mcp.save('ポ', '')", ""))
        assert 'cannot open a name with "ポ"' in beyond.text if WINDOWS else beyond.ok


def test_a_file_that_is_still_open_can_be_saved_renamed_and_removed(home, embedded):
    with emulua.connect() as game:
        code = """collectgarbage()
            mcp.save("n", "old") kept = io.open("n") mcp.save("n", "x") kept:close()
            io.open("n"):read("a") assert(os.rename("n", "m"))
            return io.open("m"):read("a"), os.remove("m")"""
        assert game.execute(code).values == ("x", True)
    assert not list(home.work.iterdir())


@windows
@pytest.mark.parametrize("name", STANDINS)
@pytest.mark.parametrize("variable", [True, False])
def test_a_profile_that_the_code_page_cannot_spell(tmp_path, monkeypatch, name, variable):
    home = home_at(tmp_path / "Łukasz ポ" / ".emulua")
    monkeypatch.setenv("EMULUA_HOME", str(home.root))
    host = HOSTS[name](home, tmp_path / "host", sockets=False)
    host.env["EMULUA_HOME"] = str(home.root) * variable
    (home.root.parent / "util.lua").write_text("return 7")
    with host, emulua.connect() as game:
        done = game.execute("mcp.wait(2) mcp.screenshot() mcp.save_state('a') return require('util')", script=home.root)
        assert (done.value, len(done.pictures)) == (7, 1)


@windows
def test_without_short_names_the_doctor_says_how(tmp_path, monkeypatch):
    home = home_at(tmp_path / "Łukasz")
    monkeypatch.setattr(ctypes, "create_unicode_buffer", lambda _: (ctypes.c_wchar * 1)())
    with pytest.raises(emulua.EmuluaError, match="setx EMULUA_HOME"):
        install.require_reachable(home)


@pytest.mark.parametrize(("encoding", "character"), [("cp1252", "€"), ("cp932", "表"), ("cp932", "ｱ"), ("cp949", "똠")])
def test_the_table_of_a_code_page(monkeypatch, encoding, character):
    monkeypatch.setattr(code_page, "ENCODING", encoding)
    assert character.encode() + b" " + character.encode(encoding) in code_page.table().split(b"\n")


@pytest.mark.parametrize("name", STANDINS)
def test_a_hold_over_files_sleeps_and_outlives_its_waker(home, tmp_path, name):
    with HOSTS[name](home, tmp_path / "host", sockets=False) as host, emulua.connect(unsafe=True) as game:

        def wakers():
            commands = ((process, process.info["cmdline"] or []) for process in psutil.process_iter(["cmdline"]))
            return [process for process, words in commands if f"{home.run}/{host.card().boot}" in words]

        can_sleep = IMPORT + "mcp.hold() return import('link.transport').can_sleep()"
        assert game.execute(can_sleep).value
        for waker in (first := wakers()):
            waker.kill()
        time.sleep(0.2)
        wait_for(lambda: game.execute(can_sleep).value and set(wakers()) - set(first))
