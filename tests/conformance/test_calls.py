"""Values, errors, limits and the life of a call."""

import hashlib
import re
import time
from concurrent.futures import CancelledError

import pytest

import emulua
from tests.hosts import wait_for
from tests.session import Answer, Session, cli


def test_result_and_trailer(lua):
    first, second = lua.call("return 1 + 1"), lua.call('print("a", 1) print({2}) return "text", nil')
    assert re.fullmatch(r"2\n---\nseq: \d+  frame: \d+ \(held\)  callbacks: 0  bridge_errors: \d+", first.whole)
    assert second.text == "a\t1\n{2}\ntext\nnil"
    assert second.counts["seq"] == first.counts["seq"] + 1


def test_bare_expressions_and_pasted_forms(lua):
    for code in (
        "6 * 7",
        "local x = 6\nx * 7",
        "x = 6; x * 7",
        "\ufeffx = 6\r\nreturn x * 7\r\n",
        "```lua\n42\n```",
    ):
        assert lua.ok(code) == "42"


def test_values_render_truthfully(lua):
    assert lua.ok("local t = {1, 2, [4] = 4, b = {}, a = true, [1.5] = 0, ['x y'] = 'q\"'} t.me = t return t") == (
        '{1, 2, [1.5] = 0, [4] = 4, a = true, b = {}, me = <cycle>, ["x y"] = "q\\""}'
    )
    assert lua.ok("{math.mininteger, 0/0, -1/0, 0.1, 2^53, 1/3, print, '\\0\\255', 'é', address = 49314}") == (
        "{-9223372036854775808, 0/0, -math.huge, 0.1, 9007199254740992.0, 0.3333333333333333, <function>, "
        '"\\x00\\xFF", "é", address = 0xC0A2}'
    )


def test_what_a_snippet_reads_cannot_reach_the_protocol(lua):
    assert lua.ok('mcp.save("s", "ok") return #mcp.load("s")') == "2"


def test_globals_last_and_cannot_hurt_the_bridge(lua):
    lua.ok("kept = 5; state, input, game, print, error, pcall, tostring = 1, 2, 3, 4, 5, 6, 7; string, table = 0, 0")
    assert lua.ok("{kept, print}") == "{5, 4}"
    assert lua.ok("print = nil print('back')") == "back"


def test_added_string_methods_work(lua):
    assert lua.ok("function string.twice(s) return s .. s end return ('a'):twice()") == "aa"


def test_native_api_reads_the_game_from_any_coroutine(lua):
    assert lua.ok("native.read(0xC0A2)") == "100"
    assert (
        lua.ok("""
        local step = coroutine.wrap(function()
          local inner = coroutine.wrap(function() mcp.press("A") coroutine.yield(native.read(0xC0A2)) end)
          coroutine.yield(inner())
          mcp.wait(2)
          return "done"
        end)
        return step(), step()""")
        == "93\ndone"
    )


def test_where_lua_cannot_yield_it_works_or_names_the_way_out(lua):
    answer = lua.call("local t = {2, 1} table.sort(t, function(a, b) return native.read(a) * 0 + a < b end) return t")
    assert answer.text == "{1, 2}" or "do it first, in a plain loop" in answer.text
    assert "do it first, in a plain loop" in lua.error("string.gsub('a', '.', function() mcp.wait(1) end)")


def test_errors_say_how_far_the_snippet_got(lua):
    before = lua.call("1").counts["bridge_errors"]
    assert re.match(r"did not run: snippet:2: ", lua.error("ran = true\nif then"))
    lua.ok("function fail()\n  error('boom')\nend")
    answer = lua.call("print('so far')\nreturn fail()")
    assert answer.failed
    assert answer.text.startswith("so far\nfailed partway: snippet:2: boom\n  line 2 of call #")
    assert answer.text.endswith("\n  line 2: return fail()")
    assert answer.counts["bridge_errors"] == before + 2
    assert "emulua/" not in lua.error("mcp.read(-1)")
    assert lua.ok("ran") == "nil"


@pytest.mark.parametrize(
    "code",
    [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do xpcall(function() while true do end end, function() while true do end end) end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "local _ <close> = setmetatable({}, {__close = function() while true do end end}) mcp.wait(1e6)",
        "while true do pcall(native.read, 0) end",
        "while true do pcall(mcp.wait, 1) end",
        "return setmetatable({}, {__tostring = function() while true do end end})",
        "load('while true do end', '=emulua/tasks')()",
    ],
    ids=range(9),
)
def test_the_time_limit_cannot_be_swallowed(lua, code):
    assert re.match(r"was stopped: .*time limit of 250 ms", lua.error(code, timeout_ms=250))
    assert lua.ok("1 + 1") == "2"


@pytest.mark.parametrize("rest", ["while true do end", "mcp.press('Right', 1e9)"], ids=["loop", "wait"])
def test_cancelling_stops_the_snippet(lua, rest):
    marker = lua.home.work / "began"
    marker.unlink(missing_ok=True)
    call = lua.begin(f"mcp.save('began', '') {rest} finished = true", timeout_ms=600_000)
    wait_for(marker.exists)
    call.cancel()
    with pytest.raises(CancelledError):
        call.result()
    assert lua.ok("mcp.wait(2) return finished, mcp.read('pad')") == "nil\n0"


def test_concurrent_calls_get_their_own_answers_in_order(lua):
    calls = [lua.begin(f"count = (count or 0) + 1 return {{{n}, count}}") for n in range(1, 51)]
    assert [Answer(call.result()).text for call in calls] == [f"{{{n}, {n}}}" for n in range(1, 51)]


