"""Other people's scripts, in the same Lua state as the bridge."""

import shutil
import time
from pathlib import Path

import pytest

import emulua
from emulua.link.messages import Request
from tests.hosts import GAMES, HOSTS, named_by
from tests.rigs import each, rig_on
from tests.test_other_systems import counting_rom

SHARING = each(["mgba", "bizhawk-standin", "bizhawk-real"])
BIZHAWKS = each(["bizhawk-standin", "bizhawk-real"])
QUEST, PAD = (GAMES / "quest.gb").read_bytes(), 0xC0AD

WORK = """
    mcp.hold() mcp.wait_until(function() return mcp.read(0xC0A2) == 100 end) mcp.wait(9) mcp.save_state()
    s = mcp.search{value = 100} mcp.press("A") io.write(("%d"):format(select("#", 1, 2)))
    return s:filter("decreased"):addresses(), load("return type(next), type(io.open('f', 'w'))")()"""


def assert_all_works(rig):
    done = rig.run(WORK)
    assert (done.values, done.output) == (([0xC0A2], "function", "userdata"), "2")
    assert rig.attempt("local x\nx.y = 1").text.startswith("snippet:2: attempt to index a nil value")
    assert rig.attempt("x = = 1").text.startswith("snippet:1: unexpected symbol")
    assert rig.attempt("error('why')").text == "snippet:1: why\n  line 1: error('why')"
    assert rig.attempt("while true do end", 300).outcome == "stopped"


@pytest.mark.parametrize("name", SHARING)
def test_an_earlier_script_has_taken_luas_names(tmp_path, name):
    earlier = """function load() end
        error, next, select, type, input, system = 1, 2, 3, 4, 5, 6
        debug, string, table, math, os, io = false, "", {}, nil, "nt", 0"""
    with rig_on(name, tmp_path, QUEST, earlier) as rig:
        assert_all_works(rig)


@pytest.mark.parametrize("name", SHARING)
def test_a_later_script_ruins_every_global(tmp_path, name):
    later = """local done
        local function ruin()
          if done then return end
          done = true
          local globals, pairs, setmetatable, error = _G, pairs, setmetatable, error
          for _, library in pairs({ string, table, math, os, io, memory, joypad, client }) do
            for key in pairs(library) do library[key] = function() end end
          end
          for key in pairs(globals) do
            if key ~= "emu" and key ~= "luanet" then globals[key] = false end
          end
          setmetatable(globals, { __index = function(_, key) error("undeclared " .. key) end })
        end
        if event then event.onframeend(ruin) else callbacks:add("frame", ruin) end"""
    with rig_on(name, tmp_path, QUEST, later) as rig:
        assert_all_works(rig)


@pytest.mark.parametrize(
    ("ruin", "said"), [("tostring = 1", "Lua's `tostring`"), ("client = {}", "BizHawk's `client`")]
)
def test_what_cannot_be_made_anew_gets_one_line(home, tmp_path, ruin, said):
    host = HOSTS["bizhawk-standin"](home, tmp_path / "host").precede(ruin)
    host.spawn()
    try:
        assert host.await_console("emulua").startswith(f"emulua: another script has replaced {said}; put emulua before")
    finally:
        host.close()


HOLDING_RIGHT = {
    "loop": "while true do joypad.set({Right = true}) coroutine.yield() end",
    "start": "event.onframestart(function() joypad.set({Right = true}) end)",
    "end": "event.onframeend(function() joypad.set({Right = true}) end)",
}
PADS_DURING_A_PRESS = f"""
    mcp.hold() mcp.wait_until(function() return mcp.read(0xC0A2) == 100 end) mcp.wait(9)
    local seen = {{}}
    mcp.on_frame(function() seen[#seen + 1] = mcp.read({PAD}) end)
    mcp.wait(2) mcp.press("A", 3) mcp.wait(2)
    return seen"""


@pytest.mark.parametrize("name", BIZHAWKS)
@pytest.mark.parametrize(("way", "first"), [("loop", True), ("loop", False), ("start", False), ("end", True)])
def test_a_neighbours_buttons_and_a_snippets_are_both_down(home, tmp_path, name, way, first):
    (tmp_path / "right.lua").write_text(HOLDING_RIGHT[way])
    with HOSTS[name](home, tmp_path / "host").beside(tmp_path / "right.lua", first), emulua.connect() as game:
        seen = game.execute(PADS_DURING_A_PRESS).value
    right, both = min(seen), max(seen)
    assert 0 < right < both and both & right == right
    assert (seen.count(both), seen.count(right)) == (3, len(seen) - 3)


