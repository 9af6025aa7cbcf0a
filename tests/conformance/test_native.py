"""Each emulator's own API, where the bridge stands between it and a snippet."""

import re

import pytest

mgba, mesen, bizhawk = (pytest.mark.only(kind) for kind in ("mgba", "mesen", "bizhawk"))


def test_info_and_help(lua, host):
    assert lua.ok("local i = mcp.info() return i.emulator, i.system, i.sandboxed") == f"{host.kind}\nGB\ntrue"
    assert "mcp.press(buttons, frames, port)" in lua.ok("mcp.help('press')")
    assert "topics: time, input" in lua.error("mcp.help('nonsense')")
    live = {"mgba": "readRange", "mesen": "getMouseState", "bizhawk": "joypad"}.get(host.kind)
    page, _, names = lua.ok("mcp.help('native')").partition("Names in this")
    assert live in names if live else "has no API of its own" in page


def test_errors_teach(lua, host):
    assert "hint: did you mean mcp.screenshot?" in lua.error("mcp.screenShot()")
    assert "hint: did you mean mcp.wait?" in lua.error("wait(1)")
    assert "with a dot" in lua.error("mcp:wait(1)")
    foreign = "emu.getState()" if host.kind == "bizhawk" else "joypad.set({})"
    assert re.search(r"hint: .* another emulator's API; use mcp\.(registers|press)", lua.error(foreign))


@mgba
def test_mgba_hints(lua):
    assert "take a colon" in lua.error("return emu.read8(0xC0A2)")
    assert "even an extra nil" in lua.error("emu:read8(assert(1, 'why'))")
    assert "did you mean emu:read8?" in lua.error("emu:read(1)")
    assert "one of these events" in lua.error("callbacks:add('vblank', print)")


@mgba
def test_mgba_objects_work_in_a_snippet(lua):
    assert (
        lua.ok("""
        local hram, names = emu.memory.hram, 0
        for _ in pairs(emu.memory) do names = names + 1 end
        hram:write8(1, 7)
        emu:addKey(C.GB_KEY.A) emu:runFrame() emu:runFrame() emu:clearKey(C.GB_KEY.A)
        return hram:read8(1), names, emu:read8(0xC0A2), emu.nothing, emu""")
        == "7\n7\n93\nnil\n<emu>"
    )


@mgba
def test_mgba_keeps_its_api_after_a_callback_inside_a_call(lua):
    assert (
        lua.ok("""
        local reads = 0
        callbacks:add("keysRead", function() reads = reads + 1 end)
        emu:read8(0xFF00) mcp.read(0xFF00) mcp.wait(1)
        return reads > 0, emu:read8(0xC0A2)""")
        == "true\n100"
    )


@mgba
def test_mgba_refuses_arguments_that_it_would_crash_on(lua):
    assert "flat tables" in lua.error("util.makeBitmask({{}})")
    assert "cannot take a thread" in lua.error("emu:read8((coroutine.running()))")
    assert "length from 0" in lua.error("emu:readRange(0, -1)")


@mesen
@pytest.mark.systems("gb", "nes", "sfc")
@pytest.mark.parametrize(
    "rest", ["", ", at", ", at, cpu, bus", ", at, bus, 'learned'", ", at, cpu, 'label'", ", 'label'"]
)
def test_mesen_memory_callbacks_take_every_form(lua, rest):
    code = f"""
        local systems = {{GB = {{"gameboy", 0xC0A2}}, NES = {{"nes", 0xA2}}, SNES = {{"snes", 0x7E00A2}}}}
        local name, at = table.unpack(systems[mcp.info().system])
        local cpu, bus, seen = emu.cpuType[name], emu.memType[name .. "Memory"]
        local function replace(_, value) seen = value return 42 end
        local id = emu.addMemoryCallback(replace, emu.callbackType.write, at{rest})
        mcp.press("A")
        emu.removeMemoryCallback(id, emu.callbackType.read, 0)
        mcp.press("A")
        return seen, mcp.read("health")"""
    answer = lua.call(code)
    assert (answer.text, answer.counts["callbacks"]) == ("93\n35", 0)


@mesen
def test_mesen_hooks_come_and_go_inside_hooks(lua):
    assert (
        lua.ok("""
        local hits, first = 0
        first = emu.addMemoryCallback(function()
          emu.removeMemoryCallback(first, emu.callbackType.write, 0xA2)
          for _ = 1, 20 do emu.addMemoryCallback(function() hits = hits + 1 end, emu.callbackType.write, 0xC0A2) end
        end, emu.callbackType.write, 0xA2, 0xA2, emu.memType.gbWorkRam, "physical")
        mcp.press("A") mcp.press("A")
        return hits, mcp.read("health")""")
        == "20\n86"
    )


@mesen
def test_mesen_exec_hooks_work_right_after_a_load(lua):
    hook = "emu.addMemoryCallback(function() n = n + 1 end, emu.callbackType.exec, 0x1EC)"
    assert lua.ok(f"n = 0 mcp.load_state('booted') {hook} mcp.wait(4) return n") == "4"