def test_a_large_binary_value_crosses_intact(lua, host, monkeypatch):
    monkeypatch.setenv("EMULUA_HOME", str(lua.home.root))
    make = "local t = {} for i = 0, 255 do t[i + 1] = i end return string.char(table.unpack(t)):rep(65536)"
    with emulua.connect(transport="socket" if host.sockets else "file") as other:
        value = other.execute(make).value
        assert other.execute("'small'").value == "small"
    assert hashlib.sha1(value).digest() == hashlib.sha1(bytes(range(256)) * 65536).digest()


def test_long_replies_are_capped_and_the_rest_can_be_had(lua):
    first = lua.ok("runs = (runs or 0) + 1 local t = {} for i = 1, 3000 do t[i] = i end return t")
    assert len(first) < 8200
    text, _, note = first.rpartition("\n")
    while "mcp.more()" in note:
        page, _, note = lua.ok("mcp.more()").rpartition("\n")
        text += page
    assert text == "{" + ", ".join(map(str, range(1, 3001))) + "}"
    assert lua.ok("#mcp.last(), runs") == "3000\n1"


def test_ten_thousand_prints_are_capped(lua):
    text = lua.ok("for i = 1, 10000 do (i % 2 == 0 and print or native.log)('line ' .. i) end return 'end'")
    assert text.startswith("line 1\nline 2\n")
    assert text.endswith("mcp.more() gives the next part]\nend")
    assert len(text) < 8200


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("local t = {} for i = 1, 1e12 do t[i] = ('x'):rep(1e5) .. i end", "Lua memory reached its limit"),
        ("local s = 'x' while true do s = s .. s end", "Lua memory reached its limit"),
        ("return ('x'):rep(1e12)", "limit of 128 MiB for one string"),
        (
            "local s = ('x'):rep(1e7) local t = {} for i = 1, 1e4 do t[i] = s end table.concat(t)",
            "limit of 128",
        ),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local function f() return coroutine.wrap(f)() + 1 end f()", "overflow"),
        ("return setmetatable({}, {__tostring = function() error('no text') end})", "no text"),
        ("local _ <close> = setmetatable({}, {__close = function() error('closing') end})", "closing"),
        ("error({code = 7})", "{code = 7}"),
        ("error()", "nil"),
        ("error(setmetatable({}, {__tostring = error}))", "__tostring fails"),
        ("for i = 1, 17 do mcp.screenshot() end", "at most 16 pictures"),
        ("for i = 1, 1e5 do mcp.on_frame(print) end", "already 4096 callbacks"),
    ],
    ids=range(13),
)
def test_excess_gives_an_error_and_the_emulator_runs_on(lua, code, message):
    assert message in lua.error(code, timeout_ms=60_000)
    assert lua.ok("mcp.clear() collectgarbage() mcp.wait(1) return 2") == "2"


@pytest.mark.parametrize("body", ["error('in gc')", "while true do end"], ids=["error", "loop"])
def test_a_bad_finalizer_is_reported(lua, body):
    code = f"setmetatable({{}}, {{__gc = function() {body} end}}) collectgarbage() collectgarbage() mcp.wait(1)"
    assert '__gc from "test" failed' in lua.ok(code)


def test_deep_nesting_is_cut(lua):
    assert "<nested too deeply>" in lua.ok("local t = {} for i = 1, 1e5 do t = {t} end return t")


def test_a_long_scan_outlasts_the_emulators_own_time_out(lua):
    code = "local stop, n = os.time() + 5, 0 repeat n = n + native.read(0xC0A2) until os.time() > stop return n > 0"
    assert lua.ok(code, timeout_ms=30_000) == "true"


def test_long_calls_send_progress(lua):
    seen = []

    async def note(progress, total, message):
        seen.append(progress)

    arguments = {"code": "local stop = os.time() + 3 repeat until os.time() >= stop", "description": "slow"}
    lua.portal.call(lambda: lua.client.call_tool("execute_lua", arguments, progress_callback=note))
    assert seen
    assert seen == sorted(seen)


def test_several_clients_share_one_emulator(lua):
    with Session(lua.home) as second:
        calls = [session.begin("n = (n or 0) + 1 return n") for _ in range(10) for session in (lua, second)]
        assert cli(lua.home, "run", "-e", "shared = 'cli'").returncode == 0
        answers = [Answer(call.result()) for call in calls]
    assert sorted(int(answer.text) for answer in answers) == list(range(1, 21))
    assert len({answer.counts["seq"] for answer in answers}) == 20
    assert lua.ok("shared") == "cli"


def test_a_call_that_timed_out_in_the_queue_never_runs(lua):
    marker = lua.home.work / "busy"
    marker.unlink(missing_ok=True)
    busy = lua.begin("mcp.save('busy', '') repeat until io.open('enough') os.remove('enough')", timeout_ms=60_000)
    wait_for(marker.exists)
    late = cli(lua.home, "run", "--timeout-ms", "1200", "-e", "late = true")
    (lua.home.work / "enough").touch()
    assert not busy.result().is_error
    assert (late.returncode, late.stderr[:12]) == (1, "did not run:")
    assert "busy" in late.stderr
    time.sleep(0.1)
    assert lua.ok("late") == "nil"


def test_the_audit_log(lua, host):
    good = lua.call("1", description="look\naround \x1b[31m" + "x" * 500)
    bad = lua.call("\nerror('first line\\nsecond line')", description="break")
    log = lua.home.logs / f"{host.kind}.log"
    wait_for(lambda: log.exists() and "  line 2: error(" in log.read_text())
    if not host.needs_display:
        wait_for(lambda: f"#{bad.counts['seq']} break -> failed: snippet:2: first line\n" in host.console())
        line = re.search(rf"#{good.counts['seq']} look around .*", host.console())[0]
        assert line.endswith("... -> ok")
        assert len(line) < 120
        assert "\x1b" not in line
