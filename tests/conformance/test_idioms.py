"""What scripts from elsewhere do as a matter of course."""

import pytest

mgba, mesen, bizhawk = (pytest.mark.only(kind) for kind in ("mgba", "mesen", "bizhawk"))


def test_a_metatable_for_the_globals(lua):
    try:
        assert lua.ok("local before = getmetatable(_G) setmetatable(_G, {}) return before") == "nil"
        assert lua.ok("print(mcp.read('health'))") == "100"
        lua.ok("getmetatable(_G).__index = function(_, name) error(name .. ' is undeclared', 2) end")
        lua.ok("getmetatable(_G).__newindex = function(all, name, value) rawset(all, name, value + 1) end")
        assert "typo is undeclared" in lua.error("return typo")
        assert lua.ok("n = 1 return n, math.abs(-1)") == "2\n1"
    finally:
        lua.ok("setmetatable(_G, nil)")


def test_feature_tests_do_not_raise(lua):
    code = """
        local get = debug and debug.getmetatable or getmetatable
        local found = { package.searchpath, package.loadlib, package.path, (luanet or socket or {}).tcp, setfenv }
        return get(setmetatable({}, {x = 1})).x, (pcall(require, "lfs")),
          debug.getinfo(1, "l").currentline, debug.getinfo(print).func, package.loaded.string == string, #found > 2"""
    assert lua.ok(code) == "1\nfalse\n5\nnil\ntrue\ntrue"


def test_a_file_comes_before_a_library_of_the_same_name(lua):
    lua.ok("mcp.save('util.lua', 'return 7') mcp.save('emu.lua', 'return 8')")
    assert lua.ok("return require('util'), require('emu'), require('mcp') == mcp") == "7\n8\ntrue"


def test_characters_written_one_by_one_make_one_line(lua):
    assert lua.ok("for c in ('né\\n\\nb'):gmatch('.') do io.write(c) end print('!') io.write(1, 2)") == "né\n\nb!\n12"
    lua.ok("n = 0 mcp.on_frame(function() n = n + 1 io.write(n, n == 3 and '\\n' or '') end)")
    assert lua.ok("mcp.wait(5)") == "123\n45"


def test_what_would_end_windows_c_runtime_raises(lua):
    assert "invalid mode" in lua.error("io.open('v', 'wbb')")
    for size in (0, 1, -1, 1 << 31, "'0'"):
        assert "setvbuf takes a size" in lua.error(f"io.open('v', 'w'):setvbuf('full', {size})")
    harmless = """local file = io.open("v", "w")
        return file:setvbuf("no"), file:setvbuf("line", 2), file:read(1) == nil, file:seek("set", -1) == nil,
          io.open("v"):write("x") == nil, (pcall(os.date, "%Ez")), (pcall(os.date, "%Y", 1 << 60))"""
    assert lua.ok(harmless).split() == ["true"] * 5 + ["false"] * 2


def test_a_pasted_main_loop_points_to_spawn(lua):
    assert "mcp.spawn(function()" in lua.error("while true do mcp.wait(1) end", timeout_ms=300)
    assert "hint" not in lua.error("mcp.wait(1e9)", timeout_ms=300)


@mgba
def test_mgba_registers_have_no_junk(lua):
    code = "for name in ('a b f hl sp pc'):gmatch('%S+') do print(emu:readRegister(name) >> 8 * #name) end"
    assert lua.ok(code).split() == ["0"] * 6


@mesen
def test_mesen_states_in_hooks(lua):
    in_exec = """local done
        local function hook() done = done or mcp.save_state("hooked") or true end
        emu.addMemoryCallback(hook, emu.callbackType.exec, 0x1EC)
        mcp.wait(2) mcp.clear() mcp.press("A") mcp.load_state("hooked")
        return mcp.registers().pc, mcp.read("health")"""
    assert lua.ok(in_exec) == f"{0x1EC}\n100"
    assert "use an exec hook, or mcp.spawn" in lua.ok("mcp.on_frame(function() mcp.save_state() end) mcp.wait(1)")


@mesen
def test_mesen_a_break_that_a_callback_resumes(lua):
    code = """local breaks = 0
        emu.addEventCallback(function() breaks = breaks + 1 emu.resume() end, emu.eventType.codeBreak)
        emu.breakExecution() mcp.wait(3)
        return breaks"""
    assert lua.ok(code) == "1"


@bizhawk
def test_bizhawk_a_mnemonic_loses_no_frame(lua):
    code = """local seen = {}
        for _, line in ipairs({"|.......A.|", "|.........|", "|.......A.|"}) do
          joypad.setfrommnemonicstr(line) emu.frameadvance() seen[#seen + 1] = joypad.get().A
        end
        return seen"""
    for _ in range(3):
        assert lua.ok(code) == "{true, false, true}"


@bizhawk
def test_bizhawk_forms(lua):
    lua.ok("box = forms.checkbox(forms.newform(99, 99, 't'), 'c', 0, 0) forms.setproperty(box, 'Checked', true)")
    try:
        assert lua.ok("forms.setproperty(box, 'BackColor', forms.createcolor(1, 2, 3, 255))") in ("ok", "nil")
        assert lua.ok("forms.ischecked(box)") == "true"
        assert "the sandbox refuses" in lua.error("forms.setproperty(box, 'ImageLocation', 'x')")
    finally:
        lua.ok("forms.destroyall()")