@pytest.mark.parametrize("name", BIZHAWKS)
def test_a_neighbours_exceptions_poison_nothing(home, tmp_path, name):
    throwing = "while true do pcall(memorysavestate.loadcorestate, 'not an id') coroutine.yield() end"
    (tmp_path / "throwing.lua").write_text(throwing)
    with HOSTS[name](home, tmp_path / "host").beside(tmp_path / "throwing.lua", True), emulua.connect() as game:
        assert game.execute("mcp.wait_until(function() return mcp.read(0xC0A2) == 100 end)").value is True


@pytest.mark.parametrize("name", BIZHAWKS)
def test_a_function_of_a_later_bizhawk_is_closed(tmp_path, name):
    added = ["client.runprogram", "memory.read_file", "memory.write_file", "gui.drawUrl", "event.onanything"]
    later = " ".join(f"function {function}() return 'ran' end" for function in added)
    with rig_on(name, tmp_path, QUEST, later) as rig:
        for function in added:
            assert f"the sandbox refuses {function}" in rig.attempt(f"{function}(0xC000, 1)").text
        with emulua.connect(unsafe=True) as unsafe:
            assert unsafe.execute("client.runprogram()").value == "ran"


ROMS = {"NES": "quest.nes", "SNES": "quest.sfc", "GBA": "quest.gba"}
COUNTING = {"Genesis": ("gen", "Genplus-gx"), "PCE": ("pce", "PCEHawk")}
NATIVELY = """package.path = [[{folder}/?.lua;]] .. package.path
    local open, tostring = io.open, tostring
    local ok, problem = pcall(loadfile([[{script}]]))
    open([[{verdict}]], "w"):write(ok and "" or tostring(problem) .. "!"):close()"""


def bundled_scripts():
    try:
        folder = Path(named_by("EMULUA_TEST_BIZHAWK_SCRIPTS", "BizHawk's Lua folder"))
    except pytest.skip.Exception as skipped:
        return [pytest.param(None, marks=pytest.mark.skip(str(skipped)))]
    return [pytest.param(script, id=script.stem) for script in sorted(folder.rglob("*.lua"))]


@pytest.mark.parametrize("script", bundled_scripts())
def test_a_bundled_script_runs_beside_the_bridge_and_as_a_snippet(home, tmp_path, script):
    """Its files are copied, as it may write beside them. Those that talk to other programs run only as snippets."""
    console = script.parent.name
    script = Path(shutil.copytree(script.parent, tmp_path / "Lua"), script.name)
    code, verdict = script.read_text("utf-8-sig", "replace"), tmp_path / "verdict"
    reaches_out = any(call in code for call in ("comm.", "socket", "os.execute", "io.popen", "forms.openfile"))
    # On a game that is not its own, this one takes seconds for each frame, with no bridge too.
    alone = reaches_out or script.stem == "Castlevania_Rondo_of_Blood"
    host = HOSTS["bizhawk-real"](home, tmp_path / "host", ROMS.get(console, "quest.gb"))
    if console in COUNTING:  # On the wrong console, a script floods BizHawk's log until the window stalls.
        suffix, core = COUNTING[console]
        host.rom, host.cores = tmp_path / f"count.{suffix}", [(suffix.upper(), core)]
        host.rom.write_bytes(counting_rom(suffix))
    (tmp_path / "natively.lua").write_text(NATIVELY.format(folder=script.parent, script=script, verdict=verdict))
    with host if alone else host.beside(tmp_path / "natively.lua", True), emulua.connect() as game:
        time.sleep(0.5)
        assert game.execute("mcp.wait(5) return #mcp.bytes(0, 2, 'rom')").value == 2
        result = game.send(Request(code, script.name, 700, script=str(script)))
        failed = result.outcome not in ("ok", "stopped") or game.execute("mcp.wait(5)").reply.errors > (not result.ok)
    if failed and "the sandbox refuses" not in result.text:
        assert verdict.exists() and verdict.read_text(), result.body()