@mesen
def test_mesen_mistakes(lua):
    assert re.search(r"not nil; valid in emu.memType: .*gbWorkRam", lua.error("emu.read(0xC0A2, emu.memType.cpu)"))
    assert "valid in emu.memType" in lua.error("emu.write(0, 1, emu.memType.snesWorkRam)")
    assert "valid in emu.memType" in lua.error("emu.addMemoryCallback(print, 1, 0, 0, emu.memType.cpu, 'x')")
    assert 'state["cpu.pc"]' in lua.error("return emu.getState().cpu.pc")
    assert "emu.callbackType.read" in lua.error("return emu.memCallbackType.cpuWrite")
    assert "mcp.save_state" in lua.error("mcp.wait(1) emu.createSavestate()")
    assert lua.ok("emu.memType.cpu, emu.noSuchFunction") == "nil\nnil"


@bizhawk
def test_bizhawk_pasted_loops_run_and_can_be_stopped(lua):
    assert lua.ok("joypad.set({A = true}) emu.frameadvance() emu.frameadvance() return native.read(0xC0A2)") == "93"
    start = lua.call("for _ = 1, 3 do emu.yield() end").counts["frame"]
    assert lua.call("1").counts["frame"] == start
    stopped = lua.call("n = 0 while true do n = n + 1 emu.frameadvance() end", timeout_ms=400)
    assert stopped.text.startswith("was stopped")
    assert 1 < stopped.counts["frame"] - start <= int(lua.ok("n")) <= stopped.counts["frame"] - start + 1


@bizhawk
def test_bizhawk_exceptions_are_readable_and_poison_nothing(lua):
    fail = "memorysavestate.loadcorestate('not an id')"
    assert re.search(r"BizHawk refused the call: .*G[Uu][Ii][Dd]", lua.error(fail))
    assert lua.ok(f"return (pcall(function() {fail} end)), native.read(0xC0A2)") == "false\n100"
    assert "BizHawk refused the call" in lua.error("memory.read_u8({})")
    in_callback = lua.ok(
        f"event.onframeend(function() pcall(function() {fail} end) n = native.read(0xC0A2) end) mcp.wait(1) return n"
    )
    assert in_callback == "100"


@bizhawk
@pytest.mark.parametrize("load", ["savestate.loadslot(11)", "savestate.load('cut')"])
def test_bizhawk_a_failed_load_is_one_error(lua, load):
    lua.ok("savestate.save('whole') mcp.save('cut', mcp.load('whole'):sub(1, -2000))")
    failed = lua.call(load)
    assert "BizHawk refused the call" in failed.text or failed.text == "false"
    assert lua.ok("mcp.wait(2) return native.read(0xC0A2)") == "100"


@bizhawk
def test_bizhawk_events_are_tracked(lua):
    answer = lua.call("""
        hits = 0
        local function hit() hits = hits + 1 end
        event.on_bus_write(hit, 0xC0A2, "w") event.onmemorywrite(hit, 0xC0A2) event.onloadstate(hit, "named")
        event.onframestart(function() end) event.oninputpoll(function() end)
        mcp.press("A")
        return hits, event.unregisterbyname("named"), event.unregisterbyname("named")""")
    assert (answer.text, answer.counts["callbacks"]) == ("2\ntrue\nfalse", 4)
    assert "Gambatte has" in lua.error("event.on_bus_write(print, 0, 'x', 'No Such Scope')")
    lua.ok("client.reboot_core() mcp.wait_until(function() return mcp.read('score', 'u16') == 1000 end) mcp.wait(9)")
    assert lua.ok("hits = 0 mcp.press('A') return hits, #mcp.callbacks()") == "2\n4"
    lua.tool("clear_callbacks")
    assert lua.ok("mcp.press('A') return hits") == "2"


@bizhawk
def test_bizhawk_answers_while_paused(lua):
    paused = lua.call("mcp.release() mcp.wait(1) client.pause()")
    try:
        assert lua.call("1").counts["frame"] == paused.counts["frame"]
        assert lua.call("mcp.wait(3)").counts["frame"] == paused.counts["frame"] + 3
        assert lua.call("emu.yield() emu.yield()").counts["frame"] == paused.counts["frame"] + 3
    finally:
        lua.ok("client.unpause()")


@mgba
def test_mgba_breakpoints_are_tracked_where_they_exist(lua):
    answer = lua.call("""
        if not emu.setBreakpoint then return mcp.info().version end
        hits = {}
        emu:setBreakpoint(function() hits[#hits + 1] = "run" end, 0x1EC, "label")
        emu:setWatchpoint(function(access) hits[#hits + 1] = access.newValue end, 0xC0A2, C.WATCHPOINT_TYPE.WRITE)
        mcp.press("A", 1)
        return hits""")
    if answer.text != "0.10":
        assert (answer.text, answer.counts["callbacks"]) == ('{"run", 93, "run"}', 2)
        assert lua.ok("mcp.clear() mcp.press('A') return #hits") == "3"
