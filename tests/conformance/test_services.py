"""A snippet, or spawned work, asks its client by name, and gets a value or an error."""

import subprocess
import sys
import threading
from typing import Any

import pytest

import emulua
from emulua import services
from emulua.link.messages import Request
from tests.hosts import wait_for
from tests.session import IMPORT

EXPOSE = IMPORT + 'services = import("runtime.services")'
GONE = "the client that began this work has gone"
#: What `note` was given, as it runs in this process.
NOTES = []


def echo(data: bytes) -> bytes:
    return data


def note(value: Any) -> Any:
    NOTES.append(value)
    return value


def misbehave(how: str) -> Any:
    if how == "refuse":
        raise ValueError("that will not do")
    return {"no form": threading.Lock(), "too wide": 2**64}[how]


@pytest.fixture
def transport(host):
    return "socket" if host.sockets else "file"


@pytest.fixture
def connect(host, transport, monkeypatch):
    monkeypatch.setenv("EMULUA_HOME", str(host.home.root))
    for name in ("echo", "note", "misbehave"):
        monkeypatch.setitem(services.SERVICES, name, f"{__name__}:{name}")
    monkeypatch.setitem(services.SERVICES, "missing", "emulua.services.missing:answer")
    NOTES.clear()
    return lambda: emulua.connect(transport=transport, unsafe=True)


@pytest.fixture
def game(connect):
    with connect() as emulator:
        emulator.execute(EXPOSE)
        yield emulator


def test_bytes_arrive_unchanged(game):
    assert game.execute(r"""
        for _, data in ipairs({"", "plain", "é", "\xE9\0\xFF", "\xED\xA0\x80", ("\xFE"):rep(2000000)}) do
          assert(services.ask("echo", {data = data}) == data)
        end
        return services.available(), services.ask("note", {value = false}), services.ask("note", {value = {a = {1}}})
    """).values == (True, False, {"a": [1]})


def test_whatever_goes_wrong_is_a_lua_error_and_the_call_goes_on(game):
    expected = {
        '"nothing", {}': "the client has no service 'nothing'; it has apply_patch",
        '"missing", {}': "the missing service failed: ModuleNotFoundError",
        '"echo", {}': "the echo service got a bad argument: data: Missing",
        '"echo", {data = 5}': "the echo service got a bad argument: data: Input should be a valid bytes",
        '"echo", {data = "", more = 1}': "the echo service got a bad argument: more: Unexpected",
        '"echo", {[7] = ""}': "the echo service failed: TypeError",
        '"note", {value = deep}': "cannot send this to the note service: it nests deeper",
        '"misbehave", {how = "refuse"}': "that will not do",
        '"misbehave", {how = "crash"}': "the misbehave service failed: KeyError('crash')",
        '"misbehave", {how = "no form"}': "the misbehave service failed: TypeError",
        '"misbehave", {how = "too wide"}': "the misbehave service failed: OverflowError",
    }
    game.execute("deep = {} for _ = 1, 200 do deep = {deep} end")
    for question, message in expected.items():
        code = f'local ok, why = pcall(services.ask, {question}) return ok, why, services.ask("note", {{value = 1}})'
        ok, problem, after = game.execute(code).values
        assert (ok, problem[: len(message)], after) == (False, message, 1)


def test_a_snippet_that_never_stops_asking_meets_its_time_limit(game):
    result = game.send(Request('while true do services.ask("echo", {data = ""}) end', "ask", 200))
    assert "time limit of 200 ms" in result.text
    assert game.execute('services.ask("note", {value = 2})').value == 2


def test_a_callback_cannot_ask(game):
    available, problem = game.execute("""
        local seen
        mcp.on_frame(function() seen = {services.available(), select(2, pcall(services.ask, "note", {value = 1}))} end)
        mcp.wait(2)
        return seen
    """).value
    assert not available
    assert problem.startswith("a callback cannot wait for the client's note service")


def test_no_frame_of_a_held_game_passes_while_spawned_work_asks(game):
    assert (
        game.execute("""
        local passed = {}
        for worker = 1, 2 do
          mcp.spawn(function()
            for _ = 1, 3 do
              local before = mcp.frame()
              assert(services.available() and services.ask("note", {value = worker}) == worker)
              passed[#passed + 1] = mcp.frame() - before
              mcp.wait(1)
            end
          end)
        end
        mcp.wait(5)
        return passed
    """).value
        == [0] * 6
    )


def test_spawned_work_asks_between_calls_and_across_them(game, lua):
    game.execute("""
        mcp.release()
        mcp.spawn(function()
          for step = 1, math.huge do
            assert(services.ask("note", {value = step}) == step)
            done = step
          end
        end)
    """)
    for client in (game.execute, lua.ok) * 3:
        wanted = len(set(NOTES)) + 5
        wait_for(lambda wanted=wanted: wanted in NOTES, what="questions between calls")
        for _ in range(5):
            client("return done")
    assert game.execute("#mcp.callbacks()").value == 1


def test_work_that_a_callback_spawns_later_can_ask(game, lua):
    game.execute("""
        mcp.on_frame(function()
          if go then mcp.spawn(function() services.ask("note", {value = "late"}) end) end
          go = nil
        end)
    """)
    lua.ok("go = true mcp.wait(3)")
    assert NOTES == ["late"]


ORPHAN = """
    mcp.spawn(function()
      mcp.wait_until(function() return go end, 1e9)
      outcome = {select(2, pcall(services.ask, "note", {value = 1})), services.available()}
    end)
"""


def assert_orphaned(lua):
    lua.ok("go = true mcp.wait(2)")
    assert GONE in wait_for(lambda: lua.ok('outcome and outcome[1] or ""').strip('"'), what="the error")
    assert lua.ok("outcome[2]") == "false"


def test_spawned_work_is_told_that_its_client_has_left(connect, lua):
    with connect() as emulator:
        emulator.execute(EXPOSE + ORPHAN)
    assert_orphaned(lua)


@pytest.mark.usefixtures("connect")
def test_spawned_work_is_told_that_its_client_has_died(transport, lua):
    program = (
        "import emulua, os, sys; emulua.connect(transport=sys.argv[1], unsafe=True).execute(sys.argv[2]); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", program, transport, EXPOSE + ORPHAN], check=True)
    assert_orphaned(lua)


def test_a_client_listens_between_calls_only_while_there_are_callbacks(game):
    def listeners():
        return sum(thread.name == "emulua listener" for thread in threading.enumerate())

    wait_for(lambda: not listeners(), what="earlier listeners to end")
    game.execute('services.ask("note", {value = 1})')
    assert not listeners()
    game.execute("mcp.on_frame(function() end)")
    assert listeners() == 1
    game.close()
    wait_for(lambda: not listeners(), what="the listener to end")


def test_an_ordinary_table_loads_and_then_serves_a_callback(host, lua):
    (host.home.work / "kana.tbl").write_bytes("54=T\r\n54=t\r\n55=あ\r\n$56=[pause],n\r\n/FF\r\n".encode("shift-jis"))
    answer = lua.call("""mcp.write(0xD000, {0x54, 0x55, 0x56, 9, 0xFF}) return mcp.decode(0xD000, "kana.tbl")""")
    assert answer.text.endswith("Tあ[pause]<09>"), answer
    assert "line 2, '54=t'" in answer.whole
    assert "read as Shift-JIS" in answer.whole
    in_callback = 'mcp.on_frame(function() seen = mcp.decode(0xD001, "kana.tbl", 1) end) mcp.wait(2) return seen'
    assert lua.ok(in_callback) == "あ"


def test_symbol_files_as_a_snippet_meets_them(host, lua):
    many = "".join(f"00:{0xC000 + number % 0x1000:04X} name_{number}\n" for number in range(50_000))
    (host.home.work / "many.sym").write_text("BOOT:0072 Logo\n" + many)
    (host.home.work / "game.elf").write_bytes(b"\x7fELF\1\1\1\0")
    answer = lua.call('return mcp.symbols("many.sym"), mcp.read("name_162")', timeout_ms=60_000)
    assert answer.text.split()[-2:] == ["50000", "100"]
    assert "line 1, 'BOOT:0072 Logo'" in answer.whole
    assert "the ELF file is damaged or cut short" in lua.error('mcp.symbols("game.elf")')
    # Loading a file again replaces its names, so later tests do not meet these.
    (host.home.work / "many.sym").write_text("00:C0A2 health\n")
    lua.ok('mcp.symbols("many.sym")')
